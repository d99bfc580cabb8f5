"""Majority, median and mean: rules that look at one item at a time and learn nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from crowdgrade.baselines.estimate import Estimate, vote_shares
from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts


@dataclass(frozen=True)
class Rule:
    """A function from ratings to (item, grade) probabilities, as a baseline."""

    apply: Callable[[Ratings], Floats]

    def fit(self, ratings: Ratings, gold: Ints, rng: np.random.Generator) -> Estimate:
        return Estimate(self.apply(ratings), xr.Dataset(), converged=True)

    def predict(self, parameters: xr.Dataset, ratings: Ratings, known: Ints) -> Floats:
        return self.apply(ratings)


def median(ratings: Ratings) -> Floats:
    """Put each item's mass on the grade nearest its median position on the scale."""
    doubled = 2 * vote_counts(ratings).cumsum(axis=1)
    total = doubled[:, -1:] // 2
    lower, upper = (doubled < total).sum(axis=1), (doubled <= total).sum(axis=1)
    return _nearest(lower + upper, 2 * (total[:, 0] > 0), len(ratings.scale))


def mean(ratings: Ratings) -> Floats:
    """Put each item's mass on the grade nearest its mean position on the scale."""
    counts = vote_counts(ratings)
    return _nearest(counts @ np.arange(counts.shape[1]), counts.sum(axis=1), counts.shape[1])


def _nearest(numerator: Ints, denominator: Ints, n_grades: int) -> Floats:
    """Share mass among the grades nearest a fraction. In integers, so that halves tie exactly.

    An item without labels has a denominator of 0, and every grade ties.
    """
    distance = np.abs(np.outer(denominator, np.arange(n_grades)) - numerator[:, None])
    nearest = distance == distance.min(axis=1, keepdims=True)
    return nearest / nearest.sum(axis=1, keepdims=True)


RULES = {"majority": Rule(vote_shares), "median": Rule(median), "mean": Rule(mean)}
