"""CSV and its relatives, whatever separates the cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from crowdgrade.data import limits
from crowdgrade.errors import InputError
from crowdgrade.io.formats.files import lines_of
from crowdgrade.io.formats.grid import SAMPLE_ROWS, roles_named, table_from_rows
from crowdgrade.io.table import Table

_SEPARATORS = "\t;|,"  # a tie goes to the earlier one, since commas are also decimal marks
_QUOTED = re.compile(rb'(?<![^\t;|,\r\n ])"(?:[^"]++|"")*+"(?![^\t;|,\r\n ])')
_MOST_SEPARATORS = 5_000_000  # in a line
_EXCEL_HINT = re.compile(rb'"?sep=([\t;|,])"?(?=[\r\n])')


def read_delimited(name: str, data: bytes, header: Sequence[str] = ()) -> Table:
    """Read UTF-8 text as a table. ``header`` names the columns of text that has none."""
    usual_limit = csv.field_size_limit(limits.MAX_BYTES)  # exports carry whole documents in a cell
    try:
        if hint := _EXCEL_HINT.match(data):
            separator, data = hint[1].decode(), data[hint.end() :]
        else:
            separator = _find_separator(data[: 1 << 20].decode(errors="ignore").encode())
        limits.check_size(name, cells=data.count(separator.encode()))
        rows = _rows(name, data, separator)
        return table_from_rows(name, rows, header=header, decimal_comma=separator == ";")
    finally:
        csv.field_size_limit(usual_limit)


def _find_separator(start: bytes) -> str:
    def evidence(separator: str) -> tuple[int, int]:
        reader = csv.reader(lines_of(start), delimiter=separator, skipinitialspace=True)
        rows = [row for row in islice(filter(None, reader), SAMPLE_ROWS) if len(row) > 1]
        if len(rows) == 1 and n_lines > 2:
            return 0, 0  # only a title has it, or a header that was typed apart from the rows
        roles = max(map(roles_named, rows[:20]), default=0)
        alike = max(Counter(map(len, rows)).values(), default=0)
        return roles if roles > 1 else 0, alike

    # What is inside quotes separates nothing.
    start = _QUOTED.sub(lambda cell: re.sub(rb'[\t;|,"\r\n]', b"_", cell[0]), start)
    n_lines = sum(bool(line.strip()) for line in islice(lines_of(start), SAMPLE_ROWS))
    best = max(_SEPARATORS, key=evidence)
    return best if any(evidence(best)) else " "


def _checked_lines(name: str, data: bytes, separator: str) -> Iterator[str]:
    """Refuse a line that would fill the memory if it were split into cells."""
    for line in lines_of(data):
        if len(line) > _MOST_SEPARATORS and (n := line.count(separator)) > _MOST_SEPARATORS:
            limits.check_size(name, columns=n)
        yield line


def _rows(name: str, data: bytes, separator: str) -> Iterator[list[str]]:
    # Strictness matters: otherwise an unclosed quote swallows the rows after it, unnoticed.
    lines = _checked_lines(name, data, separator)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number, line = 1, 0
    try:
        for row in reader:
            if (breaks := reader.line_num - line - 1) and separator == "\t":
                hidden = sum(cell.count("\t") for cell in row)
                if hidden == breaks * (len(row) - 1) > 0:
                    raise csv.Error("it takes in whole rows")
            if len(row) > limits.MAX_COLUMNS:
                limits.check_size(name, columns=len(row))
            yield row
            number, line = number + 1, reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}, row {number}: a quoted cell does not end where it should ({error}). Close "
            'the quote, and write each quote inside a cell twice ("").'
        ) from error
