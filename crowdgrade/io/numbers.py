"""How the numbers of a column are written: which mark is decimal, and which parts thousands."""

import re

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.binning import Locate
from crowdgrade.data.ids import distinct
from crowdgrade.data.scale import Key, grade_key
from crowdgrade.data.wording import quote
from crowdgrade.errors import InputError

_FORM = r"[+-]?(\d*|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)([{decimal}]\d+)?([eE][+-]?\d+)?"
_COMMA, _POINT = _FORM.format(thousands=".", decimal=","), _FORM.format(thousands=",", decimal=".")
_LONG_DECIMAL = re.compile(r"[+\-−]?\d+,\d{3,}")


def rough_key(value: object) -> Key:
    """Return a cell's key for finding columns, where "1,500" is a number whichever it means."""
    is_long = isinstance(value, str) and _LONG_DECIMAL.fullmatch(value)
    return grade_key(str(value).replace(",", ".") if is_long else value)


def is_number(value: object) -> bool:
    """Tell whether a cell spells a number."""
    return isinstance(rough_key(value), float)


def read_numbers(cells: pd.Series, decimal_comma: bool, locate: Locate) -> Floats:
    """Return each cell's number, or NaN. Refuse one that can be read in two ways."""
    codes, values = distinct(cells)
    if values.inferred_type in ("integer", "floating", "mixed-integer-float", "boolean"):
        return np.append(values.to_numpy(float), np.nan)[codes]
    texts, unsure = _respelled(values, decimal_comma)
    _refuse_unsure(values, unsure, codes, locate)
    return np.array([*map(_number, texts.tolist()), np.nan])[codes]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text.lower(), np.nan)


def plain_grades(
    cells: pd.Series, decimal_comma: bool, locate: Locate, *, strict: bool
) -> tuple[pd.Series, list[str]]:
    """Respell the labels that have three digits after a mark, and say how they were read.

    Grades are small, so "1.000" is one unless the column shows otherwise. Unless ``strict``, an
    ambiguous "1,000" stays as it is, for the scale to refuse.
    """
    if pd.api.types.is_numeric_dtype(cells):
        return cells, []
    codes, values = distinct(cells)
    typed = _as_text(values)
    if not decimal_comma and not typed.str.contains(",", regex=False).any():
        return cells, []
    texts, unsure = _respelled(values, decimal_comma)
    has_comma = typed.str.contains(",", regex=False).to_numpy(bool)
    if strict:
        _refuse_unsure(values, unsure & has_comma, codes, locate)
    changed = ((texts != typed) & typed.str.contains(r"[.,]\d{3}")).to_numpy(bool)
    told = np.flatnonzero(changed | (unsure & ~has_comma))
    notes = [f"Read {quote(values[i])} as {float(texts[i]):g}, and others alike." for i in told[:1]]
    if changed.any():
        spelled = np.where(changed, texts.to_numpy(object), values.to_numpy(object))
        cells = pd.Series(np.append(spelled, [None])[codes], cells.index, dtype=object)
    return cells, notes


def _as_text(values: pd.Index) -> pd.Series:
    texts = [str(value).strip().replace("−", "-") for value in values.tolist()]
    return pd.Series([text if text.isascii() else "?" for text in texts], dtype="string[pyarrow]")


def _respelled(values: pd.Index, decimal_comma: bool) -> tuple[pd.Series, np.ndarray]:
    """Write numbers as Python does, and mark those that may be decimals or thousands.

    The column's other numbers settle that, as "0,5" does. Failing those, ``decimal_comma`` says
    which mark is decimal. But whatever wrote "3" would not write "1.000" for one.
    """
    texts = _as_text(values)
    comma, point = (texts.str.fullmatch(form).to_numpy(bool) for form in (_COMMA, _POINT))
    either = comma & point & texts.str.contains("[.,]").to_numpy(bool)
    shows_comma, shows_point = (comma & ~point).any(), (point & ~comma).any()
    unsure = np.zeros_like(either)
    if shows_comma != shows_point:
        decimal_comma = shows_comma
    else:
        other_mark = "." if decimal_comma else ","
        unsure = either & texts.str.contains(other_mark, regex=False).to_numpy(bool)
        if texts[either].str.endswith("000").all() and texts.str.fullmatch(r"-?[1-9]\d*").any():
            unsure = either
    with_comma = comma & (~point | decimal_comma) & ~unsure
    texts[with_comma] = texts[with_comma].str.replace(".", "").str.replace(",", ".")
    with_point = point & ~with_comma & ~unsure
    texts[with_point] = texts[with_point].str.replace(",", "")
    return texts, unsure


def _refuse_unsure(values: pd.Index, unsure: np.ndarray, codes: np.ndarray, locate: Locate) -> None:
    if unsure.any():
        text = str(values[unsure.argmax()]).strip()
        whole, fraction = re.sub("[.,]", "", text), float(text.replace(",", ".").replace("−", "-"))
        raise InputError(
            f"{locate(int((codes == unsure.argmax()).argmax()))}: {quote(text)} is ambiguous: it "
            f"may be {whole} or {fraction:g}. Write the numbers with no separator of thousands, "
            "and with more or fewer than three decimals."
        )
