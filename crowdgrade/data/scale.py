"""Grades: which spellings are the same grade, and what scale a set of labels implies."""

import math
import re
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.ids import distinct, folded
from crowdgrade.data.wording import option, quote
from crowdgrade.errors import InputError

Key = float | str
BLANK, OFF_SCALE = -1, -2

# A comma before three digits might separate thousands, so it is not taken as a decimal mark.
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d\d?)?|\.\d+)(e[+-]?\d\d?)?", re.ASCII)
# "3: Accept", "1 - Poor", "5 (best)", "4 stars" and "Good (4)", but not "30 - 39" or "2 or 3".
_NUMBERED = re.compile(
    r"([+\-−]?\d{1,3}(?:\.\d+)?)(?: ?[:=(\-–—.)] ?[^\W\d].*| [^\W\d]\D*)|\D+ \(([+\-−]?\d{1,3})\)"
)
_RANGE = re.compile(r"\s*(-?\d{1,9})\s*\.\.\s*(-?\d{1,9})\s*")
_NO_ANSWER = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "-", "–", "—", "."])


def grade_key(value: object) -> Key:
    """Reduce a label to what identifies its grade: a number, or words without case or padding."""
    text = folded(str(value))
    number = text.replace("−", "-").removeprefix("'")
    if len(number) < 40 and _NUMBER.fullmatch(number):
        return round(float(number.replace(",", ".")), 6) + 0.0  # adding zero turns -0.0 into 0.0
    return text


def number_in(key: Key) -> float:
    """Return the number that a grade is or carries, as "3: Accept" does, or else NaN."""
    if isinstance(key, float):
        return key
    found = _NUMBERED.fullmatch(key)
    return float((found[1] or found[2]).replace("−", "-")) if found else math.nan


def scores_in(cells: pd.Series) -> Floats:
    """Return the number that each cell is or carries, unrounded, or else NaN."""
    codes, values = distinct(cells)
    scores = np.full(len(values) + 1, np.nan)
    if values.inferred_type.startswith(("string", "integer", "floating", "mixed")):
        scores[:-1] = pd.to_numeric(values.to_numpy(), errors="coerce")
    odd = np.flatnonzero(~np.isfinite(scores[:-1]))
    scores[odd] = [number_in(grade_key(value)) for value in values[odd].tolist()]
    return scores[codes]


def is_no_answer(key: Key, *, numeric: bool) -> bool:
    """Tell whether a label stands for a blank. "None" does only among numbers: it is a grade."""
    return key in _NO_ANSWER or (numeric and key == "none")


def is_unanswered(cells: pd.Series) -> Bools:
    """Mark the cells that stand for a blank among numbers."""
    return place_on_scale(cells, pd.Index([0])) == BLANK


def declared_scale(scale: Iterable[object]) -> pd.Index:
    """Check the user's scale: grades from lowest to highest, or text like "a,b,c" or "1..5"."""
    if isinstance(scale, str):
        scale = _split(scale)
    if not isinstance(scale, Iterable) or isinstance(scale, Set | Mapping | bytes):
        raise InputError(f"{option('scale')} must list the grades in order, such as 1,2,3,4,5.")
    grades: dict[Key, str] = {}
    for grade in scale:
        key = "" if grade is None or grade is pd.NA else grade_key(grade)
        if key in ("", "nan") or key in grades:
            fault = f"{quote(grade)} twice" if key in grades else "a blank grade"
            raise InputError(f"{option('scale')} has {fault}. List each grade once, lowest first.")
        grades[key] = str(grade).strip()
        if len(grades) > limits.MAX_GRADES:
            raise InputError(
                f"{option('scale')} is past the limit of {limits.MAX_GRADES} grades. "
                f"Leave it out, and cut the scores into a few grades with {option('bins')}."
            )
    if len(grades) < 2:
        raise InputError(f"{option('scale')} needs two or more grades, such as poor,fair,good.")
    numbers = [key for key in grades if isinstance(key, float)]
    return _numeric(numbers) if len(numbers) == len(grades) else pd.Index(grades.values())


def slider_ends(scale: object) -> tuple[float, float] | None:
    """Return the ends of a scale like "0..100", which has too many steps for them to be grades."""
    steps = _split(scale) if isinstance(scale, str) else scale
    if not isinstance(steps, range | list | tuple | np.ndarray) or len(steps) <= limits.MAX_GRADES:
        return None
    low, high = (number_in(grade_key(end)) for end in (steps[0], steps[-1]))
    return (low, high) if low < high else None


def _split(text: str) -> Iterable[object]:
    if ends := _RANGE.fullmatch(text):
        first, last = map(int, ends.groups())
        step = 1 if first <= last else -1
        return range(first, last + step, step)
    return text.split(";" if ";" in text else ",")


def _numeric(numbers: list[float]) -> pd.Index:
    whole = all(number.is_integer() and abs(number) < 2**53 for number in numbers)
    return pd.Index(numbers, dtype=float).astype(np.int64 if whole else float)


def even_scale(numbers: list[float]) -> pd.Index | None:
    """Return the evenly spaced scale through the numbers, or None if they are not grades.

    The step is 1, or the fraction that the numbers need, so that 3 and 5 leave room for 4.
    Only a long scale of round numbers, such as 0, 25, ..., 100, gets a longer step.
    """
    exact = [Fraction(str(number)) for number in numbers]
    low, high = min(exact), max(exact)
    step = Fraction(1, math.lcm(*(number.denominator for number in exact)))
    if step == 1 and high - low > 10 and (common := math.gcd(*map(int, exact))) >= 5:
        step = Fraction(common)
    size = int((high - low) / step) + 1
    if size > limits.MAX_GRADES or (step < Fraction(1, 4) and size > 2 * len(numbers)):
        return None
    return _numeric([float(low + i * step) for i in range(size)])


def place_on_scale(labels: pd.Series, scale: pd.Index) -> Ints:
    """Return each label's position on the scale, or ``BLANK`` or ``OFF_SCALE``."""
    positions = {grade_key(grade): position for position, grade in enumerate(scale)}
    numeric = pd.api.types.is_numeric_dtype(scale)
    if positions.keys() == {"false", "true"}:
        positions |= {0.0: positions["false"], 1.0: positions["true"]}
    truths = {"false": 0.0, "true": 1.0} if positions.keys() == {0.0, 1.0} else {}
    codes, values = distinct(labels)
    placed = [
        positions.get(
            truths.get(str(key), number_in(key)) if numeric else key,
            BLANK if is_no_answer(key, numeric=numeric) else OFF_SCALE,
        )
        for key in map(grade_key, values.tolist())
    ]
    return np.array([*placed, BLANK], dtype=np.int32)[codes]
