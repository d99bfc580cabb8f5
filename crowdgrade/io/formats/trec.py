"""TREC's files, whose fields are separated by whitespace: ``q49 0 p3659 3``."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdgrade.data.wording import quote
from crowdgrade.errors import InputError
from crowdgrade.io.formats.files import lines_of
from crowdgrade.io.formats.grid import roles_named
from crowdgrade.io.table import Table

_HEADER = re.compile(r"(q|query|topic)[-_]?(id)?\s+\S+\s+(d|doc|docu\w+?|corpus)[-_]?(id|no)?\s")
_ZERO = re.compile(r"[Qq]?0")
_ITERATION = re.compile(r"[Qq]?\d+(\.\d+)?")
_SCORE = r"^[-+.,\de]+$"
_SUFFIXES = re.compile(r"(\.(txt|qrels?|csv|tsv|jsonl?|xlsx|parquet|gz|bz2|xz|zst|zip))+$", re.I)


def judge_name(path: Path) -> str:
    """Return a file's name less its format, keeping other dots: ``gpt-4.1.txt`` is ``gpt-4.1``."""
    return _SUFFIXES.sub("", path.name)


def first_lines(data: bytes, n: int) -> list[str]:
    """Return the start of each of the first lines that are neither blank nor comments."""
    lines = (line.strip()[:10_000] for line in lines_of(data))
    return list(islice((line for line in lines if line and not line.startswith("#")), n))


def read_fields(name: str, data: bytes, fields: Sequence[str], skip: int = 0) -> Table:
    """Read lines that each hold these fields, less comments and the first ``skip`` lines.

    A run's sixth field, its tag, may hold spaces.
    """
    data = re.sub(rb"\r+\n|\r", b"\n", data) if b"\r" in data else data
    text = pa.array(
        [data if data.isascii() else data.replace(b"\xc2\xa0", b" ")], pa.large_string()
    )
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    rows = np.flatnonzero(pc.and_not(pc.not_equal(lines, ""), pc.starts_with(lines, "#")))[skip:]
    split = pc.ascii_split_whitespace(lines, max_splits=len(fields))
    surplus = pc.list_value_length(split).to_numpy()[rows] - len(fields)
    starts = split.offsets.to_numpy()[rows]
    if len(fields) == 6 and (surplus > 0).any():
        # A space in an earlier field would push the score into the tag's place.
        tags = split.values.take(starts[surplus > 0] + 5)
        shared = (surplus > 0).all() and len(tags.unique()) == 1 < len(tags)
        surplus[surplus > 0] = 0 if shared else pc.match_substring_regex(tags, _SCORE)
    if len(wrong := rows[surplus != 0]):
        raise InputError(
            f"{name}, line {wrong[0] + 1}: expected {len(fields)} fields, found "
            f"{quote(lines[wrong[0]])}. Mend or remove it: a line reads '{' '.join(fields)}', "
            "with no spaces inside a field."
        )
    cells = pa.table([split.values.take(starts + i) for i in range(len(fields))], list(fields))
    return Table(name, cells.to_pandas(types_mapper=pd.ArrowDtype).set_axis(rows + 1), unit="line")


def is_qrels(path: Path, data: bytes, *, expected: bool) -> bool:
    """Recognise qrels. Unless they are ``expected``, the second field must be 0 or Q0."""
    start = data[: 1 << 16].decode(errors="ignore").splitlines()
    rows = [line.split() for line in islice(filter(_is_judgment, start), 100)]
    second = _ITERATION if expected or "qrel" in path.name.lower() else _ZERO
    fitting = sum(len(row) == 4 and bool(second.fullmatch(row[1])) for row in rows)
    headed = bool(rows) and (len(rows[0]) < 2 or not second.fullmatch(rows[0][1]))
    return 2 * fitting >= len(rows) > 0 and not headed and not roles_named(rows[0][:1])


def read_qrels(path: Path, data: bytes) -> Table:
    """Read qrels as one judge's labels: ``q49 0 p3659 3`` grades the item ``q49:p3659``."""
    rows = {}
    for number, line in enumerate(lines_of(data), 1):
        if not _is_judgment(line):
            continue
        fields = line.strip().split(maxsplit=3)
        if len(fields) == 3 and _ZERO.fullmatch(fields[1]):
            fields.append("")
        if len(fields) < 4:
            raise InputError(
                f"{path}, line {number}: expected a query, 0, a document and a grade, as in "
                "'q49 0 p3659 3'. Correct or delete the line."
            )
        rows[number] = (f"{fields[0]}:{fields[2]}", fields[3])
    cells = pd.DataFrame(rows.values(), list(rows), ["item", "label"], dtype=object)
    note = "Read as qrels: an item is query:document, and a judge is named after the file."
    return Table(str(path), cells.assign(worker=judge_name(path)), (note,), unit="line")


def _is_judgment(line: str) -> bool:
    line = line.strip()
    return bool(line) and not line.startswith("# ") and not _HEADER.match(line.lower())
