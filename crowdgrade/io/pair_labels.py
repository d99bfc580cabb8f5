"""What a side-by-side verdict says, whether it names a side, names the winner, or is a number."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.ids import distinct
from crowdgrade.data.scale import (
    BLANK,
    OFF_SCALE,
    Key,
    even_scale,
    grade_key,
    is_no_answer,
    number_in,
    place_on_scale,
)
from crowdgrade.data.wording import count, option, quote
from crowdgrade.errors import InputError
from crowdgrade.io.columns import plain
from crowdgrade.io.grading import show_scale

_TIE = re.compile(
    r"(an? |about the |about )?(tied?|draw|equal(ly)?|same|both|neither|no (preference|difference))"
    r"(?![a-z]).*|\W*(a ?= ?b|b ?= ?a)\W*"
)
_SIGNED = re.compile(r"\W*([ab]) ?(>>?) ?[ab]\W*")  # "[[A>>B]]"
_SIDES = {"a": -1, "left": -1, "first": -1, "1": -1, "b": 1, "right": 1, "second": 1, "2": 1}
_MARGINS = {"slightly": 1, "somewhat": 1, "much": 3, "significantly": 3, "strongly": 3}
_FILLERS = {"the", "is", "better", "wins", "prefer", "preferred"}
_FILLERS |= {"model", "system", "response", "answer", "output", "assistant"}
_LIST = f"list the labels with {option('scale')}, from the best for the first system to the worst"


class Said(NamedTuple):
    """Each verdict from 0, for the first system, to 1, or NaN where it is blank.

    ``scale`` has the labels that stand for the grades, unless they are words or names.
    """

    shares: Floats
    n_grades: int
    note: str
    scale: pd.Index | None = None


def on_scale(labels: pd.Series, scale: pd.Index, locate: Callable[[int], str]) -> Said:
    """Read labels that run from a win for the first system to a win for the second."""
    grades, n = place_on_scale(labels, scale), len(scale)
    if (off := grades == OFF_SCALE).any():
        raise InputError(
            f"{locate(int(off.argmax()))}: {quote(labels.iloc[off.argmax()])} is not on the scale "
            f"{show_scale(scale)} ({count(off.sum(), 'label')} in all). Correct it, or {_LIST}."
        )
    tie = f"{quote(scale[n // 2])} is a tie" if n % 2 else "there are no ties"
    note = f"{quote(scale[0])} favours the first system, {quote(scale[-1])} the second, and {tie}."
    return Said(np.where(grades == BLANK, np.nan, grades / (n - 1)), n, note, scale)


def understood(
    labels: pd.Series, sides: tuple[pd.Series, pd.Series], locate: Callable[[int], str]
) -> Said:
    """Read labels without a scale: as the winner's name, or else as words, or else as numbers."""
    codes, values = distinct(labels)
    keys = [*map(grade_key, values.tolist()), ""]
    blank = np.array([is_no_answer(key, numeric=False) for key in keys])
    headings = [side.name for side in sides]
    margins = np.array([_margin(key, headings) for key in keys])
    is_first, is_second = (_is_named(side, keys, codes) for side in sides)
    named = np.select([is_first, is_second, margins[codes] == 0], [-1, 1, 0], np.nan)
    numbers = np.array([*map(number_in, keys)])
    features = [named, margins[codes], numbers[codes]]
    unread = [np.isnan(reading) & ~blank[codes] for reading in features]
    best = int(np.argmin([rows.sum() for rows in unread]))
    if unread[best].any():
        row = int(unread[best].argmax())
        raise InputError(
            f"{locate(row)}: {quote(labels.iloc[row])} does not say which of "
            f"{quote(sides[0].iloc[row])} and {quote(sides[1].iloc[row])} is better "
            f"({count(unread[best].sum(), 'label')} in all). Correct it, or {_LIST}."
        )
    if best == 2:
        return on_scale(labels, _numeric_scale(numbers[~np.isnan(numbers)], locate), locate)
    return _graded(features[best], ("names the winner", "names the better side")[best])


def _margin(key: Key, headings: Iterable[Hashable]) -> float:
    """Return how far some words favour the second system, or NaN if they are not understood."""
    if isinstance(key, float):
        return np.nan
    if _TIE.fullmatch(key):
        return 0
    if signed := _SIGNED.fullmatch(key):
        return _SIDES[signed[1]] * (len(signed[2]) + 1)
    for heading, side in zip(headings, (-1, 1), strict=True):
        if plain(key) == plain(heading):
            return 2 * side
    words = [word for word in re.findall(r"[^\W_]+", key) if word not in _FILLERS]
    margin = next((_MARGINS[word] for word in words if word in _MARGINS), 2)
    return margin * _SIDES.get(" ".join(word for word in words if word not in _MARGINS), np.nan)


def _is_named(side: pd.Series, keys: list[Key], codes: np.ndarray) -> Bools:
    """Mark the rows whose label is the name of the system on one side."""
    (own, names), position = distinct(side), {key: n for n, key in enumerate(keys)}
    named = np.array([*(position.get(grade_key(name), -1) for name in names.tolist()), -1])
    return named[own] == np.array([position[key] for key in keys])[codes]


def _graded(margins: Floats, how: str) -> Said:
    """Make a grade on both sides of each margin that was used."""
    used = np.unique(np.abs(margins[np.abs(margins) > 0]))
    used = used if len(used) else np.ones(1)
    grades = np.r_[-used[::-1], [0] * bool((margins == 0).any()), used]
    shares = np.interp(margins, grades, np.linspace(0, 1, len(grades)))
    return Said(shares, len(grades), f"each {how}{', or is a tie' * (len(grades) % 2)}.")


def _numeric_scale(numbers: Floats, locate: Callable[[int], str]) -> pd.Index:
    """Refuse numbers whose middle, which parts the two systems' wins, is in doubt."""
    low, high = numbers.min(), numbers.max()
    scale = even_scale(np.unique(numbers).tolist())
    if scale is None or low == high or (low < 0 and low != -high):
        raise InputError(
            f"{locate(0)} and the rest have labels from {low:g} to {high:g}, which do not show "
            f"where a win for the first system ends. Please {_LIST}."
        )
    return scale
