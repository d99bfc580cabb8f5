"""What the tables of a fit of pairs are made from."""

from functools import cached_property
from typing import NoReturn

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.pairs import Pairs, wins
from crowdgrade.errors import InputError
from crowdgrade.methods.draws import GroupDraws
from crowdgrade.methods.interface import Method
from crowdgrade.methods.pairs import PAIRS
from crowdgrade.methods.reference import Model
from crowdgrade.models.pairs.spec import specify
from crowdgrade.models.pairs.terms import PairFeatures
from crowdgrade.models.pairs.win_probabilities import WinProbabilities, round_robin
from crowdgrade.models.reference.priors import ReferencePriors
from crowdgrade.results.for_arviz.observations import Observations
from crowdgrade.results.parts import NoTable, Parts
from crowdgrade.results.reference.for_arviz import ReferenceObservations


def refuse(*_: object, **__: object) -> NoReturn:
    """A fit of pairs does not have this."""
    raise NoTable(
        "A fit of pairs ranks systems, and gives items no grades. See its groups, contrasts and "
        "workers. To add verdicts, fit again with them."
    )


class PairParts(Parts):
    draws = crowd_draws = property(refuse)  # type: ignore[assignment]

    def __init__(self, tree: xr.DataTree) -> None:
        super().__init__(tree)
        features, self.spec, self.posterior = PAIRS.read(self.record)
        assert isinstance(features, PairFeatures)
        self.features, self.chances = (
            features,
            WinProbabilities(features, self.spec, self.posterior),
        )
        self.pairs: Pairs = features.study
        self.n = len(self.pairs.systems)

    @property
    def method(self) -> Method:
        return PAIRS

    @property
    def checked(self) -> Bools:
        return np.bincount(self.features.item, minlength=len(self.features.items)) > 0

    @property
    def people(self) -> NoReturn:
        raise InputError(
            "Audits and forecasts of power are for ratings of single items, not for pairs. A fit "
            "of pairs has each judge's bias for position in its workers, and its plan says what "
            "more verdicts would do."
        )

    def observations(self) -> Observations:
        whole = specify(self.features, ReferencePriors(**self.record.settings["reference_priors"]))
        return ReferenceObservations(Model(self.features, self.spec, self.posterior), whole)

    @property
    def judged(self) -> bool:
        return not self.pairs.is_reference.all()

    @property
    def above(self) -> tuple[Ints, Ints]:
        """Each pair of systems once, in the order of ``each`` and ``ties``."""
        ours, theirs = np.triu_indices(self.n, 1)
        return ours, theirs

    @cached_property
    def each(self) -> Floats:
        """The chance of one system against another, by (draw, pair)."""
        return self.chances.of(*self.above)

    @cached_property
    def ties(self) -> Floats:
        return self.chances.of(*self.above, ties=True)

    @cached_property
    def table(self) -> Floats:
        """Each row's mean chance against each column."""
        return round_robin(self.each.mean(axis=0, dtype=float), self.n)

    @cached_property
    def groups(self) -> GroupDraws:
        """The shares are of losses, ties and wins against a random other system."""
        means = self.posterior["group_mean"]
        ties = [sum(np.bincount(side, x, self.n) for side in self.above) for x in self.ties]
        half = np.array(ties) / (self.n - 1) / 2
        return GroupDraws(np.dstack([1 - means - half, 2 * half, means - half]).clip(0), means)

    def record_of(self, judges: bool) -> tuple[Ints, Ints]:
        """Count by (system, rival) the wins and the ties, in the judges' verdicts or the rest."""
        keep = self.features.is_judged == judges
        item, won = self.record.ratings.item_codes[keep], wins(self.pairs.fine[keep])
        first, second = self.features.systems[:, item[won != 0.5]]
        cells = np.where(won[won != 0.5] > 0, second * self.n + first, first * self.n + second)
        counts = np.bincount(cells, minlength=self.n**2).reshape(self.n, self.n)
        return counts, self.features.tally(item[won == 0.5])
