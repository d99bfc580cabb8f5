"""What is known of the items beside their labels: their groups, and covariates."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Ints
from crowdgrade.data.ids import (
    blank_codes,
    distinct,
    find_ids,
    id_text,
    is_blank,
    look_alike,
    natural_order,
)
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.errors import InputError, warn_of
from crowdgrade.io import columns
from crowdgrade.io.formats.files import as_path
from crowdgrade.io.grading import refuse_uncomputed
from crowdgrade.io.matching import checked_by_item, item_ids, matched, spelled_as, table_for
from crowdgrade.io.misreadings import explained
from crowdgrade.io.numbers import read_numbers
from crowdgrade.io.pair_tables import refuse_one_side
from crowdgrade.io.table import Labels, Table

_MANY_ITEMS = 8
_MAX_KEPT_CELLS = 50_000_000
_MAX_KEPT_BYTES = 200_000_000


class Groups(NamedTuple):
    """Each item's position among the ``names`` of the groups, and what the reader understood."""

    codes: Ints
    names: pd.Index
    notes: tuple[str, ...]
    column: str  # what the user's table calls them


def read_groups(source: Any, ratings: Ratings, role: str = "groups") -> Groups:
    """Give every item a group.

    ``source`` names columns of the ratings' table, or is a Series, DataFrame, mapping or file by
    item. Several columns are joined by colons. ``role`` is the option that messages name.
    """
    table = _by_item(source, ratings, role)
    if role == "groups" and names_columns(source, ratings):
        refuse_one_side(table.columns, ratings.item_columns)
    codes, values = distinct(columns.ids_from(table, table.columns))
    merged, texts = pd.factorize(pd.Index([*map(id_text, values.tolist())]))  # 7 and "7" agree
    order = natural_order(texts)
    names = (values if len(texts) == len(values) else texts)[order]
    note = f"{role.capitalize()}: {len(names):,} from {some(table.columns)} ({some(names, 5)})."
    notes = [note, *look_alike(names, role), *table.notes]
    is_study = role != "prompts" and not ratings.origin.is_later  # an update may bring one system
    if is_study and len(codes) >= _MANY_ITEMS and len(names) in (1, len(codes)):
        sign = "the same for every item" if len(names) == 1 else "different for every item"
        remedy = f"If that is a setting or an id, give {option(role)} another column."
        notes.append(warn_of(f"{some(table.columns)} is {sign}. {remedy}", table.name))
    positions, column = np.argsort(order)[merged[codes]], ":".join(map(str, table.columns))
    return Groups(positions, pd.Index(names.tolist(), name="group"), tuple(notes), column)


def read_covariates(source: Any, ratings: Ratings) -> pd.DataFrame:
    """Return a number for every item under each name. ``source`` is as in :func:`read_groups`."""
    return covariate_table(source, ratings).cells


def covariate_table(source: Any, ratings: Ratings) -> Table:
    """Return the covariates with the notes on their reading."""
    table = _by_item(source, ratings, "covariates")
    numbers = {}
    for name in table.columns:
        cells = columns.column(table, name)
        found = read_numbers(cells, table.decimal_comma, table.locate)
        if (bad := ~np.isfinite(found)).any():
            raise InputError(
                f"The covariate {quote(name)} must be a number, but item "
                f"{quote(ratings.items[bad.argmax()])} has {quote(cells.iloc[bad.argmax()])}. "
                f"Correct it or, for categories, use {option('groups')} or a 0/1 column for each."
            )
        numbers[str(name)] = found
    return replace(table, cells=pd.DataFrame(numbers, ratings.items))


def names_columns(source: Any, ratings: Ratings) -> bool:
    """Tell whether a source names columns of the ratings' own table, and is no other table."""
    if isinstance(source, pd.Series | pd.DataFrame | Mapping | os.PathLike):
        return False
    first, *others = columns.as_list(source) or [""]
    kept = {str(name).casefold() for name in ratings.item_columns}
    return bool(others) or str(first).casefold() in kept or not os.path.isfile(as_path(str(first)))


def _by_item(source: Any, ratings: Ratings, role: str) -> Table:
    """Return a table with a row for each rated item, in their order, and no blank."""
    if names_columns(source, ratings):
        table = _own_columns(columns.as_list(source), ratings, role)
    else:
        table = _other_table(source, ratings, role)
    for name, cells in table.cells.items():
        if (blank := is_blank(cells)).any():
            raise InputError(
                f"{table.name} has no {quote(name)} for {count(blank.sum(), 'item')}: "
                f"{some(table.cells.index[blank], 5)}. {option(role)} needs a value for every "
                "rated item, under the same id as in the ratings."
            )
    return table


def _other_table(source: Any, ratings: Ratings, role: str) -> Table:
    heading = role.removesuffix("s")
    if isinstance(source, Mapping):
        nested = source and all(isinstance(value, Mapping) for value in source.values())
        source = pd.DataFrame(source.values(), [*source]) if nested else pd.Series(source)
    if isinstance(source, pd.Series):
        name = heading if source.name is None else source.name
        table = Table(f"The {role}", source.to_frame(name), unit="index")
        keys, names = list[Hashable](), table.columns
    else:
        table = table_for(ratings, source[0] if isinstance(source, list | tuple) else source)
        keys, names = _split_columns(table, ratings, role)
    ids = pd.Index(columns.ids_from(table, keys))
    item = matched(table.name, ids, spelled_as(ratings, ids), "rated items")
    rows, cells = np.flatnonzero(item >= 0), {}
    for name in names:
        values = columns.column(table, name)
        refuse_uncomputed(values, table.locate)
        cells[name] = _one_each(values, rows, item[rows], ratings.items)
        if isinstance(cells[name], str):
            rest = replace(table, cells=table.cells.drop(columns=[n for n in names if n != name]))
            with explained(checked_by_item(rest, keys, name, values, heading)):
                raise InputError(f"In {table.name}, {cells[name]}")
    if len(unrated := ids[item < 0].unique()):
        skipped = f"{count(len(unrated), 'unrated item')}: {some(unrated, 5)}"
        table = table.noting(f"Skipped the {role} of {skipped}.")
    return replace(table, cells=pd.DataFrame(cells), unit="item")


def _split_columns(
    table: Table, ratings: Ratings, role: str
) -> tuple[list[Hashable], list[Hashable]]:
    """Return the columns of ids, which are none for the index, and those of values."""
    default = list(table.index_columns) or table.columns[:1]
    if not table.index_columns and table.unit == "index":
        first = find_ids(ratings.items, table.cells.iloc[:, 0].tolist())
        by_index = (find_ids(ratings.items, table.cells.index.tolist()) >= 0).sum()
        if len(table.columns) == 1 or by_index >= len(set(first[first >= 0])):
            default = []
    keys = item_ids(table, ratings, table.columns, default)
    names = [n for n in table.columns if n not in keys and n != f"{columns.UNNAMED}0"]
    names = [n for n in names if not columns.is_remark(n)] or names
    if not names:
        raise InputError(f"{table.name} has only item ids. Add a column of values.")
    if role == "covariates" or len(names) == 1:
        return keys, names
    fitting = [n for n in names if columns.plain(n) in (role, role.removesuffix("s"))]
    if len(fitting) != 1:
        raise InputError(
            f"{table.name} has several columns that could be the {role}: {some(names)}. Keep one, "
            f"or name one {role.removesuffix('s')}."
        )
    return keys, fitting


def _own_columns(wanted: list[Hashable], ratings: Ratings, role: str) -> Table:
    kept = ratings.item_columns
    cells = {}
    for name in wanted or [""]:
        if not (found := columns.matching(kept, name)):
            usable = some((n for n in kept if not isinstance(kept[n], str)), 30)
            raise InputError(
                f"{quote(name)} is neither a file nor a column that describes the items. Give "
                f"{option(role)} {f'one of {usable}, or ' if usable else ''}a table by item."
            )
        for match in found:
            if isinstance(kept[match], str):
                raise InputError(f"In the ratings, {kept[match]}")
            cells[match] = kept[match]
    comma = ratings.origin.decimal_comma
    return Table("The table of ratings", pd.DataFrame(cells), unit="item", decimal_comma=comma)


def constant_columns(
    labels: Labels, entries: Ints, item: Ints, items: pd.Index
) -> dict[Hashable, pd.Series | str]:
    """Keep each other column's value for each item, or else the reason why it has none."""
    kept: dict[Hashable, pd.Series | str] = {}
    rows = labels.rows[entries]
    cells = size = 0
    for name, column in labels.others.items():
        cells += len(rows)
        if cells <= _MAX_KEPT_CELLS:
            kept[name] = values = _one_each(column.rename(name), rows, item, items)
            size += 0 if isinstance(values, str) else values.memory_usage(index=False, deep=True)
        if cells > _MAX_KEPT_CELLS or size > _MAX_KEPT_BYTES:
            kept[name] = f"{quote(name)} was too large to keep. Give it as a table by item."
    return kept


def _one_each(column: pd.Series, rows: Ints, item: Ints, items: pd.Index) -> pd.Series | str:
    """Return each item's value in these rows, or say which item has two. Blanks are passed over."""
    codes, values = distinct(column)
    filled = ~blank_codes(values)[codes[rows]]
    codes, item = codes[rows][filled], item[filled]
    chosen = np.full(len(items), -1)
    chosen[item] = codes
    if (differs := chosen[item] != codes).any():
        first = differs.argmax()
        return (
            f"{quote(column.name)} varies within an item: {quote(items[item[first]])} has both "
            f"{quote(values[codes[first]])} and {quote(values[chosen[item[first]]])}. Give each "
            f"item one value or, if these are two items, name that column too with "
            f"{option('item')}."
        )
    return pd.Series(pd.Categorical.from_codes(chosen, values), items)
