"""Pairs of workers who gave nearly the same labels."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaincinv

from crowdgrade.data.arrays import Bools
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import label_cells, per_item, per_worker

_MIN_SHARED_ITEMS = 20
_MAX_PAIRS = 10_000_000
_MAX_COMPARISONS = 1_000_000_000


def near_duplicates(ratings: Ratings) -> pd.DataFrame:
    """Find pairs who, with 99% confidence, disagree far less often than independent raters.

    That is under a fifth as often as chance (Cohen's κ above 0.8), and under a third as often as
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
    shared, agreed = rated @ rated.T, said @ said.T
    crowd = (shared.sum() - agreed.sum()) / max(shared.sum() - len(worker), 1)

    left, right = (shared >= _MIN_SHARED_ITEMS).multiply(5 * agreed > 4 * shared).nonzero()
    left, right = left[left != right], right[left != right]
    if not len(left):
        return pd.DataFrame({"worker": left, "twin": right, "shared": left})
    n_shared, n_agreed = shared[left, right], agreed[left, right]
    habits = np.bincount(label_cells(ratings), minlength=n_workers * n_grades)
    habits = habits.reshape(n_workers, n_grades) / per_worker(ratings).clip(1)[:, None]
    chance = 1 - (habits[left] * habits[right]).sum(axis=1)
    at_most = betaincinv(n_shared - n_agreed + 1, n_agreed, 0.99)
    pairs = pd.DataFrame({"worker": left, "twin": right, "shared": n_shared})
    return pairs[at_most < np.minimum(chance / 5, crowd / 3)]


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
