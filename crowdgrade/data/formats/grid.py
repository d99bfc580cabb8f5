"""Rows of text as people lay them out, with titles, blank rows and totals around the table."""

import datetime
import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import median_low

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.columns import UNNAMED, plain, role_of
from crowdgrade.data.ids import id_text
from crowdgrade.data.scale import is_number
from crowdgrade.data.table import Table
from crowdgrade.data.wording import count, quote
from crowdgrade.errors import InputError

Row = Sequence[str]
SAMPLE_ROWS = 100
_TOTALS = frozenset(["total", "totals", "grandtotal", "sum", "mean", "average"])


def cell_text(value: object) -> str:
    """Write a typed cell as a CSV file would hold it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return id_text(value).strip()


def roles_named(row: Iterable[object]) -> int:
    """Count the roles (item, worker, label, gold) for which a row holds a usual column name."""
    return len({role_of(str(cell)) for cell in row} - {None})


def find_header(rows: Sequence[Row]) -> int:
    """Return the position of the header among the first non-blank rows."""
    extents = [max(i for i, cell in enumerate(row) if cell) + 1 for row in rows]
    usual = median_low(extents)
    plausible = [
        i
        for i, row in enumerate(rows)
        if sum(map(bool, row)) > 1 and 2 * extents[i] > usual and not row[0].startswith("# ")
    ]
    if not plausible:
        return 0
    wordy = [i for i in plausible[:20] if not any(map(is_number, rows[i]))]
    full = next((i for i in plausible if extents[i] >= usual), None)
    header = full if full in wordy else plausible[0]
    best = max([header, *wordy], key=lambda i: roles_named(rows[i]))
    return best if roles_named(rows[best]) > 1 else header


def table_from_rows(name: str, rows: Iterable[Row], *, width: int | None = None) -> Table:
    """Find the header and gather the rows below it, numbered as a spreadsheet numbers them.

    Rows are cut or padded to ``width``, by default the header's. Cutting off a value is an error.
    """
    filled = _filled_rows(name, rows)
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{name} is empty. It needs a header row and a row for each label.")
    top = find_header([row for _, row in sample])
    header = sample[top][1]
    width = width or len(header)
    header += [""] * (width - len(header))

    cells: list[str] = []
    numbers = array("q")
    repeats = 0
    for number, row in chain(sample[top + 1 :], filled):
        if len(row) != width:
            if any(row[width:]):
                raise InputError(
                    f"{name}, row {number}: {len(row)} cells, but the header (row "
                    f"{sample[top][0]}) has {width}. Put quotes around a value that holds the "
                    "separator, such as a decimal comma, or name the extra column."
                )
            row = row[:width] + [""] * (width - len(row))
        if row == header:
            repeats += 1
            continue
        cells += row
        numbers.append(number)
        if len(cells) > limits.MAX_CELLS:
            limits.check_size(name, cells=len(cells))

    grid = np.array(cells, dtype=object).reshape(-1, width)
    notes = []
    if top:
        start = quote(next(filter(None, sample[0][1])))
        notes.append(f"Skipped {count(top, 'row')} above the header, starting {start}.")
    if repeats:
        notes.append(f"Skipped {count(repeats, 'repeated header row')}.")
    kept = [i for i in range(width) if header[i] or grid[:, i].any()]
    names = pd.Index([header[i] or f"{UNNAMED}{i}" for i in kept], dtype=object)
    grid = grid if len(kept) == width else grid[:, kept]
    frame = pd.DataFrame(grid, np.array(numbers), names, dtype=object, copy=False)
    if len(grid) > 1 and _is_total(grid[-1], grid[:-1, 0]):
        notes.append(f"Skipped the summary {quote(grid[-1, 0])} in row {numbers[-1]}.")
        frame = frame.iloc[:-1]
    return Table(name, frame, tuple(notes))


def _filled_rows(name: str, rows: Iterable[Row]) -> Iterator[tuple[int, list[str]]]:
    shared: dict[str, str] = {}  # equal cells share one string, which saves most of the memory
    for number, row in enumerate(rows, 1):
        if number > limits.MAX_ROWS:
            limits.check_size(name, rows=number)
        cells = [shared.setdefault(cell, cell) for cell in map(str.strip, row)]
        if any(cells):
            yield number, cells


def _is_total(row: np.ndarray, ids_above: np.ndarray) -> bool:
    figures = all(not cell or is_number(cell) for cell in row[1:])
    return plain(row[0]) in _TOTALS and figures and row[0] not in ids_above
