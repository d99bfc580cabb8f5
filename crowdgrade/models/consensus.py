"""A continuous summary of the labels: each item's weighted mean, and the spread around it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.duplicates import near_duplicates
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import for_workers, per_item, per_worker

_ROUNDING_VARIANCE = 1 / 12  # of a continuous judgment rounded to a whole grade
_PRIOR_LABELS = 5  # each worker starts with this many labels' worth of the crowd's average
_PRIOR_RATERS = 2  # and each item's spread with this many raters' worth
_CLEARLY = 3.0  # standard errors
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
    offset : (worker,) array
        How many grades above the others each worker rates.
    reversed : (worker,) array
        Who uses the scale backwards.
    """

    precision: Floats
    label_variance: float
    typical_spread: float
    offset: Floats
    reversed: Bools

    def for_workers(self, known: Ints) -> "Consensus":
        """Renumber the workers. A new one, at −1, is an average one."""
        return replace(
            self,
            precision=for_workers(self.precision, known),
            offset=np.append(self.offset, 0.0)[known],
            reversed=np.append(self.reversed, False)[known],
        )

    def upright(self, ratings: Ratings) -> Ratings:
        """Turn round the labels of those who use the scale backwards."""
        backwards, label = self.reversed[ratings.worker_codes], ratings.grade_codes
        return replace(
            ratings, grade_codes=np.where(backwards, len(ratings.scale) - 1 - label, label)
        )

    def read(self, ratings: Ratings) -> tuple[Floats, Floats]:
        """Return each item's weighted mean, and how far from it one more good rater would be.

        The second is the item's own spread plus the uncertainty of its mean, so it stays as wide
        as the raters disagree, however many there are.
        """
        mean, squares, df, total = _weighted_moments(ratings, self.precision)
        spread = (squares + _PRIOR_RATERS * self.typical_spread) / (df + _PRIOR_RATERS)
        return mean, np.sqrt(spread + 1 / (total + 1 / self.label_variance))


def fit_consensus(
    ratings: Ratings,
    gold: Ints,
    prior_counts: Floats,
    *,
    chosen: bool = False,
    share: Floats | None = None,
) -> Consensus:
    """Weigh workers by a one-factor model, label = offset_j + slope_j · θ_i + noise_j, by EM.

    A worker's weight is slope²/noise variance, so it is earned by agreeing with others: nobody
    vouches for themselves. Near-duplicates share one weight, and a reversed scale earns none.
    Gold items fix θ, and prior counts act as labels on gold items. The labels alone cannot tell θ
    from −θ, so the majority is taken to have the scale upright, unless the gold clearly says not.
    That is all that ``chosen`` gold decides: lines through one end of the scale misjudge the rest.
    ``share`` is :func:`duplicate_weights`, if that is at hand.
    """
    centre = ratings.grade_codes.mean()
    variance = max(float(ratings.grade_codes.var()), _ROUNDING_VARIANCE)
    standard = (np.arange(len(ratings.scale)) - centre) / np.sqrt(variance)
    label = standard[ratings.grade_codes]
    where, shape = (ratings.item_codes, ratings.worker_codes), (len(gold), len(prior_counts))
    rated = sparse.csr_array((np.ones(len(ratings)), where), shape=shape)
    said = sparse.csr_array((label, where), shape=shape)
    share = duplicate_weights(ratings) if share is None else share

    def prior_sum(theta_power: int, label_power: int) -> Floats:
        return prior_counts @ standard**label_power @ standard**theta_power

    n = per_worker(ratings) + prior_sum(0, 0)
    sum_y = per_worker(ratings, label) + prior_sum(0, 1)
    sum_yy = per_worker(ratings, label**2) + prior_sum(0, 2)
    offset, noise = np.zeros(len(n)), np.full(len(n), 0.5)
    slope = np.sqrt(0.5) * _directions(ratings, gold)
    fixed = (gold >= 0) & (not chosen)
    for _ in range(_EM_STEPS):
        gain = share * slope / noise
        theta_variance = np.where(fixed, 0.0, 1 / (1 + rated @ (gain * slope)))
        theta = np.where(
            fixed, standard[gold], theta_variance * (said @ gain - rated @ (gain * offset))
        )
        sum_t = theta @ rated + prior_sum(1, 0)
        sum_tt = (theta**2 + theta_variance) @ rated + prior_sum(2, 0)
        offset = (sum_y - slope * sum_t) / (n + _PRIOR_LABELS)
        sum_rt = theta @ said + prior_sum(1, 1) - offset * sum_t
        slope = (sum_rt + _PRIOR_LABELS * slope.mean()) / (sum_tt + _PRIOR_LABELS)
        error = sum_yy - 2 * offset * sum_y + n * offset**2 - 2 * slope * sum_rt + slope**2 * sum_tt
        noise = (error + _PRIOR_LABELS * noise.mean()) / (n + _PRIOR_LABELS)
        noise = noise.clip(_ROUNDING_VARIANCE / variance)

    precision = share * slope.clip(0.01) ** 2 / noise / variance
    _, squares, df, _ = _weighted_moments(ratings, precision)
    typical_spread = float((squares.sum() + variance / 2) / (df.sum() + 1))
    backwards = slope < -_CLEARLY * np.sqrt(noise / (sum_tt + _PRIOR_LABELS))
    offset = np.where(backwards, 0.0, offset * np.sqrt(variance))
    return Consensus(precision, variance, typical_spread, offset, backwards)


def _directions(ratings: Ratings, gold: Ints) -> Floats:
    """Return +1 for every worker, unless enough of them run against the gold to mislead EM.

    Then each starts with the sign of their own covariance with the gold, or zero without any.
    """
    truth = gold[ratings.item_codes]
    if not (known := truth >= 0).any():
        return np.ones(len(ratings.workers))
    label = ratings.grade_codes - ratings.grade_codes.mean()
    products = known * (truth - truth[known].mean()) * label
    by_worker, error = per_worker(ratings, products), np.sqrt(per_worker(ratings, products**2))
    scores = by_worker[error > 0] / error[error > 0]
    # Were no worker reversed, each negative score would be half of a standard normal at most.
    against = np.square(scores.clip(max=0)).sum()
    threshold = len(scores) / 2 + _CLEARLY * np.sqrt(1.25 * len(scores))
    misled = against > max(threshold, np.square(scores).sum() / 3)
    return np.sign(by_worker) if misled else np.ones(len(by_worker))


def duplicate_weights(ratings: Ratings) -> Floats:
    """Return one over the number of workers who give each one's labels, themselves included."""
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
