"""Whether new labels are so unlike a fit's that what it learned may not hold for them."""

import numpy as np
from scipy.stats import fisher_exact

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import Ratings, keep_labels, vote_counts
from crowdgrade.data.study import Study
from crowdgrade.data.wording import quote
from crowdgrade.storage.layout import Record

_FAR = 0.25  # in the share of the labels at or below some grade
_UNLIKELY = 0.01  # over all the boundaries


def unlike_labels(record: Record, on_gold: bool, new: Ratings, metadata: ItemMetadata) -> list[str]:
    """Compare with the gold items if the fit learned ``on_gold``, and else with all its items."""
    learned: Bools = record.gold >= 0 if on_gold else np.ones(len(record.gold), dtype=bool)
    if (gap := _label_gap(record.ratings, record.metadata, learned, new, metadata)) is None:
        return []
    return [
        f"The new labels are unlike those of the {'gold' if on_gold else 'fitted'} items: {gap}. "
        "The grades may be pulled towards the old items', and the ranges too narrow. Fit again "
        "with the new items, and random gold on them."
    ]


def unlike_judged_labels(
    old: Study, old_metadata: ItemMetadata, rated: Bools, new: Study, metadata: ItemMetadata
) -> list[str]:
    """Compare the judges' labels with those that they gave the rated items. Else compare all."""
    judged = not old.is_reference.all()
    before, now = (
        keep_labels(x.ratings, x.is_reference[x.ratings.worker_codes] != judged) for x in (old, new)
    )
    if (gap := _label_gap(before, old_metadata, rated, now, metadata)) is None:
        return []
    whose = "judges' " if judged else ""
    return [
        f"The {whose}new labels are unlike those of the rated items: {gap}. The scores may be "
        "pulled towards the old items', and their intervals too narrow. Fit again with the new "
        f"items{', and reference labels on some of them' * judged}."
    ]


def _label_gap(
    old: Ratings, old_metadata: ItemMetadata, learned: Bools, new: Ratings, metadata: ItemMetadata
) -> str | None:
    """Say how new labels differ from those of the items ``learned`` from, if they clearly do.

    Items of groups that were learned from may also be like those groups' own.
    """
    before, now, group = _up_to(old), _up_to(new), old_metadata.group
    if (boundary := _widest_gap(before[learned], now)) is None:
        return None
    if group is not None and metadata.group is not None:
        familiar = np.isin(metadata.group, group[learned]).all()
        if familiar and _widest_gap(before[np.isin(group, metadata.group)], now) is None:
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


def _widest_gap(old: Floats, new: Floats) -> int | None:
    """Return the boundary where the shares differ most, if the gap is large and significant."""
    old, new = (shares[~np.isnan(shares).any(axis=1)] for shares in (old, new))
    if not (len(old) and len(new)):
        return None
    gaps = np.abs(old.mean(axis=0) - new.mean(axis=0))
    for boundary in np.argsort(-gaps)[: (gaps >= _FAR).sum()]:
        below = np.array([old[:, boundary].sum(), new[:, boundary].sum()]).round().astype(int)
        if fisher_exact([below, [len(old), len(new)] - below]).pvalue * len(gaps) < _UNLIKELY:
            return int(boundary)
    return None
