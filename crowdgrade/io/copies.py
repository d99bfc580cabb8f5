"""Telling an export that was appended to itself from raters who rated again."""

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools, Ints
from crowdgrade.data.ids import distinct
from crowdgrade.data.ratings import ANONYMOUS
from crowdgrade.data.scale import is_unanswered
from crowdgrade.data.wording import count
from crowdgrade.io.columns import FILE
from crowdgrade.io.table import Labels

_FEWEST = 20  # so many repeats do not all agree by accident
_FEWEST_IF_ALL = 10  # different labels, if every one of them is repeated


def without_copies(labels: Labels) -> Labels:
    """Count once the labels that are copies of others.

    They are copies if many repeats all equal the rater's first label, or if every label occurs a
    multiple of k times. Without rater ids, the whole table must occur k times in the same order.
    """
    (item, _), (worker, workers) = distinct(labels.item), distinct(labels.worker)
    cell = item.astype(np.int64) * (len(workers) + 1) + worker
    if len(pd.unique(cell)) == len(cell):
        return labels
    entries = np.flatnonzero(~is_unanswered(labels.label))
    (label, values), cell = distinct(labels.label.iloc[entries]), pd.factorize(cell[entries])[0]
    key = pd.Series(pd.factorize(cell * len(values) + label)[0])
    if len(uses := np.bincount(key)) < _FEWEST_IF_ALL:
        return labels
    times = int(np.gcd.reduce(uses))
    if ANONYMOUS in workers:
        rounds = key.to_numpy().reshape(times, -1)
        is_copy = (np.arange(len(key)) >= rounds.shape[1]) & (rounds == rounds[0]).all()
    elif len(uses) == cell.max() + 1 and len(key) - len(uses) >= _FEWEST:
        is_copy = key.duplicated().to_numpy()
    else:
        is_copy = key.groupby(key).cumcount().to_numpy() >= (uses // times)[key]
    if not is_copy.any() or _are_told_apart(labels, entries, key, is_copy):
        return labels
    note = (
        f"Skipped {count(is_copy.sum(), 'repeated label')}: they are exact copies of others, as "
        "when an export is appended twice."
    )
    return labels.take(np.delete(np.arange(len(item)), entries[is_copy])).noting(note)


def _are_told_apart(labels: Labels, entries: Ints, key: pd.Series, is_copy: Bools) -> bool:
    """Tell whether the copies have values of their own in a column such as the system or trial.

    A file's name does not count, and nor does a column that numbers the rows.
    """
    for name, cells in labels.others.items():
        codes, values = distinct(cells)
        if name != FILE and 1 < len(values) <= len(cells) / 2:
            pairs = pd.Index(key * (len(values) + 1) + codes[labels.rows[entries]] + 1)
            if not pairs[is_copy].isin(pairs[~is_copy]).all():
                return True
    return False
