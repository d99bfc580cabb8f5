"""Pairs of workers who gave nearly the same labels."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaincinv

from crowdgrade.data.arrays import Bools, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import label_cells, per_item, per_worker

_MIN_SHARED_ITEMS = 20
_BLOCK = 500  # workers compared at once
_MAX_PAIRS = 10_000_000
_MAX_COMPARISONS = 1_000_000_000


def near_duplicates(ratings: Ratings) -> pd.DataFrame:
    """Find pairs who, with 99% confidence, disagree far less often than independent raters.

    That is under a fifth as often as by chance (Cohen's κ above 0.8), and under a third as often as
    the crowd does, so that an easy task does not make duplicates of everyone.

    Returns
    -------
    DataFrame
        ``worker`` and ``twin`` (positions; each pair is listed both ways) and ``shared`` items.
    """
    n_items, n_workers, n_grades = len(ratings.items), len(ratings.workers), len(ratings.scale)
    first = np.diff(ratings.item_codes, prepend=-1) | np.diff(ratings.worker_codes, prepend=-1)
    keep = (first != 0) & _comparable(ratings)[ratings.worker_codes]
    worker, item = ratings.worker_codes[keep], ratings.item_codes[keep].astype(np.int64)
    ones = np.ones(len(worker), dtype=np.int32)
    rated = sparse.csr_array((ones, (worker, item)), shape=(n_workers, n_items))
    said = sparse.csr_array(
        (ones, (worker, item * n_grades + ratings.grade_codes[keep])),
        shape=(n_workers, n_items * n_grades),
    )
    pairs_rated, pairs_agreed = (np.square(np.bincount(x.indices)).sum() for x in (rated, said))
    crowd = (pairs_rated - pairs_agreed) / max(pairs_rated - len(worker), 1)

    left, right, n_agreed = _overlaps(said, 4 * _MIN_SHARED_ITEMS // 5 + 1)
    if not len(left):
        return pd.DataFrame({"worker": left, "twin": right, "shared": left})
    suspects, place = np.unique(left, return_inverse=True)
    n_shared = (rated[suspects] @ rated.T)[place, right]
    close = (n_shared >= _MIN_SHARED_ITEMS) & (5 * n_agreed > 4 * n_shared)
    left, right, n_shared, n_agreed = (x[close] for x in (left, right, n_shared, n_agreed))
    margins = np.bincount(label_cells(ratings), minlength=n_workers * n_grades)
    margins = margins.reshape(n_workers, n_grades) / per_worker(ratings).clip(1)[:, None]
    expected = 1 - (margins[left] * margins[right]).sum(axis=1)
    at_most = betaincinv(n_shared - n_agreed + 1, n_agreed, 0.99)
    pairs = pd.DataFrame({"worker": left, "twin": right, "shared": n_shared})
    return pairs[at_most < np.minimum(expected / 5, crowd / 3)]


def _overlaps(rows: sparse.csr_array, least: int) -> Ints:
    """List the pairs of rows with at least so many entries in common, and how many they have."""
    columns, found = rows.T.tocsr(), []
    for first in range(0, rows.shape[0], _BLOCK):
        common = (rows[first : first + _BLOCK] @ columns).tocoo()
        many = (common.data >= least) & (first + common.row != common.col)
        found.append([first + common.row[many], common.col[many], common.data[many]])
    pairs = np.concatenate(found, axis=1)
    return pairs[:, np.lexsort(pairs[1::-1])]


def _comparable(ratings: Ratings) -> Bools:
    """Choose the workers to compare: all with enough labels, or the busiest of a huge crowd."""
    n_labels = per_worker(ratings)
    busiest = np.argsort(-n_labels, kind="stable")[: (n_labels >= _MIN_SHARED_ITEMS).sum()]
    while True:
        chosen = np.isin(np.arange(len(n_labels)), busiest)
        comparisons = float((per_item(ratings, chosen[ratings.worker_codes] * 1.0) ** 2).sum())
        if comparisons <= _MAX_COMPARISONS and min(comparisons, len(busiest) ** 2) <= _MAX_PAIRS:
            return chosen
        busiest = busiest[: len(busiest) * 3 // 4]
