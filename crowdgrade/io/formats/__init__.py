"""From a file to a table of cells. The content tells the format, whatever the file is called."""

import os
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.wording import option, some
from crowdgrade.errors import InputError
from crowdgrade.io.formats.delimited import read_delimited
from crowdgrade.io.formats.files import ZIP, as_path, as_utf8, read_content
from crowdgrade.io.formats.json_records import is_json, read_records
from crowdgrade.io.formats.trec import is_qrels, read_qrels
from crowdgrade.io.formats.workbook import read_workbook
from crowdgrade.io.table import Table, from_frame


def read_table(
    source: object,
    sheet: str | None = None,
    *,
    gold: bool = False,
    in_folder: bool = False,
    wanted: Sequence[Hashable] = (),
) -> Table:
    """Read a file, or wrap a DataFrame. The flags settle which sheet, and what passes as qrels.

    ``wanted`` has the names of columns, which JSON may hold outside its list of records.
    """

    def read_text(path: Path, data: bytes) -> Table:
        if is_json(data):
            return read_records(str(path), data, wanted=wanted)
        qrels = is_qrels(path, data, expected=in_folder)
        return read_qrels(path, data) if qrels else read_delimited(str(path), data)

    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        limits.check_size("The DataFrame", columns=source.shape[1])
        table = from_frame(source)
    elif isinstance(source, str | os.PathLike):
        table = read_file(as_path(source), read_text, sheet, gold)
    else:
        raise InputError(
            f"Cannot read an object of type {type(source).__name__}. Pass a path or a pandas "
            "DataFrame."
        )
    if table.cells.empty:
        header = f" below its header, {some(table.columns)}" if table.columns else ""
        raise InputError(f"{table.name} has no rows{header}. It needs a row for each label.")
    return table


def read_file(
    path: Path,
    read_text: Callable[[Path, bytes], Table],
    sheet: str | None = None,
    gold: bool = False,
) -> Table:
    """Read any format. Text goes to ``read_text``, which knows what to expect."""
    name, data = str(path), read_content(path)
    if data.startswith(ZIP):
        return read_workbook(name, data, sheet, gold=gold)
    if sheet is not None:
        raise InputError(f"{name} is not a workbook. Leave out {option('sheet')}.")
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        from crowdgrade.io.formats.parquet import read_parquet

        return read_parquet(name, data)
    data, notes = as_utf8(name, data)
    limits.check_size(name, rows=max(data.count(b"\n"), data.count(b"\r")))
    return read_text(path, data).noting(*notes)
