"""From a file to a table of cells."""

import pandas as pd

from crowdgrade.data.table import Table, from_frame
from crowdgrade.errors import InputError


def read_table(source: object, sheet: str | None = None) -> Table:
    """Read a CSV file, or wrap a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return from_frame(source)
    try:
        cells = pd.read_csv(source, dtype=str, keep_default_na=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {source}: {error}") from error
    return Table(str(source), cells.set_axis(cells.index + 2))
