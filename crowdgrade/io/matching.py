"""Tables that are matched to the rated items, such as gold, groups and covariates."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Ints
from crowdgrade.data.ids import distinct, find_ids
from crowdgrade.data.ratings import Origin, Ratings
from crowdgrade.data.wording import quote, some
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.doubts import Advice, checked
from crowdgrade.io.formats import read_table
from crowdgrade.io.layouts.exports import input_columns
from crowdgrade.io.layouts.headings import settle_header
from crowdgrade.io.selecting import keep_rows
from crowdgrade.io.table import Labels, Request, Table, repeated


def table_for(ratings: Ratings, source: object, *, gold: bool = False) -> Table:
    """Read a table by item, and keep its rows as those of the ratings were kept."""
    scale = ratings.scale if gold else None
    request = Request(scale=scale, where=ratings.origin.where, secondary=True)
    table = read_table(source, gold=gold, wanted=request.names)
    return keep_rows(settle_header(table, request, ratings.items), request)


def item_ids(
    table: Table, ratings: Ratings, usual: list[list[Hashable]], others: list[Hashable]
) -> list[Hashable]:
    """Take the usual columns of ids or, since the ratings may have used others, those that fit.

    ``others`` are the columns that may hold ids too, and ``[]`` stands for the index.
    """

    def matches(names: list[Hashable]) -> int:
        ids = distinct(columns.ids_from(table, names))[1]
        return int((find_ids(ratings.items, ids.tolist()) >= 0).sum())

    named = columns.shared_names(table, ratings.origin.item)
    if named[1:] and matches(named):
        return named
    if len(usual) == 1 and any(columns.plain(n) != "id" for n in columns.usual(usual[0], "item")):
        return usual[0]
    choices = [*usual, *([name] for name in others if [name] not in usual)]
    choices += [others] if 1 < len(others) < 4 else []
    scores = [matches(names) for names in choices]
    best = [names for names, score in zip(choices, scores, strict=True) if score == max(scores)]
    if len(usual) == 1 and (usual[0] in best or (usual[0] == input_columns(table) and scores[0])):
        return usual[0]
    if named and named in best:
        return named
    if len(best) != 1 or (usual and scores[0]):
        raise InputError(
            f"{table.name} needs one column of item ids among {some(table.columns)}. Name that "
            "column, and no other, item."
        )
    return best[0]


def checked_by_item(
    table: Table, item: list[Hashable], name: Hashable, values: pd.Series, heading: str
) -> Labels:
    """Check the values under a name as one rater's labels. The name ``heading`` is no guess."""
    cells = {"item": columns.ids_from(table, item), "label": values}
    worker = repeated(heading, len(values))
    labels = table.labels(cells | {"worker": worker}, {"item": item, "label": [name]})
    # A value may well be repeated beside each of an item's labels.
    again = pd.DataFrame({role: distinct(part)[0] for role, part in cells.items()}).duplicated()
    is_named = columns.is_gold(name) or heading in columns.plain(name)
    labels = replace(labels, origin=Origin(() if is_named else ("label",)))
    advice = Advice(label=f"the heading {quote(heading)}")
    return checked(labels.take(np.flatnonzero(~again)), Request(), advice)


def matched(
    name: str, ids: pd.Series | pd.Index, known: pd.Index, plural: str, whose: str = "ratings"
) -> Ints:
    """Return each id's position among the known ones, or −1. Refuse a table that has none."""
    if ((found := find_ids(known, ids.tolist())) < 0).all():
        raise InputError(
            f"{name} names none of the {plural}: it has {some(distinct(pd.Series(ids))[1], 3)}, "
            f"and the {whose} have {some(known, 3)}. Spell the ids the same way in both."
        )
    return found
