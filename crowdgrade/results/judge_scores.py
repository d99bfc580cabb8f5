"""Whether the same judges' own scores differ between two groups. No model is involved."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crowdgrade.data.arrays import Floats

_QUANTILES = (np.arange(4000) + 0.5) / 4000


def score_difference(scores: pd.DataFrame) -> Floats | None:
    """Return quantiles of the new group's lead, by Student's t, or None if too few are comparable.

    ``scores`` has a row for each label: its ``judge``, ``unit``, ``value``, and whether it is of
    the ``new`` group. Only a judge who scored both groups counts. Units, which are prompts, are
    paired where both groups have them. If fewer than two are, the test is Welch's.
    """
    cells = scores.groupby(["unit", "judge", "new"])["value"].mean().unstack("new")
    if cells.shape[1] < 2:
        return None
    paired = (cells[True] - cells[False]).groupby("unit").mean().dropna()
    if len(paired) >= 2:
        samples = [paired]
    else:
        means = cells.groupby("judge").mean().dropna()
        centred = cells.sub(means.mean(axis=1), axis=0, level="judge").groupby("unit").mean()
        samples = [centred[True].dropna(), -centred[False].dropna()]
        if min(map(len, samples)) < 2:
            return None
    variances = np.array([x.var() / len(x) for x in samples]) + 1e-150
    df = variances.sum() ** 2 / (variances**2 / [len(x) - 1 for x in samples]).sum()
    return sum(x.mean() for x in samples) + np.sqrt(variances.sum()) * stdtrit(df, _QUANTILES)
