"""From an item's probabilities to one grade and a range. All grades are positions on the scale."""

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.errors import InputError

GRADE_RULES = ("mode", "median", "mean")
_ROUNDING = 1e-9
_TRUE_FIRST = (["true", "false"], ["t", "f"], ["yes", "no"], ["y", "n"])


def choose_grades(probabilities: Floats, by: str) -> Ints:
    """Return each item's grade. A tie goes to the grade nearest the mean, then to the lower."""
    grades = np.arange(probabilities.shape[1])
    distance = np.abs(grades - (probabilities @ grades)[:, None]).round(9)
    return np.where(answer_shares(probabilities, by) > 0, distance, np.inf).argmin(axis=1)


def answer_shares(probabilities: Floats, by: str) -> Floats:
    """Share each item evenly among its modes, its medians, or the grades nearest its mean."""
    check_grade_rule(by)
    if by == "mode":
        tied = probabilities >= probabilities.max(axis=1, keepdims=True) - _ROUNDING
    elif by == "median":
        up_to = probabilities.cumsum(axis=1)
        tied = (up_to >= 0.5 - _ROUNDING) & (up_to - probabilities <= 0.5 + _ROUNDING)
    else:
        grades = np.arange(probabilities.shape[1])
        distance = np.abs(grades - (probabilities @ grades)[:, None])
        tied = distance <= distance.min(axis=1, keepdims=True) + _ROUNDING
    return tied / tied.sum(axis=1, keepdims=True)


def check_grade_rule(by: str) -> None:
    if by not in GRADE_RULES:
        raise InputError(f"Grade by one of {', '.join(GRADE_RULES)}, not {by!r}.")


def entry_levels(probabilities: Floats) -> Floats:
    """Return how much probability each item's range holds before each grade joins it.

    A range starts at the median and grows by its more probable neighbour.
    """
    n_items, n_grades = probabilities.shape
    rows = np.arange(n_items)
    padded = np.pad(probabilities, ((0, 0), (1, 1)), constant_values=-1.0)
    low = high = choose_grades(probabilities, "median")
    held, levels = probabilities[rows, low], np.zeros(probabilities.shape)
    for _ in range(n_grades - 1):
        down = padded[rows, low] >= padded[rows, high + 2]
        low, high = low - down, high + ~down
        newest = np.where(down, low, high)
        levels[rows, newest] = held
        held = held + probabilities[rows, newest]
    return levels


def grade_ranges(probabilities: Floats, level: float) -> tuple[Ints, Ints]:
    """Return the lowest and highest grade of a range that holds at least ``level``."""
    inside = entry_levels(probabilities) < level - _ROUNDING
    return inside.argmax(axis=1), inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)


def grade_values(scale: pd.Index) -> Floats:
    """Return each grade as a number.

    True and yes count 1, and false and no count 0. Any other two words count 0 and 1, so that a
    mean is the share of the higher grade. More words count from one, as do unsorted numbers.
    """
    in_order = scale.is_monotonic_increasing or scale.is_monotonic_decreasing
    if pd.api.types.is_numeric_dtype(scale) and in_order:
        return scale.to_numpy(dtype=float)
    if len(scale) == 2:
        words = [str(grade).casefold() for grade in scale]
        return np.array([1.0, 0.0] if words in _TRUE_FIRST else [0.0, 1.0])
    return np.arange(1.0, len(scale) + 1)


def direction(scale: pd.Index) -> int:
    """Return 1 if the grades' values rise towards the top of the scale, or −1 as in "5..1"."""
    values = grade_values(scale)
    return 1 if values[0] <= values[-1] else -1
