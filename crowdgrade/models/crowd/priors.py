"""Ordinal priors for confusion matrices, shared among workers: given, or learned from labels."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import Ratings, keep_labels
from crowdgrade.data.tallies import expected_counts, median_grades, per_item

_FLOOR = 0.1  # leaves every answer possible, so that a spammer or an adversary can show as one
_STRENGTH_RANGE = (1.0, 50.0)


def decaying_band(n_grades: int, decay: float, strength: float | None = None) -> Floats:
    """Return (grade, label) Dirichlet parameters that fall by ``decay`` with each grade's distance.

    Each row adds up to ``strength`` or, without one, starts from one at the true grade. Then any
    entry under 0.1 is raised to that, unless the whole row is weaker.
    """
    band = decay ** np.abs(np.subtract.outer(np.arange(n_grades), np.arange(n_grades)))
    if strength is not None:
        band = strength * band / band.sum(axis=1, keepdims=True)
    return np.maximum(band, np.minimum(_FLOOR, band.mean(axis=1, keepdims=True)))


def banded_prior(ratings: Ratings) -> Floats:
    """Return the (grade, label) Dirichlet parameters c · m(|k − d|) + 0.1.

    The band m is how often labels fall at each distance from their item's median, and the
    strength c maximises the marginal likelihood of the workers' counts against those medians.
    Items with one label are left out, since a label is always its own median.
    """
    n_grades = len(ratings.scale)
    repeated = keep_labels(ratings, per_item(ratings)[ratings.item_codes] > 1)
    medians = np.eye(n_grades)[np.array(median_grades(ratings))].mean(axis=0)
    counts = expected_counts(repeated, medians)

    distance = np.abs(np.subtract.outer(np.arange(n_grades), np.arange(n_grades)))
    pooled = counts.sum(axis=0) + 0.25**distance  # about a label a grade, for the smallest data
    totals = pooled.sum(axis=1).repeat(n_grades)
    rates = np.bincount(distance.flat, pooled.flat) / np.bincount(distance.flat, totals)
    band = rates[distance] / rates[distance].sum(axis=1, keepdims=True)

    def loss(log_strength: float) -> float:
        prior = np.exp(log_strength) * band + _FLOOR
        return -float((_log_beta(prior + counts) - _log_beta(prior)).sum())

    best = minimize_scalar(loss, bounds=np.log(_STRENGTH_RANGE), method="bounded")
    return np.exp(best.x) * band + _FLOOR


def _log_beta(parameters: Floats) -> Floats:
    return gammaln(parameters).sum(axis=-1) - gammaln(parameters.sum(axis=-1))
