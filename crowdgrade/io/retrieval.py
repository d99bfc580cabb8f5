"""Runs and qrels, as rows of a topic, a document and a number."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdgrade.data import limits
from crowdgrade.data.arrays import Floats
from crowdgrade.data.scale import grade_key, is_no_answer
from crowdgrade.data.wording import quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.columns import plain
from crowdgrade.io.formats import read_file
from crowdgrade.io.formats.delimited import read_delimited
from crowdgrade.io.formats.files import as_path, entries_of
from crowdgrade.io.formats.json_records import is_json, read_records
from crowdgrade.io.formats.trec import first_lines, read_fields
from crowdgrade.io.numbers import is_number, read_numbers
from crowdgrade.io.table import Table

RUN = ("query_id", "Q0", "doc_id", "rank", "score", "tag")
QRELS = ("query_id", "iteration", "doc_id", "relevance")
_UNNAMED = "rank-or-score"
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst|zip)$")
_GRADES = ("relevance", "rel", "relevant", "grade", "label", "judgment", "judgement")
_NAMES = {  # in order of preference. Beside a docno, PyTerrier's docid is an internal number
    "query_id": ("queryid", "qid", "topicid", "topic", "query"),
    "doc_id": ("docno", "docid", "documentid", "corpusid", "pid", "document", "doc"),
    "rank": ("rank",),
    "score": ("score", "sim"),
    "relevance": (*_GRADES, "score"),
}
_HEADINGS = {name for names in _NAMES.values() for name in names}


class Rows(NamedTuple):
    """One source. ``value`` is NaN for a blank grade, and ``table`` says where each row was."""

    topic: pa.Array
    document: pa.Array
    value: Floats
    table: Table


def read_rows(source: Any, fields: tuple[str, ...], name: str) -> Rows:
    """Read a path, a DataFrame, ``{topic: {document: number}}`` or named tuples.

    ``fields`` is ``RUN`` or ``QRELS``. ``name`` stands in messages for what is not a file.
    """
    wanted = _wanted(fields)
    if isinstance(source, str | os.PathLike):
        table = read_file(path := as_path(source), read_text=partial(_read_text, fields))
        if path.is_absolute():  # the name goes into notes, which are handed on
            table = replace(table, name=table.name.replace(str(path), path.name, 1))
    else:
        table = _as_table(source, wanted, name)
    if not len(table.cells):
        table = Table(table.name, pd.DataFrame(columns=wanted), unit=table.unit)
    found = _find_columns(table.columns, fields)
    # A run with no scores has ranks, or a third field that may be either.
    unscored = fields == RUN and "score" not in found
    if unscored and ("rank" in found or _UNNAMED in table.columns):
        found["score"] = found.get("rank", 2)
    if missing := [field for field in wanted if field not in found]:
        raise InputError(
            f"{table.name} has no {' or '.join(missing)} column among {some(table.columns)}. "
            f"Name three of them query_id, doc_id and {wanted[2]}."
        )
    topic, document = (_as_text(table.cells.iloc[:, found[field]]) for field in wanted[:2])
    for field, ids in (("query_id", topic), ("doc_id", document)):
        if (row := pc.index(ids, "").as_py()) >= 0:
            raise InputError(f"{table.locate(row)}: the {field} is blank. Fill it in.")
    value = _numbers(table, found[wanted[2]], wanted[2])
    if unscored and ("rank" in found or _are_ranks(topic, value)):
        value = value.max() + 1 - value
    elif unscored and (value == value.round()).all():
        table = table.noting("Took the third field for a score, highest first, and not a rank.")
    return Rows(topic, document, value, table.places())


def _wanted(fields: tuple[str, ...]) -> list[str]:
    return ["query_id", "doc_id", "score" if fields == RUN else "relevance"]


def _find_columns(header: Iterable[object], wanted: Iterable[str]) -> dict[str, int]:
    """Each field's position: that of its own name, or else of the best of its other names."""
    spelled = [str(name).strip().casefold() for name in header]
    names = [plain(name) for name in spelled]
    found = {f: names.index(n) for f in wanted for n in _NAMES.get(f, ())[::-1] if n in names}
    return {field: spelled.index(field) if field in spelled else n for field, n in found.items()}


def _read_text(fields: tuple[str, ...], path: Path, data: bytes) -> Table:
    """TREC's fields are separated by whitespace. Other text is JSON or a spreadsheet's."""
    name = str(path)
    if is_json(data):
        return read_records(name, data, _wanted(fields), _HEADINGS)
    top = first_lines(data, 20)
    cells = (re.split("[,;\t|]", line) for line in top)
    if any(row[1:] and len(_find_columns(row, fields)) > 1 for row in cells):
        return read_delimited(name, data)
    spaced = {line.count("\t") for line in top} == {2} and any(line.split()[3:] for line in top)
    if top and (re.match(r'"|\S+$|([^\s,;|]+[,;|]){5}', top[0]) or spaced):
        rows = [[cell.strip('"') for cell in re.split("[,;\t|]", line)] for line in top]
        return read_delimited(name, data, header=_fields_of(rows, fields))
    rows = [line.split() for line in top] or [[]]
    if {"query_id", "doc_id"} < _find_columns(rows[0], fields).keys():
        return read_fields(name, data, rows[0], skip=1)
    found = _fields_of(rows[1:] or rows, fields)
    headed = len(top) > 1 and len(rows[0]) == len(found) and not any(map(is_number, rows[0]))
    table = read_fields(name, data, found if headed else _fields_of(rows, fields), skip=headed)
    return table.noting("Took the first line for a header, and skipped it.") if headed else table


def _fields_of(rows: list[list[str]], fields: tuple[str, ...]) -> tuple[str, ...]:
    """Name the fields of lines that may be shorter than TREC's, as MS MARCO's and BEIR's are."""
    width = len(rows[0])
    rows = [row for row in rows if len(row) == width]
    if width not in (3, 4) or width == len(fields):
        return fields
    if all(re.fullmatch(r"[Qq]?0|\d\.5", row[1]) for row in rows[:2]):  # TREC's second field
        scored = (
            fields == RUN and width == 4 and not all(row[3].lstrip("-").isdigit() for row in rows)
        )
        return ("query_id", "Q0", "doc_id", "score") if scored else fields
    if width == 3:
        return ("query_id", "doc_id", _UNNAMED if fields == RUN else "relevance")
    if not all(is_number(cell) for row in rows for cell in row[2:]):
        return fields
    ranked = all(row[2].isdigit() for row in rows)
    return ("query_id", "doc_id", *(("rank", "score") if ranked else ("score", "rank")))


def _are_ranks(topic: pa.Array, value: Floats) -> bool:
    """Ranks are whole numbers from 0 or 1 in each topic. Scores like that would fall, not rise."""
    by_topic = pd.Series(value).groupby(topic.dictionary_encode().indices.to_numpy())
    steps = by_topic.diff().dropna()
    if (value != value.round()).any() or (steps <= 0).all():
        return False
    return bool((steps > 0).all() or (by_topic.min().isin([0, 1]).all() and (steps != 0).all()))


def _as_table(source: Any, wanted: list[str], name: str) -> Table:
    try:
        if isinstance(source, Mapping):
            rows = [(topic, *pair) for topic, pairs in source.items() for pair in pairs.items()]
            source = pd.DataFrame(rows, columns=wanted)
        cells = source if isinstance(source, pd.DataFrame) else pd.DataFrame(list(source))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read {name} from a {type(source).__name__}. Give a path, or a DataFrame "
            f"with the columns query_id, doc_id and {wanted[2]}."
        ) from error
    limits.check_size(name, columns=cells.shape[1])
    return Table(name, cells.set_axis(range(1, len(cells) + 1)))


def _as_text(column: pd.Series) -> pa.Array:
    try:
        array = pa.array(column, from_pandas=True).cast(pa.large_string())
    except (pa.ArrowException, OverflowError):  # mixed types
        array = pa.array(column.astype("string"), pa.large_string())
    array = array.fill_null("")
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _numbers(table: Table, position: int, field: str) -> Floats:
    cells = table.cells.iloc[:, position]
    try:
        value = pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except (pa.ArrowException, OverflowError):
        # Programs write no thousands in a score, whatever separates the fields.
        has_commas = field == "score" and pc.any(pc.match_substring(_as_text(cells), ",")).as_py()
        value = read_numbers(cells, table.decimal_comma or bool(has_commas), table.locate)
    if not len(unread := np.flatnonzero(np.isnan(value))):
        return value
    for row, cell in zip(unread.tolist(), _as_text(cells.iloc[unread]).to_pylist(), strict=True):
        if field == "score" or not is_no_answer(grade_key(cell), numeric=True):
            raise InputError(
                f"{table.locate(row)}: the {field} {quote(cell)} is not a number. Write one in "
                "digits, or remove the line."
            )
    return value


def name_runs(runs: Any, notes: list[str]) -> dict[str, Any]:
    """Return each system's source, from paths, folders, a mapping or one DataFrame."""
    if isinstance(runs, pd.DataFrame):
        if "system" not in runs or runs["system"].isna().any():
            raise InputError(
                "One DataFrame of runs needs a 'system' column with no blanks. "
                "Add it, or pass {name: DataFrame}. A plain score matrix goes to run_em."
            )
        runs = dict(iter(runs.groupby("system", observed=True, sort=False)))
    if isinstance(runs, Mapping):
        pairs = [(str(name), run) for name, run in runs.items()]
    else:
        paths = [runs] if isinstance(runs, str) or not isinstance(runs, Iterable) else list(runs)
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError(
                "Give runs as paths, as {name: DataFrame} or as one DataFrame with a 'system' "
                "column. A plain score matrix goes to run_em."
            )
        files = [file for path in paths for file in _files_in(as_path(path), notes)]
        names = (os.fsencode(file.name).decode(errors="replace") for file in files)
        pairs = [(_COMPRESSED.sub("", name), file) for name, file in zip(names, files, strict=True)]
    sources: dict[str, Any] = {}
    for name, source in pairs:
        if name in sources:
            both = f" ({sources[name]} and {source})" if isinstance(source, Path) else ""
            raise InputError(f"Two runs are named {name!r}{both}. Rename or leave out one.")
        sources[name] = source
    return sources


def _files_in(path: Path, notes: list[str]) -> list[Path]:
    if not os.path.isdir(path):
        matches = [] if os.path.exists(path) else sorted(glob(str(path)))  # no shell did it
        return [*map(Path, matches)] or [path]
    entries = entries_of(path)
    if folders := [entry.name for entry in entries if entry.is_dir()]:
        notes.append(f"Folders inside {quote(path.name)} were not read: {some(folders)}.")
    if not (files := [entry for entry in entries if not entry.is_dir()]):
        raise InputError(f"The folder {path} holds no run files. Give the folder that does.")
    return files
