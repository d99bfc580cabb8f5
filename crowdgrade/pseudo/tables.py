"""Reading rows of (topic, document, number) from TREC files, CSV files and Python objects."""

import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ids import unguarded
from crowdgrade.errors import InputError
from crowdgrade.pseudo.text import read_text

_TEXT = pa.large_string()
_TOPIC_NAMES = ("queryid", "qid", "topicid", "topic", "query")
_DOCUMENT_NAMES = ("docid", "docno", "documentid", "corpusid", "pid", "document", "doc")
_DELIMITERS = ",;\t|"
_HEADER_SEARCH = 20  # lines
_BLANKS = pa.array(["", "na", "n/a", "nan"], _TEXT)


@dataclass(frozen=True)
class Layout:
    """The TREC fields of one kind of file, and the names its number may have in a header."""

    fields: tuple[str, ...]
    value: str
    aliases: tuple[str, ...]
    blank_allowed: bool

    @property
    def positions(self) -> list[int]:
        return [self.fields.index(name) for name in ("query_id", "doc_id", self.value)]

    def find_columns(self, header: Sequence[object]) -> list[int]:
        """Positions of the topic, the document and the number, as many as ``header`` names."""
        names = [re.sub(r"[\W_]", "", str(name)).lower() for name in header]
        found = []
        for aliases in (_TOPIC_NAMES, _DOCUMENT_NAMES, (self.value, *self.aliases)):
            found += [names.index(alias) for alias in aliases if alias in names][:1]
        return found


RUN = Layout(("query_id", "Q0", "doc_id", "rank", "score", "tag"), "score", ("sim",), False)
QRELS = Layout(
    ("query_id", "iteration", "doc_id", "relevance"),
    "relevance",
    ("rel", "relevant", "grade", "label", "judgment", "judgement", "score"),
    True,
)


@dataclass(frozen=True)
class Table:
    """Rows of one source. ``value`` is NaN where a blank is allowed; ``line`` counts from 1."""

    source: str
    topic: pa.Array
    document: pa.Array
    value: Floats
    line: Ints
    unit: str = "line"

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.line[row]}"


def read_table(source: Any, layout: Layout, name: str, notes: list[str]) -> Table:
    """Read a path, a DataFrame, ``{topic: {document: number}}`` or named tuples.

    ``name`` stands in messages for a source that is not a file. Skipped lines go in ``notes``.
    """
    if not isinstance(source, str | os.PathLike):
        return _from_frame(_as_frame(source, layout, name), layout, name)
    text = read_text(Path(source))
    head = text[:100_000].split("\n", _HEADER_SEARCH)[:_HEADER_SEARCH]
    if dialect := _find_dialect(head, layout, str(source)):
        return _from_delimited(text, *dialect, layout, str(source), notes)
    tidy = _from_tidy_trec(text, layout, str(source))
    return tidy or _from_trec(text, layout, str(source), notes)


def _from_tidy_trec(text: str, layout: Layout, source: str) -> Table | None:
    """The usual file, read faster. Returns None at the first oddity."""
    separators = [separator for separator in " \t" if separator in text]
    if len(separators) != 1:
        return None
    types = dict.fromkeys(layout.fields, _TEXT) | {layout.value: pa.float64()}
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(text.encode()),
            pa.csv.ReadOptions(column_names=layout.fields, use_threads=False),
            pa.csv.ParseOptions(
                delimiter=separators[0], quote_char=False, ignore_empty_lines=False
            ),
            pa.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        )
    except pa.ArrowInvalid:
        return None
    topic, document, value = (table[column].combine_chunks() for column in layout.positions)
    odd = any(column.null_count for column in table.columns) or pc.index(topic, "#").as_py() >= 0
    if odd or pc.any(pc.is_nan(value)).as_py():
        return None
    return Table(source, topic, document, value.to_numpy(), np.arange(1, len(value) + 1))


def _from_trec(text: str, layout: Layout, source: str, notes: list[str]) -> Table:
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text], _TEXT), "\n").flatten())
    width, columns = len(layout.fields), layout.positions
    fields = pc.ascii_split_whitespace(lines, max_splits=2 * width)
    first = pc.list_element(fields, 0)
    rows = np.flatnonzero(pc.invert(pc.is_in(first, pa.array(["", "#"], _TEXT))))

    header = fields[rows[0]].as_py() if len(rows) else []
    if header and not any(map(_is_number, header)):
        if len(named := layout.find_columns(header)) == 3:
            width, columns, rows = len(header), named, rows[1:]
        elif len(header) == width and len(rows) > 1:
            notes.append(f"{source}, line {rows[0] + 1}: taken for a header, and skipped.")
            rows = rows[1:]

    counts = pc.list_value_length(fields).to_numpy()
    if len(wrong := rows[counts[rows] != width]):
        raise InputError(
            f"{source}, line {wrong[0] + 1}: expected {width} fields, found "
            f"{_quote(lines[wrong[0]].as_py())}. Mend or remove it: a line reads "
            f"'{' '.join(layout.fields)}', with no spaces inside a field."
        )
    starts = fields.offsets.to_numpy()[rows]
    cells = [fields.values.take(starts + column) for column in columns]
    return _checked(source, cells, rows + 1, layout)


def _find_dialect(head: list[str], layout: Layout, source: str) -> tuple[str, int] | None:
    """The delimiter and the header's line number (0 if none), or None for a TREC file."""
    for number, line in enumerate(head, start=1):
        for delimiter in filter(line.__contains__, _DELIMITERS):
            cells = line.split(delimiter)
            named = layout.find_columns(cells)
            body = [later for later in head[number:] if later.strip()]
            if len(named) == 3 and (not body or delimiter in body[0] or delimiter != "\t"):
                return delimiter, number
            for name in ("query_id", "doc_id", layout.value):
                if len(named) == 2 and len(layout.find_columns([*cells, name])) == 3:
                    raise InputError(
                        f"{source}, line {number}: the header has no {name} column. "
                        f"Add one named '{name}', and fill it in."
                    )
    first = next((line for line in head if line.strip()), "")
    for delimiter in ",;\t":
        unlike_trec = len(first.split()) == 1 or first.startswith('"')
        if unlike_trec and first.count(delimiter) == len(layout.fields) - 1:
            return delimiter, 0
    return None


def _from_delimited(
    text: str, delimiter: str, header_line: int, layout: Layout, source: str, notes: list[str]
) -> Table:
    stream = io.StringIO(text)
    above = [stream.readline() for _ in range(header_line)]
    header = above.pop().rstrip("\n").split(delimiter) if above else list(layout.fields)
    if any(line.strip(f"{delimiter} \n") for line in above):
        notes.append(f"{source}: skipped the text above the header on line {header_line}.")
    columns = layout.find_columns(header)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    cells: list[list[str]] = [[], [], []]
    lines = []
    try:
        for row in reader:
            if row == header or not "".join(row).strip():
                continue
            if "".join(row[len(header) :]).strip():
                raise csv.Error(f"expected {len(header)} cells, found {len(row)}")
            lines.append(header_line + reader.line_num)
            for kept, column in zip(cells, columns, strict=True):
                kept.append(row[column].strip() if column < len(row) else "")
    except csv.Error as error:
        raise InputError(
            f"{source}, line {header_line + reader.line_num}: {error}. "
            "Check the quotes and separators, or save the file as CSV again."
        ) from error
    if delimiter == ";":
        cells[2] = [cell.replace(",", ".") for cell in cells[2]]
    arrays = [unguarded(pa.array(kept, _TEXT)) for kept in cells]
    return _checked(source, arrays, np.array(lines, dtype=int), layout)


def _as_frame(source: Any, layout: Layout, name: str) -> pd.DataFrame:
    try:
        if isinstance(source, Mapping):
            rows = [(topic, *pair) for topic, pairs in source.items() for pair in pairs.items()]
            return pd.DataFrame(rows, columns=["query_id", "doc_id", layout.value])
        return source if isinstance(source, pd.DataFrame) else pd.DataFrame(list(source))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read {name} from a {type(source).__name__}. Give a path, or a DataFrame "
            f"with the columns query_id, doc_id and {layout.value}."
        ) from error


def _from_frame(frame: pd.DataFrame, layout: Layout, name: str) -> Table:
    if len(frame) == 0:
        return Table(name, pa.array([], _TEXT), pa.array([], _TEXT), np.empty(0), np.empty(0, int))
    columns = layout.find_columns(frame.columns)
    if len(columns) < 3:
        raise InputError(
            f"{name} has the columns {', '.join(map(str, frame.columns[:10]))}. "
            f"Name three of them query_id, doc_id and {layout.value}."
        )
    cells = [_as_text(frame.iloc[:, column]) for column in columns]
    return _checked(name, cells, np.arange(1, len(frame) + 1), layout, unit="row")


def _as_text(column: pd.Series) -> pa.Array:
    try:
        array = pa.array(column, from_pandas=True)
        array = (array.cast(pa.int8()) if pa.types.is_boolean(array.type) else array).cast(_TEXT)
    except (pa.ArrowException, OverflowError):  # mixed types
        array = pa.array(column.astype("string"), _TEXT)
    array = array.fill_null("")
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _checked(
    source: str, cells: list[pa.Array], line: Ints, layout: Layout, unit: str = "line"
) -> Table:
    topic, document, text = cells
    try:
        value = text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        numbers = pd.to_numeric(pc.replace_substring(text, "−", "-").to_pandas(), errors="coerce")
        value = numbers.to_numpy(float, na_value=np.nan)
    table = Table(source, topic, document, value, line, unit)

    for name, ids in (("query_id", topic), ("doc_id", document)):
        if (row := pc.index(ids, "").as_py()) >= 0:
            raise InputError(f"{table.place(row)}: the {name} is blank. Fill it in.")
    unread = np.isnan(value)
    if layout.blank_allowed:
        unread &= ~np.asarray(pc.is_in(pc.ascii_lower(text), _BLANKS))
    if unread.any():
        row = int(unread.argmax())
        raise InputError(
            f"{table.place(row)}: the {layout.value} {_quote(text[row].as_py())} is not a "
            "number. Write one in digits, or remove the line."
        )
    return table


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[+-]?[\d.]+([eE][+-]?\d+)?", text))


def _quote(text: str) -> str:
    return repr(text if len(text) <= 80 else f"{text[:77]}...")
