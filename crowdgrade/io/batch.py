"""The sheet on which ratings are asked for, and by which they are known when they come back."""

import os
from contextlib import suppress
from typing import Any

import pandas as pd

from crowdgrade.data.scale import scores_in
from crowdgrade.errors import InputError
from crowdgrade.io.formats import read_table

ROUND = "for_round"
MOST_RATINGS = 100_000
_MOST_BYTES = 20e6  # a larger file is no batch, and is not read twice to find that out


def sheet(asked: pd.DataFrame, number: int) -> pd.DataFrame:
    """Add the columns to fill in, and the number of the round that the ratings will make."""
    return asked.assign(worker="", label="", **{ROUND: number})


def round_of(source: Any) -> int | None:
    """Return the earliest round that a filled-in sheet was for, or None for any other input."""
    is_file = isinstance(source, str | os.PathLike) and os.path.isfile(os.path.expanduser(source))
    if is_file and os.path.getsize(os.path.expanduser(source)) <= _MOST_BYTES:
        with suppress(InputError):  # its own reader has the options, and will say what is wrong
            source = read_table(source).cells
    if not isinstance(source, pd.DataFrame) or [*source].count(ROUND) != 1:
        return None
    return int(pd.Series(scores_in(source[ROUND])).fillna(0).min()) if len(source) else 0
