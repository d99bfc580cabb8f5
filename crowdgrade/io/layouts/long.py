"""A row for each label."""

from collections.abc import Hashable, Sequence

import pandas as pd

from crowdgrade.data.ids import distinct
from crowdgrade.data.wording import option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.table import Labels, Request, Table


def long_labels(table: Table, request: Request, judge: str | None = None) -> Labels:
    """Take the three columns. A ``judge`` stands in for a missing worker column."""
    names = {
        role: columns.named(table, getattr(request, role), role)
        for role in ("item", "worker", "label")
    }
    used = [name for found in names.values() for name in found]
    if twice := [name for name in used if used.count(name) > 1]:
        raise InputError(
            f"The column {quote(twice[0])} of {table.name} cannot play two parts. Give "
            f"{option('item')}, --worker and --label different columns."
        )
    free = [name for name in table.columns if name not in used]
    if judge is not None and not names["worker"] and not columns.usual(free, "worker"):
        del names["worker"]
    for role, found in names.items():
        if not found or role == "label":
            names[role] = [columns.only(table, found or columns.usual(free, role), role)]
    cells = {role: columns.ids_from(table, found) for role, found in names.items()}
    used = [name for found in names.values() for name in found]
    ignored = [name for name in table.columns if name not in used]
    if not request.item and "worker" in cells:
        _refuse_row_numbers(table, names["item"][0], ignored)

    parts = [f"{role} from {' + '.join(map(quote, found))}" for role, found in names.items()]
    note = f"Columns: {', '.join(parts)}." + (f" Ignored: {some(ignored, 5)}." if ignored else "")
    worker = cells.get("worker", pd.Series(judge, table.cells.index, dtype=object))
    hints = _merged_item_notes(table, cells["item"], worker, ignored)
    notes = (*table.notes, note, *hints, *columns.gold_notes(table, ignored))
    return Labels(table.name, cells["item"], worker, cells["label"], table.locate, notes)


def _merged_item_notes(
    table: Table, item: pd.Series, worker: pd.Series, ignored: Sequence[Hashable]
) -> list[str]:
    """Point out an ignored column, such as a criterion or a query, that explains every repeat."""
    if not ignored:
        return []
    keys = pd.DataFrame({"item": distinct(item)[0], "worker": distinct(worker)[0]})
    if not keys.duplicated().any():
        return []
    for name in ignored:
        keys["other"], values = distinct(table.cells[[name]].iloc[:, 0])
        if 2 * len(values) <= len(keys) and not keys.duplicated().any():
            return [
                f"Labels that differ in {quote(name)} were taken as labels of the same item. If "
                f"they are not, name that column too with {option('item')}."
            ]
    return []


def _refuse_row_numbers(table: Table, item: Hashable, ignored: Sequence[Hashable]) -> None:
    """An ``id`` that never repeats may number the rows, while another column names the items."""
    if columns.plain(item) != "id" or not ignored:
        return
    if len(table.cells) > 1 and not columns.repeats(columns.column(table, item)):
        raise InputError(
            f"{quote(item)} is different on every row of {table.name}, so it may number the rows "
            f"and not the items. Choose it, or one of {some(ignored)}, with {option('item')}."
        )
