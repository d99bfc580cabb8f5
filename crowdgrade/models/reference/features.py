"""A study as the terms read it: the reference labels, and what the judges say of each item."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import Grouping, ItemMetadata, crossed_labels
from crowdgrade.data.ratings import keep_labels, on_items
from crowdgrade.data.study import Study
from crowdgrade.data.tallies import for_workers, per_item, per_worker
from crowdgrade.models.consensus import fit_consensus
from crowdgrade.models.truth.terms import CROSSED, Nouns, Prior, Term

BY_RATER = "reference_rater"
RATER_AND = "rater" + CROSSED  # and then a grouping of the items


class JudgeWeights(NamedTuple):
    """How each worker's labels, were they a judge, go into the judges' consensus.

    A label counts as ``slope`` · (label − ``offset``), in standard deviations of all the judges'.
    """

    weight: Floats
    slope: Floats
    offset: Floats

    @classmethod
    def of(cls, study: Study) -> "JudgeWeights":
        """Weigh the judges by their agreement with each other. No reference label is used."""
        ratings = study.ratings
        judged, n = keep_labels(ratings, ~study.is_reference[ratings.worker_codes]), ratings.workers
        if not len(judged):
            return cls(*np.zeros((3, len(n))))
        judged = on_items(judged, per_item(judged) > 0)
        no_counts = np.zeros((len(n), len(ratings.scale), len(ratings.scale)))
        consensus = fit_consensus(judged, np.full(len(judged.items), -1), no_counts)
        variance, centre = consensus.label_variance, judged.grade_codes.mean()
        own = per_worker(judged, judged.grade_codes * 1.0) / per_worker(judged).clip(1)
        slope = np.where(consensus.reversed, -1, 1) / np.sqrt(variance)
        offset = np.where(consensus.reversed, own, centre + consensus.offset)
        return cls(consensus.precision * variance, slope, offset)

    def for_workers(self, known: Ints, judges: Ints) -> "JudgeWeights":
        """Renumber the workers. A new one, at −1, is the median of the fit's ``judges``."""
        pairs = ((x, np.array(np.median(x[judges]) if len(judges) else 0.0)) for x in self)
        return JudgeWeights(*(for_workers(x, known, typical) for x, typical in pairs))


class StudyFeatures:
    """The items' metadata and judges' labels, and the reference labels in the order of the items.

    Attributes
    ----------
    item, worker, grade : (reference label,) arrays
    rated, raters : arrays
        The items that have reference labels, and the workers who gave them.
    place, rater : (reference label,) arrays
        Positions among those.
    known : (worker,) array
        Each worker's position in the fit, or −1 for a new one.
    """

    def __init__(
        self,
        study: Study,
        judge_weights: JudgeWeights,
        metadata: ItemMetadata,
        known: Ints | None = None,
    ) -> None:
        self.study, self.ratings = study, study.ratings
        self.judge_weights, self.metadata = judge_weights, metadata
        self.known = np.arange(len(self.ratings.workers)) if known is None else known
        self.items = np.arange(len(self.ratings.items))
        self.is_judged = ~study.is_reference[self.ratings.worker_codes]
        seen = keep_labels(self.ratings, ~self.is_judged)
        self.item, self.worker, self.grade = seen.item_codes, seen.worker_codes, seen.grade_codes
        self.rated, self.place = np.unique(self.item, return_inverse=True)
        self.raters, self.rater = np.unique(self.worker, return_inverse=True)

    def levels(self, dim: str, rows: Ints) -> Ints:
        """Return the level of some items or, if it groups single ratings, of some reference labels.

        It is −1 where the study has no such grouping, or the fit has not seen the level.
        """
        if dim == BY_RATER:
            return self.rater[rows]
        if dim.startswith(RATER_AND):
            return self._with_raters(dim.removeprefix(RATER_AND))[1][rows]
        if (found := self.grouping(dim)) is None:
            return np.full(len(rows), -1)
        return (found.codes if found.by == "item" else found.codes[~self.is_judged])[rows]

    def labels(self, dim: str) -> pd.Index:
        """Return the labels of those levels."""
        raters = self.ratings.workers[self.raters]
        if dim == BY_RATER:
            return raters
        if dim.startswith(RATER_AND):
            other = dim.removeprefix(RATER_AND)
            return crossed_labels(raters, self.labels(other), self._with_raters(other)[0])
        found = self.grouping(dim)
        assert found is not None
        return found.labels

    def grouping(self, name: str) -> Grouping | None:
        return self.metadata.get(name) or self._of_criteria.get(name)

    def _with_raters(self, name: str) -> tuple[Ints, Ints]:
        """Return the levels of rater × grouping that occur, and each reference label's position."""
        cells = self.rater * len(self.labels(name)) + self.levels(name, self.item)
        return np.unique(cells, return_inverse=True)

    @cached_property
    def _of_criteria(self) -> dict[str, Grouping]:
        """A stacked item's id is its subject's, a colon and its criterion."""
        if (crossing := self.study.crossing) is None:
            return {}
        names, first = pd.Index(crossing.names), np.unique(crossing.subject, return_index=True)[1]
        ids = zip(self.ratings.items[first], names[crossing.criterion[first]], strict=True)
        subjects = pd.Index([item.removesuffix(f":{name}") for item, name in ids])
        return {
            "criterion": Grouping(crossing.criterion, names, crossing.column),
            "subject": Grouping(crossing.subject, subjects),
        }

    @cached_property
    def _judge_scores(self) -> tuple[Floats, sparse.csc_array]:
        """The judges' weighted mean by item, and each one's departure from it by (item, worker)."""
        judged, judge_weights = keep_labels(self.ratings, self.is_judged), self.judge_weights
        worker, item = judged.worker_codes, judged.item_codes
        said = judge_weights.slope[worker] * (judged.grade_codes - judge_weights.offset[worker])
        if self.study.fine is not None:
            fine = self.study.fine[self.is_judged] * np.sign(judge_weights.slope[worker])
            said = np.where(np.isnan(fine), said, fine)
        weight = judge_weights.weight[worker]
        total = per_item(judged, weight * said)
        plain = total / per_item(judged, weight).clip(1e-12)
        shape = len(self.items), len(self.known)
        departures = sparse.csc_array((said - plain[item], (item, worker)), shape=shape)
        return total / (per_item(judged, weight) + 1), departures

    def judge_scores(self, judges: Ints | None) -> Floats:
        """Return a column of the judges' mean or, for some ``judges`` of the fit, of departures."""
        mean, departures = self._judge_scores
        if judges is None:
            return mean[:, None]
        return departures @ (self.known[:, None] == judges).astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class JudgeSlopes(Term):
    """A slope on the judges' standardised mean or, given ``judges``, on their departures from it.

    With ``group_means`` it is on the mean of that in the item's group, since judges may follow the
    reference raters more closely between groups than within them, or less. For an item of a new
    group, the share of the variance that lies ``between`` groups gives the mean to expect. With
    ``within`` as well, it is on the item's departure from that mean.
    """

    judges: Ints | None
    centres: Floats
    unit: float
    group_means: Floats | None = None
    between: float | Floats = 0.0
    within: bool = False

    @classmethod
    def of(
        cls, features: StudyFeatures, name: str, prior: Prior, judges: Ints | None, by_group: bool
    ) -> Self:
        values, group = features.judge_scores(judges), features.metadata.group
        centres, sd = values.mean(axis=0), float(features.judge_scores(None).std())
        unit = sd if judges is None and sd > 1e-9 else 1.0
        given: dict[str, Any] = {"judges": judges, "centres": centres, "unit": unit}
        if judges is not None:
            given |= {"dim": "judge", "labels": features.ratings.workers[judges].tolist()}
        if by_group and group is not None:
            means = np.column_stack([np.bincount(group, x) / np.bincount(group) for x in values.T])
            between = means[group].var(axis=0) / values.var(axis=0).clip(1e-12)
            given |= {"group_means": means - centres, "between": between}
        return cls(name, prior, **given)

    def phrase(self, nouns: Nouns) -> str:
        value = "the judges' standardised weighted mean label"
        if self.judges is not None:
            value = "each judge's departure from the judges' mean"
        if self.group_means is None:
            return f"a slope on {value}"
        how = "less its mean in" if self.within else "averaged over"
        return f"a slope on {value} {how} the item's {nouns('group')}"

    def columns(self, features: Any, items: Ints) -> Floats:
        values = features.judge_scores(self.judges)[items] - self.centres
        if self.group_means is not None:
            group = features.levels("group", items)[:, None]
            means = np.where(group >= 0, self.group_means[group[:, 0]], self.between * values)
            values = values - means if self.within else means
        return values / self.unit
