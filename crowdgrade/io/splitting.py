"""One table of several criteria, as ratings and gold for each."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from crowdgrade.data.ids import find_ids, id_text
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.wording import option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.formats import read_table
from crowdgrade.io.gold import GoldSource
from crowdgrade.io.reading import check_options, read_each
from crowdgrade.io.selecting import split_rows


def split_ratings(source: Any, per: Hashable, **reading: Any) -> dict[str, Ratings]:
    """Read the ratings under each value of the column ``per``, in natural order.

    ``reading`` holds the options of ``read_ratings``. Without a scale, each finds its own.
    """
    return read_each(source, check_options(per=per, **reading))


def split_gold(
    source: GoldSource, per: Hashable, ratings: Mapping[str, Ratings]
) -> dict[str, GoldSource]:
    """Return what ``read_gold`` takes for each criterion, or None where it has no gold."""
    names = list(ratings)
    if source is None:
        return dict.fromkeys(names)
    if isinstance(source, Mapping | pd.Series):
        keyed = split_keyed(source, per, {name: part.items for name, part in ratings.items()})
        source = pd.DataFrame(
            [(name, *entry) for name, part in keyed.items() for entry in part.items()],
            columns=[per, "item", "gold"],
        )
    table = read_table(source, gold=True)
    parts = split_rows(table, per)
    if parts.keys().isdisjoint(names):
        raise InputError(
            f"Under {quote(per)}, {table.name} has {some(parts, 3)}, and the ratings have "
            f"{some(names, 3)}. Spell them the same way in both."
        )
    if unrated := [name for name in parts if name not in names]:
        note = f"Skipped gold for {some(unrated)}, which nobody rated."
        parts = {name: part.noting(note) for name, part in parts.items()}
    return {name: parts.get(name) for name in names}


def split_keyed(
    source: Mapping[Any, Any] | pd.Series, per: Hashable, items: Mapping[str, pd.Index]
) -> dict[str, Any]:
    """Split values that are keyed by criterion and item, in either order, or by item alone.

    ``items`` has each criterion's items. An item alone will do if it is under just one.
    """
    nested = isinstance(source, Mapping) and not items.keys().isdisjoint(map(id_text, source))
    if nested and all(isinstance(part, Mapping | pd.Series) for _, part in source.items()):
        return {id_text(name): part for name, part in source.items()}
    series = source if isinstance(source, pd.Series) else pd.Series(dict(source), dtype=object)
    index = series.index
    for level in sorted(range(index.nlevels), key=lambda level: index.names[level] != per):
        names = index.get_level_values(level).map(id_text)
        if index.nlevels > 1 and names.isin(list(items)).any():
            return {name: series[names == name].droplevel(level) for name in names.unique()}
    ids = index.get_level_values(0).tolist()
    found = pd.DataFrame({name: find_ids(known, ids) >= 0 for name, known in items.items()})
    if (times := found.sum(axis="columns")).max() != 1:
        raise InputError(
            f"With {option('per')}, a Series or mapping must say which {quote(per)} each value is "
            f"for. Key it by item and {quote(per)}, which is one of {some(items)}."
        )
    # Values of unknown items go to every part, whose reader speaks of them.
    return {
        name: series[(has | (times == 0)).to_numpy()] for name, has in found.items() if has.any()
    }
