"""The features of each item, computed from its labels, from which the terms make their columns."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.data.tallies import per_item
from crowdgrade.models.consensus import Consensus


class ItemLabels(NamedTuple):
    """The labels of ``n`` items. Each array has an entry for each label."""

    n: int
    row: Ints  # the item's place among the n
    worker: Ints
    grade: Ints
    weight: Floats  # one over the root of the item's number of labels

    def tally(self, weights: Floats, *axes: tuple[Ints, int]) -> Floats:
        """Sum ``weights`` by item and by further axes, each given as its codes and its length."""
        codes, shape = zip((self.row, self.n), *axes, strict=True)
        cells = np.ravel_multi_index(codes, shape)
        return np.bincount(cells, weights, np.prod(shape)).reshape(shape)


class Features:
    """The crowd model's posterior and the consensus, for every item of some ratings.

    Parameters
    ----------
    crowd : (item, grade) array or None
        Without a posterior to go by, the shares of the vote stand in for it.
    known : (worker,) array, optional
        For new ratings, each worker's position in the fit, or −1 for a new one.
    """

    def __init__(
        self,
        ratings: Ratings,
        crowd: Floats | None,
        consensus: Consensus,
        metadata: ItemMetadata,
        known: Ints | None = None,
    ) -> None:
        self.ratings = ratings = consensus.upright(ratings)
        self.n_labels, self.n_grades = per_item(ratings), len(ratings.scale)
        self.crowd = vote_counts(ratings) / self.n_labels[:, None] if crowd is None else crowd
        self.consensus, self.metadata = consensus, metadata
        self.known = np.arange(len(ratings.workers)) if known is None else known
        self.mean, spread = consensus.read(ratings)
        self.log_spread = np.log(spread)
        weight, offset = (x[ratings.worker_codes] for x in (consensus.precision, consensus.offset))
        self.offset = per_item(ratings, weight * offset) / per_item(ratings, weight)
        self.starts = np.searchsorted(ratings.item_codes, np.arange(len(ratings.items)))

    @property
    def items(self) -> Ints:
        return np.arange(len(self.mean))

    @cached_property
    def ungrouped(self) -> tuple[int, float]:
        """How many items have no group that the fit has seen, and the mean of their consensus."""
        means = self.mean[self.levels("group", self.items) < 0]
        return len(means), float(means.sum()) / max(len(means), 1)

    def labels(self, items: Ints) -> ItemLabels:
        sizes = self.n_labels[items].astype(int)
        row = np.repeat(np.arange(len(items)), sizes)
        at = np.arange(len(row)) + (self.starts[items] - sizes.cumsum() + sizes)[row]
        worker, grade = self.ratings.worker_codes[at], self.ratings.grade_codes[at]
        return ItemLabels(len(items), row, worker, grade, sizes[row] ** -0.5)

    def among(self, raters: Ints, workers: Ints) -> tuple[Ints, int]:
        """Place ``workers`` among some ``raters`` of the fit. All others share a last place."""
        place = np.full(max(self.known.max(), raters.max(initial=0)) + 2, len(raters))
        place[raters] = np.arange(len(raters))
        return place[self.known[workers]], len(raters) + 1

    def levels(self, name: str, items: Ints) -> Ints:
        """Return the items' level of a grouping, or −1 where the fit has not seen it."""
        found = self.metadata.get(name)
        return np.full(len(items), -1) if found is None else found.codes[items]
