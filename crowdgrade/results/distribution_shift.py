"""Whether new labels are so unlike a fit's that what it learned may not hold for them."""

import numpy as np

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.data.wording import quote
from crowdgrade.storage.layout import Record

_FAR = 0.25  # in the share of the labels at or below some grade
_UNLIKELY = 0.01  # over all the boundaries


def unlike_labels(record: Record, on_gold: bool, new: Ratings, metadata: ItemMetadata) -> list[str]:
    """Compare with the gold items if the fit learned ``on_gold``, and else with all its items."""
    learned: Bools = record.gold >= 0 if on_gold else np.ones(len(record.gold), dtype=bool)
    if (gap := label_gap(record.ratings, record.metadata, learned, new, metadata)) is None:
        return []
    return [
        f"The new labels are unlike those of the {'gold' if on_gold else 'fitted'} items: {gap}. "
        "The grades may be pulled towards the old items', and the ranges too narrow. Fit again "
        "with the new items, and random gold on them."
    ]


def label_gap(
    old: Ratings, old_metadata: ItemMetadata, learned: Bools, new: Ratings, metadata: ItemMetadata
) -> str | None:
    """Say how new labels differ from those of the items ``learned`` from, if they clearly do.

    Items of groups that were learned from may also be like those groups' own.
    """
    before, now, group = _up_to(old), _up_to(new), old_metadata.group
    if (boundary := _parting(before[learned], now)) is None:
        return None
    if group is not None and metadata.group is not None:
        familiar = np.isin(metadata.group, group[learned]).all()
        if familiar and _parting(before[np.isin(group, metadata.group)], now) is None:
            return None
    share, earlier = (np.nanmean(x[:, boundary]) for x in (now, before[learned]))
    grade = quote(new.scale[boundary])
    return f"{share:.0%} are at or below {grade} on the scale, against {earlier:.0%}"


def _up_to(ratings: Ratings) -> Floats:
    """Return each item's share of labels below each boundary, whatever its number of labels.

    An item without labels gets NaN.
    """
    running = vote_counts(ratings).cumsum(axis=1)
    return running[:, :-1] / np.where(running[:, -1:] > 0, running[:, -1:], np.nan)


def _parting(old: Floats, new: Floats) -> int | None:
    """Return the boundary at which the shares differ most, if by much and beyond chance."""
    from scipy.stats import fisher_exact  # slow to import

    old, new = (shares[~np.isnan(shares).any(axis=1)] for shares in (old, new))
    if not (len(old) and len(new)):
        return None
    gaps = np.abs(old.mean(axis=0) - new.mean(axis=0))
    for boundary in np.argsort(-gaps)[: (gaps >= _FAR).sum()]:
        below = np.array([old[:, boundary].sum(), new[:, boundary].sum()]).round().astype(int)
        if fisher_exact([below, [len(old), len(new)] - below]).pvalue * len(gaps) < _UNLIKELY:
            return int(boundary)
    return None
