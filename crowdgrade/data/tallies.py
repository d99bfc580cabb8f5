"""Counts and sums over the list of labels."""

import numpy as np
from scipy import sparse

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings, vote_counts


def median_grades(ratings: Ratings) -> tuple[Ints, Ints]:
    """Return each item's lower and upper median label, as positions on the scale."""
    running = vote_counts(ratings).cumsum(axis=1)
    doubled, total = 2 * running[:, :-1], running[:, -1:]
    return (doubled < total).sum(axis=1), (doubled <= total).sum(axis=1)


def per_item(ratings: Ratings, values: Floats | None = None) -> Floats:
    """Sum one value for each label over each item. Without values, count the labels."""
    return np.bincount(ratings.item_codes, values, len(ratings.items)).astype(float)


def per_worker(ratings: Ratings, values: Floats | None = None) -> Floats:
    """Sum one value for each label over each worker. Without values, count the labels."""
    return np.bincount(ratings.worker_codes, values, len(ratings.workers)).astype(float)


def label_cells(ratings: Ratings) -> Ints:
    """Return each label's position in a flattened (worker, label) table."""
    return ratings.worker_codes * np.int32(len(ratings.scale)) + ratings.grade_codes


def label_matrix(ratings: Ratings) -> sparse.csr_array:
    """Return the sparse matrix whose row i is the paper's count matrix R^i, flattened."""
    shape = (len(ratings.items), len(ratings.workers) * len(ratings.scale))
    starts = np.searchsorted(ratings.item_codes, np.arange(shape[0] + 1))
    return sparse.csr_array((np.ones(len(ratings)), label_cells(ratings), starts), shape=shape)


def expected_counts(ratings: Ratings, probabilities: Floats) -> Floats:
    """Count labels by (worker, true grade, label), given each item's grade probabilities."""
    n_grades = len(ratings.scale)
    counts = label_matrix(ratings).T @ probabilities
    return counts.reshape(-1, n_grades, n_grades).transpose(0, 2, 1)


def draw_categories(rng: np.random.Generator, probabilities: Floats) -> Ints:
    """Draw one column from each row of probabilities."""
    left, drawn = rng.random(len(probabilities)), np.zeros(len(probabilities), dtype=np.int64)
    for column in probabilities.T[:-1]:  # NumPy is slow along short rows
        left -= column
        drawn += left >= 0
    return drawn


def for_workers(values: Floats, known: Ints, typical: Floats | None = None) -> Floats:
    """Pick rows by worker. A new worker, at −1, gets the ``typical`` row or else the mean."""
    return np.concatenate([values, [values.mean(axis=0) if typical is None else typical]])[known]


def fix_grades(probabilities: Floats, grades: Ints) -> Floats:
    """Put all of an item's mass on its grade, unless that is −1. Works in place."""
    fixed = np.flatnonzero(grades >= 0)
    probabilities[fixed] = np.eye(probabilities.shape[1])[grades[fixed]]
    return probabilities


def grade_probabilities(grades: Ints, n_grades: int) -> Floats:
    """Return the share of the rows that give each column each grade, by (column, grade)."""
    return np.column_stack([(grades == k).mean(axis=0) for k in range(n_grades)])


def spaced(n: int, most: int) -> Ints:
    """Return at most ``most`` evenly spaced positions among ``n``."""
    return np.linspace(0, n - 1, min(n, most)).astype(int)
