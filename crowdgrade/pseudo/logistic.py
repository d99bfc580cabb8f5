"""Bayesian logistic regression with shared coefficients, and others that belong to one topic.

The posterior is approximated by a normal at its mode (Laplace). Topics are independent given the
shared coefficients, so each is integrated out alone, and the cost is linear in their number.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit

from crowdgrade.data.arrays import Bools, Floats, Ints

_SCALE_SD = 0.5  # of the logarithm of the learned scale
_TOLERANCE = 0.01  # in log odds; Newton's method leaves an error of about its square
_MAX_STEPS = 50


class Observations(NamedTuple):
    """Rows sorted by topic, with features scaled so that every coefficient is N(0, 1) a priori.

    The last ``n_scaled`` shared coefficients are N(0, scale²), and the scale is learned.
    """

    outcome: Bools
    offset: Floats
    topic: Ints
    shared: sparse.csr_array
    local: sparse.csr_array  # every topic has its own coefficients for these
    n_topics: int
    n_scaled: int


class Coefficients(NamedTuple):
    shared: Floats
    local: Floats  # topics × features


@dataclass(frozen=True)
class Posterior:
    """The mode, the learned scale, and what it takes to draw around the mode."""

    mode: Coefficients
    scale: float
    _rows: Observations
    _weight: Floats
    _roots: list[Floats]
    _cholesky: Floats  # of the shared coefficients' precision

    def draws(self, rng: np.random.Generator) -> Iterator[Coefficients]:
        """Draw the shared coefficients, then correct a prior draw of the local ones (Matheron)."""
        rows, weight = self._rows, self._weight
        local = spread_by_topic(rows.local, rows.topic, rows.n_topics)
        root = sparse.block_diag([sparse.csr_array((0, 0)), *self._roots], format="csr")
        while True:
            noise = rng.standard_normal(len(self._cholesky))
            shared = linalg.solve_triangular(self._cholesky, noise, check_finite=False)
            prior = rng.standard_normal(local.shape[1])
            residual = weight * (rows.shared @ shared + local @ prior)
            residual += np.sqrt(weight) * rng.standard_normal(len(weight))
            own = prior - local.T @ (residual - weight * (root @ (root.T @ residual)))
            yield Coefficients(
                self.mode.shared + shared, self.mode.local + own.reshape(rows.n_topics, -1)
            )


def fit_logistic(rows: Observations) -> Posterior:
    """Find the posterior mode by Newton's method (IRLS), and the scale's marginal mode."""
    local = spread_by_topic(rows.local, rows.topic, rows.n_topics)
    edges = np.searchsorted(rows.topic, [*np.unique(rows.topic), rows.n_topics])
    blocks = [slice(*ends) for ends in pairwise(edges)]
    bases = [_narrowed(rows.local[block].toarray()) for block in blocks]
    shared = [rows.shared[block] for block in blocks]
    n_shared, sign = rows.shared.shape[1], np.where(rows.outcome, 1.0, -1.0)

    def effect(coefficients: Floats) -> Floats:
        return rows.shared @ coefficients[:n_shared] + local @ coefficients[n_shared:]

    def log_density(coefficients: Floats, prior: Floats) -> float:
        penalty = prior @ coefficients[:n_shared] ** 2 + (coefficients[n_shared:] ** 2).sum()
        return log_expit(sign * (rows.offset + effect(coefficients))).sum() - penalty / 2

    mode = np.zeros(n_shared + local.shape[1])
    fitted = sign - rows.offset  # the first step starts from the outcomes, as in a GLM
    for step in range(_MAX_STEPS):
        probability = expit(rows.offset + fitted)
        weight = probability * (1 - probability)
        response = weight * fitted + rows.outcome - probability  # IRLS's, times its weight
        roots = [_root(basis, weight[block]) for block, basis in zip(blocks, bases, strict=True)]
        precision, shift = np.zeros((n_shared, n_shared)), np.zeros(n_shared)
        for block, root, features in zip(blocks, roots, shared, strict=True):
            dense = features.toarray()
            weighted = dense.T * weight[block]
            explained = weighted @ root
            precision += weighted @ dense - explained @ explained.T
            shift += dense.T @ response[block] - explained @ (root.T @ response[block])
        scale = _scale_mode(precision, shift, rows.n_scaled)
        prior = np.repeat([1, scale**-2], [n_shared - rows.n_scaled, rows.n_scaled])
        cholesky = linalg.cholesky(precision + np.diag(prior))
        target = linalg.cho_solve((cholesky, False), shift)
        response -= weight * (rows.shared @ target)
        for block, root in zip(blocks, roots, strict=True):
            response[block] -= weight[block] * (root @ (root.T @ response[block]))
        move = np.concatenate([target, local.T @ response]) - mode
        if np.abs(effect(mode + move) - fitted).max(initial=0) < _TOLERANCE:
            mode += move
            break
        floor = log_density(mode, prior) - 1e-9 if step else -np.inf
        while log_density(mode + move, prior) < floor:
            move /= 2
        mode += move
        fitted = effect(mode)
    coefficients = Coefficients(mode[:n_shared], mode[n_shared:].reshape(rows.n_topics, -1))
    return Posterior(coefficients, scale, rows, weight, roots, cholesky)


def spread_by_topic(features: sparse.csr_array, topic: Ints, n_topics: int) -> sparse.csr_array:
    """Give each topic its own copy of the columns."""
    n_rows, width = features.shape
    column = np.repeat(topic.astype(features.indices.dtype) * width, np.diff(features.indptr))
    column += features.indices
    return sparse.csr_array((features.data, column, features.indptr), (n_rows, n_topics * width))


def _narrowed(features: Floats) -> Floats:
    """No more columns than rows, and the same covariance between the rows."""
    if len(features) >= features.shape[1]:
        return features
    return np.asarray(np.linalg.qr(features.T, "r")).T


def _root(basis: Floats, weight: Floats) -> Floats:
    """U such that UUᵀ is the posterior covariance of a topic's own effects on its rows."""
    lower = np.linalg.cholesky(np.eye(basis.shape[1]) + (basis.T * weight) @ basis)
    return linalg.solve_triangular(lower, basis.T, lower=True, check_finite=False).T


def _scale_mode(precision: Floats, shift: Floats, n_scaled: int) -> float:
    """The mode of the scale's posterior, given a normal likelihood for the shared coefficients."""
    fixed, scaled = slice(len(shift) - n_scaled), slice(len(shift) - n_scaled, None)
    cross = precision[fixed, scaled]
    through = np.linalg.solve(precision[fixed, fixed] + np.eye(len(cross)), cross).T
    information, axes = np.linalg.eigh(precision[scaled, scaled] - through @ cross)
    signal = (axes.T @ (shift[scaled] - through @ shift[fixed])) ** 2

    def deviance(log_scale: float) -> float:
        variance = np.exp(2 * log_scale)
        ratio = 1 + variance * information.clip(0)
        return (np.log(ratio) - signal * variance / ratio).sum() + (log_scale / _SCALE_SD) ** 2

    return float(np.exp(minimize_scalar(deviance, bounds=(-3, 3), method="bounded").x))
