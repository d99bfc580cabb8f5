"""A proportional-odds regression of the gold grade on other estimates of it.

The coefficients are one slope for each estimate, the middle of the cut points, and the logarithms
of the gaps between them. Their prior is centred on believing the estimates, so a few gold items
move them little.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from crowdgrade.data.arrays import Floats, Ints

_SLOPE = 1.0
_PRIOR_DEVIATION = 1.0


def predict(coefficients: Floats, estimates: Floats, n_grades: int) -> Floats:
    """Return (item, grade) probabilities from (item, estimate) positions on the scale."""
    return np.diff(_cumulative(coefficients, estimates - (n_grades - 1) / 2))


def fit(estimates: Floats, gold: Ints, weights: Floats, n_grades: int) -> Floats:
    """Return the coefficients of highest posterior density."""
    n_slopes = estimates.shape[1]
    prior = np.r_[np.full(n_slopes, _SLOPE), 0.0, np.full(n_grades - 2, np.log(n_slopes * _SLOPE))]
    arguments = (estimates - (n_grades - 1) / 2, gold, weights, prior)
    bounds = [(centre - 8, centre + 8) for centre in prior]
    return minimize(loss_and_gradient, prior, arguments, "L-BFGS-B", jac=True, bounds=bounds).x


def loss_and_gradient(
    coefficients: Floats, centred: Floats, gold: Ints, weights: Floats, prior: Floats
) -> tuple[float, Floats]:
    """Return the negative log posterior density, and its gradient."""
    rows, n_slopes = np.arange(len(gold)), centred.shape[1]
    cumulative = _cumulative(coefficients, centred)
    above, below = cumulative[rows, gold + 1], cumulative[rows, gold]
    chance = above - below + 1e-12
    by_cut = np.zeros(cumulative.shape)
    by_cut[rows, gold + 1] = -weights * above * (1 - above) / chance
    by_cut[rows, gold] = weights * below * (1 - below) / chance

    cuts = by_cut[:, 1:-1].sum(axis=0)
    gaps = (cuts - cuts.mean())[:0:-1].cumsum()[::-1] * np.exp(coefficients[n_slopes + 1 :])
    gradient = np.r_[-by_cut.sum(axis=1) @ centred, cuts.sum(), gaps]
    deviation = (coefficients - prior) / _PRIOR_DEVIATION
    loss = deviation @ deviation / 2 - weights @ np.log(chance)
    return float(loss), gradient + deviation / _PRIOR_DEVIATION


def _cumulative(coefficients: Floats, centred: Floats) -> Floats:
    """Return P(grade < k) for k = 0..K."""
    slopes, (middle,), log_gaps = np.split(coefficients, [centred.shape[1], centred.shape[1] + 1])
    cuts = np.r_[0.0, np.exp(log_gaps).cumsum()]
    cuts = np.r_[-np.inf, cuts - cuts.mean() + middle, np.inf]
    return expit(cuts - (centred @ slopes)[:, None])
