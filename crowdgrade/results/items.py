"""The table of items."""

from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import label_matrix, per_item
from crowdgrade.models.decisions import choose_grades, grade_ranges, grade_values


def item_table(
    ratings: Ratings,
    probabilities: Floats,
    confusion: Floats,
    gold: Ints,
    *,
    grade_by: str,
    level: float,
) -> pd.DataFrame:
    """Tabulate items, given the mean (worker, grade, label) confusion of these ratings' workers."""
    scale = ratings.scale
    grade = choose_grades(probabilities, grade_by)
    lower, upper = grade_ranges(probabilities, level)
    columns = {
        "grade": name_grades(scale, grade),
        **{f"p_{name}": column for name, column in zip(scale, probabilities.T, strict=True)},
        "lower": name_grades(scale, np.minimum(lower, grade)),
        "upper": name_grades(scale, np.maximum(upper, grade)),
        "confidence": probabilities[np.arange(len(grade)), grade],
        "expected": probabilities @ grade_values(scale),
        "difficulty": _excess_disagreement(ratings, probabilities, confusion),
        "priority": _value_of_a_label(probabilities, confusion.mean(axis=0)),
        "labels": per_item(ratings).astype(int),
        "gold": gold >= 0,
    }
    return pd.DataFrame(columns, index=ratings.items)


def name_grades(scale: pd.Index, positions: Ints) -> Any:
    """Return numbers as they are, and words as an ordered Categorical."""
    if pd.api.types.is_numeric_dtype(scale):
        return scale.to_numpy()[positions]
    return pd.Categorical.from_codes(positions, scale.rename(None), ordered=True)


def _excess_disagreement(ratings: Ratings, probabilities: Floats, confusion: Floats) -> Floats:
    """How many grades further from the truth an item's labels fall than its raters' usually do."""
    grades = np.arange(len(ratings.scale))
    distance = np.abs(grades[:, None] - grades)
    usual = (confusion * distance).sum(axis=2)
    excess = (distance - usual[:, None, :]).reshape(-1, len(grades))
    return (label_matrix(ratings) @ excess * probabilities).sum(axis=1) / per_item(ratings)


def _value_of_a_label(probabilities: Floats, confusion: Floats) -> Floats:
    """The fall in an item's Brier score to expect from one more label by an average worker."""
    confusion = confusion / confusion.sum(axis=1, keepdims=True)  # it was kept in single precision
    after = (probabilities**2 @ confusion**2 / (probabilities @ confusion)).sum(axis=1)
    return (after - (probabilities**2).sum(axis=1)).round(9).clip(0)
