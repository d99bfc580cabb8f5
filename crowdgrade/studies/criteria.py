"""Several criteria as one study, whose items are each subject on each criterion."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.groupings import METADATA
from crowdgrade.data.ids import distinct, id_text, natural_order
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.study import Crossing, Study
from crowdgrade.data.wording import some
from crowdgrade.errors import InputError
from crowdgrade.io.item_columns import names_columns, read_covariates, read_groups
from crowdgrade.io.table import Labels, join_labels

SUBJECT = "subject"  # the column that keeps what the table called the item


def stack(parts: dict[str, Labels], column: Hashable) -> Labels:
    """Join each criterion's labels, with the criterion after a colon in each item's id."""
    stacked = []
    for name, labels in parts.items():
        codes, values = distinct(labels.item)
        ids = np.array([*(f"{id_text(value)}:{name}" for value in values.tolist()), None])
        others = labels.others.iloc[labels.rows].reset_index(drop=True)
        others[column], others[SUBJECT] = name, labels.item.to_numpy()
        item = pd.Series(ids[codes], labels.item.index).mask(labels.item.astype(str).eq(""))
        stacked.append(replace(labels, item=item, others=others, rows=np.arange(len(others))))
    notes = dict.fromkeys(note for labels in stacked for note in labels.notes)
    jointly = f"Criteria, fitted jointly: {some(parts, 5)}."
    return join_labels(stacked[0].name, stacked, [*notes, jointly])


def crossing_of(ratings: Ratings, column: Hashable, known: list[str] | None = None) -> Crossing:
    """Place stacked items among the criteria and the subjects. New ones have ``known`` criteria."""
    criterion, subject = (pd.Series(ratings.item_columns[name]) for name in (column, SUBJECT))
    found = pd.Index(criterion.astype(str).unique())
    names = found[natural_order(found)].tolist() if known is None else known
    if len(new := found.difference(names)):
        raise InputError(f"The fit has no criterion {some(new)}. It has {some(names)}.")
    subjects = pd.factorize(subject.map(id_text))[0] if known is None else np.full(len(subject), -1)
    return Crossing(str(column), names, pd.Index(names).get_indexer(criterion), subjects)


def stacked_metadata(study: Study, *sources: Any, generalize: bool = False) -> tuple[Any, ...]:
    """Restate the subjects' metadata, in the order of ``METADATA``, for the stacked items.

    The groups default to the criteria. To ``generalize`` is to think of new subjects, so each
    keeps its criteria together.
    """
    assert study.crossing is not None
    defaults = {"groups": study.crossing.column, "prompts": SUBJECT if generalize else None}
    return tuple(
        defaults.get(role) if source is None else _repeated(study, source, role)
        for role, source in zip_longest(METADATA, sources)
    )


def _repeated(study: Study, source: Any, role: str) -> Any:
    if names_columns(source, study.ratings):
        return source
    codes, ids = pd.factorize(pd.Series(study.ratings.item_columns[SUBJECT]).astype(object))
    subjects, items = replace(study.ratings, items=pd.Index(ids.tolist())), study.ratings.items
    if role == "covariates":
        return read_covariates(source, subjects).iloc[codes].set_axis(items)
    groups = read_groups(source, subjects, role)
    return pd.Series(groups.names[groups.codes[codes]], items, name=groups.column)
