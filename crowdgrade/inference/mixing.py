"""R-hat and bulk ESS (Vehtari et al. 2021) of one summary's (chain, draw) values.

The tests hold these equal to ArviZ's. Importing that takes about as long as sampling a small fit.
"""

import numpy as np
from scipy.special import ndtri

from crowdgrade.data.arrays import Floats


def r_hat(draws: Floats) -> float:
    """Return the larger of the bulk and the folded R-hat, or whichever is defined.

    A summary with few values can be constant once folded.
    """
    halves = _split(draws)
    with np.errstate(invalid="ignore", divide="ignore"):
        both = [
            _scale_reduction(_normal_scores(x)) for x in (halves, abs(halves - np.median(halves)))
        ]
    return float(np.fmax.reduce(both))


def ess_bulk(draws: Floats) -> float:
    """Return the effective sample size, by Geyer's initial monotone sequence."""
    scores = _normal_scores(_split(draws))
    if np.ptp(scores) == 0:
        return float(scores.size)
    n, means = scores.shape[1], scores.mean(axis=1)
    power = np.abs(np.fft.rfft(scores - means[:, None], 2 * n)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0))[:n] / n
    correlation = 1 - (covariance[0] * n / (n - 1) - covariance) / (
        covariance[0] + means.var(ddof=1)
    )
    correlation[0] = 1

    even, odd = correlation[: 2 * ((n - 1) // 2)].reshape(-1, 2).T
    pairs = even + odd
    last = np.argmax(np.append(pairs[:-1] <= 0, True))
    tail = even[last] if even[last] > 0 or pairs[last] >= 0 else 0.0
    time = 2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + tail
    return float(scores.size / max(time, 1 / np.log10(scores.size)))


def _split(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.vstack([draws[:, :half], draws[:, -half:]])


def _normal_scores(values: Floats) -> Floats:
    _, position, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = ties.cumsum() - (ties - 1) / 2
    return ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[position].reshape(values.shape)


def _scale_reduction(chains: Floats) -> float:
    between, within = chains.mean(axis=1).var(ddof=1), chains.var(axis=1, ddof=1).mean()
    return np.sqrt(between / within + 1 - 1 / chains.shape[1])
