"""The likelihood of ordinal minimax entropy and its gradient.

The probability that worker j labels item i as d when its grade is k is proportional to
``exp(σ_j(k, d) + τ_i(k, d))``. Each table, σ or τ, is a sum over the boundaries between grades of
one of four effects, picked by which side of the boundary k is on and which side d is on.
"""

import math
from functools import cache

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.inference.compiling import kernel


@cache
def basis(n_grades: int) -> Floats:
    """Map flat (boundary, grade side, label side) effects to a flat (grade, label) table."""
    above = np.arange(n_grades) > np.arange(n_grades - 1)[:, None]
    sides = np.stack([~above, above], axis=1).astype(float)
    return np.einsum("tak,tbd->tabkd", sides, sides).reshape(-1, n_grades**2)


def label_log_likelihood(effects: Floats, ratings: Ratings) -> Floats:
    """Return the log probability of each label under each grade, as a (label, grade) array.

    ``effects`` has a row for each worker, then a row for each item.
    """
    return _label_log_likelihood(_odds(effects, len(ratings.scale)), *_label_rows(ratings))


def expected_loss(effects: Floats, ratings: Ratings, probabilities: Floats) -> tuple[float, Floats]:
    """Return the labels' negative log-likelihood, averaged over the grades, and its gradient."""
    n_grades = len(ratings.scale)
    odds = _odds(effects, n_grades)
    loss, gradient = _expected_loss(odds, *_label_rows(ratings), probabilities)
    return loss, gradient.reshape(len(effects), -1) @ basis(n_grades).T


def _odds(effects: Floats, n_grades: int) -> Floats:
    """Exponentiate each table once, so that a label costs only products."""
    tables = effects @ basis(n_grades)
    # Far beyond any optimum, but a line search can stray there.
    return np.exp(tables.clip(-150.0, 150.0)).reshape(-1, n_grades, n_grades)


def _label_rows(ratings: Ratings) -> tuple[Ints, Ints, Ints, int]:
    return ratings.worker_codes, ratings.item_codes, ratings.grade_codes, len(ratings.workers)


@kernel()
def _label_log_likelihood(
    odds: Floats, workers: Ints, items: Ints, labels: Ints, n_workers: int
) -> Floats:
    n_grades = odds.shape[1]
    result = np.empty((len(labels), n_grades))
    for n, label in enumerate(labels):
        worker, item = workers[n], n_workers + items[n]
        for grade in range(n_grades):
            total = 0.0
            for other in range(n_grades):
                total += odds[worker, grade, other] * odds[item, grade, other]
            given = odds[worker, grade, label] * odds[item, grade, label]
            result[n, grade] = math.log(given / total)
    return result


@kernel()
def _expected_loss(
    odds: Floats, workers: Ints, items: Ints, labels: Ints, n_workers: int, probabilities: Floats
) -> tuple[float, Floats]:
    n_grades = odds.shape[1]
    loss, gradient, joint = 0.0, np.zeros_like(odds), np.empty(n_grades)
    for n, label in enumerate(labels):
        worker, item = workers[n], n_workers + items[n]
        for grade in range(n_grades):
            share = probabilities[items[n], grade]
            if share == 0.0:
                continue
            total = 0.0
            for other in range(n_grades):
                joint[other] = odds[worker, grade, other] * odds[item, grade, other]
                total += joint[other]
            loss -= share * math.log(joint[label] / total)
            joint[label] -= total
            scale = share / total
            for other in range(n_grades):
                gradient[worker, grade, other] += scale * joint[other]
                gradient[item, grade, other] += scale * joint[other]
    return loss, gradient
