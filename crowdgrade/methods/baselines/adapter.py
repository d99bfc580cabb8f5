"""A baseline's three functions, as a ``Method``. Its probabilities are reported as they are."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import draw_categories, fix_grades
from crowdgrade.errors import InputError
from crowdgrade.inference.diagnosis import Diagnosis, diagnose_baseline
from crowdgrade.methods.draws import Draws, from_grades
from crowdgrade.methods.interface import Method, Outcome, Request
from crowdgrade.models.consensus import fit_consensus
from crowdgrade.storage import layout
from crowdgrade.storage.layout import Record

_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted baseline.

    Attributes
    ----------
    probabilities : array (item, grade)
        Rows sum to 1. The mode is the method's answer, and exact ties stay ties.
    parameters : xarray.Dataset
        Float arrays without coordinates: the settings, and all that prediction needs.
    converged : bool
    """

    probabilities: Floats
    parameters: xr.Dataset
    converged: bool


@dataclass(frozen=True)
class Baseline(Method):
    """A method without chains.

    Attributes
    ----------
    estimate : function of (ratings, gold, rng)
        Gold items, which are those not at −1, inform the estimates of their workers.
    apply : function of (parameters, ratings, known)
        New items' probabilities. ``known`` is as for ``Method.predict``.
    size : function of (parameters)
        The number of free parameters.
    weakness : str
        Why its probabilities can mislead.
    """

    estimate: Callable[[Ratings, Ints, np.random.Generator], Estimate]
    apply: Callable[[xr.Dataset, Ratings, Ints], Floats]
    size: Callable[[xr.Dataset], int]
    weakness: str = "It reports its raw posterior"

    def check(self, request: Request) -> None:
        if request.settings.prior_counts is not None:
            raise InputError(f"{request.settings.model} takes no prior counts. Use auto.")
        if request.metadata.covariates is not None:
            raise InputError(f"{request.settings.model} takes no covariates. Use auto.")

    def fit(self, request: Request, rng: np.random.Generator) -> Outcome:
        data = request.ratings, request.gold, request.prior_counts
        estimate = self.estimate(request.ratings, request.gold, rng)
        probabilities = fix_grades(estimate.probabilities, request.gold)
        groups = layout.pack_ratings(*data) | {
            "estimates": layout.pack_estimates(probabilities, probabilities),
            "consensus": layout.pack_consensus(fit_consensus(*data)),
            "baseline": estimate.parameters,
        }
        return Outcome(groups, {"converged": bool(estimate.converged)})

    def predict(
        self, record: Record, ratings: Ratings, known: Ints, metadata: ItemMetadata
    ) -> Floats:
        parameters = record.tree["baseline"].to_dataset()
        return self.apply(parameters.drop_vars(list(parameters.coords)), ratings, known)

    def count_parameters(self, record: Record) -> int:
        return self.size(record.tree["baseline"].to_dataset())

    def draws(self, record: Record) -> Draws:
        """Draw grades from the probabilities, and confusion rows under a prior of one label."""
        rng, ratings = np.random.default_rng(0), record.ratings
        drawn = [draw_categories(rng, record.probabilities).astype(np.int8) for _ in range(_DRAWS)]
        draws = from_grades(ratings, np.array(drawn), 1 / len(ratings.scale), rng)
        return draws.centred(record.probabilities)

    def diagnose(self, record: Record) -> Diagnosis:
        return diagnose_baseline(record.ratings, record.probabilities, record.settings["converged"])

    def cautions(self, record: Record) -> list[str]:
        general = (
            f"{record.settings['model']} is a baseline. {self.weakness}, which can be far "
            "overconfident. So can its intervals. Use the default, auto, for figures to act on."
        )
        with_gold = (
            "A baseline fixes the gold items' grades but is not calibrated on them, so a bias "
            "shared by all raters may remain."
        )
        return [general, with_gold] if (record.gold >= 0).any() else [general]
