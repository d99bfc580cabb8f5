"""What a baseline returns, and the array steps that the baselines share."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted baseline.

    Attributes
    ----------
    probabilities : array (item, grade)
        Rows sum to 1. The mode is the method's answer, and exact ties stay ties.
    parameters : xarray.Dataset
        Float arrays without coordinates: the settings, and all that prediction needs.
    converged : bool
    """

    probabilities: Floats
    parameters: xr.Dataset
    converged: bool


def vote_shares(ratings: Ratings) -> Floats:
    """Return each grade's share of each item's labels; equal shares where there are none."""
    counts = vote_counts(ratings)
    counts[~counts.any(axis=1)] = 1
    return counts / counts.sum(axis=1, keepdims=True)


def fix_grades(probabilities: Floats, grades: Ints) -> Floats:
    """Put all of an item's mass on its grade, unless that is -1. Works in place."""
    fixed = np.flatnonzero(grades >= 0)
    probabilities[fixed] = 0.0
    probabilities[fixed, grades[fixed]] = 1.0
    return probabilities


def lone_votes(ratings: Ratings, gold: Ints) -> Ints:
    """Return the label of each item that has just one and no gold, and -1 for the other items.

    Nothing can confirm or contradict such a label. Left free, its item lets a worker's estimate
    drift towards chance, so the methods hold the item at its label while they learn.
    """
    counts = vote_counts(ratings)
    return np.where((counts.sum(axis=1) == 1) & (gold < 0), counts.argmax(axis=1), -1)


def select_workers(fitted: Floats, typical: Floats, known: Ints) -> Floats:
    """Take the entries of ``fitted`` at the positions ``known``, and ``typical`` for -1."""
    return np.concatenate([fitted, typical[None]])[known]
