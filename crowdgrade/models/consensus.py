"""A continuous reading of the labels: each item's weighted mean, and the spread around it.

Confusion matrices take raters' errors to be independent, so their posterior sharpens without
limit as labels accumulate. Real raters err together. This reading stays as wide as the item's
raters disagree, however many there are.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.duplicates import near_duplicates
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_item, per_worker

_ROUNDING_VARIANCE = 1 / 12  # of a continuous judgment rounded to a whole grade
_PRIOR_LABELS = 5  # each worker starts with this many labels' worth of the crowd's average
_PRIOR_RATERS = 2  # and each item's spread with this many raters' worth
_TAIL_FREEDOM = 3  # the heaviest tails that have a variance
_EM_STEPS = 50


@dataclass(frozen=True, eq=False)
class Consensus:
    """Worker weights, and the two variances needed to apply them to any items.

    Attributes
    ----------
    precision : (worker,) array
        What one label from each worker says about an item, in 1/grade².
    label_variance, typical_spread : float
        The variance of all labels, and that of one item's labels about their weighted mean.
    """

    precision: Floats
    label_variance: float
    typical_spread: float

    def read(self, ratings: Ratings) -> tuple[Floats, Floats]:
        """Return each item's weighted mean, and the grade that one more good rater would give.

        The second is a Student's t rounded to the scale, as (item, grade) probabilities. Its width
        is the item's own spread plus the uncertainty of its mean, and its tails allow for a
        whole crowd being wrong.
        """
        mean, squares, freedom, total = _weighted_moments(ratings, self.precision)
        spread = (squares + _PRIOR_RATERS * self.typical_spread) / (freedom + _PRIOR_RATERS)
        deviation = np.sqrt(spread + 1 / (total + 1 / self.label_variance))
        cuts = np.arange(len(ratings.scale) - 1) + 0.5
        below = stdtr(_TAIL_FREEDOM, (cuts - mean[:, None]) / deviation[:, None])
        return mean, np.diff(below, prepend=0.0, append=1.0)


def fit_consensus(ratings: Ratings, gold: Ints, prior_counts: Floats) -> Consensus:
    """Weigh workers by a one-factor model, label = offset_j + slope_j · θ_i + noise_j, by EM.

    A worker's weight is slope²/noise variance, so it is earned by agreeing with others: nobody
    vouches for themselves. Near-duplicates share one weight, and a reversed scale earns none.
    Gold items fix θ, and prior counts act as labels on gold items.
    """
    centre = ratings.grade_codes.mean()
    variance = max(float(ratings.grade_codes.var()), _ROUNDING_VARIANCE)
    standard = (np.arange(len(ratings.scale)) - centre) / np.sqrt(variance)
    label = standard[ratings.grade_codes]
    where, shape = (ratings.item_codes, ratings.worker_codes), (len(gold), len(prior_counts))
    rated = sparse.csr_array((np.ones(len(ratings)), where), shape=shape)
    said = sparse.csr_array((label, where), shape=shape)
    share = _share_of_voice(ratings)

    def prior_sum(theta_power: int, label_power: int) -> Floats:
        return prior_counts @ standard**label_power @ standard**theta_power

    n = per_worker(ratings) + prior_sum(0, 0)
    sum_y = per_worker(ratings, label) + prior_sum(0, 1)
    sum_yy = per_worker(ratings, label**2) + prior_sum(0, 2)
    offset, slope, noise = np.zeros(len(n)), np.full(len(n), np.sqrt(0.5)), np.full(len(n), 0.5)
    for _ in range(_EM_STEPS):
        gain = share * slope / noise
        doubt = np.where(gold >= 0, 0.0, 1 / (1 + rated @ (gain * slope)))
        theta = np.where(gold >= 0, standard[gold], doubt * (said @ gain - rated @ (gain * offset)))
        sum_t = theta @ rated + prior_sum(1, 0)
        sum_tt = (theta**2 + doubt) @ rated + prior_sum(2, 0)
        offset = (sum_y - slope * sum_t) / (n + _PRIOR_LABELS)
        sum_rt = theta @ said + prior_sum(1, 1) - offset * sum_t
        slope = (sum_rt + _PRIOR_LABELS * slope.mean()) / (sum_tt + _PRIOR_LABELS)
        error = sum_yy - 2 * offset * sum_y + n * offset**2 - 2 * slope * sum_rt + slope**2 * sum_tt
        noise = (error + _PRIOR_LABELS * noise.mean()) / (n + _PRIOR_LABELS)
        noise = noise.clip(_ROUNDING_VARIANCE / variance)

    precision = share * slope.clip(0.01) ** 2 / noise / variance
    _, squares, freedom, _ = _weighted_moments(ratings, precision)
    typical_spread = float((squares.sum() + variance / 2) / (freedom.sum() + 1))
    return Consensus(precision, variance, typical_spread)


def _share_of_voice(ratings: Ratings) -> Floats:
    """Return one over the number of workers, themselves included, who speak as each one does."""
    pairs = near_duplicates(ratings)
    echoed = np.bincount(pairs["worker"], pairs["shared"], len(ratings.workers))
    return 1 / (1 + echoed / per_worker(ratings).clip(1))


def _weighted_moments(ratings: Ratings, precision: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each item's mean, sum of squares about it, degrees of freedom and total weight."""
    weight = precision[ratings.worker_codes]
    total = per_item(ratings, weight)
    mean = per_item(ratings, weight * ratings.grade_codes) / total
    effective = total**2 / per_item(ratings, weight**2)
    squares = per_item(ratings, weight * (ratings.grade_codes - mean[ratings.item_codes]) ** 2)
    return mean, squares / total * effective, effective - 1, total
