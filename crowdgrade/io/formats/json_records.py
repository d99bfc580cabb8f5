"""JSON and JSON Lines: a list of records, or of Label Studio tasks."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.wording import count, quote
from crowdgrade.errors import InputError
from crowdgrade.io.table import Table

Record = dict[str, Any]
_SPACE = re.compile(r"(?:\s++|(?:```|//|#)[^\r\n]*+)*+")  # with comments and Markdown fences
_START = re.compile(_SPACE.pattern.encode() + rb'(\{\s*["}]|\[\s*[\[{\]])')


def is_json(data: bytes) -> bool:
    """Tell JSON from a table whose title or first column merely starts with a bracket."""
    return bool(_START.match(data))


def read_records(name: str, data: bytes) -> Table:
    """Read JSON as a table. Numbers stay as they were typed."""
    try:
        unit, records = _records(name, data.decode())
        if any(isinstance(record.get("annotations"), list) for _, record in records[:100]):
            return _label_studio(name, unit, records)
        return _table(name, unit, records)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}). Correct it, or "
            "export the file again."
        ) from error
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply. Give it a record per label.") from error


def _records(name: str, text: str) -> tuple[str, list[tuple[int, Record]]]:
    """Return the records, each with its line or, in a single document, its place in the list."""
    unit, values = "line", list(_documents(name, text))
    if len(values) == 1:
        whole = values[0][1]
        if isinstance(whole, dict) and not {"id", "annotations"} <= whole.keys():
            lists = [v for v in whole.values() if v and isinstance(v, list) and type(v[0]) is dict]
            whole = lists[0] if len(lists) == 1 else whole
        if isinstance(whole, list):
            unit, values = "record", list(enumerate(whole, 1))
    limits.check_size(name, rows=len(values))
    for number, value in values:
        if not isinstance(value, dict):
            raise InputError(
                f"{name}, {unit} {number}: expected a record like "
                '{"item": "a", "worker": "ann", "label": 3}. Correct or delete it.'
            )
    return unit, values


def _documents(name: str, text: str) -> Iterator[tuple[int, Any]]:
    line = 1
    shared: dict[str, str] = {}  # equal texts share one string, which saves most of the memory

    def record(pairs: list[tuple[str, Any]]) -> Record:
        found: Record = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise InputError(
                    f"{name}, from line {line}: a record has two values for {quote(key)}. Keep one."
                )
            value = shared.setdefault(value, value) if type(value) is str else value
            found[shared.setdefault(key, key)] = value
        return found

    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=_constant, object_pairs_hook=record
    )
    start = end = 0
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        value, end = decoder.raw_decode(text, start)
        yield line, value


def _constant(text: str) -> str | None:
    return None if text == "NaN" else text


def _table(name: str, unit: str, records: Iterable[tuple[int, Record]]) -> Table:
    columns: dict[str, list[str]] = {}
    numbers = []
    for row, (number, record) in enumerate(records):
        numbers.append(number)
        for key, text in _cells(record):
            cells = columns.setdefault(key, [])
            if len(cells) > row:
                raise InputError(f"{name}, {unit} {number}: {quote(key)} occurs twice. Keep one.")
            if len(cells) < row:
                limits.check_size(name, cells=row * len(columns))
                cells += [""] * (row - len(cells))
            cells.append(text)
    limits.check_size(name, cells=len(numbers) * len(columns))
    grid = np.full((len(numbers), len(columns)), "", dtype=object)
    for i, cells in enumerate(columns.values()):
        grid[: len(cells), i] = cells
    return Table(name, pd.DataFrame(grid, numbers, list(columns), dtype=object), unit=unit)


def _cells(record: Record, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.")
        elif value is not None:
            text = value.strip() if isinstance(value, str) else json.dumps(value)
            yield prefix + key.strip(), text if text.isascii() else _encodable(text)


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # JSON allows half a surrogate pair


def _label_studio(name: str, unit: str, tasks: list[tuple[int, Record]]) -> Table:
    """Lay out tasks as Label Studio's own CSV export does, with a row for each annotation."""
    rows: list[tuple[int, Record]] = []
    cancelled = 0
    for number, task in tasks:
        try:
            about = {"id": task.get("id"), "data": task.get("data")}
            annotations = task.get("annotations") or []
            done = [entry for entry in annotations if not entry.get("was_cancelled")]
            cancelled += len(annotations) - len(done)
            answers = [*map(_annotation, done)] or [{"annotator": "", "annotation_id": ""}]
            rows += [(number, answer | about) for answer in answers]
        except (AttributeError, TypeError, KeyError) as error:
            raise InputError(
                f"{name}, {unit} {number}: the annotations are not as Label Studio writes them. "
                'Export them again, or give a record like {"item": "a", "worker": "ann", '
                '"label": 3} for each label.'
            ) from error
    table = _table(name, unit, rows)
    return (
        table.noting(f"Skipped {count(cancelled, 'cancelled annotation')}.") if cancelled else table
    )


def _annotation(annotation: Record) -> Record:
    who = annotation.get("completed_by")
    if isinstance(who, dict):
        who = who.get("email") or who.get("id")
    answers: dict[str, list[Record]] = {}
    for result in annotation["result"] or []:
        value = result.get("value") or {}
        if answer := {key: value[key] for key in ("choices", "rating", "number") if key in value}:
            answers.setdefault(result.get("from_name", "label"), []).append(answer)
    return {**answers, "annotator": who or "", "annotation_id": annotation.get("id") or ""}
