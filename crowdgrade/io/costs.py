"""What one label from each rater costs."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ids import find_ids
from crowdgrade.data.wording import quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.columns import plain
from crowdgrade.io.formats import read_table

Costs: TypeAlias = str | os.PathLike[str] | Mapping[Any, float] | pd.Series | None


def read_costs(source: Costs, workers: pd.Index, needed: Ints) -> Floats:
    """Return the costs of the workers at the positions ``needed``. By default each is one."""
    if source is None:
        return np.ones(len(needed))
    given = _as_series(source)
    dotted = given.astype(str).str.replace(",", ".")  # for a decimal comma
    prices = pd.to_numeric(dotted, errors="coerce").to_numpy(dtype=float)
    for wrong, problem in (
        (given.index.duplicated(), "name some raters twice"),
        (~(np.isfinite(prices) & (prices > 0)), "must be numbers above 0, and are not for"),
    ):
        if wrong.any():
            raise InputError(f"The costs {problem}: {some(given.index[wrong])}.")
    places = find_ids(given.index, workers[needed])
    if (places < 0).any():
        raise InputError(f"The costs leave out {some(workers[needed[places < 0]])}.")
    return prices[places]


def _as_series(source: Costs) -> pd.Series:
    if isinstance(source, Mapping | pd.Series):
        return pd.Series(source, dtype=object)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"costs must be a mapping, a Series or a path, not {quote(source)}.")
    table = read_table(source)
    cells = table.cells.rename(columns=plain)
    if missing := [name for name in ("worker", "cost") if list(cells).count(name) != 1]:
        raise InputError(f"{table.name} needs exactly one column for each of {some(missing)}.")
    return cells.set_index("worker")["cost"].astype(object)
