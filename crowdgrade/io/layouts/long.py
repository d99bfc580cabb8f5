"""A row for each label."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from crowdgrade.data.ids import distinct
from crowdgrade.data.ratings import ANONYMOUS
from crowdgrade.data.wording import option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.table import Labels, Request, Table


def long_labels(table: Table, request: Request, judge: str | None = None) -> Labels:
    """Take the three columns. With no worker column, labels are the ``judge``'s or anonymous."""
    names = columns.candidates(table, request, judge)
    used = [name for found in names.values() for name in found]
    if twice := [name for name in used if used.count(name) > 1]:
        raise InputError(
            f"The column {quote(twice[0])} of {table.name} cannot play two parts. Give "
            f"{option('item')}, --worker and --label different columns."
        )
    nameless = not names["worker"] and not judge and not request.worker
    if not names["item"] or not names["label"]:
        needs_worker = nameless and len(table.columns) > 2
        missing = [r for r, found in names.items() if not found and (r != "worker" or needs_worker)]
        raise columns.lacking(table, missing)
    if not names["worker"]:
        del names["worker"]
    for role, found in names.items():
        if not getattr(request, role) or role == "label":
            names[role] = [columns.only(table, found, role)]
    cells = {role: columns.ids_from(table, found) for role, found in names.items()}
    used = [name for found in names.values() for name in found]
    ignored = [name for name in table.columns if name not in used]
    if not request.item and ("worker" in cells or nameless):
        _refuse_row_numbers(table, names["item"][0], ignored)
    if nameless:
        _refuse_possible_raters(table, cells["item"], ignored)

    parts = [f"{role} from {' + '.join(map(quote, found))}" for role, found in names.items()]
    note = f"Columns: {', '.join(parts)}." + (f" Ignored: {some(ignored, 5)}." if ignored else "")
    everyone = ANONYMOUS if request.worker or not judge else judge
    worker = cells.get("worker", pd.Series(everyone, table.cells.index, dtype=object))
    anonymous = "worker" not in cells and everyone == ANONYMOUS
    hints = [] if anonymous else _merged_item_notes(table, cells["item"], worker, ignored)
    notes = (*table.notes, note, *hints, *columns.gold_notes(table, ignored))
    others = table.cells[[*ignored, *(names["item"] if len(names["item"]) > 1 else [])]]
    rows = np.arange(len(others), dtype=np.int32)
    return Labels(
        table.name, cells["item"], worker, cells["label"], table.locate, notes, others, rows
    )


def _refuse_possible_raters(table: Table, item: pd.Series, ignored: Sequence[Hashable]) -> None:
    """Labels are anonymous only if no other column could name the raters, or count the votes."""
    items, ids = distinct(item)
    possible = []
    for name in ignored:
        codes, values = distinct(columns.column(table, name))
        pairs = len(np.unique(items.astype(np.int64) * (len(values) + 1) + codes))
        varies = pairs > len(ids) or len(ids) == len(items)
        if varies and columns.is_tally(name):
            raise InputError(
                f"In {table.name}, {quote(name)} may count the votes for each label. If so, pass "
                f"{option('counts', True)}, and otherwise {option('worker', ANONYMOUS)}."
            )
        recurs = len(values) < pairs or columns.is_id(name) or len(items) < 10
        if varies and recurs and not columns.is_remark(name) and not columns.is_gold(name):
            possible.append(name)
    if possible:
        raise InputError(
            f"{table.name} has no worker column ({', '.join(columns.NAMES['worker'])}), but "
            f"{some(possible)} could be one. Name it with {option('worker')} or, if there are no "
            f"rater ids, pass --worker {ANONYMOUS}. For a column per worker, pass "
            f"{option('wide', 'workers')}."
        )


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
