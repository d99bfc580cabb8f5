"""What the tables of a fit with reference raters are made from."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings, keep_labels
from crowdgrade.data.study import Study
from crowdgrade.data.tallies import per_item, spaced
from crowdgrade.inference.reference.imputation import ItemDraws, fitted_items
from crowdgrade.methods.draws import GroupDraws, group_draws
from crowdgrade.methods.interface import Method
from crowdgrade.methods.reference import REFERENCE, Model
from crowdgrade.models.decisions import grade_values
from crowdgrade.models.reference.population import Population
from crowdgrade.results.for_arviz.observations import Observations
from crowdgrade.results.parts import Parts
from crowdgrade.results.ppi import PPIMeans, ppi_means
from crowdgrade.results.reference.for_arviz import ReferenceObservations
from crowdgrade.results.reference.replicas import latent_labels
from crowdgrade.studies.later import read_later_study

_SOME_DRAWS = 16
_NEGLIGIBLE = 0.01  # of the scale


class Means(NamedTuple):
    """Each item's mean label in the scale's numbers, or NaN where it has none."""

    reference: Floats
    judges: Floats


class ReferenceParts(Parts):
    @property
    def method(self) -> Method:
        return REFERENCE

    @cached_property
    def model(self) -> Model:
        return REFERENCE.read(self.record)

    @cached_property
    def population(self) -> Population:
        return Population.of(self.model.spec, self.model.draws)

    @cached_property
    def items(self) -> ItemDraws:
        return fitted_items(self.model.spec, self.model.features, self.model.draws)

    @property
    def values(self) -> Floats:
        return grade_values(self.record.ratings.scale)

    @property
    def is_reference(self) -> Bools:
        return self.model.features.study.is_reference

    @property
    def checked(self) -> Bools:
        return ~np.isnan(self.means.reference)

    @cached_property
    def reference(self) -> Ratings:
        """The reference raters' labels. Every item and worker keeps its position."""
        return keep_labels(self.record.ratings, ~self.model.features.is_judged)

    @property
    def people(self) -> Ratings:
        return self.reference

    @property
    def judges(self) -> Ratings:
        return keep_labels(self.record.ratings, self.model.features.is_judged)

    @cached_property
    def explained(self) -> Ratings:
        features, ratings = self.model.features, self.record.ratings
        ids = ratings.items[features.rated], ratings.workers[features.raters]
        return Ratings(*ids, ratings.scale, features.place, features.rater, features.grade)

    def replicas(self, most: int, rng: np.random.Generator) -> Iterator[Ints]:
        chosen = spaced(len(self.model.draws["shift"]), most)
        return (labels.simulate(rng) for labels in latent_labels(self.model, chosen))

    def observations(self) -> Observations:
        return ReferenceObservations(self.model, self.model.spec)

    def read_new(self, source: Any, **options: Any) -> Study:
        """Read later labels as the fit's were read."""
        return read_later_study(source, self.model.features.study, **options)

    def by_group(self, metadata: ItemMetadata, generalize: bool) -> GroupDraws:
        draws, scale = self.model.draws, self.record.ratings.scale
        return group_draws(draws["true_grade"], scale, metadata, generalize, draws["score"])

    def truths(self, items: Ints) -> Floats:
        return self.model.draws["score"][:, items]

    @cached_property
    def means(self) -> Means:
        parts = self.reference, self.judges
        with np.errstate(invalid="ignore"):
            return Means(*(per_item(x, self.values[x.grade_codes]) / per_item(x) for x in parts))

    @cached_property
    def mean_labels(self) -> Floats:
        """The judges' where there are any, since it is their favour that is measured."""
        return np.where(np.isnan(self.means.judges), self.means.reference, self.means.judges)

    @cached_property
    def design(self) -> PPIMeans:
        """The groups' means by the reference labels, with the judges' mean as the predictor.

        A label is a noisy sample of a score, so even a group that was rated in full has an error.
        """
        metadata, (outcome, judges) = self.grouped_metadata, self.means
        assert metadata.group is not None
        known = ~np.isnan(judges)
        predictor = np.where(known, judges, judges[known].mean() if known.any() else 0.0)
        units = np.arange(len(outcome)) if metadata.prompt is None else metadata.prompt
        each = len(self.reference) / self.checked.sum()
        outcome = np.where(self.out_of_reach, np.nan, outcome)
        return ppi_means(predictor, metadata.group, outcome, self.values, units, each)

    @cached_property
    def disputed(self) -> Bools:
        """The design-based means keep the leanings of the raters at hand, so these get them too."""
        group, place = self.grouped_metadata.group, self.model.features.place
        assert group is not None
        rated, some = self.model.features.rated, spaced(len(self.model.draws["shift"]), _SOME_DRAWS)
        expected = sum(x.expect(self.values) for x in latent_labels(self.model, some)) / len(some)
        scores = self.model.draws["score"][some].mean(axis=0)[rated]
        leaning = np.bincount(place, expected) / np.bincount(place) - scores
        means = self.groups.means.mean(axis=0)
        total, n = (np.bincount(group[rated], x, len(means)) for x in (leaning, None))
        return self.design.disputes(
            means + total / n.clip(1), _NEGLIGIBLE * float(np.ptp(self.values))
        )
