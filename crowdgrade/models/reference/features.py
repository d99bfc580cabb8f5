"""A study as the terms read it: the reference labels, and what the judges say of each item."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import keep_labels, on_items
from crowdgrade.data.study import Study
from crowdgrade.data.tallies import for_workers, per_item, per_worker
from crowdgrade.models.consensus import fit_consensus
from crowdgrade.models.truth.terms import Prior, Term

BY_RATER = "reference_rater"
CROSSED = "rater_and_"  # and then a grouping of the items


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
        """Renumber the workers. A stranger, at −1, is the median of the fit's ``judges``."""
        pairs = ((x, np.array(np.median(x[judges]) if len(judges) else 0.0)) for x in self)
        return JudgeWeights(*(for_workers(x, known, typical) for x, typical in pairs))


class StudyFeatures:
    """The items' facts and judges' verdicts, and the reference labels in the order of the items.

    Attributes
    ----------
    item, worker, grade : (reference label,) arrays
    rated, raters : arrays
        The items that have reference labels, and the workers who gave them.
    place, rater : (reference label,) arrays
        Positions among those.
    known : (worker,) array
        Each worker's position in the fit, or −1 for a stranger.
    """

    def __init__(
        self,
        study: Study,
        judge_weights: JudgeWeights,
        metadata: ItemMetadata,
        known: Ints | None = None,
    ) -> None:
        self.study, self.ratings, self.judge_weights, self.metadata = (
            study,
            study.ratings,
            judge_weights,
            metadata,
        )
        self.known = np.arange(len(self.ratings.workers)) if known is None else known
        self.items = np.arange(len(self.ratings.items))
        self.is_judged = ~study.is_reference[self.ratings.worker_codes]
        seen = keep_labels(self.ratings, ~self.is_judged)
        self.item, self.worker, self.grade = seen.item_codes, seen.worker_codes, seen.grade_codes
        self.rated, self.place = np.unique(self.item, return_inverse=True)
        self.raters, self.rater = np.unique(self.worker, return_inverse=True)

    def levels(self, dim: str, rows: Ints) -> Ints:
        """Return some items' level of a grouping or, if raters are in it, some labels'."""
        if dim == BY_RATER:
            return self.rater[rows]
        if dim.startswith(CROSSED):
            other = self.levels(dim.removeprefix(CROSSED), self.item) + 1
            return np.unique(self.rater * (other.max() + 1) + other, return_inverse=True)[1][rows]
        codes = getattr(self.metadata, dim, getattr(self.study.crossing, dim, None))
        return np.full(len(rows), -1) if codes is None else codes[rows]

    @cached_property
    def _verdicts(self) -> tuple[Floats, sparse.csc_array]:
        """The judges' weighted mean by item, and each one's departure from it by (item, worker)."""
        judged, judge_weights = keep_labels(self.ratings, self.is_judged), self.judge_weights
        worker, item = judged.worker_codes, judged.item_codes
        said = judge_weights.slope[worker] * (judged.grade_codes - judge_weights.offset[worker])
        if self.study.fine is not None:
            fine = self.study.fine[self.is_judged] * np.sign(judge_weights.slope[worker])
            said = np.where(np.isnan(fine), said, fine)
        total, weight = (
            per_item(judged, judge_weights.weight[worker] * said),
            judge_weights.weight[worker],
        )
        plain = total / per_item(judged, weight).clip(1e-12)
        shape = len(self.items), len(self.known)
        departures = sparse.csc_array((said - plain[item], (item, worker)), shape=shape)
        return total / (per_item(judged, weight) + 1), departures

    def verdicts(self, judges: Ints | None) -> Floats:
        """Return a column of the judges' mean or, for some ``judges`` of the fit, of departures."""
        mean, departures = self._verdicts
        if judges is None:
            return mean[:, None]
        return departures @ (self.known[:, None] == judges).astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Verdicts(Term):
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
        values, group = features.verdicts(judges), features.metadata.group
        centres, deviation = values.mean(axis=0), float(features.verdicts(None).std())
        unit = deviation if judges is None and deviation > 1e-9 else 1.0
        given: dict[str, Any] = {"judges": judges, "centres": centres, "unit": unit}
        if judges is not None:
            given |= {"dim": "judge", "labels": features.ratings.workers[judges].tolist()}
        if by_group and group is not None:
            means = np.column_stack([np.bincount(group, x) / np.bincount(group) for x in values.T])
            between = means[group].var(axis=0) / values.var(axis=0).clip(1e-12)
            given |= {"group_means": means - centres, "between": between}
        return cls(name, prior, **given)

    def columns(self, features: Any, items: Ints) -> Floats:
        values = features.verdicts(self.judges)[items] - self.centres
        if self.group_means is not None:
            group = features.levels("group", items)[:, None]
            means = np.where(group >= 0, self.group_means[group[:, 0]], self.between * values)
            values = values - means if self.within else means
        return values / self.unit
