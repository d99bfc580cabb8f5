"""Putting labels on a scale, and saying which ones could not be put there."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.arrays import Ints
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
from crowdgrade.io.table import Labels

_SKIP = f"pass {option('skip_off_scale', True)} to skip such labels"
_BIN = f"Bin continuous scores into a few ordered grades with {option('bins', 5)}."


def grade_labels(
    labels: Labels, scale: pd.Index | None, skip_off_scale: bool
) -> tuple[pd.Index, Ints, list[str]]:
    """Return the scale, each label's position on it (negative if skipped), and notes."""
    dtype = labels.label.dtype
    if scale is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        scale = declared_scale(dtype.categories)
    inferred = scale is None
    if scale is None:
        scale = _infer_scale(labels, skip_off_scale)
    grades = place_on_scale(labels.label, scale)

    notes = []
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
    return scale, grades, notes + _describe_scale(labels, scale, grades, inferred)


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
        if set(words) == {"false", "true"}:
            return pd.Index(["False", "True"])
        raise InputError(
            f"{labels.name} has words for grades, and their order is unknown: "
            f"{some((values[spellings[word]] for word in words), 12)}. List them from lowest to "
            f"highest with {option('scale')}."
        )
    if words and not skip_words:
        raise InputError(
            f"{first(words[0])} is not a number, as other labels are. Correct it, list every "
            f"grade with {option('scale')}, or {_SKIP}."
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


def _has_failure_code(used: pd.Index) -> bool:
    """Tell a −1 below 0 to 3 from the low end of a scale that is centred on zero."""
    numeric = pd.api.types.is_integer_dtype(used)
    return (
        numeric
        and len(used) > 2
        and used[0] < 0 <= used[1]
        and used[-1] > 1
        and used[-1] != -used[0]
    )


def _describe_scale(labels: Labels, scale: pd.Index, grades: Ints, inferred: bool) -> list[str]:
    notes = []
    if pd.api.types.is_float_dtype(scale):
        commas = [value for value in distinct(labels.label[grades >= 0])[1] if "," in str(value)]
        if commas:
            notes.append(f"Read decimal commas, as in {quote(min(commas))}.")
    if pd.api.types.is_numeric_dtype(scale):
        values = distinct(labels.label[grades >= 0])[1]
        if worded := sorted(str(value) for value in values if isinstance(grade_key(value), str)):
            notes.append(f"Took the number in each of {some(worded, 12)} for its grade.")
    uses = np.bincount(grades[grades >= 0], minlength=len(scale))
    if not uses.all():
        remedy = f" If that is wrong, list the grades with {option('scale')}." if inferred else ""
        notes.append(f"On the scale, though nobody used it: {some(scale[uses == 0])}.{remedy}")
    used = np.flatnonzero(uses)
    if inferred and _has_failure_code(scale[used]):
        low, *others = scale[used]
        place = labels.locate(int((grades == used[0]).argmax()))
        notes.append(
            f"{place}: '{low:g}' is the only negative grade ({count(uses[used[0]], 'label')}). If "
            f"it is a code for no answer, give the scale, as in --scale {others[0]:g}.."
            f"{others[-1]:g}, and {_SKIP}."
        )
    elif inferred and (gaps := np.diff(used)).max() > 3:
        cut = used[gaps.argmax()]
        below = uses[: cut + 1].sum() < uses[cut + 1 :].sum()
        far = int((grades == (used[0] if below else used[-1])).argmax())
        notes.append(
            f"{labels.locate(far)}: {quote(labels.label.iloc[far])} is far from the other grades. "
            f"If it is a slip or a code for no answer, give the scale and {_SKIP}."
        )
    return notes
