"""What is known of the items besides their labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools, Floats, Ints

_ROUNDING = 2e-7  # of a number's size. A value may have passed through single precision


@dataclass(frozen=True, eq=False)
class ItemMetadata:
    """Each item's group and covariates, where the user gave them.

    Attributes
    ----------
    group : (item,) array or None
        A position among ``group_names``, or −1 for a group that the fit has not seen.
    prompt : (item,) array or None
        The same number for items that answer the same prompt.
    covariates : DataFrame or None
        A row for each item.
    slice : (item,) array or None
        A position among ``slice_names``.
    unsampled : (item,) array or None
        Marks the items that an update added, and that no draw of gold could yet have picked.
    """

    group: Ints | None = None
    group_names: pd.Index | None = None
    prompt: Ints | None = None
    covariates: pd.DataFrame | None = None
    prompt_names: pd.Index | None = None
    slice: Ints | None = None
    slice_names: pd.Index | None = None
    unsampled: Bools | None = None

    @property
    def cell(self) -> Ints | None:
        """The same number for the items of one group in one slice."""
        if self.slice is None or self.group is None or self.group_names is None:
            return None
        return self.slice * len(self.group_names) + self.group


def is_constant(columns: Floats) -> Bools:
    """Tell which columns hold one value, up to rounding."""
    return np.ptp(columns, axis=0) <= _ROUNDING * np.abs(columns).max(axis=0)
