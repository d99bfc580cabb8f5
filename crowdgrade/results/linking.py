"""Which groups share a rater, directly or through others."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crowdgrade.data.arrays import Ints
from crowdgrade.data.ratings import Ratings


def linked_sets(labels: Ratings, group: Ints) -> list[Ints]:
    """Return the connected sets of groups, largest first. One without such labels is in none."""
    n, cells = group.max() + 1, (group[labels.item_codes], labels.worker_codes)
    rated = sparse.csr_array((np.ones(len(labels), bool), cells), (n, len(labels.workers)))
    component = connected_components(rated @ rated.T, directed=False)[1]
    seen = np.bincount(cells[0], minlength=n) > 0
    sets = (np.flatnonzero(component == k) for k in np.unique(component[seen]))
    return sorted(sets, key=len, reverse=True)
