"""Majority, median and mean: rules that look at one item at a time and learn nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.methods.baselines.shared import Estimate, vote_shares


@dataclass(frozen=True)
class Rule:
    """A function from ratings to (item, grade) probabilities, as a baseline."""

    apply: Callable[[Ratings], Floats]

    def fit(self, ratings: Ratings, gold: Ints, rng: np.random.Generator) -> Estimate:
        return Estimate(self.apply(ratings), xr.Dataset(), converged=True)

    def predict(self, parameters: xr.Dataset, ratings: Ratings, known: Ints) -> Floats:
        return self.apply(ratings)


def median(ratings: Ratings) -> Floats:
    """Share each item's mass among its medians: the grades with at most half on either side."""
    counts = vote_counts(ratings)
    total, up_to = counts.sum(axis=1, keepdims=True), counts.cumsum(axis=1)
    return _share((2 * (up_to - counts) <= total) & (2 * (total - up_to) <= total))


def mean(ratings: Ratings) -> Floats:
    """Share each item's mass among the grades nearest its mean position on the scale."""
    counts = vote_counts(ratings)
    positions = np.arange(counts.shape[1])
    # Times the number of labels, which keeps it in integers, so that halves tie exactly.
    distance = np.abs(counts @ np.subtract.outer(positions, positions))
    return _share(distance == distance.min(axis=1, keepdims=True))


def _share(answers: Bools) -> Floats:
    return answers / answers.sum(axis=1, keepdims=True)


RULES = {"majority": Rule(vote_shares), "median": Rule(median), "mean": Rule(mean)}
