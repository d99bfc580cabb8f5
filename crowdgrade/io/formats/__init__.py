"""From a file to a table of cells. The content tells the format, whatever the file is called."""

import os
from pathlib import Path

import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.wording import option, some
from crowdgrade.errors import InputError
from crowdgrade.io.formats.content import ZIP, as_utf8, read_content
from crowdgrade.io.formats.delimited import read_delimited
from crowdgrade.io.formats.qrels import is_qrels, read_qrels
from crowdgrade.io.formats.records import is_json, read_records
from crowdgrade.io.formats.workbook import read_workbook
from crowdgrade.io.table import Table, from_frame


def read_table(
    source: object, sheet: str | None = None, *, gold: bool = False, in_folder: bool = False
) -> Table:
    """Read a file, or wrap a DataFrame. The flags settle which sheet, and what passes as qrels."""
    if isinstance(source, pd.DataFrame):
        table = from_frame(source)
    elif isinstance(source, str | os.PathLike):
        table = _read_file(as_path(source), sheet, gold, in_folder)
    else:
        raise InputError(
            f"Cannot read an object of type {type(source).__name__}. Pass a path or a pandas "
            "DataFrame."
        )
    if table.cells.empty:
        header = f" below its header, {some(table.columns)}" if table.columns else ""
        raise InputError(f"{table.name} has no rows{header}. It needs a row for each label.")
    return table


def as_path(source: str | os.PathLike[str]) -> Path:
    """Return a path with ``~`` expanded."""
    return Path(os.path.expanduser(source))


def _read_file(path: Path, sheet: str | None, gold: bool, in_folder: bool) -> Table:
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
    if is_json(data):
        table = read_records(name, data)
    elif is_qrels(path, data, expected=in_folder):
        table = read_qrels(path, data)
    else:
        table = read_delimited(name, data)
    return table.noting(*notes)
