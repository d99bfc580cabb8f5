"""What every model supplies. Nothing outside a model's own file asks which model it is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.level import COVERAGE
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.study import Study
from crowdgrade.errors import InputError
from crowdgrade.inference.diagnosis import Diagnosis
from crowdgrade.methods.draws import Draws
from crowdgrade.methods.settings import Settings
from crowdgrade.models.crowd.spec import CrowdSpec
from crowdgrade.storage.layout import Record


@dataclass(frozen=True, eq=False)
class Request:
    """The data of one fit, and its settings."""

    ratings: Ratings
    gold: Ints
    prior_counts: Floats
    settings: Settings
    notes: tuple[str, ...] = ()
    metadata: ItemMetadata = field(default_factory=ItemMetadata)
    study: Study | None = None  # which of the ratings are reference raters'
    selection: tuple[str | None, tuple[str, ...]] | None = None  # of the gold, if it is settled
    earlier: dict[str, Any] = field(default_factory=dict)  # the settings of the fit that it updates


class Outcome(NamedTuple):
    """The groups of a fit's tree, the settings to record, and notes for the user."""

    groups: dict[str, xr.Dataset]
    settings: dict[str, Any]
    notes: tuple[str, ...] = ()


class Outputs(NamedTuple):
    """What only some models have to show.

    Attributes
    ----------
    traces : dict
        Each diagnosed summary's (chain, draw) values.
    tuning : Dataset
        The paths of α and β.
    votes : (worker, label, boundary) array
        The mean table of votes.
    log_density : (chain, draw, item) DataArray
    held_out : (gold item, grade) array
        The probabilities of each gold item from a fit that did not know its grade.
    gold_means : (2, gold item) array
        The gold items' weighted mean labels, from such fits, and their grades.
    level : float
        The probability that an item's range holds at the default level.
    models_shared_error : bool
        Whether the fit allows for errors that the raters share.
    """

    traces: dict[str, Floats] | None = None
    tuning: xr.Dataset | None = None
    votes: Floats | None = None
    log_density: xr.DataArray | None = None
    held_out: Floats | None = None
    gold_means: Floats | None = None
    level: float = COVERAGE
    models_shared_error: bool = False


class Method(ABC):
    """One way to grade items. It keeps no state: all that a fit learns is in its ``Record``."""

    grade_by = "mode"

    def check(self, request: Request) -> None:  # noqa: B027
        """Refuse, before any long work, a request that cannot be met."""

    @abstractmethod
    def fit(self, request: Request, rng: np.random.Generator) -> Outcome: ...

    def predict(
        self, record: Record, ratings: Ratings, known: Ints, metadata: ItemMetadata
    ) -> Floats:
        """Return new items' probabilities.

        ``known`` has each worker's position in the fit, or −1 for one that it has not seen.
        """
        raise InputError("This fit cannot grade new items from their labels alone.")

    @abstractmethod
    def count_parameters(self, record: Record) -> int:
        """Count the free parameters that the items share."""

    @abstractmethod
    def draws(self, record: Record) -> Draws:
        """Return draws of the grades and the confusion matrices."""

    @abstractmethod
    def diagnose(self, record: Record) -> Diagnosis: ...

    @abstractmethod
    def cautions(self, record: Record) -> list[str]:
        """Give the model's own warnings that it may be overconfident."""

    def crowd_draws(self, record: Record) -> Draws:
        """Return the draws of the model of the labels, where that is not the whole model."""
        return self.draws(record)

    def outputs(self, record: Record) -> Outputs:
        return Outputs()

    def specify(self, request: Request) -> CrowdSpec:
        """Return what to declare in PyMC."""
        raise InputError(
            f"{request.settings.model} is a baseline, and has no PyMC model. Use one of auto, "
            "rank1, full-rank or dawid-skene."
        )

    def declare_truth(self, record: Record) -> Any:
        raise InputError(
            "This fit has no model of the true grade that gold has updated. Fit auto, with gold "
            "that was drawn at random."
        )

    def declare_items(self, record: Record, model: Any, items: Ints) -> None:
        """Add some items' ``grade_probabilities`` to what :meth:`declare_truth` returned."""
        raise InputError(
            "The model of reference raters gives items scores, and no probabilities of grades. "
            "Leave out the items."
        )
