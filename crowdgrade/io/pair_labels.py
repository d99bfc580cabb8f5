"""The outcome of each pairwise comparison, from a label that names a side, the winner or a code."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.ids import distinct, id_text
from crowdgrade.data.pairs import wins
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
from crowdgrade.io.columns import last_part, plain
from crowdgrade.io.grading import show_scale

VERDICTS = ("winner", "label", "verdict", "preference", "preferred", "choice", "outcome", "result")
_TIE = re.compile(
    r"(an? |about the |about )?(tied?|draw|equal(ly)?|same|both|neither|no (preference|difference))"
    r"(?![a-z]).*|\W*(a ?= ?b|b ?= ?a)\W*"
)
_SIGNED = re.compile(r"\W*([ab]) ?(>>?) ?[ab]\W*")  # "[[A>>B]]"
_SIDES = {"a": -1, "left": -1, "first": -1, "1": -1, "b": 1, "right": 1, "second": 1, "2": 1}
_MARGINS = {"slightly": 1, "somewhat": 1, "much": 3, "significantly": 3, "strongly": 3}
_FILLERS = {"the", "is", "better", "wins", "prefer", "preferred"}
_FILLERS |= {"model", "system", "response", "answer", "output", "assistant"}
_MOST_CODES = 11  # more are scores or probabilities
_LIST = f"list the labels with {option('scale')}, from the best for the first system to the worst"
_SCORES = "Probabilities or scores must first be turned into the words first, tie and second."


class Outcomes(NamedTuple):
    """Each comparison from 0, a win for the first system, to 1, or NaN where it is blank.

    ``scale`` has the labels that stand for the grades, unless they are words or names.
    """

    shares: Floats
    n_grades: int
    note: str
    scale: pd.Index | None = None

    def with_ties(self, tied: Bools) -> "Outcomes":
        """Make ties of the marked rows, on a scale that gains a middle grade if it had none."""
        if not tied.any():
            return self
        if self.n_grades % 2:
            return self._replace(shares=np.where(tied, 0.5, self.shares))
        graded = _graded(np.where(tied, 0, np.round(self.shares - 0.5, 6)), "")
        return graded._replace(note=self.note.replace(", and there are no ties", ""))


def on_scale(labels: pd.Series, scale: pd.Index, locate: Callable[[int], str]) -> Outcomes:
    """Read labels that run from a win for the first system to a win for the second."""
    grades, n = place_on_scale(labels, scale), len(scale)
    if (off := grades == OFF_SCALE).any():
        raise InputError(
            f"{locate(int(off.argmax()))}: {quote(labels.iloc[off.argmax()])} is not on the scale "
            f"{show_scale(scale)} ({count(off.sum(), 'label')} in all). Correct it, or {_LIST}. "
            f"{_SCORES}"
        )
    tie = f"{quote(scale[n // 2])} is a tie" if n % 2 else "there are no ties"
    note = f"{quote(scale[0])} favours the first system, {quote(scale[-1])} the second, and {tie}."
    return Outcomes(np.where(grades == BLANK, np.nan, grades / (n - 1)), n, note, scale)


def without_scale(
    labels: pd.Series, sides: tuple[pd.Series, pd.Series], locate: Callable[[int], str]
) -> Outcomes:
    """Read labels as the winner's name, or else as words, or else as numbers of a known coding.

    Each Series is named as its column was.
    """
    codes, values = distinct(labels)
    keys = [*map(grade_key, values.tolist()), ""]
    blank = np.array([is_no_answer(key, numeric=False) for key in keys])
    headings = [side.name for side in sides]
    margins = np.array([_margin(key, headings) for key in keys])
    is_first, is_second = (_is_named(side, keys, codes) for side in sides)
    named = np.select([is_first, is_second, margins[codes] == 0], [-1, 1, 0], np.nan)
    numbers = np.array([*map(number_in, keys)])
    candidates = [named, margins[codes], numbers[codes]]
    unread = [np.isnan(candidate) & ~blank[codes] for candidate in candidates]
    best = int(np.argmin([rows.sum() for rows in unread]))
    if unread[best].any():
        words = dict(zip(keys, values.tolist(), strict=False))
        words = {key: x for key, x in words.items() if not is_no_answer(key, numeric=False)}
        others = [word for key, word in words.items() if _margin(key, headings) != 0]
        decisive = np.abs(candidates[best]) > 0
        if len(others) == 2 and len(words) < 4 and not decisive.any():  # as with True and False
            ties = [word for word in words.values() if word not in others]
            raise _ambiguous(labels, sides, locate, [others[0], *ties, others[1]])
        row = int(unread[best].argmax())
        raise InputError(
            f"{locate(row)}: {quote(labels.iloc[row])} does not say which of "
            f"{quote(sides[0].iloc[row])} and {quote(sides[1].iloc[row])} is better "
            f"({count(unread[best].sum(), 'label')} in all). A row must hold one verdict. Correct "
            f"it, or {_LIST}. To skip failed verdicts, leave them blank, or name each label to "
            f"keep with {option('where')}."
        )
    if best < 2:
        return _graded(candidates[best], ("names the winner", "names the better side")[best])
    used = np.unique(numbers[~np.isnan(numbers)]).tolist()
    if (scale := _conventional_scale(used, [*headings, labels.name])) is None:
        raise _ambiguous(labels, sides, locate, [*map(id_text, used)])
    return on_scale(labels, scale, locate)


def _conventional_scale(used: list[float], headings: list[Hashable]) -> pd.Index | None:
    """Return the scale of numeric labels, if they and the names of their columns leave only one.

    In the columns first, second and label, they count from 1 or are symmetric about 0. Under a
    heading such as winner, 1 and 2 are the sides. Tools differ on every other coding.
    """
    own = [*map(plain, headings)] == ["first", "second", "label"]
    sides = last_part(headings[-1]) in VERDICTS and {1, 2} <= {*used} <= {1, 1.5, 2}
    counted = used[0] in (1, -used[-1]) and all(number % 1 == 0 for number in used)
    return even_scale(used) if sides or (own and counted and used[1:]) else None


def _ambiguous(
    labels: pd.Series,
    sides: tuple[pd.Series, pd.Series],
    locate: Callable[[int], str],
    used: Sequence[object],
) -> InputError:
    """Ask which coding the labels have, and show the leader under each of the likely ones."""
    start = f"{locate(0)} and the rest have {some(used)} under {quote(labels.name)}"
    if not 1 < len(used) <= _MOST_CODES:
        return InputError(
            f"{start}, which does not show where a win for the first system ends. Please {_LIST}. "
            f"{_SCORES}"
        )
    codings = [[*used], [*used][::-1]]
    if len(used) == 3 and not np.isnan(number_in(grade_key(used[1]))):  # an end may be the tie
        codings += [[used[1], used[0], used[2]], [used[0], used[2], used[1]]]
    systems, names = pd.factorize(np.concatenate([side.astype(object) for side in sides]))
    lines = []
    for coding in codings:
        shares = on_scale(labels, declared_scale(coding), locate).shares
        leader, share = _leader(systems, wins(shares))
        tie = f" ({coding[len(used) // 2]} is a tie)" if len(used) % 2 else ""
        scale = ",".join(map(str, coding))
        lines.append(f"  --scale {scale}{tie}: {quote(names[leader])} leads, winning {share:.1%}")
    question = f"{start}, which tools code in different ways. Please {_LIST}:"
    return InputError("\n".join([question, *lines]))


def _leader(systems: Ints, second_wins: Floats) -> tuple[int, float]:
    """Return the system with the best share of wins. ``systems`` has both sides, end to end."""
    won = pd.Series(np.r_[1 - second_wins, second_wins]).groupby(systems)
    leader = ((won.sum() + 1) / (won.count() + 2)).idxmax()  # so that a single win does not lead
    return int(leader), float(won.mean()[leader])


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


def _graded(margins: Floats, how: str) -> Outcomes:
    """Make a grade on both sides of each margin that was used."""
    used = np.unique(np.abs(margins[np.abs(margins) > 0]))
    used = used if len(used) else np.ones(1)
    grades = np.r_[-used[::-1], [0] * bool((margins == 0).any()), used]
    shares = np.interp(margins, grades, np.linspace(0, 1, len(grades)))
    return Outcomes(shares, len(grades), f"each {how}{', or is a tie' * (len(grades) % 2)}.")
