"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from itertools import chain, islice, pairwise
from typing import Any

from crowdgrade.data import limits
from crowdgrade.data.wording import option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.columns import role_of
from crowdgrade.io.formats.grid import UNCOMPUTED, cell_text, roles_named, table_from_rows
from crowdgrade.io.table import Table

_PARSED = re.compile(r"(?i)(sheet|strings|styles|workbook)\d*\.xml$")
_MOST_TAGS = 2_000_000  # twice the rows that Excel allows


def read_workbook(name: str, data: bytes, sheet: str | None, *, gold: bool) -> Table:
    """Read the sheet that is named, or else the one that can hold the ratings or the gold."""
    try:
        _check_size(name, data)
        with warnings.catch_warnings(), closing(_open(data, values=True)) as book:
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            titles = [page.title for page in book.worksheets]
            title = _named(name, titles, sheet) if sheet is not None else _choose(name, book, gold)
            if len(titles) > 1:
                name = f"{name}, sheet {quote(title)}"
            rows = _rows(name, book[title], data)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise InputError(
            f"{name} cannot be read as an xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from error
    table = table_from_rows(name, rows, width=max(map(len, rows), default=0))
    if others := [other for other in titles if other != title]:
        return table.noting(f"Read the sheet {quote(title)}, and not {some(others)}.")
    return table


def _check_size(name: str, data: bytes) -> None:
    """Refuse more XML than openpyxl can hold. It frees memory only after each row or string."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for xml in map(archive.read, filter(_PARSED.search, archive.namelist())):
            limits.check_size(name, values=xml.count(b"si>") // 2)
            ends = (found.end() for found in re.finditer(rb"(?:row|si)>", xml))
            tags = (xml.count(b"<", *span) for span in pairwise(chain([0], ends, [len(xml)])))
            if xml.count(b"row>") > _MOST_TAGS or any(n > _MOST_TAGS for n in tags):
                raise InputError(
                    f"{name} is past the limit of {_MOST_TAGS:,} rows in a sheet, or XML elements "
                    "in a row. Save the table as CSV."
                )


def _open(data: bytes, *, values: bool) -> Any:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=values, keep_links=False)
    for page in book.worksheets:
        page.reset_dimensions()  # some programs state a wrong size, which would cut off rows
    return book


def _named(name: str, titles: list[str], sheet: str) -> str:
    for title in titles:
        if title.strip().casefold() == str(sheet).strip().casefold():
            return title
    raise InputError(
        f"{name} has no sheet {quote(sheet)}. Give {option('sheet')} one of {some(titles, 30)}."
    )


def _choose(name: str, book: Any, gold: bool) -> str:
    tops = {
        page.title: [row for row in islice(page.values, 100) if any(map(cell_text, row))]
        for page in book.worksheets
        if page.sheet_state == "visible"
    }
    titles = [title for title, top in tops.items() if top] or [book.worksheets[0].title]
    titles = [title for title in titles if (role_of(title) == "gold") == gold] or titles
    if len(titles) > 1:  # a sheet of one column is a cover or notes
        titles = [t for t in titles if any(sum(map(bool, row)) > 1 for row in tops[t])] or titles
    if len(titles) > 1:
        titles = [title for title in titles if any(map(roles_named, tops[title][:20]))] or titles
    if len(titles) > 1:
        remedy = "Name one of them gold" if gold else f"Choose one with {option('sheet')}"
        raise InputError(f"{name} has several sheets: {some(titles, 30)}. {remedy}.")
    return titles[0]


def _parts(data: bytes, title: str) -> tuple[bytes, bytes]:
    """Return the XML of the workbook's settings, and that of one sheet."""
    from openpyxl.packaging.relationship import get_dependents, get_rels_path
    from openpyxl.packaging.workbook import WorkbookPackage
    from openpyxl.xml.functions import fromstring

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        book = next(name for name in archive.namelist() if re.search(r"workbook\d*\.xml$", name))
        settings = archive.read(book)
        ids = {s.name: s.id for s in WorkbookPackage.from_tree(fromstring(settings)).sheets}
        paths = {link.Id: link.target for link in get_dependents(archive, get_rels_path(book))}
        return settings, archive.read(paths[ids[title]])


def _rows(name: str, page: Any, data: bytes) -> list[list[str]]:
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils import range_boundaries

    # A workbook opened for streaming tells neither of these.
    settings, sheet = _parts(data, page.title)
    merged = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', sheet)
    has_formulas = re.search(rb"<(\w+:)?f[ >]", sheet)
    stale = re.search(rb'fullCalcOnLoad="(1|true)"', settings)  # its writer computed nothing

    @cache
    def formulas() -> dict[tuple[int, int], str]:
        with closing(_open(data, values=False)) as book:
            cells: Iterator[Any] = (cell for row in book[page.title].rows for cell in row)
            return {(c.row, c.column): str(c.value) for c in cells if c.data_type == "f"}

    def text(cell: Any) -> str:
        if cell is EMPTY_CELL:
            return ""
        unsure = cell.data_type == "n" and (cell.value is None or (cell.value == 0 and stale))
        if unsure and has_formulas and (formula := formulas().get((cell.row, cell.column))):
            return UNCOMPUTED + formula
        if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
            return str(cell.value).zfill(len(cell.number_format))
        return cell_text(cell.value)

    rows: list[list[str]] = []
    width = filled = 0
    for cells in page.rows:
        rows.append([text(cell) for cell in cells])
        width, filled = max(width, len(cells)), filled + bool(cells)
        limits.check_size(name, rows=len(rows), columns=width, cells=width * filled)
    for span in merged:  # a cell that is merged downwards holds for each of its rows
        column, first, _, last = range_boundaries(span.decode())
        for row in rows[first:last]:
            if any(row) and len(rows[first - 1]) >= column:
                row += [""] * (column - len(row))
                row[column - 1] = rows[first - 1][column - 1]
    return rows
