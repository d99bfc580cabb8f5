"""How far two rankings of the same systems agree."""

from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.wording import some
from crowdgrade.errors import InputError


def kendall_tau(estimate: Any, reference: Any) -> float:
    """Kendall's τ-b between two sets of scores, or NaN if either is constant.

    Two Series or mappings are matched by system name, and anything else by position.

    Returns
    -------
    float
        1 for the same order, and −1 for its reverse.

    Examples
    --------
    >>> from crowdgrade import pseudo
    >>> round(pseudo.kendall_tau([3, 4, 2, 1], [4, 3, 2, 1]), 2)
    0.67
    """
    from scipy.stats import kendalltau  # slow to import, and not needed for ranking

    return float(kendalltau(*_paired(estimate, reference)).statistic)


def tau_ap(estimate: Any, reference: Any) -> float:
    """The AP correlation τ_AP, which counts a swap for more the nearer it is to the top.

    Going down the estimated ranking, it averages the share of the systems above that the
    reference also puts above, and rescales that to −1 to 1. Higher scores are better. Ties give
    the mean over all ways to break them. Scores are matched as in :func:`kendall_tau`.

    Returns
    -------
    float
        1 for the same order, and −1 for its reverse.

    Examples
    --------
    >>> from crowdgrade import pseudo
    >>> round(pseudo.tau_ap([3, 4, 2, 1], [4, 3, 2, 1]), 2)
    0.33
    """
    estimate, reference = _paired(estimate, reference)
    above = estimate[None, :] > estimate[:, None]
    agreement = (np.sign(reference[None, :] - reference[:, None]) * above).sum(axis=1)
    n_above, n_tied = above.sum(axis=1), (estimate[None, :] == estimate[:, None]).sum(axis=1)
    # A system with i others above it has weight 1/i; tied systems share their places' weights.
    total = np.cumsum([0, 0, *(1 / np.arange(1, len(estimate)))])
    weight = (total[n_above + n_tied] - total[n_above]) / n_tied
    return float(agreement @ weight / (len(estimate) - 1))


def _paired(estimate: Any, reference: Any) -> tuple[Floats, Floats]:
    if all(isinstance(scores, pd.Series | dict) for scores in (estimate, reference)):
        estimate, reference = pd.Series(estimate), pd.Series(reference)
        if not (estimate.index.is_unique and reference.index.is_unique):
            raise InputError("A system is named twice. Give each system one score.")
        if len(lone := estimate.index.symmetric_difference(reference.index, sort=False)):
            raise InputError(f"Only one ranking has {some(lone)}. Give both the same systems.")
        reference = reference[estimate.index]
    message = "Give two lists of finite scores for the same two or more systems."
    try:
        pair = np.array([estimate, reference], dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if pair.ndim != 2 or pair.shape[1] < 2 or not np.isfinite(pair).all():
        raise InputError(message)
    return pair[0], pair[1]
