"""How far probabilities are from gold. All grades are positions on the scale."""

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.errors import InputError
from crowdgrade.models.decisions import answer_shares


def item_scores(probabilities: Floats, gold: Ints, grade_by: str) -> pd.DataFrame:
    """Score each item's (item, grade) probabilities against its gold grade. Lower is better.

    Returns
    -------
    DataFrame
        ``error``, ``absolute`` and ``squared`` score the grade that ``grade_by`` chooses, with
        ties split evenly. The paper's l0 and l1 are the means of the first two, and l2 is the root
        of the mean of the third. ``brier`` sums over the grades. ``rps``, the ranked probability
        score, sums over the boundaries, so that it equals ``absolute`` for a sure answer.
    """
    probabilities, gold = np.asarray(probabilities, dtype=float), np.asarray(gold)
    grades = np.arange(probabilities.shape[1])
    if gold.shape != (len(probabilities),) or not np.isin(gold, grades).all():
        raise InputError(f"Each scored item needs one gold position, from 0 to {grades[-1]}.")
    answers = answer_shares(probabilities, grade_by)
    distance = np.abs(grades - gold[:, None])
    excess = probabilities - (distance == 0)
    return pd.DataFrame(
        {
            "error": (answers * (distance > 0)).sum(axis=1),
            "absolute": (answers * distance).sum(axis=1),
            "squared": (answers * distance**2).sum(axis=1),
            "brier": (excess**2).sum(axis=1),
            "rps": (excess.cumsum(axis=1)[:, :-1] ** 2).sum(axis=1),
        }
    )
