"""From one table of pairwise comparisons to the same rows under standard names."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools
from crowdgrade.data.ids import blank_codes, distinct, id_text, is_blank
from crowdgrade.data.ratings import ANONYMOUS, Origin
from crowdgrade.data.scale import grade_key, is_no_answer, scores_in
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io import columns
from crowdgrade.io.columns import plain
from crowdgrade.io.grading import refuse_uncomputed
from crowdgrade.io.misreadings import Advice, checked
from crowdgrade.io.numbers import read_numbers
from crowdgrade.io.pair_labels import VERDICTS
from crowdgrade.io.table import ReadOptions, Table

SHOWN = ["prompt", "first", "second"]
_ENDINGS = [("a", "b"), ("1", "2"), ("left", "right"), ("first", "second"), ("winner", "loser")]
_SYSTEM = re.compile(r"(model|system|generator|player|method|condition|candidate)?(name|id)?")
_PROMPT_IDS = ("promptid", "questionid", "instructionid", "queryid")
_PROMPTS = (*_PROMPT_IDS, "prompt", "question", "instruction", "query", "task", "item")
_WINNER, _LOSER = re.compile("winn|chosen"), re.compile("(?<!c)los(er|ing)|worse|worst|rejected")
_TIE = re.compile(r"(is|was)?a?(winner|result|outcome)?(model)?(tied?|drawn?|equal)(bothbad|flag)?")
_ABOUT_TIES = re.compile(r"(?<![a-z])(?i:tie[sd]?|draw[ns]?)(?![a-z])|Tie|Draw")
_NEGATED = re.compile(r"(?i)(?<![a-z])no[nt]?(?![a-z])")
_MEASURE = re.compile("rank|score|rating|points|goals|votes|wins|winner")
_WEIGHT = re.compile(
    r"(n|num)?(weight|time|game|matche|battle|comparison|verdict|judge?ment)s|weight"
)
_YES, _NO = {1.0, "true", "t", "yes", "y", "x"}, {0.0, "false", "f", "no", "n"}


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
    """Return ``first``, ``second``, ``worker``, ``label``, ``tied`` and any ``prompt``.

    Also return the headings of the two systems' columns and of the label's.
    """
    sides = _sides(table, names.groups)
    free = [name for name in table.columns if name not in sides]
    used = {"first": sides[:1], "second": sides[1:]}
    used["prompt"] = columns.named(table, names.prompts, "prompts") or _prompts(table, free)[:1]
    anonymous = [*names.worker] == [ANONYMOUS]
    used["worker"] = [] if anonymous else columns.named(table, names.worker, "worker")
    if not names.worker and (raters := columns.likely(free, "worker")):
        used["worker"] = [columns.only(table, raters, "worker")]
    cells = {role: _ids(table, found) for role, found in used.items() if found}
    worker = cells.get("worker", pd.Series(None, table.cells.index, object))
    cells["worker"] = worker.astype(object).fillna(ANONYMOUS) if worker.hasnans else worker

    free = [name for name in free if not any(name in found for found in used.values())]
    wanted = columns.named(table, names.label, "label")
    if lists_winner_first(sides):
        ties = _ties_of_winners(table, free, wanted, cells["first"])
        used["label"], cells["label"] = [], pd.Series("first", table.cells.index)
    else:
        marks = {n: _marks(table, n) for n in free if _TIE.fullmatch(plain(n)) and n not in wanted}
        ties = {name: marked for name, marked in marks.items() if marked is not None}
        used["label"], cells["label"] = _labels(table, free, wanted, sides, ties)
    used["ties"] = [*ties]
    tied = np.any([np.zeros(len(table.cells), bool), *ties.values()], axis=0)
    cells["tied"] = pd.Series(tied, table.cells.index)

    ignored = [name for name in free if name not in used["label"] + used["ties"]]
    _refuse_counts(table, ignored, cells)
    sources = ", ".join(f"{role} from {some(found)}" for role, found in used.items() if found)
    note = f"Columns: {sources}." + f" Other columns: {some(ignored, 5)}." * bool(ignored)
    table = table.noting(note, *_warnings(table, names, used, cells))
    headings = [*sides, *used["label"], "label"][:3]
    return table.with_columns([x.rename(role) for role, x in cells.items()]), headings


def lists_winner_first(headings: Sequence[Hashable]) -> bool:
    """Tell whether the systems' columns are the winner and the loser, and not two positions."""
    return bool(_WINNER.search(plain(headings[0])) and _LOSER.search(plain(headings[1])))


def shared_prompts(judges: Table, people: Table) -> tuple[list[Hashable], list[Hashable]]:
    """Return a column of prompts in each table, such that the two have values in common."""
    for theirs in _prompts(judges, judges.columns):
        for ours in _prompts(people, people.columns):
            if not {*_ids(judges, [theirs]).dropna()}.isdisjoint(_ids(people, [ours]).dropna()):
                return [theirs], [ours]
    return [], []


def _prompts(table: Table, free: list[Hashable]) -> list[Hashable]:
    """Return the columns that may name the prompt, with any id of theirs before free text."""
    found = [name for usual in _PROMPTS for name in free if plain(name) == usual]
    if not found or not columns.is_free_text(columns.column(table, found[0])):
        return found
    text = pd.factorize(_ids(table, found[:1]))[0]
    raters = columns.likely(free, "worker")
    ids = [name for name in free if columns.is_id(name) and name not in raters]
    # Codes follow the order of first appearance, so they are equal if the columns match one to one.
    codes = {name: pd.factorize(_ids(table, [name]))[0] for name in ids}
    return [name for name in ids if np.array_equal(codes[name], text)] + found


def _warnings(
    table: Table, names: Names, used: dict[str, list[Hashable]], cells: dict[str, pd.Series]
) -> tuple[str, ...]:
    """Check the verdicts as labels, whose items are two systems on a prompt, or else the rows."""
    shown = pd.DataFrame({role: distinct(cells[role])[0] for role in SHOWN if role in cells})
    rows = np.arange(len(shown))
    item = shown.groupby([*shown]).ngroup() if "prompt" in cells else pd.Series(rows)
    guessed = tuple(role for role in names.guessed if role != "label" or used["label"])
    used = {**used, "item": used["prompt"][:1]}
    labels = replace(table.labels(cells | {"item": item}, used), origin=Origin(guessed))
    return checked(labels, ReadOptions(), Advice(item=option("prompts"))).warnings


def _refuse_counts(table: Table, ignored: list[Hashable], cells: dict[str, pd.Series]) -> None:
    """Refuse a tally, in which no two rows are alike and a column says how often each occurred."""
    for name in ignored:
        if columns.is_tally(name) or _WEIGHT.fullmatch(plain(name)):
            times = scores_in(columns.column(table, name))
            rows = pd.DataFrame({role: distinct(x)[0] for role, x in cells.items()})
            if (times >= 0).all() and (times != 1).any() and not rows.duplicated().any():
                raise InputError(
                    f"In {table.name}, {quote(name)} seems to count how often each row occurred, "
                    "but a row is read as one verdict. Repeat each row that often, as "
                    f"table.loc[table.index.repeat(table[{quote(name)}])] does in pandas, and drop "
                    "the column. If it is no count, rename it."
                )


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
    options = [pair for pair in options if not lists_winner_first(pair)] or options
    options = [pair for pair in options if len(plain(pair[0])) > 1] or options
    if len(options) != 1 or len(options[0]) != 2:
        raise InputError(
            f"{table.name} needs one column for the system that stood first and one for the "
            f"second, such as model_a and model_b. It has {some(table.columns, 30)}. A square "
            "matrix of wins must first be given a row for each verdict. Otherwise name the two "
            f"columns, in order, with {option('groups')}."
        )
    return options[0][::-1] if lists_winner_first(options[0][::-1]) else options[0]


def _usual(free: list[Hashable], usual: Sequence[str]) -> list[Hashable]:
    return [name for text in usual for name in free if plain(name) == text][:1]


def _labels(
    table: Table,
    free: list[Hashable],
    wanted: list[Hashable],
    sides: list[Hashable],
    ties: dict[Hashable, Bools],
) -> tuple[list[Hashable], pd.Series]:
    """Return the column of verdicts, or make it from marks in ``winner_model_a`` and the like."""
    found = wanted or _usual(free, VERDICTS)
    won = [name for side in sides for name in _usual(free, [f"winner{plain(side)}"])]
    if not found and len(won) == 2:
        first, second = (_marks(table, name, strict=True) for name in won)
        blank = is_blank(columns.column(table, won[0])) & is_blank(columns.column(table, won[1]))
        if (odd := (first == second) & (first | ~blank) & (not ties or first)).any():
            raise InputError(
                f"{table.locate(int(odd.argmax()))}: both of {some(won)} are marked, or neither "
                f"({count(odd.sum(), 'row')} in all). If such rows are ties, mark them only in a "
                "column named tie. Otherwise leave both cells blank."
            )
        return won, pd.Series(
            np.select([first, second], ["first", "second"], ""), table.cells.index
        )
    nested = [name for name in free if "." in str(name) and columns.last_part(name) in VERDICTS]
    if len(found := found or columns.likely(free, "label") or nested) != 1:
        raise InputError(
            f"{table.name} needs one column of verdicts, such as winner or label, among "
            f"{some(found or table.columns, 30)}. Name it with {option('label')}. If a row holds "
            "several verdicts, such as one for each rater or each order, give each its own row."
        )
    _refuse_partial_verdict(table, found[0], free)
    return found, columns.column(table, found[0])


def _refuse_partial_verdict(table: Table, name: Hashable, free: list[Hashable]) -> None:
    """Refuse a column that names the loser, or that has a number for only one of the two sides."""
    remedy = f"Add a column that says first, tie or second, and name it with {option('label')}."
    if _LOSER.search(text := plain(name)):
        raise InputError(f"In {table.name}, {quote(name)} seems to name the loser. {remedy}")
    twins = {
        text[: found.start()] + other + text[found.end() :]
        for ends in _ENDINGS
        for one, other in (ends, ends[::-1])
        for found in re.finditer(one, text)
    }
    for twin in [n for n in free if plain(n) in twins and _MEASURE.search(text)]:
        own, other = (pd.Series(scores_in(columns.column(table, n))) for n in (name, twin))
        if (other.groupby(own).nunique() > 1).any():
            raise InputError(
                f"In {table.name}, {quote(name)} and {quote(twin)} seem to hold a number for each "
                f"side, and one of them alone does not say which side won. {remedy}"
            )


def _ties_of_winners(
    table: Table, free: list[Hashable], wanted: list[Hashable], winner: pd.Series
) -> dict[Hashable, Bools]:
    """Return the columns that mark ties in a table of winners and losers, with their marks."""
    if (tied := _says_tie(winner)).any():
        raise InputError(
            f"{table.locate(int(tied.argmax()))}: this tie does not say which two systems met. "
            "Name them as the winner and the loser, and mark the row in a column named tie."
        )
    ties = {}
    for name in free:
        cells = columns.column(table, name)
        about_ties = _ABOUT_TIES.search(str(name)) and not _NEGATED.search(str(name))
        if _TIE.fullmatch(plain(name)) or (about_ties and name in wanted):
            ties[name] = _marks(table, name, strict=True)
        elif about_ties and not wanted and np.any(_marks(table, name)):
            raise InputError(
                f"In {table.name}, {quote(name)} may mark the ties. If it does, name it with "
                f"{option('label')}. If not, drop or rename it."
            )
        elif (tied := _says_tie(cells)).any() or name in wanted:
            rest = _ids(table, [name]).astype(object)
            rest = rest[~tied & (rest != winner.astype(object)).to_numpy()].dropna().unique()
            if len(rest) > 1:
                raise InputError(
                    f"{table.name} has a winner and a loser, so {quote(name)} can only tell ties "
                    f"from wins, but it holds {some(rest)}. Put in its place a column named tie, "
                    "with 1 for a tie and 0 for a win."
                )
            ties[name] = tied
    return ties


def _says_tie(cells: pd.Series) -> Bools:
    codes, values = distinct(cells)
    return np.array([*(bool(_TIE.fullmatch(plain(x))) for x in values.tolist()), False])[codes]


def _marks(table: Table, name: Hashable, strict: bool = False) -> Any:
    """Return which cells are marked. If some are neither yes nor no, refuse or return None."""
    codes, values = distinct(cells := columns.column(table, name))
    keys = [*map(grade_key, values.tolist()), ""]
    yes = np.array([key in _YES for key in keys])[codes] | _says_tie(cells)
    no = np.array([key in _NO or is_no_answer(key, numeric=True) for key in keys])[codes]
    if (odd := ~yes & ~no).any() and strict:
        raise InputError(
            f"{table.locate(int(odd.argmax()))}: {quote(cells.iloc[odd.argmax()])} in "
            f"{quote(name)} is neither yes nor no. Mark a row with 1, and the others with 0."
        )
    return None if odd.any() else yes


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
