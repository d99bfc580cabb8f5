"""The sheet on which ratings are asked for, and by which they are known when they come back."""

import os
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.scale import scores_in
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.formats import read_table
from crowdgrade.io.formats.files import as_path
from crowdgrade.io.layouts.headings import settle_header
from crowdgrade.io.table import ReadOptions, Table

ROUND = "for_round"
MOST_RATINGS = 100_000
_MOST_BYTES = 20e6  # a larger file is no batch, and is not read twice to find that out


def sheet(asked: pd.DataFrame, number: int) -> pd.DataFrame:
    """Add the columns to fill in, and the number of the round that the ratings will make."""
    return asked.assign(worker="", label="", **{ROUND: number})


def named(table: Table, name: str) -> list[Hashable]:
    """Find one of the sheet's columns, whatever its case and spacing have become."""
    return [found for found in table.columns if columns.plain(found) == columns.plain(name)]


def round_of(source: Any) -> int | None:
    """Return the earliest round that a filled-in sheet was for, or None for any other input."""
    is_file = isinstance(source, str | os.PathLike) and (path := as_path(source)).is_file()
    if isinstance(source, pd.DataFrame) or (is_file and path.stat().st_size <= _MOST_BYTES):
        with suppress(InputError):  # its own reader has the options, and will say what is wrong
            table = settle_header(read_table(source), ReadOptions())
            for name in named(table, ROUND):
                return int(np.nan_to_num(np.fmin.reduce(scores_in(columns.column(table, name)))))
    return None
