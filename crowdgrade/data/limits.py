"""How much is read before a file is refused."""

from crowdgrade.errors import InputError

MAX_GRADES = 50
MAX_GROUPS = 500
MAX_COVARIATES = 50
MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
MAX_BYTES = 1_000_000_000
MAX_VALUES = 30_000_000  # in JSON, where each becomes a Python object
MAX_CONTAINERS = 10_000_000


def check_size(
    name: str,
    *,
    rows: int = 0,
    columns: int = 0,
    cells: int = 0,
    size: int = 0,
    values: int = 0,
    containers: int = 0,
) -> None:
    """Refuse a source that is too large. ``size`` counts its bytes once they are decompressed."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} is past the limit of {MAX_COLUMNS:,} columns. Keep only those that are "
            "needed, or give it a row for each label, with the columns item, worker and label."
        )
    for count, limit, unit in [
        (rows, MAX_ROWS, "rows"),
        (cells, MAX_CELLS, "cells"),
        (size, MAX_BYTES, "bytes, uncompressed"),
        (containers, MAX_CONTAINERS, "lists and records"),
        (values, MAX_VALUES, "values in lists and records"),
    ]:
        if count > limit:
            raise InputError(
                f"{name} is past the limit of {limit:,} {unit}. Keep only the columns and rows "
                "that are needed, or split it."
            )
