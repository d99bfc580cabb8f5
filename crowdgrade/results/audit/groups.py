"""What one judge's leaderboard is worth, against the draws of the groups' true means."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.results.groups import Groups, differential_bias
from crowdgrade.results.workers import with_interval

_MOST_ITEMS = 0.8  # of each group, which a judge must have rated to have a leaderboard
_NOTABLE = 0.05  # of the scale


def on_groups(groups: Groups, codes: Ints, item: Ints, grade: Ints) -> dict[str, Any]:
    """Return how a judge with these labels orders the groups, and which it clearly favours.

    ``codes`` has every item's group.
    """
    group, sizes, values = codes[item], groups.items, groups.outcomes.to_numpy()
    rated = np.bincount(codes[np.unique(item)], minlength=len(sizes))
    if (rated < _MOST_ITEMS * sizes).any():
        return {}
    labels = np.bincount(group, values[grade]) / np.bincount(group)
    row: dict[str, Any] = with_interval("order", _in_order(labels, groups.means), groups.level)

    bias = differential_bias(labels, groups.means, np.sign(values[-1] - values[0]))
    # Any group could have been named, so each is tested with Bonferroni's correction.
    least = bias.mean(axis=0) + ndtri(groups.level.tails[0] / len(sizes)) * bias.std(axis=0)
    clear = (least > 0) & (bias.mean(axis=0) >= _NOTABLE * np.ptp(values))
    if clear.any():
        most = np.where(clear, least, 0).argmax()
        row["favours"] = groups.names[most]
        row |= with_interval("favour", bias[:, most], groups.level)
    return row


def _in_order(labels: Floats, means: Floats) -> Floats:
    """Return each draw's share of the pairs that ``labels`` order as it does. A tie counts half."""
    labels, n = labels.round(9), len(labels)
    alike = sum(
        np.sign(means[:, [g]] - means[:, g + 1 :]) @ np.sign(labels[g] - labels[g + 1 :])
        for g in range(n - 1)
    )
    return np.asarray(0.5 + alike / (n * (n - 1)))
