"""The terms that read an item's labels and covariates.

Each takes its constants from the items of a fit, and applies them to new ones unchanged. No gold
is used here. ``of`` makes one from a fit's readings and a prior.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import is_constant
from crowdgrade.data.tallies import per_worker
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.terms import Factor, Prior, Scale, Term

FEATURES = ("weighted mean", "crowd posterior", "raters' offsets", "group's mean")
PULLS = ("near the labels", "common among all labels", "a dominant grade")
_MOST_RATERS = 40
_CLEARLY = 3.0  # standard errors


@dataclass(frozen=True, eq=False, kw_only=True)
class Slopes(Term):
    """A slope on each of ``FEATURES``. The first is within a group, and the last between groups.

    Gold can show that the raters hardly tell one group's items apart. That says little of a group
    that they put far lower. So once ``open``, the items of no known group count as a new one, with
    a mean of its own as far as that differs from the fit's by more than chance.
    """

    centres: Floats
    group_means: Floats
    deviation: float  # of the weighted mean
    open: bool = False

    @classmethod
    def of(cls, features: Features, prior: Prior) -> Self:
        group, means = features.metadata.group, np.empty(0)
        if group is not None:
            means = np.bincount(group, features.mean) / np.bincount(group)
        centres = np.nan_to_num(read(features, features.items, means)).mean(axis=0)
        given = "slope", prior, "reading", FEATURES
        deviation = float(features.mean.std())
        return cls(*given, centres=centres, group_means=means, deviation=deviation)

    def columns(self, features: Features, items: Ints) -> Floats:
        columns = np.nan_to_num(read(features, items, self.group_means) - self.centres)
        if self.open:
            n, mean = features.ungrouped
            gap, chance = mean - self.centres[0], _CLEARLY * self.deviation
            if n * gap**2 > chance**2:
                columns[features.levels("group", items) < 0, -1] = gap - chance**2 / (n * gap)
        columns[:, 0] -= columns[:, -1]
        return columns

    def opened(self) -> Term:
        return replace(self, open=True)


def read(features: Features, items: Ints, group_means: Floats) -> Floats:
    """Return ``FEATURES``, in grades. The mean of a group that the fit has not seen is NaN."""
    mean = features.mean[items]
    return np.column_stack([
        mean,
        features.crowd[items] @ np.arange(features.n_grades) - mean,
        -features.lean[items],
        np.append(group_means, np.nan)[features.levels("group", items)],
    ])  # fmt: skip


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariates(Term):
    """An effect of each standardised covariate. One that never varied in the fit has none."""

    centres: Floats
    units: Floats

    @classmethod
    def of(cls, features: Features, prior: Prior) -> Self:
        table = features.metadata.covariates
        values = np.zeros((1, 0)) if table is None else np.nan_to_num(table.to_numpy(dtype=float))
        centres, units = values.mean(axis=0), values.std(axis=0)
        units[is_constant(values)] = np.inf
        labels = [] if table is None else table.columns.tolist()
        return cls("covariate_effect", prior, "covariate", labels, centres=centres, units=units)

    def columns(self, features: Features, items: Ints) -> Floats:
        assert features.metadata.covariates is not None
        values = features.metadata.covariates.to_numpy(dtype=float)[items]
        return np.nan_to_num((values - self.centres) / self.units)


def group_effects(features: Features, prior: Prior, name: str = "group_effect") -> Factor:
    names = features.metadata.group_names
    return Factor(name, prior, "group", [] if names is None else names.tolist())


def slice_effects(features: Features, median: float) -> list[Factor]:
    """Raters may err on one slice, or on one group within it."""
    levels = {dim: features.levels(dim, features.items).max() + 1 for dim in ("slice", "cell")}
    return [
        Factor(f"{dim}_effect", Prior(Scale(f"{dim}_scale", median / 2)), dim, range(n))
        for dim, n in levels.items()
    ]


@dataclass(frozen=True, eq=False, kw_only=True)
class Spread(Term):
    """On the logarithm of the raters' spread, less its mean in the fit."""

    centre: float

    def columns(self, features: Features, items: Ints) -> Floats:
        return features.log_spread[items, None] - self.centre


# The terms below pull towards grades, so their columns are by (item, grade, coefficient).


@dataclass(frozen=True, eq=False, kw_only=True)
class RaterPulls(Term):
    """Towards the label of each of the busiest raters, who are at ``raters`` among the fit's."""

    raters: Ints

    @classmethod
    def of(cls, features: Features, prior: Prior) -> Self:
        ratings = features.ratings
        busiest = np.argsort(-per_worker(ratings), kind="stable")
        raters = np.sort(busiest[: 0 if ratings.anonymous else _MOST_RATERS])
        return cls("rater_pull", prior, "rater", ratings.workers[raters].tolist(), raters=raters)

    def columns(self, features: Features, items: Ints) -> Floats:
        labels = features.labels(items)
        rater = features.among(self.raters, labels.worker)
        return labels.tally(labels.voice, (labels.grade, features.n_grades), rater)[..., :-1]


class GradeEffects(Term):
    def columns(self, features: Features, items: Ints) -> Floats:
        return np.broadcast_to(np.eye(len(self)), (len(items), len(self), len(self)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Pulls(Term):
    """One for each of ``PULLS``. The last two, ``commonness``, are the same for every item."""

    spread: float
    commonness: Floats

    def columns(self, features: Features, items: Ints) -> Floats:
        labels, grades = features.labels(items), np.arange(features.n_grades)
        votes = labels.tally(labels.voice**2, (labels.grade, len(grades)))
        distance = votes @ np.abs(grades[:, None] - grades) / self.spread
        common = np.broadcast_to(self.commonness, (len(items), *self.commonness.shape))
        return np.dstack([-distance, common])
