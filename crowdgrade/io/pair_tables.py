"""From one table of side-by-side verdicts to the same rows under standard names."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.ids import blank_codes, distinct, id_text, is_blank
from crowdgrade.data.ratings import ANONYMOUS, Origin
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.columns import plain
from crowdgrade.io.doubts import Advice, checked
from crowdgrade.io.grading import refuse_uncomputed
from crowdgrade.io.numbers import read_numbers
from crowdgrade.io.table import ReadOptions, Table

SHOWN = ["prompt", "first", "second"]
_ENDINGS = [("a", "b"), ("1", "2"), ("left", "right"), ("first", "second")]
_SYSTEM = re.compile(r"(model|system|generator|player|method|condition|candidate)?(name|id)?")
_LABELS = ("winner", "label", "verdict", "preference", "preferred", "choice", "outcome", "result")
_PROMPTS = ("promptid", "questionid", "prompt", "question", "instruction", "query", "task", "item")


@dataclass(frozen=True)
class Names:
    """The columns that the user has named, each under the name of its option."""

    groups: Sequence[Hashable]
    prompts: Sequence[Hashable]
    worker: Sequence[Hashable]
    label: Sequence[Hashable]

    @property
    def guessed(self) -> tuple[str, ...]:
        return tuple(role for role, given in vars(self).items() if not given)

    def within(self, table: Table) -> "Names":
        """Return those that a second table has too."""
        return Names(*(columns.shared_names(table, given) for given in vars(self).values()))


def both_sides(names: Iterable[Hashable], stem: re.Pattern[str] = _SYSTEM) -> list[list[Hashable]]:
    """Return the pairs of columns that are named like ``model_a`` and ``model_b``."""
    known = {plain(name): name for name in names}
    return [
        [name, known[other]]
        for text, name in known.items()
        for one, two in _ENDINGS
        for rest, other in [
            (text.removesuffix(one), text.removesuffix(one) + two),
            (text.removeprefix(one), two + text.removeprefix(one)),
        ][: 1 if text == one else 2]
        if rest != text and stem.fullmatch(rest) and other in known
    ]


def refuse_one_side(groups: list[Hashable], names: Iterable[Hashable]) -> None:
    """One side of side-by-side verdicts is no grouping: it leaves out who stood on the other."""
    for sides in both_sides(names):
        if len(plain(sides[0])) > 1 and groups in (sides[:1], sides[1:]):
            raise InputError(
                f"{some(sides)} look like the two sides of a comparison, and {quote(groups[0])} "
                "alone would leave out who stood on the other. Rank the systems with crowdgrade "
                "pairs (fit_pairs in Python). If these are no sides, rename the column."
            )


def standard_rows(table: Table, names: Names) -> tuple[Table, list[Hashable]]:
    """Return ``first``, ``second``, ``worker``, ``label`` and any ``prompt``, row for row.

    Also return the two columns that the systems came from.
    """
    known = {plain(name): name for name in table.columns}
    unordered = not (names.groups or both_sides(known)) and {"winner", "loser"} <= known.keys()
    sides = [known["winner"], known["loser"]] if unordered else _sides(table, names.groups)
    free = [name for name in table.columns if name not in sides]
    used = {"first": sides[:1], "second": sides[1:]}
    used["prompt"] = columns.named(table, names.prompts, "prompts") or _usual(free, _PROMPTS)
    anonymous = [*names.worker] == [ANONYMOUS]
    used["worker"] = [] if anonymous else columns.named(table, names.worker, "worker")
    if not names.worker and (raters := columns.likely(free, "worker")):
        used["worker"] = [columns.only(table, raters, "worker")]
    cells = {role: _ids(table, found) for role, found in used.items() if found}
    cells.setdefault("worker", pd.Series(ANONYMOUS, table.cells.index, "category"))
    if unordered:  # a coin puts the winner on either side, so that position explains nothing
        swap = np.random.default_rng(0).random(len(table.cells)) < 0.5
        won, lost = (cells[side].astype(object) for side in ("first", "second"))
        cells |= {"first": won.mask(swap, lost), "second": lost.mask(swap, won)}
        cells["label"] = won
    else:
        used["label"], cells["label"] = _labels(table, free, names.label, sides)
    sources = ", ".join(f"{role} from {some(found)}" for role, found in used.items() if found)
    note = f"{some(sides)} do not say who stood first." if unordered else f"Columns: {sources}."
    if ignored := [name for name in free if not any(name in found for found in used.values())]:
        note += f" Other columns: {some(ignored, 5)}."
    table = table.noting(note, *_doubts(table, names, used, cells))
    return table.with_columns([x.rename(role) for role, x in cells.items()]), sides


def _doubts(
    table: Table, names: Names, used: dict[str, list[Hashable]], cells: dict[str, pd.Series]
) -> tuple[str, ...]:
    """Check the verdicts as labels, whose items are two systems on a prompt, or else the rows."""
    shown = pd.DataFrame({role: distinct(cells[role])[0] for role in SHOWN if role in cells})
    rows = np.arange(len(shown))
    item = shown.groupby([*shown]).ngroup() if "prompt" in cells else pd.Series(rows)
    used = {**used, "item": used["prompt"][:1]}
    labels = replace(table.labels(cells | {"item": item}, used), origin=Origin(names.guessed))
    return checked(labels, ReadOptions(), Advice(item=option("prompts"))).doubts


def differences(table: Table, wanted: Sequence[Hashable]) -> pd.DataFrame:
    """Read the covariates that a table has: as differences, or from a column for each side."""
    found: dict[str, Any] = {}
    for name in wanted:
        if own := columns.matching(table.columns, name):
            found |= {str(column): _numbers(table, column) for column in own}
        elif sides := both_sides(table.columns, re.compile(re.escape(plain(name)))):
            found[str(name)] = _numbers(table, sides[0][1]) - _numbers(table, sides[0][0])
    return pd.DataFrame(found, range(len(table.cells)))


def _sides(table: Table, wanted: Sequence[Hashable]) -> list[Hashable]:
    options = [columns.named(table, wanted, "groups")] if wanted else both_sides(table.columns)
    options = [pair for pair in options if len(plain(pair[0])) > 1] or options
    if len(options) != 1 or len(options[0]) != 2:
        raise InputError(
            f"{table.name} needs one column for the system that stood first and one for the "
            f"second, such as model_a and model_b. It has {some(table.columns, 30)}. Name the "
            f"two, in order, with {option('groups')}."
        )
    return options[0]


def _usual(free: list[Hashable], usual: Sequence[str]) -> list[Hashable]:
    return [name for text in usual for name in free if plain(name) == text][:1]


def _labels(
    table: Table, free: list[Hashable], wanted: Sequence[Hashable], sides: list[Hashable]
) -> tuple[list[Hashable], pd.Series]:
    """Return the column of verdicts, or make it from marks in ``winner_model_a`` and the like."""
    found = columns.named(table, wanted, "label") or _usual(free, _LABELS)
    marks = [_usual(free, [f"winner{plain(name)}"]) for name in (sides[0], "tie", sides[1])]
    if not found and marks[0] and marks[2]:
        said = {word: x[0] for word, x in zip(("first", "tie", "second"), marks, strict=True) if x}
        ticks = np.column_stack([_numbers(table, name) > 0 for name in said.values()])
        words = np.where(ticks.sum(axis=1) == 1, np.array([*said])[ticks.argmax(axis=1)], "")
        return [*said.values()], pd.Series(words, table.cells.index)
    nested = [name for name in free if "." in str(name) and columns.last_part(name) in _LABELS]
    if not (found := found or columns.likely(free, "label") or nested):
        raise InputError(
            f"{table.name} has no column of verdicts, such as winner or label, among "
            f"{some(table.columns, 30)}. Name it with {option('label')}."
        )
    return found, columns.column(table, columns.only(table, found, "label"))


def _ids(table: Table, names: Sequence[Hashable]) -> pd.Series:
    """Return ids as trimmed text, with blanks missing."""
    cells = columns.ids_from(table, names)
    refuse_uncomputed(cells, table.locate)
    codes, values = distinct(cells)
    merged, texts = pd.factorize(pd.Index([id_text(x).strip() for x in values.tolist()], object))
    codes = np.where(blank_codes(values), -1, np.append(merged, -1))[codes]
    return pd.Series(pd.Categorical.from_codes(codes, texts), cells.index)


def _numbers(table: Table, name: Hashable) -> Any:
    cells = columns.column(table, name)
    numbers = read_numbers(cells, table.decimal_comma, table.locate)
    if (bad := ~np.isfinite(numbers) & ~is_blank(cells)).any():
        raise InputError(
            f"{table.locate(int(bad.argmax()))}: {quote(cells.iloc[bad.argmax()])} in "
            f"{quote(name)} is not a number ({count(bad.sum(), 'cell')} in all). Correct it."
        )
    return numbers
