"""How much is read before a file is refused."""

from crowdgrade.errors import InputError

MAX_GRADES = 50
MAX_GROUPS = 500
MAX_COVARIATES = 50
MAX_ROWS = 20_000_000
MAX_CELLS = 100_000_000
MAX_BYTES = 1_000_000_000


def check_size(name: str, *, rows: int = 0, cells: int = 0, size: int = 0) -> None:
    """Refuse a source that has too many rows or cells, or too many bytes once decompressed."""
    for count, limit, unit in [
        (rows, MAX_ROWS, "rows"),
        (cells, MAX_CELLS, "cells"),
        (size, MAX_BYTES, "bytes, uncompressed"),
    ]:
        if count > limit:
            raise InputError(
                f"{name} is past the limit of {limit:,} {unit}. Keep only the columns and rows "
                "that are needed, or split it."
            )
