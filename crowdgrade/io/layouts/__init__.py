"""From a table, however it is laid out, to a list of labels."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any

from crowdgrade.data.ids import is_blank
from crowdgrade.data.ratings import Origin, Ratings
from crowdgrade.data.wording import option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.copies import without_copies
from crowdgrade.io.formats import read_table
from crowdgrade.io.formats.files import as_path, is_folder
from crowdgrade.io.formats.trec import judge_name
from crowdgrade.io.layouts.counts import counted_labels
from crowdgrade.io.layouts.earlier import (
    as_before,
    names_in,
    record,
    refuse_other_columns,
    sheet_for,
)
from crowdgrade.io.layouts.exports import judged_only, recognise, recognise_survey
from crowdgrade.io.layouts.folder import folder_labels
from crowdgrade.io.layouts.folding import fold_ticks, stack_slots
from crowdgrade.io.layouts.headings import number_repeats, settle_header
from crowdgrade.io.layouts.long import long_labels
from crowdgrade.io.layouts.nested import is_flat, spread_lists, unpack
from crowdgrade.io.layouts.wide import guess_wide, melt, wide_labels
from crowdgrade.io.misreadings import checked
from crowdgrade.io.numbers import plain_grades
from crowdgrade.io.selecting import NoRowsError, keep_rows, split_rows
from crowdgrade.io.table import ROLES, Labels, ReadOptions, Table


def read_labels(source: Any, request: ReadOptions) -> dict[str, Labels]:
    """Find and check the labels of a file, folder or DataFrame, by criterion, or all under ""."""

    def read(source: Any, judge: str | None = None, **flags: bool) -> dict[str, Labels]:
        table = read_table(source, sheet_for(source, request), wanted=wanted, **flags)
        if request.earlier:
            return _labels(*as_before(table, request, judge), judge)
        return _labels(table, request, judge)

    def read_member(path: Path) -> dict[str, Labels]:
        return read(path, None if path.name == "labels.csv" else judge_name(path), in_folder=True)

    if isinstance(source, Ratings):
        raise InputError(f"{option('per')} needs the file or the DataFrame, and not Ratings.")
    wanted = [*request.names, *(name for x in request.earlier for name in names_in(x))]
    if is_folder(source):
        parts = folder_labels(as_path(source), read_member)
    else:
        parts = read(source, gold=request.secondary)
    return {name: checked(without_copies(labels), request) for name, labels in parts.items()}


def _labels(table: Table, request: ReadOptions, judge: str | None) -> dict[str, Labels]:
    table = number_repeats(settle_header(table, request), request)
    names, table = table.columns, recognise_survey(judged_only(table, request.grades), request)
    # Rows go as early as they can, so that those of other kinds mislead no guess.
    early = [name for name in request.where if is_flat(table, name)]
    table = unpack(keep_rows(table, request, early), request)
    names += [name for name in table.columns if name in table.unpacked]
    table = stack_slots(fold_ticks(table, request, judge), request)
    if _is_asked_for(table.unit, table, request):
        table = table.with_column(table.unit, table.cells.index.astype(str).tolist())
    if judge and _is_asked_for(columns.FILE, table, request):
        table = table.with_column(columns.FILE, [judge] * len(table.cells))
        judge = None if columns.FILE in (*request.item, request.per) else judge
    table, judge = recognise(table, request), None if request.worker else judge
    if _is_asked_for(columns.COLUMN, table, request):
        table = melt(table, request)
    if table.cells.empty or (table := spread_lists(table, request, judge)).cells.empty:
        raise InputError(f"{table.name} has no ratings. {' '.join(table.notes)} Check the export.")
    table = keep_rows(table, request, [name for name in request.where if name not in early])
    parts = {"": table} if request.per is None else split_rows(table, request.per)
    if (criterion := request.criterion) is not None:
        if criterion not in parts:
            raise NoRowsError(
                f"The fit is of {quote(criterion)}, but under {quote(request.per)}, {table.name} "
                f"has only {some(parts, 5)}. If one is the same, name it with {option('where')}."
            )
        note = f"Kept the rows whose {quote(request.per)} is {quote(criterion)}, as the fit did."
        parts = {"": parts[criterion].noting(note)}
    found = {name: _laid_out(part, request, judge) for name, part in parts.items()}
    return {name: replace(x, reading=record(x, request, names, name)) for name, x in found.items()}


def _is_asked_for(name: Hashable, table: Table, request: ReadOptions) -> bool:
    return name in request.names and not columns.matching(table.columns, name)


def _laid_out(table: Table, request: ReadOptions, judge: str | None) -> Labels:
    guessed = [role for role in ROLES if not getattr(request, role)]
    if request.counts:
        labels = counted_labels(table, request)
    elif wide := request.wide or table.wide or guess_wide(table, request, judge):
        labels = wide_labels(replace(table, wide=wide), request)
        guessed = [role for role in guessed if f"{role}s" != wide] + ["wide"] * (not request.wide)
    else:
        labels = long_labels(table, request, judge)
        if any(columns.matching(table.columns, name)[1:] for name in request.label):
            guessed.append("label")  # one field of the record that was named
    refuse_other_columns(labels, request)
    strict = request.grades is None
    label, notes = plain_grades(labels.label, table.decimal_comma, labels.locate, strict=strict)
    if gold := [
        n for n, x in labels.others.items() if columns.is_gold(n) and not is_blank(x).all()
    ]:
        remedy = f"is used only if you also pass this table to {option('gold')}"
        notes.insert(0, f"The gold in {some(gold)} {remedy}.")
    origin = Origin(tuple(guessed), request.where, table.decimal_comma)
    return replace(labels.noting(*notes), label=label, origin=origin)
