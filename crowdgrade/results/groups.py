"""The tables of groups and of their differences."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.results.workers import with_interval

_TIE = 1e-9
_BLOCK = 5000  # pairs


@dataclass(frozen=True, eq=False)
class Groups:
    """Posterior draws of some groups' mean outcomes, from any kind of fit.

    Attributes
    ----------
    outcomes : Series
        The value of each possible outcome, by name, from the worst to the best.
    means : (draw, group) array
    shares : (draw, group, outcome) array
    items, rated : (group,) arrays
        How many items each group has, and how many of them have gold or reference labels.
    ratings, judged : (group,) arrays
        How many labels people have given each group, and how many the judges have.
    mean_label : (group,) array
        The raw mean.
    bias : (draw, group) array
        The raters' differential bias for each group, towards the best outcome.
    """

    names: pd.Index
    outcomes: pd.Series
    means: Floats
    shares: Floats
    items: Ints
    rated: Ints
    ratings: Ints
    judged: Ints
    mean_label: Floats
    bias: Floats
    level: Level

    @property
    def sign(self) -> float:
        return float(np.sign(self.outcomes.iloc[-1] - self.outcomes.iloc[0]))

    @property
    def span(self) -> float:
        return float(np.ptp(self.outcomes))

    @cached_property
    def merit(self) -> Floats:
        """The ``means``, with the sign that makes higher better."""
        return self.sign * self.means

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Each two groups once, with the better first."""
        order = np.argsort(-self.merit.mean(axis=0).round(9), kind="stable")
        first, second = np.triu_indices(len(order), 1)
        return order[first], order[second]


class Parts(NamedTuple):
    """Criteria or slices, and draws of the groups' means in each."""

    noun: str
    labels: pd.Index
    codes: Ints  # by item
    means: Floats  # by (draw, part, group), and NaN where a group has no item


def group_table(groups: Groups) -> pd.DataFrame:
    """Tabulate groups. Means are in the outcomes' values, and the best has rank 1."""
    level, merit = groups.level, groups.merit
    # A tie could be broken either way, so it counts towards both ends of the interval.
    best, worst = (rankdata(-merit.round(9), method, axis=1) for method in ("min", "max"))
    columns = {
        "items": groups.items,
        "mean": groups.means.mean(axis=0),
        **dict(zip(("lower", "upper"), level.ends(groups.means), strict=True)),
        "rank_lower": np.quantile(best, level.tails[0], axis=0, method="lower").astype(int),
        "rank_upper": np.quantile(worst, level.tails[1], axis=0, method="higher").astype(int),
        "rank": rankdata(-merit.mean(axis=0).round(9), "min").astype(int),
        "mean_label": groups.mean_label,
        **with_interval("favour", groups.bias, level),
        "gold": groups.rated,
    }
    for k, outcome in enumerate(groups.outcomes.index):
        columns |= with_interval(f"share_{outcome}", groups.shares[..., k], level)
    return pd.DataFrame(columns, index=groups.names)


def differential_bias(labels: Floats, means: Floats, sign: int) -> Floats:
    """Return how far each group's mean label overstates its mean, less the average group's."""
    excess = sign * (labels - means)
    return excess - excess.mean(axis=1, keepdims=True)


def judges_leverage(groups: Groups, first: Ints, second: Ints) -> Floats:
    """Return, for leads that the judges' labels agree with, how far they rest on a single group.

    That is its share of the sum of squares of the groups' mean labels, scaled to reach one if all
    the others are alike: its leverage in a regression of the people's means on the judges'.
    """
    x, n = groups.sign * (groups.mean_label - groups.mean_label.mean()), len(groups.names)
    share = x**2 * n / max(n - 1, 1) / (x @ x + _TIE) * (groups.judged > 0)
    return np.maximum((share * (x > 0))[first], (share * (x < 0))[second]) * (x[first] > x[second])


def contrast_table(groups: Groups) -> pd.DataFrame:
    """Tabulate the ``pairs``. A difference is positive if the first is better."""
    first, second = groups.pairs
    figures = np.empty((len(first), 4))
    for part in (slice(start, start + _BLOCK) for start in range(0, len(first), _BLOCK)):
        gaps = groups.merit[:, first[part]] - groups.merit[:, second[part]]
        interval, greater = groups.level.ends(gaps), (gaps > _TIE).mean(axis=0)
        figures[part] = np.column_stack([gaps.mean(axis=0), *interval, greater])
    columns = dict(zip(("difference", "lower", "upper", "p_greater"), figures.T, strict=True))
    return pd.DataFrame({"group": groups.names[first], "other": groups.names[second], **columns})


def contenders(contrasts: pd.DataFrame) -> tuple[object, pd.Series]:
    """Return the best of several groups, and those that it is not clearly ahead of."""
    top = contrasts["group"].iloc[0]
    return top, contrasts["other"][(contrasts["group"] == top) & ~contrasts["clear"]]
