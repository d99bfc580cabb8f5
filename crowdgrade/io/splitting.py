"""One table of several criteria, as ratings and gold for each."""

from collections.abc import Hashable, Iterable
from typing import Any

from crowdgrade.data.ratings import Ratings
from crowdgrade.data.wording import option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.formats import read_table
from crowdgrade.io.gold import GoldSource
from crowdgrade.io.layouts import split_rows
from crowdgrade.io.reading import read_each


def split_ratings(source: Any, per: Hashable, **reading: Any) -> dict[str, Ratings]:
    """Read the ratings under each value of the column ``per``, in natural order.

    ``reading`` holds the options of ``read_ratings``. Without a scale, each finds its own.
    """
    if isinstance(source, Ratings):
        raise InputError(f"{option('per')} needs the file or the DataFrame, and not Ratings.")
    return read_each(source, per, **reading)


def split_gold(source: GoldSource, per: Hashable, names: Iterable[str]) -> dict[str, GoldSource]:
    """Return what ``read_gold`` takes for each criterion, or None where it has no gold."""
    names = list(names)
    if source is None:
        return dict.fromkeys(names)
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
