"""Majority, median and mean: rules that look at one item at a time and learn nothing."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.methods.baselines.adapter import Baseline, Estimate
from crowdgrade.methods.baselines.shared import vote_shares


def _rule(apply: Callable[[Ratings], Floats], weakness: str) -> Baseline:
    return Baseline(
        lambda ratings, gold, rng: Estimate(apply(ratings), xr.Dataset(), converged=True),
        lambda parameters, ratings, known: apply(ratings),
        lambda parameters: 0,
        weakness,
    )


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


MAJORITY = _rule(vote_shares, "Its probabilities are only shares of the vote")
MEDIAN = _rule(median, "It puts all the probability on the median label")
MEAN = _rule(mean, "It puts all the probability on the mean label")
