"""Pairwise comparisons as ratings. An item is a pair of systems as it was shown."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.study import Study


@dataclass(frozen=True, eq=False, kw_only=True)
class Pairs(Study):
    """A study whose lowest grade favours the first system, and whose highest favours the second.

    ``fine`` has every verdict on a scale from 0 to 1, since judges may have grades of their own.

    Attributes
    ----------
    systems : Index
    first, second : (item,) arrays
        Positions among the systems.
    prompts : Index or None
        Without prompts, each verdict is an item of its own.
    prompt : (item,) array or None
    covariates : DataFrame or None
        A row for each item, of differences between its two answers.
    """

    fine: Floats
    systems: pd.Index
    first: Ints
    second: Ints
    prompts: pd.Index | None = None
    prompt: Ints | None = None
    covariates: pd.DataFrame | None = None


def verdict_scale(n_grades: int) -> list[str]:
    """Name the grades: ``first``, ``tie`` and ``second``, or ``first by 2`` and so on."""
    margins = [f" by {n}" for n in range(1, n_grades // 2 + 1)] if n_grades > 3 else [""]
    first, second = ([side + margin for margin in margins] for side in ("first", "second"))
    return [*first[::-1], *["tie"] * (n_grades % 2), *second]


def wins(shares: Floats) -> Floats:
    """Turn verdicts from 0 to 1 into wins for the second system, with a tie as half."""
    return (np.sign(np.round(shares - 0.5, 6)) + 1) / 2
