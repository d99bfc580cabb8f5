"""Looking for a panel: a group of workers whose median the other labels do not overturn.

Free boundary weights find such a group where there is one. Elsewhere they do harm, because the
hinge is also satisfied by making one worker the truth. So they are tried in a short pilot run,
and kept only if they describe a panel.
"""

import numpy as np

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import Ratings, on_items
from crowdgrade.data.tallies import per_item, per_worker, spaced
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.models.crowd.boundaries import weighted_median
from crowdgrade.models.crowd.spec import CrowdSpec

_PILOT_SWEEPS = 150
# With this many labels, a panel that exists has decided half of the items after a few sweeps.
_MANY_LABELS, _SCREENING = 20_000, (30, 0.5)
_SCREENED_LABELS = 100_000  # of a larger crowd, where a panel shows in a sample of the items
_QUORUM = 3  # the fewest who can outvote one of their own
_MOST = 0.75


def find_panel(ratings: Ratings) -> Floats | None:
    """Return each worker's weight if a panel decides most of the items, and otherwise None.

    The pilot sees no gold and has a fixed seed, so its answer depends on the labels alone.
    """
    n_items = len(ratings.items)
    # Any three who rate everything separate the items perfectly, whether or not they are good.
    if per_worker(ratings).max() > _MOST * n_items or (per_item(ratings) > _QUORUM).mean() < _MOST:
        return None

    if len(ratings) > 2 * _SCREENED_LABELS:
        some = spaced(n_items, n_items * _SCREENED_LABELS // len(ratings))
        if _pilot(on_items(ratings, np.isin(np.arange(n_items), some)), [_SCREENING]) is None:
            return None
    screening = [_SCREENING] if len(ratings) > _MANY_LABELS else []
    return _pilot(ratings, [*screening, (_PILOT_SWEEPS, _MOST)])


def _pilot(ratings: Ratings, stages: list[tuple[int, float]]) -> Floats | None:
    """Learn weights, and give up unless a panel decides each stage's share after its sweeps."""
    n_grades, no_gold = len(ratings.scale), np.full(len(ratings.items), -1)
    flat, no_counts = np.ones((n_grades, n_grades)), np.zeros((1, 1, 1))
    spec = CrowdSpec(ratings, no_gold, flat, no_counts, weighted_median(ratings))
    blocks, rng = Conditionals(spec), np.random.default_rng(0)
    point = spec.start() | spec.concentrations()
    draws: list[Floats] = []
    for sweeps, least in stages:
        while len(draws) < sweeps:
            point |= blocks.sweep(rng, point)
            draws.append(point["worker_weight"])
        weights = np.mean(draws[sweeps // 2 :], axis=0).clip(0)
        if share_decided_by_panel(ratings, weights) <= least:
            return None
    return weights


def share_decided_by_panel(ratings: Ratings, weights: Floats) -> float:
    """Return the share of items with three or more members, and others who together count less.

    An item's members are its raters with at least half the weight of its heaviest.
    """
    weight = weights[ratings.worker_codes]
    entry = np.zeros(len(ratings.items))
    np.maximum.at(entry, ratings.item_codes, weight / 2)
    member = weight >= entry[ratings.item_codes]
    members = per_item(ratings, member * 1.0)
    outvoted = (members < per_item(ratings)) & (per_item(ratings, weight * ~member) < entry)
    return float(np.mean((members >= _QUORUM) & outvoted))
