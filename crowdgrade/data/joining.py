"""Joining a study and later labels into one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools
from crowdgrade.data.ids import find_ids, id_text, natural_order
from crowdgrade.data.ratings import ANONYMOUS, ANONYMOUS_JUDGES, Ratings
from crowdgrade.data.study import Crossing, Study
from crowdgrade.data.wording import count, option, some
from crowdgrade.errors import InputError


def join_studies(old: Study, new: Study) -> Study:
    """Add labels that are on the same scale. Those that the study has already count once."""
    both = old, new
    items, workers = (_united([getattr(x.ratings, n) for x in both]) for n in ("items", "workers"))
    places = [find_ids(workers, x.ratings.workers) for x in both]
    is_reference = np.zeros(len(workers), bool)
    is_reference[places[1]], is_reference[places[0]] = new.is_reference, old.is_reference
    if (changed := is_reference[places[1]] != new.is_reference).any():
        raise InputError(
            f"{some(new.ratings.workers[changed])} cannot be both a judge and a reference rater. "
            "Give the raters of one kind other ids."
        )
    before, after = (
        _labels(study, items).assign(worker=place[study.ratings.worker_codes])
        for study, place in zip(both, places, strict=True)
    )
    named = ~workers.isin([ANONYMOUS, ANONYMOUS_JUDGES])
    again = _among(after, before, ["item", "worker"]) & named[after["worker"]]
    if (differs := again & ~_among(after, before, ["item", "worker", "grade"])).any():
        clashing = items[after["item"][differs].unique()]
        raise InputError(
            f"The fit has other labels by the same raters for {count(len(clashing), 'item')}: "
            f"{some(clashing, 3)}. If these are new items, give them new ids, as by naming both "
            f"the system and the prompt with {option('item')}. If the labels were revised, fit "
            "again from the start. A second rating of an item needs another rater. To test a "
            "judge, give ten or more old items that it scored again in the same update as its new "
            "ones."
        )
    if not named.all() and not new.ratings.origin.all_new:
        unnamed = [x[~named[x["worker"]]] for x in (before, after)]
        again[unnamed[1].index] = _repeated_anonymous(*unnamed)
    table = pd.concat([before, after[~again]]).sort_values(["item", "worker", "grade"])
    added = count((~again).sum(), "label"), count(len(items) - len(old.ratings.items), "item")
    notes = [*old.ratings.notes, *new.ratings.notes, "An update added {} and {}.".format(*added)]
    notes += [f"Counted once {count(again.sum(), 'label')} that the fit had."] * bool(again.any())
    codes = (table[name].to_numpy(np.int32) for name in ("item", "worker", "grade"))
    ratings = Ratings(items, workers, old.ratings.scale, *codes)
    origin = new.ratings.origin if new.ratings.origin.is_later else old.ratings.origin
    ratings = replace(ratings, bins=old.ratings.bins, origin=origin, reading=old.ratings.reading)
    return Study(
        replace(ratings, notes=tuple(dict.fromkeys(notes))),
        is_reference,
        None if old.fine is None else table["fine"].to_numpy(),
        old.conversions,
        old.crossing and _crossing(both, items),
    )


def _repeated_anonymous(before: pd.DataFrame, after: pd.DataFrame) -> Bools:
    """Mark the labels without rater ids that the study has already.

    A table that is given again, or that has grown, holds all the old labels of every item that it
    shares with the study. Other people's labels do not. What lies between is refused.
    """
    keys = ["item", "worker", "grade"]
    votes = pd.concat([x.value_counts(keys) for x in (before, after)], axis=1, keys=["old", "new"])
    votes = votes.fillna(0).assign(lost=lambda x: (x["old"] - x["new"]).clip(0))
    totals = votes.groupby(keys[:2]).sum().query("old > 0 and new > 0")
    holds_old = totals["lost"] == 0
    if holds_old.all():
        had = votes["old"].reindex(pd.MultiIndex.from_frame(after[keys])).to_numpy()
        return np.asarray(after.groupby(keys).cumcount().to_numpy() < had)
    is_within_old = totals["lost"] == totals["old"] - totals["new"]
    if holds_old.mean() >= 0.9 or (holds_old | is_within_old).all():
        raise InputError(
            f"The new labels have no rater ids, and on {count(len(totals), 'item')} they are all "
            "or nearly all labels that the fit has already. If they are the same labels, leave "
            "those rows out. If they are new, name their raters in a column called worker or, "
            f"with more ratings, pass {option('repeats', 'all')}."
        )
    return np.zeros(len(after), bool)


def _united(indexes: Sequence[pd.Index]) -> pd.Index:
    """Return each id once, as the first index spells it. Numbers among text become text."""
    ids = {id_text(value): value for index in indexes[::-1] for value in index.tolist()}
    united = pd.Index([*ids.values()], tupleize_cols=False)
    united = pd.Index([*ids]) if united.inferred_type.startswith("mixed") else united
    return united[natural_order(united)].rename(indexes[0].name)


def _labels(study: Study, items: pd.Index) -> pd.DataFrame:
    ratings, fine = study.ratings, np.nan if study.fine is None else study.fine
    item = find_ids(items, ratings.items)[ratings.item_codes]
    return pd.DataFrame({"item": item, "grade": ratings.grade_codes, "fine": fine})


def _among(labels: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> np.ndarray:
    return pd.MultiIndex.from_frame(labels[keys]).isin(pd.MultiIndex.from_frame(others[keys]))


def _crossing(studies: Sequence[Study], items: pd.Index) -> Crossing:
    """An item's id is its subject's, a colon and its criterion."""
    criterion = np.empty(len(items), int)
    for study in studies:
        assert study.crossing is not None
        criterion[find_ids(items, study.ratings.items)] = study.crossing.criterion
        column, names = study.crossing[:2]
    subjects = [item.removesuffix(f":{names[k]}") for item, k in zip(items, criterion, strict=True)]
    return Crossing(column, names, criterion, pd.factorize(pd.Index(subjects))[0])
