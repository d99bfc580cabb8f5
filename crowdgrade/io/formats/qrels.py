"""TREC qrels as one judge's labels: ``q49 0 p3659 3`` grades the item ``q49:p3659``."""

import re
from itertools import islice
from pathlib import Path

import pandas as pd

from crowdgrade.errors import InputError
from crowdgrade.io.formats.content import lines_of
from crowdgrade.io.formats.grid import roles_named
from crowdgrade.io.table import Table

_HEADER = re.compile(r"(q|query|topic)[-_]?(id)?\s+\S+\s+(d|doc|docu\w+?|corpus)[-_]?(id|no)?\s")
_ZERO = re.compile(r"[Qq]?0")
_ITERATION = re.compile(r"[Qq]?\d+(\.\d+)?")
_SUFFIXES = re.compile(r"(\.(txt|qrels?|csv|tsv|jsonl?|xlsx|parquet|gz|bz2|xz|zip))+$", re.I)


def judge_name(path: Path) -> str:
    """Return a file's name less its format, keeping other dots: ``gpt-4.1.txt`` is ``gpt-4.1``."""
    return _SUFFIXES.sub("", path.name)


def is_qrels(path: Path, data: bytes, *, expected: bool) -> bool:
    """Recognise qrels. Unless they are ``expected``, the second field must be 0 or Q0."""
    start = data[: 1 << 16].decode(errors="ignore").splitlines()
    rows = [line.split() for line in islice(filter(_is_judgment, start), 100)]
    second = _ITERATION if expected or "qrel" in path.name.lower() else _ZERO
    fitting = sum(len(row) == 4 and bool(second.fullmatch(row[1])) for row in rows)
    headed = bool(rows) and (len(rows[0]) < 2 or not second.fullmatch(rows[0][1]))
    return 2 * fitting >= len(rows) > 0 and not headed and not roles_named(rows[0][:1])


def read_qrels(path: Path, data: bytes) -> Table:
    """Read qrels as the columns ``item``, ``worker`` and ``label``."""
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
