"""Which members of a panel to keep."""

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_worker
from crowdgrade.results.grades.planning.sample import Sample

_MOST_MEMBERS, _MOST_KEPT = 200, 12


def panel_members(ratings: Ratings) -> Ints:
    """Return the raters who labelled at least half of the items, if there are two or more."""
    labels = per_worker(ratings)
    busiest = np.argsort(-labels, kind="stable")[:_MOST_MEMBERS]
    members = np.sort(busiest[2 * labels[busiest] >= len(ratings.items)])
    return members if len(members) > 1 else members[:0]


def panel_table(sample: Sample, workers: pd.Index, members: Ints, costs: Floats) -> pd.DataFrame:
    """List raters in the order to take them on. A row's figures are for all down to it.

    The order is chosen on half of the items and scored on the other half, so that a rater is
    not credited with the sampling error that got them chosen.
    """
    order = _choose(sample, members, costs)
    scored, full, rows = slice(1, None, 2), sample.probability_of(sample.grades), []
    for size in range(1, len(order) + 1):
        keep = np.isin(sample.worker, members[order[:size]])
        grades = sample.grades if keep.all() else sample.regrade(keep)
        loss = (full - sample.probability_of(grades))[scored].mean()
        rows.append((size, (grades == sample.grades)[scored].mean(), full.mean() - loss))
    table = pd.DataFrame(rows, workers[members[order]], ["raters", "agreement", "accuracy"])
    table.insert(1, "cost", costs[order].cumsum())
    return table


def _choose(sample: Sample, members: Ints, costs: Floats) -> list[int]:
    """Keep adding whoever explains the most of the expected grades, for what they cost."""
    column = pd.Index(members).get_indexer(sample.worker)
    used = (column >= 0) & (sample.item % 2 == 0)
    expected = sample.probabilities[::2] @ np.arange(sample.probabilities.shape[1])
    cells, shape = (sample.item[used] // 2, column[used]), (len(expected), len(members))
    contributions = np.zeros(shape)
    np.add.at(contributions, cells, sample.weighted_label[used])
    contributions -= contributions.mean(axis=0)
    gram, towards = contributions.T @ contributions, (expected - expected.mean()) @ contributions

    order: list[int] = []
    explained = 0.0
    for _ in range(min(len(members), _MOST_KEPT)):
        spread = gram[np.ix_(order, order)].sum() + 2 * gram[order].sum(axis=0) + gram.diagonal()
        with_each = (towards[order].sum() + towards).clip(0) ** 2 / spread.clip(1e-12)
        gain = with_each - explained
        value = np.where(gain > 0, gain / costs, gain * costs)
        value[order] = -np.inf
        order.append(int(value.argmax()))
        explained = with_each[order[-1]]
    return order
