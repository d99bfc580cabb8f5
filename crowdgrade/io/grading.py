"""Putting labels on a scale, and saying which ones could not be put there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data import limits
from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.binning import Edges, Locate, bin_scores, inner_range
from crowdgrade.data.ids import distinct
from crowdgrade.data.missing import is_conventional, missing_codes, unrelated_codes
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
    scores_in,
)
from crowdgrade.data.wording import count, option, quote, some, without_folders
from crowdgrade.errors import InputError
from crowdgrade.io.columns import is_rank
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
    refuse_ambiguous(labels, request)
    if isinstance(request.bins, tuple) and (ends := inner_range(request.bins)):
        coded = find_codes(scores_in(labels.label), ends, labels.locate, skip_off_scale)
        if coded.any():
            labels = replace(labels, label=labels.label.astype(object).mask(coded))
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
        place = without_folders(labels.locate(first))
        notes.append(f"Skipped {total} off the scale: {some(strays)} (first in {place}).")
    if not (grades >= 0).any():
        raise InputError(
            f"{labels.name} has no label on the scale {show_scale(scale)}. "
            f"Check {option('scale')} and {option('label')}."
        )
    return Graded(scale, edges, grades, notes + _describe_scale(labels, scale, grades, inferred))


def refuse_ambiguous(labels: Labels, request: ReadOptions) -> None:
    """Refuse numbers that may be ranks or codes for no answer, unless the options settle that."""
    has_order = request.scale is not None or getattr(labels.label.dtype, "ordered", False)
    if isinstance(request.bins, tuple) or (has_order and not request.bins):
        return
    scores = scores_in(labels.label)
    if len(values := np.unique(scores[~np.isnan(scores)])) < 2:
        return
    codes = missing_codes(values)
    if not codes and 3 < len(values) <= limits.MAX_GRADES and (values[0] == 0 or values[-1] == 9):
        codes = unrelated_codes(scores, distinct(labels.item)[0], distinct(labels.worker)[0])
    if codes:
        coded, rest = np.isin(scores, codes), np.setdiff1d(values, codes)
        raise InputError(
            f"{_may_be_code(scores, coded, labels.locate)} The other labels run from {rest[0]:g} "
            f"to {rest[-1]:g}. To skip it, pass {_spanning(rest, request)} and "
            f"{option('skip_off_scale', True)}. If it is a grade, pass "
            f"{_spanning(values, request)}."
        )
    names = labels.used.get("label", ())
    if names and all(map(is_rank, names)) and request.scale is None:
        falling, rising = (_spanning(x, request) for x in (values[::-1], values))
        remedy = f"If so, pass {falling}. If a higher number is better, pass {rising}."
        if request.bins:
            remedy = "If so, negate the numbers. Then, in any case, name the column label."
        raise InputError(
            f"In {labels.name}, {some(names, 3)} may hold ranks, of which the lowest is the best. "
            f"{remedy}"
        )


def _spanning(values: Floats, request: ReadOptions) -> str:
    """Write the option that declares these values to be the whole range."""
    first, last = values[[0, -1]]
    if request.judged and not request.bins and last - first >= limits.MAX_GRADES:  # a slider's ends
        return option("scale", f"{np.floor(first):g}..{np.ceil(last):g}")
    if request.bins or len(values) > limits.MAX_GRADES:
        edges = np.linspace(first, last, 1 + (request.bins if isinstance(request.bins, int) else 5))
        return option("bins", ",".join(f"{edge:.10g}" for edge in edges))
    if (values % 1).any() or abs(last - first) >= limits.MAX_GRADES:
        even = even_scale(values.tolist())
        grades = values if even is None else sorted(even, reverse=bool(first > last))
        return option("scale", ",".join(f"{grade:g}" for grade in grades))
    return option("scale", f"{first:g}..{last:g}")


def find_codes(scores: Floats, ends: Sequence[float], locate: Locate, skip: bool) -> Bools:
    """Mark the codes for no answer beyond the ``ends`` of a range. Unless ``skip``, refuse them."""
    low, high = ends[0], ends[-1]
    codes = missing_codes(np.append(scores, np.linspace(low, high, 11)))
    codes = [code for code in codes if is_conventional(code)]
    is_beyond = (scores < low) | (scores > high)
    return settle_codes(scores, np.isin(scores, codes) & is_beyond, locate, skip)


def settle_codes(scores: Floats, coded: Bools, locate: Locate, skip: bool) -> Bools:
    """Return the marks of the codes for no answer if they are to be skipped, or refuse them."""
    if coded.any() and not skip:
        raise InputError(
            f"{_may_be_code(scores, coded, locate)} If so, blank it or pass "
            f"{option('skip_off_scale', True)}. If it is a score, add 0.001 to it, since only "
            "whole numbers are taken for codes."
        )
    return coded


def _may_be_code(scores: Floats, coded: Bools, locate: Locate) -> str:
    codes = some(f"{code:g}" for code in pd.unique(scores[coded]))
    return (
        f"{locate(int(coded.argmax()))}: {codes} may be a code for no answer "
        f"({count(coded.sum(), 'label')} in all)."
    )


def refuse_uncomputed(cells: pd.Series, locate: Locate) -> None:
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
    return notes
