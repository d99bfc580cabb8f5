"""From a table, however it is laid out, to a list of labels."""

import os
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

from crowdgrade.data.ids import distinct, id_text, is_blank, natural_order
from crowdgrade.data.wording import option, quote
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.formats import read_table
from crowdgrade.io.formats.files import as_path
from crowdgrade.io.formats.trec import judge_name
from crowdgrade.io.layouts.counts import counted_labels
from crowdgrade.io.layouts.exports import recognise
from crowdgrade.io.layouts.folder import folder_labels
from crowdgrade.io.layouts.folding import fold_ticks, stack_slots
from crowdgrade.io.layouts.headings import name_columns
from crowdgrade.io.layouts.long import long_labels
from crowdgrade.io.layouts.nested import spread_lists, unpack
from crowdgrade.io.layouts.wide import guess_wide, wide_labels
from crowdgrade.io.table import Labels, Request, Table

MAX_CRITERIA = 100


def read_labels(source: object, request: Request, sheet: str | None) -> dict[str, Labels]:
    """Find the labels in a file, a folder or a DataFrame, by criterion, or all under ""."""

    def read_member(path: Path) -> dict[str, Labels]:
        judge = None if path.name == "labels.csv" else judge_name(path)
        return _labels(read_table(path, sheet, in_folder=True), request, judge)

    if isinstance(source, str | os.PathLike) and source and os.path.isdir(as_path(source)):
        return folder_labels(as_path(source), read_member)
    return _labels(read_table(source, sheet), request)


def _labels(table: Table, request: Request, judge: str | None = None) -> dict[str, Labels]:
    table = unpack(name_columns(table, request), request)
    table, request = fold_ticks(table, request, judge)
    table, request = stack_slots(table, request)
    table, request = recognise(table, request)
    if not table.cells.empty:
        table, request = spread_lists(table, request, judge)
    if table.cells.empty:
        raise InputError(f"{table.name} has no ratings. {' '.join(table.notes)} Check the export.")
    parts = {"": table} if request.per is None else split_rows(table, request.per)
    return {name: _laid_out(part, request, judge) for name, part in parts.items()}


def _laid_out(table: Table, request: Request, judge: str | None) -> Labels:
    if request.counts:
        return counted_labels(table, request)
    if wide := request.wide or guess_wide(table, request, judge):
        return wide_labels(table, replace(request, wide=wide, guessed=not request.wide))
    return long_labels(table, request, judge)


def split_rows(table: Table, per: Hashable) -> dict[str, Table]:
    """Return the rows under each value of a column, without that column."""
    name = columns.only(table, columns.named(table, [per], "per"), "per")
    cells = columns.column(table, name)
    if (blank := is_blank(cells)).any():
        raise InputError(
            f"{table.locate(int(blank.argmax()))}: {quote(name)} is blank. Fill it in, or delete "
            "the row."
        )
    codes, values = distinct(cells.astype(object).map(id_text))
    if len(values) > MAX_CRITERIA:
        raise InputError(
            f"{table.name} has {len(values):,} values under {quote(name)}, past the limit of "
            f"{MAX_CRITERIA}. Give {option('per')} the column that names the criterion."
        )
    rest = table.cells.drop(columns=[name])
    return {
        values[i]: replace(
            table,
            name=f"{table.name} ({name} {quote(values[i])})",
            cells=rest[codes == i],
            headless=None,
            index_columns=tuple(n for n in table.index_columns if n != name),
        )
        for i in natural_order(values)
    }
