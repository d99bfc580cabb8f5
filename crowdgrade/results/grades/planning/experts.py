"""How far an expert's grades of more items will narrow the intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.level import Level
from crowdgrade.data.ratings import vote_counts
from crowdgrade.data.tallies import per_item, per_worker
from crowdgrade.models.decisions import grade_values
from crowdgrade.results.frames import group_widths

if TYPE_CHECKING:
    from crowdgrade.results.grades.fit import GradeFit

_TINY = 1e-12


def width_table(fit: GradeFit, more: list[int]) -> pd.DataFrame:
    """Forecast the mean width of each kind of interval, now and with ``more`` gold.

    A random sample of the items without gold measures any average over them, with a known
    sampling variance. Its precision adds to that of the fit's draws.
    """
    record, draws, ratings = fit.record, fit.grade_draws, fit.ratings
    probabilities, values = record.probabilities, grade_values(ratings.scale)
    n_items, values = len(probabilities), values - values[0]
    sampled = np.array([0, *more]) / max((record.gold < 0).sum(), 1)
    odds = (sampled / (1 - sampled).clip(_TINY))[:, None]

    def overall(drawn: Floats, variance: Floats | float) -> Floats:
        """Return what is left of the variance of averages over all the items."""
        return _left(drawn.var(axis=0), variance / n_items, odds)

    variance = (probabilities @ values**2 - (probabilities @ values) ** 2).clip(0)
    mean, shares = (draws.grade_share @ values)[:, None], draws.grade_share
    mean_left = overall(mean, variance.mean())
    shares_left = overall(shares, (probabilities * (1 - probabilities)).mean(axis=0))
    # Gold cannot remove the sampling error of new items.
    at_hand = (shares.var(axis=0) / (fit.share_draws.var(axis=0) + _TINY)).clip(max=1)
    widths = {
        "mean": _width(mean, mean_left, fit.level),
        "share": _width(fit.share_draws, 1 - (1 - shares_left) * at_hand, fit.level),
    }

    if fit.n_groups:
        left = fit.sampling_frame.size
        widths["group_mean"] = np.array(
            [group_widths(fit, x * left)["group_mean"] for x in sampled]
        )

    if not ratings.anonymous:
        widths["rater_accuracy"] = _rater_widths(fit, odds)
    return pd.DataFrame(widths, pd.Index([0, *more], name="more_gold"))


def _rater_widths(fit: GradeFit, odds: Floats) -> Floats:
    """Gold shows how often raters were right. It cannot lengthen a short record."""
    ratings, probabilities = fit.ratings, fit.record.probabilities
    drawn, n_labels = fit.grade_draws.accuracy.astype(float), per_worker(ratings).clip(1)
    votes = vote_counts(ratings) / per_item(ratings)[:, None]
    variance = (probabilities * votes**2).sum(axis=1) - (probabilities * votes).sum(axis=1) ** 2
    common = (drawn @ n_labels / n_labels.sum())[:, None]
    common_left = _left(common.var(axis=0), variance.mean() / len(probabilities), odds)

    accuracy, total = drawn.mean(axis=0), drawn.var(axis=0)
    unrated = (1 - n_labels / len(probabilities)).clip(0)
    short_record = unrated * accuracy * (1 - accuracy) / (n_labels + len(ratings.scale))
    own = ((drawn - common).var(axis=0) - short_record).clip(0)
    right = probabilities[ratings.item_codes, ratings.grade_codes]
    sampling = per_worker(ratings, right * (1 - right)) / n_labels**2
    left = common.var() * common_left + own * _left(own, sampling, odds)
    return _narrowed(drawn, (total - short_record).clip(0), left, common.var() + own, fit.level)


def _left(variance: Floats, sampling: Floats | float, odds: Floats) -> Floats:
    """Return the share of a variance that outlasts a sample.

    ``odds`` are those of an item's being sampled, and ``sampling`` is the sample's own variance
    at even odds.
    """
    return (sampling + _TINY) / (sampling + _TINY + odds * variance)


def _narrowed(
    drawn: Floats, open_to_gold: Floats, left: Floats, of: Floats, level: Level
) -> Floats:
    """Return the mean width once the variance ``open_to_gold`` has shrunk to ``left / of``."""
    removed = open_to_gold * (of - left) / (of + _TINY)
    return _width(drawn, (1 - removed / (drawn.var(axis=0) + _TINY)).clip(0), level)


def _width(drawn: Floats, left: Floats, level: Level) -> Floats:
    lower, upper = level.ends(drawn)
    return ((upper - lower) * np.sqrt(left)).mean(axis=1)
