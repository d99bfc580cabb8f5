"""Tables whose first row is data, or whose headings repeat."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from crowdgrade.data.scale import grade_key, is_no_answer
from crowdgrade.data.wording import option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.table import Request, Table

_SAMPLE_ROWS = 200


def name_columns(table: Table, request: Request) -> Table:
    """Return the table with a different name for each column, by position where need be."""
    if table.headless and _lacks_header(table, request):
        return table.headless()
    if len(set(table.columns)) == len(table.columns):
        return table
    names, seen, taken = [], Counter[object](), set(table.columns)
    for name in table.columns:
        new = name
        while seen[name] and new in taken:
            new = f"{name}.{seen[name]}"  # as pandas names them
            seen[name] += new in taken
        seen[name] += 1
        taken.add(new)
        names.append(new)
        role = columns.role_of(name)
        chosen = role in (None, "gold") or request.wide or getattr(request, str(role))
        if new != name and not chosen:
            raise InputError(
                f"{table.name} has several columns named {quote(name)}. Choose one with "
                f"{option(str(role))}, where the second is {quote(new)}. For a column per worker, "
                f"pass {option('wide', 'workers')}."
            )
    renamed = [new for new, name in zip(names, table.columns, strict=True) if new != name]
    cells = table.cells.set_axis(pd.Index(names, dtype=object), axis="columns")
    return replace(table, cells=cells).noting(f"Numbered repeated headings: {some(renamed, 3)}.")


def _lacks_header(table: Table, request: Request) -> bool:
    ids = [str(name) for name in (*request.item, *request.worker)]
    wanted = [*ids, *(str(name) for name in request.label if name != "*")]
    if any(columns.matching(table.columns, name) for name in wanted if not name.isdigit()):
        return False
    if ids and all(map(str.isdigit, wanted)):  # columns given by position
        return not request.wide or table.columns[0] not in ids or first_row_is_data(table)
    return first_row_is_data(table)


def first_row_is_data(table: Table) -> bool:
    """Tell whether the names of the columns are like the cells below them.

    Rising whole numbers are taken for names, of raters or of grades.
    """
    numbers, below, recurring = [], [], 0
    for name, cells in table.cells.iloc[:_SAMPLE_ROWS].items():
        keys = {k for k in map(grade_key, cells.unique()) if not is_no_answer(k, numeric=True)}
        key = "" if str(name).startswith(columns.UNNAMED) else grade_key(name)
        recurring += isinstance(key, str) and key in keys
        if keys and all(isinstance(k, float) for k in keys):
            if isinstance(key, float):
                numbers.append(key)
                below += [float(k) for k in keys]
            elif not is_no_answer(key, numeric=True):
                return False
    if not numbers:
        return 2 * recurring > len(table.columns) and not any(map(columns.is_id, table.columns))
    whole = all(number.is_integer() for number in numbers)
    if len(numbers) > 1 and whole and not recurring:
        steps = {b - a for a, b in pairwise(numbers)}
        if min(steps) > 0 or (steps == {-1} and len(numbers) > 2):
            return False
    reach = max(1.0, (max(below) - min(below)) / 2)
    return all(min(below) - reach <= number <= max(below) + reach for number in numbers)
