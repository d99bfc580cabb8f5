"""The array steps that the baselines share."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.data.tallies import for_workers, per_worker

_ENOUGH_HELD_OUT = 20_000


def vote_shares(ratings: Ratings) -> Floats:
    """Return each grade's share of each item's labels; equal shares where there are none."""
    counts = vote_counts(ratings)
    counts[~counts.any(axis=1)] = 1
    return counts / counts.sum(axis=1, keepdims=True)


def anchors(ratings: Ratings, gold: Ints) -> Ints:
    """Return the grade at which EM holds each item while it learns, or -1 to leave it free.

    That is the gold grade, or else the label on which all the item's workers agree. Without such
    anchors, EM on few or lopsided labels drifts to random guessing or renames the grades.
    """
    counts = vote_counts(ratings)
    undisputed = (np.count_nonzero(counts, axis=1) == 1) & (gold < 0)
    return np.where(undisputed, counts.argmax(axis=1), gold)


def worker_parameter(name: str, dims: tuple[str, ...], values: Floats, ratings: Ratings) -> dict:
    """Name a parameter of each worker, and add the typical worker's, for an xarray.Dataset.

    The typical value is the mean over the workers with labels. Those without labels receive it.
    """
    active = per_worker(ratings) > 0
    typical = values[active if active.any() else ...].mean(axis=0)
    values = values.copy()
    values[~active] = typical
    return {name: (("worker", *dims), values), f"typical_{name}": (dims, typical)}


def select_workers(parameters: xr.Dataset, name: str, known: Ints) -> Floats:
    """Look up a parameter for the workers at the positions ``known``; -1 is the typical worker."""
    return for_workers(parameters[name].values, known, parameters[f"typical_{name}"].values)


def held_out_fifths(ratings: Ratings, rng: np.random.Generator, at_most: int) -> Iterator[Bools]:
    """Yield disjoint random fifths of the labels, as masks. Large data sets need fewer."""
    fold = rng.permutation(len(ratings)) % 5
    for index in range(at_most):
        yield fold == index
        if (fold <= index).sum() >= _ENOUGH_HELD_OUT:
            return
