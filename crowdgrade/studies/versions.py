"""Judges who score old items again, which shows whether they are still the same judges.

A judge whose scores moved keeps their name, and their earlier labels go under a version's name.
So later tables need no renaming, and the items that both versions scored link the two.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.ids import find_ids, id_text
from crowdgrade.data.level import Level
from crowdgrade.data.ratings import ANONYMOUS, ANONYMOUS_JUDGES, keep_labels
from crowdgrade.data.study import Study
from crowdgrade.data.wording import quote

_FEWEST = 10  # items scored again, to tell a second scoring from a slip
_WIDEST = 0.1  # of the scale: the largest shift that a judge who has not moved could be hiding


def separate_versions(
    old: Study, new: Study, values: Floats, level: Level
) -> tuple[Study, Study, list[str]]:
    """Return both studies with no judge's two labels of one item under one name, and notes.

    Only a judge who also scores new items is looked at. ``values`` are the grades' numbers.
    """
    before, after = _labels(old, old), _labels(new, old)
    names, notes = [*old.ratings.workers], []
    keep = np.ones(len(after), bool)
    judges = new.ratings.workers[~new.is_reference].difference([ANONYMOUS, ANONYMOUS_JUDGES])
    rescoring = after.loc[after["item"] >= 0, "worker"].value_counts()
    for judge in judges[judges.map(id_text).isin(rescoring.index[rescoring >= _FEWEST])]:
        name, own = id_text(judge), after[after["worker"] == id_text(judge)]
        versions = [name]
        while (version := f"{name} (version {len(versions)})") in names:
            versions.append(version)
        for earlier in versions:  # a file that grows each week holds them all again
            given = _given_again(own, before[before["worker"] == earlier])
            keep[own.index[given]] = earlier == name  # which the join then counts once
            own = own[~given]
        again = own.reset_index().merge(before, on=["item", "worker"], suffixes=("", "_before"))
        gaps = pd.Series(values[again["grade"]] - values[again["grade_before"]])
        shifts = gaps.groupby(again["item"]).mean()
        if len(shifts) < _FEWEST or not gaps.any() or (own["item"] >= 0).all():
            continue
        shift, reach = shifts.mean(), stdtrit(len(shifts) - 1, level.tails[1]) * shifts.sem()
        note = (
            f"{quote(judge)} scored {len(shifts):,} earlier items again, with a shift of "
            f"{shift:+z.2f} ({level} interval {shift - reach:+z.2f} to {shift + reach:+z.2f})."
        )
        if abs(shift) <= reach <= _WIDEST * np.ptp(values):
            keep[again["index"]] = False
            notes.append(f"{note} It counts as the same judge, and its first scores stand.")
        else:
            keep[after.index[after["worker"] == name].difference(own.index)] = False
            names[find_ids(old.ratings.workers, [judge])[0]] = version
            notes.append(f"{note} It counts as a new judge, and the old one is {quote(version)}.")
    workers = pd.Index(names, name=old.ratings.workers.name, tupleize_cols=False)
    ratings = replace(keep_labels(new.ratings, keep), notes=new.ratings.notes)
    return (
        replace(old, ratings=replace(old.ratings, workers=workers)),
        replace(new, ratings=ratings, fine=None if new.fine is None else new.fine[keep]),
        notes,
    )


def _labels(study: Study, old: Study) -> pd.DataFrame:
    """List the labels, with each item's position in the ``old`` study, or −1."""
    ratings = study.ratings
    item = find_ids(old.ratings.items, ratings.items)[ratings.item_codes]
    worker = pd.Categorical.from_codes(ratings.worker_codes, ratings.workers.map(id_text))
    return pd.DataFrame({"item": item, "worker": worker, "grade": ratings.grade_codes})


def _given_again(labels: pd.DataFrame, earlier: pd.DataFrame) -> Bools:
    """Mark the ``earlier`` labels among a judge's, provided that they are all there."""
    these, those = (
        pd.MultiIndex.from_arrays([x["item"], x["grade"], x.groupby(["item", "grade"]).cumcount()])
        for x in (labels, earlier)
    )
    return np.asarray(these.isin(those) & those.isin(these).all())
