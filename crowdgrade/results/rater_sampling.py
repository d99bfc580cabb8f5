"""How far the variance between one item's labels might differ with another sample of raters."""

import numpy as np
from scipy.special import chdtri, stdtrit

from crowdgrade.data.arrays import Floats, Ints


def error_variance_limits(
    worker: Ints, residual: Floats, bias: float, noise: float, tail: float
) -> Floats:
    """Return the lower and upper limits of the raters' ``bias`` and ``noise`` variances together.

    The raters' mean square for bias is a scaled χ², and their own noise variances have a mean with
    Student's t. The two distances to each limit add in quadrature, as in the method of variance
    estimates recovery (Zou and Donner 2008). Raters count by their labels, with Kish's effective
    sample size.
    """
    load = np.bincount(worker)
    share = load / len(worker)
    df = max(1 / float(share @ share) - 1, 1.0)
    mean_square = max(bias + noise * (df + 1) / len(worker), 0)
    by_bias = mean_square * (df / chdtri(df, [1 - tail, tail]) - 1)

    squares = residual**2 * noise / max(float(np.mean(residual**2)), 1e-300)
    own = np.bincount(worker, squares) / load
    by_items = np.sum((squares - own[worker]) ** 2 / (load - 1).clip(1)[worker] * load[worker])
    between = share**2 @ (own - noise) ** 2 * (df + 1) / df - by_items / len(worker) ** 2
    by_noise = stdtrit(df, tail) * np.sqrt(max(between, 0))
    return (bias + noise + np.array([-1, 1]) * np.hypot(by_bias, by_noise)).clip(0)
