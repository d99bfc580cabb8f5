"""Which items to send to an expert, and how far their grades will narrow the intervals."""

from numbers import Integral

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.data.ratings import vote_counts
from crowdgrade.data.tallies import per_item, per_worker
from crowdgrade.data.wording import count
from crowdgrade.errors import InputError
from crowdgrade.methods.draws import group_draws
from crowdgrade.models.decisions import grade_values
from crowdgrade.results.tables import Tables, parts_of

_TINY = 1e-12


def pick_items(fit: Tables, n: int, random_seed: int | None) -> pd.Index:
    """Draw a systematic sample of the items without gold, lined up by group and expected grade."""
    record = parts_of(fit).record
    free = np.flatnonzero(record.gold < 0)
    check_more_gold(n, len(free))
    expected = record.probabilities @ np.arange(len(fit.ratings.scale))
    return fit.ratings.items[spread_lottery(free, n, expected, record.metadata.group, random_seed)]


def spread_lottery(
    free: Ints, n: int, expected: Floats, group: Ints | None, random_seed: int | None
) -> Ints:
    """Draw ``n`` of the ``free`` items, evenly over the groups and what is ``expected`` of each."""
    if not (random_seed is None or (isinstance(random_seed, Integral) and random_seed >= 0)):
        raise InputError(f"The seed must be a whole number, 0 or more, not {random_seed!r}.")
    rng = np.random.default_rng(random_seed)
    free = rng.permutation(free)  # breaks the ties
    keys = (expected[free],) if group is None else (expected[free], group[free])
    places = (rng.integers(len(free)) + np.arange(n) * len(free)) // n
    return rng.permutation(free[np.lexsort(keys)][places])


def check_amount(n: int, things: str) -> None:
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise InputError(f"The number of {things} must be whole, and 1 or more, not {n!r}.")


def check_more_gold(n: int, left: int) -> None:
    check_amount(n, "new gold items")
    if n > left:
        raise InputError(f"You asked for {count(n, 'more gold item')}; {left:,} lack gold.")


def width_table(fit: Tables, more: list[int]) -> pd.DataFrame:
    """Forecast the mean width of each kind of interval, now and with ``more`` gold.

    A random sample of the items without gold measures any average over them, with a known
    sampling variance. Its precision adds to that of the fit's draws.
    """
    parts = parts_of(fit)
    record, draws, ratings = parts.record, parts.draws, fit.ratings
    chances, values = record.probabilities, grade_values(ratings.scale)
    n_items, values = len(chances), values - values[0]
    sampled = np.array([0, *more]) / max((record.gold < 0).sum(), 1)
    odds = (sampled / (1 - sampled).clip(_TINY))[:, None]

    def overall(drawn: Floats, doubt: Floats | float) -> Floats:
        """Return what is left of the variance of averages over all the items."""
        return _left(drawn.var(axis=0), doubt / n_items, odds)

    doubt = (chances @ values**2 - (chances @ values) ** 2).clip(0)
    mean, shares = (draws.grade_share @ values)[:, None], draws.grade_share
    mean_left = overall(mean, doubt.mean())
    shares_left = overall(shares, (chances * (1 - chances)).mean(axis=0))
    # Gold cannot remove the doubt about new items.
    at_hand = (shares.var(axis=0) / (parts.shares.var(axis=0) + _TINY)).clip(max=1)
    widths = {
        "mean": _width(mean, mean_left, parts.level),
        "share": _width(parts.shares, 1 - (1 - shares_left) * at_hand, parts.level),
    }

    if (group := record.metadata.group) is not None:
        reported = means = parts.groups.means
        if parts.generalizes:
            means = group_draws(draws.true_grade, ratings.scale, record.metadata, False).means
        sampling = np.bincount(group, doubt) / np.bincount(group) ** 2
        own = (means - mean).var(axis=0)
        left = mean.var() * mean_left + own * _left(own, sampling, odds)
        widths["group_mean"] = _narrowed(
            reported, means.var(axis=0), left, mean.var() + own, parts.level
        )

    if not ratings.anonymous:
        widths["rater_accuracy"] = _rater_widths(fit, odds)
    return pd.DataFrame(widths, pd.Index([0, *more], name="more_gold"))


def _rater_widths(fit: Tables, odds: Floats) -> Floats:
    """Gold shows how often raters were right. It cannot lengthen a short record."""
    ratings, chances = fit.ratings, parts_of(fit).record.probabilities
    drawn, n_labels = parts_of(fit).draws.accuracy.astype(float), per_worker(ratings).clip(1)
    votes = vote_counts(ratings) / per_item(ratings)[:, None]
    doubt = (chances * votes**2).sum(axis=1) - (chances * votes).sum(axis=1) ** 2
    common = (drawn @ n_labels / n_labels.sum())[:, None]
    common_left = _left(common.var(axis=0), doubt.mean() / len(chances), odds)

    accuracy, total = drawn.mean(axis=0), drawn.var(axis=0)
    unrated = (1 - n_labels / len(chances)).clip(0)
    short_record = unrated * accuracy * (1 - accuracy) / (n_labels + len(ratings.scale))
    own = ((drawn - common).var(axis=0) - short_record).clip(0)
    right = chances[ratings.item_codes, ratings.grade_codes]
    sampling = per_worker(ratings, right * (1 - right)) / n_labels**2
    left = common.var() * common_left + own * _left(own, sampling, odds)
    return _narrowed(
        drawn, (total - short_record).clip(0), left, common.var() + own, parts_of(fit).level
    )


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
