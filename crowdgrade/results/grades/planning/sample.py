"""Some of a fit's items, on which to try out grading from only a part of the labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.tallies import per_item
from crowdgrade.models.decisions import choose_grades
from crowdgrade.storage.layout import unpack_consensus

if TYPE_CHECKING:
    from crowdgrade.results.grades.fit import GradeFit

_MOST_ITEMS, _MOST_LABELS = 3000, 100_000
_KNOTS = 7
_RIDGE = 1.0  # in items


class Sample:
    """Random items, in random order, each with its labels in random order.

    The fit's ``probabilities`` stand in for the truth. If they are calibrated, a grade made from
    some of the labels is right as often as they say. Gold items come with the probabilities that
    they had when they were held out. If they never were, they are left out.
    """

    def __init__(self, fit: GradeFit, rng: np.random.Generator) -> None:
        record, held_out = fit.record, fit.outputs.held_out
        consensus, known = unpack_consensus(fit.idata), record.gold >= 0
        ratings, probabilities = consensus.upright(fit.ratings), record.probabilities.copy()
        if held_out is not None:
            probabilities[known], known = held_out, np.zeros_like(known)
        counts = per_item(ratings).astype(int)
        most = min(_MOST_ITEMS, max(int(_MOST_LABELS / counts.mean()), 200))
        items = rng.permutation(np.flatnonzero(~known))[:most]

        self.probabilities, self.n_labels = probabilities[items], counts[items]
        self.grade_by: str = fit.settings["grade_by"]
        self.grades = choose_grades(self.probabilities, self.grade_by)
        self.item = np.repeat(np.arange(len(items)), self.n_labels)
        self.place = np.arange(len(self.item)) - (self.n_labels.cumsum() - self.n_labels)[self.item]
        labels = (counts.cumsum() - counts)[items][self.item] + self.place
        labels = labels[np.argsort(self.item + rng.random(len(labels)))]
        self.worker, self.label = ratings.worker_codes[labels], ratings.grade_codes[labels]
        self.weight = consensus.precision[self.worker]
        centred = self.label - consensus.offset[self.worker] - ratings.grade_codes.mean()
        self.weighted_label = self.weight * centred
        self.prior_weight = 1 / consensus.label_variance
        self.context = _context(record.metadata, probabilities, items)

    def __len__(self) -> int:
        return len(self.probabilities)

    def probability_of(self, grades: Ints) -> Floats:
        """Return the probability that each of ``grades`` is its item's true one."""
        return self.probabilities[np.arange(len(grades)), grades]

    def regrade(self, keep: Bools) -> Ints:
        """Grade each item from its labels among ``keep``.

        The rule is a regression on the weighted mean, the weighted votes and the item's context.
        It is learned on each half of the items, and applied to the other.
        """
        (n, n_grades), item, weight = self.probabilities.shape, self.item[keep], self.weight[keep]
        total = np.bincount(item, weight, n) + self.prior_weight
        mean = np.bincount(item, self.weighted_label[keep], n) / total
        votes = np.bincount(item * n_grades + self.label[keep], weight, n * n_grades)
        along = (mean - mean.min()) / (np.ptp(mean) or 1) * (_KNOTS - 1)
        hats = (1 - np.abs(along[:, None] - np.arange(_KNOTS))).clip(0)
        x = np.column_stack([hats, votes.reshape(n, n_grades) / total[:, None], self.context])

        usual, fitted = self.probabilities.mean(axis=0), np.empty((n, n_grades))
        for half in (0, 1):
            seen, wanted = x[half::2], self.probabilities[half::2] - usual
            rule = np.linalg.solve(seen.T @ seen + _RIDGE * np.eye(x.shape[1]), seen.T @ wanted)
            fitted[1 - half :: 2] = (usual + x[1 - half :: 2] @ rule).clip(1e-9)
        return choose_grades(fitted / fitted.sum(axis=1, keepdims=True), self.grade_by)


def _context(metadata: ItemMetadata, probabilities: Floats, items: Ints) -> Floats:
    """Return what is known without an item's labels: the rest of its group, and its covariates."""
    columns = np.empty((len(items), 0))
    if metadata.group is not None:
        centred, group = probabilities - probabilities.mean(axis=0), metadata.group[items]
        sums = np.column_stack([np.bincount(metadata.group, column) for column in centred.T])
        columns = (sums[group] - centred[items]) / np.bincount(metadata.group)[group, None]
    if metadata.covariates is not None:
        standard = (metadata.covariates - metadata.covariates.mean()) / metadata.covariates.std()
        columns = np.column_stack([columns, np.nan_to_num(standard.to_numpy(dtype=float)[items])])
    return columns
