"""The terms that read an item's labels and covariates.

Each takes its constants from the items of a fit, and applies them to new ones unchanged. No gold
is used here. ``of`` makes one from a fit's features and a prior.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.groupings import GROUPINGS
from crowdgrade.data.metadata import is_constant
from crowdgrade.data.tallies import per_worker
from crowdgrade.data.wording import count, quote
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.terms import LevelEffects, Nouns, Prior, Scale, Term

FEATURES = ("weighted mean", "crowd posterior", "raters' offsets", "group's mean")
OFFSETS = ("near the labels", "common among all labels", "a dominant grade")
OFFSET_PHRASES = (
    "minus the grade's mean distance from the item's labels",
    "the log weight that would give it its share of all labels",
    "how much commoner the crowd model finds it, if it has most of the labels",
)
_MOST_RATERS = 40
_CLEARLY = 3.0  # standard errors


def feature_phrases(nouns: Nouns) -> list[str]:
    """Describe ``FEATURES``."""
    return [
        "the item's weighted mean label",
        "the crowd model's posterior mean less that",
        "minus the mean offset of the item's raters",
        f"the mean weighted label of its {nouns('group')}, if it has one",
    ]


def slopes_on(phrases: list[str]) -> str:
    return "slopes on " + ", ".join(f"({n}) {text}" for n, text in enumerate(phrases, 1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Slopes(Term):
    """A slope on each of ``FEATURES``. The first is within a group, and the last between groups.

    Gold can show that the raters hardly tell one group's items apart. That says little of a group
    that they put far lower. So once ``open``, the items of no known group count as a new one, with
    a mean of its own as far as that differs from the fit's by more than sampling error.
    """

    centres: Floats
    group_means: Floats
    sd: float  # of the weighted mean
    open: bool = False

    @classmethod
    def of(cls, features: Features, prior: Prior) -> Self:
        group, means = features.metadata.group, np.empty(0)
        if group is not None:
            means = np.bincount(group, features.mean) / np.bincount(group)
        centres = np.nan_to_num(read(features, features.items, means)).mean(axis=0)
        given = "slope", prior, "reading", FEATURES
        sd = float(features.mean.std())
        return cls(*given, centres=centres, group_means=means, sd=sd)

    def phrase(self, nouns: Nouns) -> str:
        first, *others = feature_phrases(nouns)
        if len(self.group_means):
            first += f" less the mean of that in its {nouns('group')}"
        return slopes_on([first, *others])

    def columns(self, features: Features, items: Ints) -> Floats:
        columns = np.nan_to_num(read(features, items, self.group_means) - self.centres)
        if self.open:
            n, mean = features.ungrouped
            gap, threshold = mean - self.centres[0], _CLEARLY * self.sd
            if n * gap**2 > threshold**2:
                columns[features.levels("group", items) < 0, -1] = gap - threshold**2 / (n * gap)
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
        -features.offset[items],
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

    def phrase(self, nouns: Nouns) -> str:
        return f"a slope on each standardised covariate ({', '.join(map(quote, self.labels))})"

    def columns(self, features: Features, items: Ints) -> Floats:
        assert features.metadata.covariates is not None
        values = features.metadata.covariates.to_numpy(dtype=float)[items]
        return np.nan_to_num((values - self.centres) / self.units)


def group_effects(features: Features, prior: Prior, name: str = "group_effect") -> LevelEffects:
    names = features.metadata.group_names
    return LevelEffects(name, prior, "group", [] if names is None else names.tolist())


def other_effects(features: Features, scale: float) -> list[LevelEffects]:
    """Raters may share an error on one level of a grouping. ``scale`` is that of the groups."""
    return [
        LevelEffects(
            f"{name}_effect", Prior(Scale(f"{name}_scale", share * scale)), name, found.labels
        )
        for name, kind in GROUPINGS.items()
        if (share := kind.gold_prior) and (found := features.metadata.get(name))
    ]


@dataclass(frozen=True, eq=False, kw_only=True)
class Spread(Term):
    """On the logarithm of the raters' spread, less its mean in the fit."""

    centre: float

    def phrase(self, nouns: Nouns) -> str:
        return "a slope on the centred log spread of the item's labels"

    def columns(self, features: Features, items: Ints) -> Floats:
        return features.log_spread[items, None] - self.centre


# The terms below offset each grade's logit, so their columns are by (item, grade, coefficient).


@dataclass(frozen=True, eq=False, kw_only=True)
class RaterVotes(Term):
    """On the grade that each of the busiest raters gave. ``raters`` has their positions."""

    raters: Ints

    @classmethod
    def of(cls, features: Features, prior: Prior) -> Self:
        ratings = features.ratings
        busiest = np.argsort(-per_worker(ratings), kind="stable")
        raters = np.sort(busiest[: 0 if ratings.anonymous else _MOST_RATERS])
        return cls("rater_pull", prior, "rater", ratings.workers[raters].tolist(), raters=raters)

    def phrase(self, nouns: Nouns) -> str:
        return f"a slope on whether each of {count(len(self), 'rater')} (the busiest) gave it"

    def columns(self, features: Features, items: Ints) -> Floats:
        labels = features.labels(items)
        rater = features.among(self.raters, labels.worker)
        return labels.tally(labels.weight, (labels.grade, features.n_grades), rater)[..., :-1]


class GradeEffects(Term):
    def phrase(self, nouns: Nouns) -> str:
        return "an effect for each grade"

    def columns(self, features: Features, items: Ints) -> Floats:
        return np.broadcast_to(np.eye(len(self)), (len(items), len(self), len(self)))


@dataclass(frozen=True, eq=False, kw_only=True)
class GradeSlopes(Term):
    """One for each of ``OFFSET_PHRASES``. The last two, ``grade_features``, do not vary by item."""

    spread: float
    grade_features: Floats

    def phrase(self, nouns: Nouns) -> str:
        return slopes_on([*OFFSET_PHRASES])

    def columns(self, features: Features, items: Ints) -> Floats:
        labels, grades = features.labels(items), np.arange(features.n_grades)
        votes = labels.tally(labels.weight**2, (labels.grade, len(grades)))
        distance = votes @ np.abs(grades[:, None] - grades) / self.spread
        common = np.broadcast_to(self.grade_features, (len(items), *self.grade_features.shape))
        return np.dstack([-distance, common])
