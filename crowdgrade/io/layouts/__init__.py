"""From a table, however it is laid out, to a list of labels."""

import os
from dataclasses import replace
from pathlib import Path

from crowdgrade.errors import InputError
from crowdgrade.io.formats import read_table
from crowdgrade.io.formats.files import as_path
from crowdgrade.io.formats.trec import judge_name
from crowdgrade.io.layouts.exports import recognise
from crowdgrade.io.layouts.folder import folder_labels
from crowdgrade.io.layouts.long import long_labels
from crowdgrade.io.layouts.wide import guess_wide, wide_labels
from crowdgrade.io.table import Labels, Request, Table


def read_labels(source: object, request: Request, sheet: str | None) -> Labels:
    """Find the labels in a file, a folder or a DataFrame."""

    def read_member(path: Path) -> Labels:
        judge = None if path.name == "labels.csv" else judge_name(path)
        return _labels(read_table(path, sheet, in_folder=True), request, judge)

    if isinstance(source, str | os.PathLike) and source and os.path.isdir(as_path(source)):
        return folder_labels(as_path(source), read_member)
    return _labels(read_table(source, sheet), request)


def _labels(table: Table, request: Request, judge: str | None = None) -> Labels:
    table, request = recognise(table, request)
    if table.cells.empty:
        raise InputError(f"{table.name} has no ratings. {' '.join(table.notes)} Check the export.")
    if wide := request.wide or guess_wide(table, request):
        return wide_labels(table, replace(request, wide=wide))
    return long_labels(table, request, judge)
