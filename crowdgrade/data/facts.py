"""What is known of the items besides their labels."""

from dataclasses import dataclass

import pandas as pd

from crowdgrade.data.arrays import Ints


@dataclass(frozen=True, eq=False)
class ItemFacts:
    """Each item's group and covariates, where the user gave them.

    Attributes
    ----------
    group : (item,) array or None
        A position among ``group_names``, or −1 for a group that the fit has not seen.
    prompt : (item,) array or None
        The same number for items that answer the same prompt.
    covariates : DataFrame or None
        A row for each item.
    """

    group: Ints | None = None
    group_names: pd.Index | None = None
    prompt: Ints | None = None
    covariates: pd.DataFrame | None = None
