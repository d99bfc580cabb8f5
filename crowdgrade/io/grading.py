"""Putting labels on a scale, and saying which ones could not be put there."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.arrays import Ints
from crowdgrade.data.binning import Edges, bin_scores
from crowdgrade.data.ids import distinct
from crowdgrade.data.scale import (
    BLANK,
    OFF_SCALE,
    Key,
    declared_scale,
    even_scale,
    grade_key,
    is_no_answer,
    number_in,
    place_on_scale,
)
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.formats.grid import UNCOMPUTED
from crowdgrade.io.table import Labels, ReadOptions

_SKIP = f"pass {option('skip_off_scale', True)} to skip such labels"
_KINDS = f"If some rows are no ratings, keep the others with {option('where')}."
_BIN = f"Bin continuous scores into a few ordered grades with {option('bins', 5)}."


class Graded(NamedTuple):
    """Each label's position on the scale, which is negative if the label is skipped."""

    scale: pd.Index
    edges: Edges | None
    codes: Ints
    notes: list[str]


def grade(labels: Labels, request: ReadOptions) -> Graded:
    """Cut the labels if there are bins, and put them on the scale."""
    scale, skip_off_scale, edges, notes = request.scale, request.skip_off_scale, None, list[str]()
    if request.bins:
        cut = bin_scores(labels.name, labels.label, request.bins, scale, labels.locate)
        labels, scale, edges, notes = replace(labels, label=cut[0]), *cut[1:]
    dtype = labels.label.dtype
    if scale is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        scale = declared_scale(dtype.categories)
    inferred = scale is None
    if scale is None:
        scale = _infer_scale(labels, skip_off_scale)
    grades = place_on_scale(labels.label, scale)

    if (blank := grades == BLANK).any():
        marks = sorted({str(mark).strip() for mark in distinct(labels.label[blank])[1]} - {""})
        spelled = f", counting {some(marks)} as blank" if marks else ""
        notes.append(f"Skipped {count(blank.sum(), 'blank label')}{spelled}.")
    if (off := grades == OFF_SCALE).any():
        first, total = int(off.argmax()), count(off.sum(), "label")
        strays = distinct(labels.label[off])[1]
        if not skip_off_scale:
            raise InputError(
                f"{labels.locate(first)}: {quote(labels.label.iloc[first])} is not on the scale "
                f"{show_scale(scale)} ({total} in all). Correct it, list every grade with "
                f"{option('scale')}, or {_SKIP}."
                + (f" {_BIN}" if len(strays) > limits.MAX_GRADES else "")
            )
        values = some(strays)
        notes.append(f"Skipped {total} off the scale: {values} (first in {labels.locate(first)}).")
    if not (grades >= 0).any():
        raise InputError(
            f"{labels.name} has no label on the scale {show_scale(scale)}. "
            f"Check {option('scale')} and {option('label')}."
        )
    return Graded(scale, edges, grades, notes + _describe_scale(labels, scale, grades, inferred))


def refuse_uncomputed(cells: pd.Series, locate: Callable[[int], str]) -> None:
    """Refuse an id or a grade that is a workbook's formula with no stored result."""
    codes, values = distinct(cells)
    for code, value in enumerate(values.tolist()):
        if isinstance(value, str) and UNCOMPUTED in value:
            raise InputError(
                f"{locate(int((codes == code).argmax()))}: the formula "
                f"{quote(value.partition(UNCOMPUTED)[2])} has no stored value. Open the workbook "
                "in a spreadsheet program, recalculate it, and save it again."
            )


def show_scale(scale: pd.Index) -> str:
    """Write a scale as "poor < fair < good"."""
    return " < ".join(map(str, scale))


def _infer_scale(labels: Labels, skip_words: bool) -> pd.Index:
    codes, values = distinct(labels.label)
    spellings: dict[Key, int] = {}
    numbers: list[float] = []
    for code, key in enumerate(map(grade_key, values.tolist())):
        key = key if np.isnan(number := number_in(key)) else number
        if spellings.setdefault(key, code) == code and isinstance(key, float):
            numbers.append(key)
        if len(numbers) > limits.MAX_GRADES:
            raise InputError(
                f"{labels.name} has {len(values):,} different labels, past the limit of "
                f"{limits.MAX_GRADES} grades. {_BIN} Or choose another column with "
                f"{option('label')}."
            )
    words = [
        key
        for key in spellings
        if isinstance(key, str) and not is_no_answer(key, numeric=bool(numbers))
    ]

    def first(key: Key) -> str:
        place = labels.locate(int((codes == spellings[key]).argmax()))
        return f"{place}: {quote(values[spellings[key]])}"

    if not numbers and not words:
        raise InputError(f"{labels.name} has only blank labels. Check {option('label')}.")
    if not numbers:
        if set(words) <= {"false", "true"}:
            return pd.Index(["False", "True"])
        raise InputError(
            f"{labels.name} has words for grades, and their order is unknown: "
            f"{some((values[spellings[word]] for word in words), 12)}. List them from lowest to "
            f"highest with {option('scale')} or, if they are no grades, choose another column with "
            "--label."
        )
    if words and not skip_words:
        raise InputError(
            f"{first(words[0])} is not a number, as other labels are. Correct it, list every "
            f"grade with {option('scale')}, or {_SKIP}. {_KINDS}"
        )
    if len(numbers) == 1:
        raise InputError(
            f"Every label in {labels.name} is {numbers[0]:g}, so the scale is unknown. "
            f"List its grades from lowest to highest with {option('scale')}."
        )
    if (scale := even_scale(numbers)) is None:
        middle = np.median(numbers)
        odd = max(numbers, key=lambda number: (bool(number % 0.5), abs(number - middle)))
        raise InputError(
            f"{first(odd)} and the other labels, from {min(numbers):g} to {max(numbers):g}, make "
            f"no evenly spaced scale of up to {limits.MAX_GRADES} grades. {_BIN} If they are "
            f"grades, list them with {option('scale')}; if some are strays, also {_SKIP}."
        )
    return scale


def _describe_scale(labels: Labels, scale: pd.Index, grades: Ints, inferred: bool) -> list[str]:
    notes, spellings = [], sorted(map(str, distinct(labels.label[grades >= 0])[1]))
    if pd.api.types.is_float_dtype(scale) and (commas := [x for x in spellings if "," in x]):
        notes.append(f"Read decimal commas, as in {quote(commas[0])}.")
    worded = [text for text in spellings if isinstance(grade_key(text), str)]
    if worded and pd.api.types.is_numeric_dtype(scale):
        notes.append(f"Took the number in each of {some(worded, 12)} for its grade.")
    uses = np.bincount(grades[grades >= 0], minlength=len(scale))
    if not uses.all():
        remedy = f" If that is wrong, list the grades with {option('scale')}." if inferred else ""
        notes.append(f"On the scale, though nobody used it: {some(scale[uses == 0])}.{remedy}")
    if inferred and (odd := _odd_end(scale, uses)):
        end, sign, example = odd
        notes.append(
            f"{labels.locate(int((grades == end).argmax()))}: '{scale[end]:g}' is {sign}. If it is "
            f"a slip or a code for no answer, give the scale{example} and {_SKIP}."
        )
    return notes


def _odd_end(scale: pd.Index, uses: Ints) -> tuple[int, str, str] | None:
    """Return an end of the scale that may be no grade, the sign of that, and a scale without it."""
    used = np.flatnonzero(uses)
    if len(used) < 2 or scale.dtype.kind not in "if":
        return None
    low, second, high = scale[used[[0, 1, -1]]]
    # A −1 below 0 to 3 is odd, but not the low end of a scale that is centred on zero.
    if scale.dtype.kind == "i" and low < 0 <= second < high and high not in (1, -low):
        sign = f"the only negative grade ({count(uses[used[0]], 'label')})"
        return used[0], sign, f", as in --scale {second}..{high},"
    if (gaps := np.diff(used)).max() <= 3:
        return None
    is_low = 2 * uses[: used[gaps.argmax()] + 1].sum() < uses.sum()
    return used[0 if is_low else -1], "far from the other grades", ""
