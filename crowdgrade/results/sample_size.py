"""How many more human ratings would decide between two groups."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.level import Level
from crowdgrade.data.wording import count, quote

_SETTLED = 0.8  # the probability of a decision that more ratings are to give
_FEWEST = 20  # ratings of a group that has none, without which nothing is decided
_MOST_LABELS = 3  # further reference labels on an item


class SamplingFrame(NamedTuple):
    """The items of two groups that people could still rate. Each array is by group."""

    size: Floats  # the number of those items
    share: Floats  # their share of the group
    variance: Floats  # of their true values, given what the fit knows of each
    noise: float  # the variance of one rating about the true value
    covariance: Floats  # the posterior covariance of the two means that those ratings measure


def advice_on(more: dict[Any, int], probability: float) -> str:
    if not more:
        return "People have rated every item. Add prompts: crowdgrade power says how many."
    shares = " and ".join(f"{n:,} of {quote(name)}" for name, n in more.items())
    ratings = f"{count(sum(more.values()), 'more human rating')} of random items ({shares})"
    if probability >= _SETTLED:
        return f"About {ratings} would settle it, with a probability of {probability:.0%}."
    return (
        f"It may be a close call: even {ratings} would settle it with a probability of only "
        f"{probability:.0%}. Add prompts too: crowdgrade power says how many."
    )


def ratings_needed(
    gaps: Floats,
    names: pd.Index,
    frame: SamplingFrame,
    margin: float,
    level: Level,
    unrated: Bools | bool = False,
) -> tuple[dict[Any, int], float]:
    """Return the fewest ratings of each group that are likely to decide, and that probability.

    ``gaps`` are draws of their difference. It is a normal preposterior analysis: what new ratings
    take from the variance of the difference is the variance of how far they move its estimate.
    """
    size, share, variance, noise, covariance = frame
    most = size * (_MOST_LABELS if noise else 1)
    with_gap, z = covariance @ np.array([1, -1]), ndtri(level.clear)

    def p_decided(n: Floats) -> float:
        error = share**2 * (variance * (1 - n / size.clip(1)).clip(0) + noise) / n.clip(1)
        error = np.diag(np.where(n > 0, error + 1e-12, 1e12))
        moved = np.clip(with_gap @ np.linalg.solve(covariance + error, with_gap), 1e-12, gaps.var())
        half_width = z * np.sqrt(gaps.var() - moved)
        ends = np.array([-half_width, half_width - margin])  # an estimate between is undecided
        low, high = ndtr((ends - gaps.mean()) / np.sqrt(moved))
        return float(1 - max(high - low, 0))

    best = most
    for total in np.geomspace(10, max(float(most.sum()), 10.0), 30):
        splits = (np.array([x, 1 - x]) * total for x in (1, 0.75, 0.5, 0.25, 0))
        tried = max(
            (np.clip(5 * np.ceil(n / 5), _FEWEST * unrated, most) for n in splits), key=p_decided
        )
        if p_decided(tried) >= _SETTLED:
            best = tried
            break
    amounts = zip(names, best, strict=True)
    return {name: int(n) for name, n in amounts if n}, p_decided(best)
