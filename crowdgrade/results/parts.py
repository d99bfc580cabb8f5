"""What a fit's tables, pictures and forecasts are made from, each computed on first use."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_item, spaced
from crowdgrade.data.wording import option
from crowdgrade.errors import InputError
from crowdgrade.inference.diagnosis import Diagnosis
from crowdgrade.inference.prediction import simulate_labels
from crowdgrade.methods.draws import Draws, GroupDraws, further_shares, group_draws
from crowdgrade.methods.interface import Method, Outputs
from crowdgrade.methods.registry import find_method
from crowdgrade.models.decisions import grade_values
from crowdgrade.results.for_arviz.labels import CrowdLabels
from crowdgrade.results.for_arviz.observations import Observations
from crowdgrade.results.overall import agreement_check
from crowdgrade.results.planning.next_label import NextLabel, next_label
from crowdgrade.results.ppi import PPIMeans, ppi_means
from crowdgrade.storage.layout import Record
from crowdgrade.studies.later import read_later_ratings


class NoTable(InputError, AttributeError):
    """Also an ``AttributeError``, so that ``hasattr`` and inspection pass over what a fit lacks."""


class Parts:
    """A fit's record, and what its method reads from it. Users never see this object."""

    def __init__(self, tree: xr.DataTree) -> None:
        self.record = Record(tree)
        self.level = self.record.level

    @property
    def method(self) -> Method:
        return find_method(self.record.settings["model"]).reader(self.record)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return self.method.diagnose(self.record)

    @cached_property
    def outputs(self) -> Outputs:
        return self.method.outputs(self.record)

    @property
    def range_level(self) -> float:
        """The probability that an item's range of grades holds."""
        return self.outputs.level if self.level == Level() else self.level.share

    @cached_property
    def draws(self) -> Draws:
        return self.method.draws(self.record)

    @cached_property
    def crowd_draws(self) -> Draws:
        return self.method.crowd_draws(self.record)

    @property
    def generalizes(self) -> bool:
        """Whether shares and groups' means are for new items, and not for the items at hand."""
        return bool(self.record.settings.get("generalize"))

    @cached_property
    def shares(self) -> Floats:
        """Each grade's share of the items at hand or of new ones, by (draw, grade)."""
        if not self.generalizes:
            return self.draws.grade_share
        n_grades, prompt = len(self.record.ratings.scale), self.record.metadata.prompt
        return further_shares(self.draws.true_grade, n_grades, prompt)

    @property
    def grouped_metadata(self) -> ItemMetadata:
        if self.record.metadata.group is None:
            raise NoTable(f"This fit has no groups. Fit again with {option('groups')}.")
        return self.record.metadata

    @cached_property
    def groups(self) -> GroupDraws:
        return self.by_group(self.grouped_metadata, self.generalizes)

    def by_group(self, metadata: ItemMetadata, generalize: bool) -> GroupDraws:
        """Summarise the draws by any grouping of the items."""
        return group_draws(self.draws.true_grade, self.record.ratings.scale, metadata, generalize)

    def truths(self, items: Ints) -> Floats:
        """Return what the groups' means are of, by (draw, item) and in the scale's numbers."""
        values = grade_values(self.record.ratings.scale).astype(np.float32)
        return values[self.draws.true_grade[:, items]]

    @property
    def checked(self) -> Bools:
        """The items whose truth was seen."""
        return self.record.gold >= 0

    @property
    def people(self) -> Ratings:
        """The labels that are taken for the truth. Every item keeps its position."""
        ratings, rated = self.record.ratings, np.flatnonzero(self.checked)
        if not len(rated):
            raise InputError(
                f"This fit has no truth to measure by. Fit again with {option('gold')} for some "
                f"random items, or with {option('reference')} to say whose opinion is the truth."
            )
        codes = rated, np.zeros_like(rated), self.record.gold[rated]
        return Ratings(ratings.items, pd.Index(["gold"]), ratings.scale, *codes)

    @property
    def judges(self) -> Ratings:
        """The other labels. Every item and worker keeps its position."""
        return self.record.ratings

    @property
    def explained(self) -> Ratings:
        """The labels that the model explains, and whose agreement is measured."""
        return self.record.ratings

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """The predictive check: how those labels agree, beside how simulated ones do."""
        labels, rng = self.explained, np.random.default_rng(0)
        most = int(np.clip(5e6 / len(labels), 20, 200))
        return agreement_check(labels, self.replicas(most, rng), self.level)

    def observations(self) -> Observations:
        """Return those labels as ArviZ checks them."""
        return CrowdLabels(self.record, self.method)

    def read_new(self, source: Any, **options: Any) -> Any:
        """Read later labels as the fit's were read."""
        return read_later_ratings(source, self.record.ratings, **options)

    def replicas(self, most: int, rng: np.random.Generator) -> Iterator[Ints]:
        """Simulate those labels from at ``most`` so many draws."""
        draws = self.crowd_draws
        for s in spaced(len(draws.true_grade), most):
            yield simulate_labels(rng, self.explained, draws.true_grade[s], draws.confusion[s])

    @property
    def random_gold(self) -> bool:
        """Whether the fit has gold that it took to be drawn by lot. A baseline never asks."""
        return self.record.settings.get("gold_selection") == "random"

    @cached_property
    def mean_labels(self) -> Floats:
        """Each item's mean label, in the scale's numbers."""
        ratings = self.record.ratings
        labels = grade_values(ratings.scale)[ratings.grade_codes]
        return per_item(ratings, labels) / per_item(ratings)

    @cached_property
    def design(self) -> PPIMeans:
        """The groups' means, by the mean labels and the random gold alone."""
        record, metadata, units = self.record, self.record.metadata, None
        assert metadata.group is not None
        values = grade_values(record.ratings.scale)
        outcome = np.where((record.gold >= 0) & self.random_gold, values[record.gold], np.nan)
        outcome[self.out_of_reach] = np.nan
        if self.generalizes:
            units = np.arange(len(outcome)) if metadata.prompt is None else metadata.prompt
        return ppi_means(self.mean_labels, metadata.group, outcome, values, units)

    @property
    def out_of_reach(self) -> Bools:
        """The items of any group that has items which no draw of gold could have picked."""
        metadata = self.grouped_metadata
        assert metadata.group is not None
        return np.isin(
            metadata.group, [] if metadata.unsampled is None else metadata.group[metadata.unsampled]
        )

    @cached_property
    def disputed(self) -> Bools:
        """The groups on which the model and the design-based estimate disagree."""
        return self.design.disputes(self.groups.means.mean(axis=0))

    @cached_property
    def mean_confusion(self) -> Floats:
        draws = self.crowd_draws if self.record.format == 1 else self.draws
        return draws.confusion.mean(axis=0, dtype=float)

    @cached_property
    def next_label(self) -> NextLabel:
        return next_label(self.record.ratings, self.record.probabilities, self.mean_confusion)
