"""From tables of pairwise comparisons, and a choice of reference raters, to :class:`Pairs`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Bools, Ints
from crowdgrade.data.ids import distinct, id_text, look_alike, natural_order
from crowdgrade.data.limits import MAX_COVARIATES, MAX_GROUPS
from crowdgrade.data.pairs import Pairs, verdict_scale
from crowdgrade.data.ratings import ANONYMOUS, ANONYMOUS_JUDGES, Reading, from_codes
from crowdgrade.data.scale import OFF_SCALE, declared_scale, place_on_scale
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.columns import as_list
from crowdgrade.io.formats import read_table
from crowdgrade.io.formats.files import is_folder
from crowdgrade.io.layouts.exports import accepted
from crowdgrade.io.layouts.headings import settle_header
from crowdgrade.io.pair_labels import Outcomes, on_scale, without_scale
from crowdgrade.io.pair_tables import (
    SHOWN,
    Names,
    differences,
    lists_winner_first,
    shared_prompts,
    standard_rows,
)
from crowdgrade.io.reference import as_ids, checked_ids
from crowdgrade.io.selecting import declared_where, keep_rows
from crowdgrade.io.table import ReadOptions, Table

_ONE_SIDED = 6  # so many wins for one side, and none for the other, are hardly sampling error
_NO_JUDGE, _REFERENCE = "There is no judge: all raters are the reference.", "Reference: "


class Part(NamedTuple):
    """One table's usable rows, with each verdict's ``share``, and their covariates."""

    rows: pd.DataFrame
    numbers: pd.DataFrame
    outcomes: Outcomes
    notes: list[str]


def read_pairs(
    source: Any,
    reference: Any = None,
    scale: Any = None,
    *,
    covariates: Any = None,
    sheet: str | None = None,
    groups: Any = None,
    prompts: Any = None,
    worker: Any = None,
    label: Any = None,
    where: Any = None,
) -> Pairs:
    """Read verdicts. The arguments are those of :func:`crowdgrade.fit_pairs`."""
    given, wanted = (groups, prompts, worker, label), as_list(covariates)
    if not all(isinstance(name, str | int) for x in (*given, wanted) for name in _listed(x)):
        raise InputError("groups, prompts, covariates, worker and label take names of columns.")
    for folder in filter(is_folder, (source, reference)):
        raise InputError(
            f"{folder} is a folder, and verdicts are read from one file. Join its files, with a "
            "column named worker that says whose each verdict is."
        )
    names, scale = Names(*map(as_list, given)), None if scale is None else declared_scale(scale)
    request = ReadOptions(
        [*names.groups, *names.prompts], names.worker, names.label, where=declared_where(where)
    )
    table = keep_rows(
        settle_header(read_table(source, sheet, wanted=request.names), request), request
    )
    if (ids := ["all"] if reference is None else as_ids(reference)) is None:
        request = replace(request, secondary=True)
        other = read_table(reference, wanted=request.names)
        other = keep_rows(
            settle_header(other, request if table.numbered else ReadOptions()), request
        )
        others = names.within(other)
        if not names.prompts:
            theirs, ours = shared_prompts(table, other)
            names, others = replace(names, prompts=theirs), replace(others, prompts=ours)
        judges = read_part(table, names, wanted, scale, strict=False)
        people = read_part(other, others, wanted, scale)
        _check_scales(judges.outcomes.scale, people.outcomes.scale)
        rows, numbers, _, notes = _joined(judges, people)
    else:
        rows, numbers, _, notes = people = read_part(table, names, wanted, scale)
        everyone = ids == ["all"]
        chosen = [] if everyone else checked_ids([*ids], distinct(rows["worker"])[1])
        rows = rows.assign(reference=rows["worker"].isin([*map(id_text, chosen)]) | everyone)
    if wanted:
        numbers = completed(numbers, rows, wanted)
    rows, numbers, said = without_position(rows, numbers)
    parts = [people] if ids is not None else [judges, people]
    reading = {
        "options": {name: [*x] for name, x in vars(names).items()} | {"where": request.where},
        "scales": [None if (x := part.outcomes.scale) is None else x.tolist() for part in parts],
        "digests": [digest(part.rows) for part in parts],
    }
    return as_pairs(rows, numbers, people.outcomes.n_grades, [*notes, *said], reading)


def without_position(
    rows: pd.DataFrame, numbers: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Counterbalance the verdicts that do not show who stood first, and say so."""
    if not (unordered := rows["unordered"].to_numpy(bool) | _sorted_by_outcome(rows)).any():
        return rows, numbers, []
    note = (
        f"The winner is always listed on the same side in {count(unordered.sum(), 'verdict')}, "
        "so these do not show who stood first. Half were swapped, to keep position out of it."
    )
    return *_counterbalanced(rows, numbers, unordered), [note]


def digest(rows: pd.DataFrame) -> str:
    """Return what tells a table of verdicts from any other, whatever the order of its rows."""
    verdicts = rows[rows.columns.intersection([*SHOWN, "worker", "share"]).sort_values()]
    return f"{pd.util.hash_pandas_object(verdicts, index=False).to_numpy().sum():x}"


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, pd.Series | pd.DataFrame | dict) else as_list(given)


def read_part(
    source: Table, names: Names, wanted: list[Hashable], scale: pd.Index | None, strict: bool = True
) -> Part:
    """Unless ``strict``, labels that are not all on the scale are read as if none were given."""
    source = accepted(source)
    table, headings = standard_rows(source, names)
    rows, locate = table.cells, table.locate
    labels, tied = rows["label"].rename(headings[2]), rows["tied"].to_numpy(bool)
    labels, unordered = labels.mask(tied) if tied.any() else labels, lists_winner_first(headings)
    if scale is None and getattr(labels.dtype, "ordered", False):
        scale = declared_scale(labels.cat.categories)
    scale = None if unordered else scale
    if scale is not None and (strict or (place_on_scale(labels, scale) != OFF_SCALE).all()):
        outcomes = on_scale(labels, scale, locate)
    else:
        sides = rows["first"].rename(headings[0]), rows["second"].rename(headings[1])
        outcomes = without_scale(labels, sides, locate)
    outcomes = outcomes.with_ties(tied)
    rows = rows.drop(columns=["label", "tied"]).astype(object)
    rows = rows.assign(share=outcomes.shares, unordered=unordered)
    blank = np.isnan(outcomes.shares)
    if "prompt" in rows and rows["prompt"].isna().all():
        rows = rows.drop(columns="prompt")
    for role in rows:
        if (missing := rows[role].isna().to_numpy() & ~blank).any():
            what = f"{role} system" if role in ("first", "second") else role
            raise InputError(
                f"{locate(int(missing.argmax()))}: the verdict has no {what} "
                f"({count(missing.sum(), 'verdict')} in all). Fill it in, or delete the row."
            )
    alone = (rows["first"] == rows["second"]).to_numpy() & ~blank
    table = table.without(blank, "blank verdict").without(alone[~blank], "self-comparison")
    if not (usable := ~blank & ~alone).any():
        raise InputError(f"{table.name} has no verdict between two different systems.")
    notes = [*table.notes, *[f"Labels: {outcomes.note}"] * (not unordered)]
    return Part(rows[usable], differences(source, wanted)[usable], outcomes, notes)


def _check_scales(judges: pd.Index | None, people: pd.Index | None) -> None:
    """A few reference verdicts may have missed an end of the scale, which would move its middle."""
    if judges is None or people is None or not people.isin(judges).all():
        return
    if judges.get_loc(people[0]) + judges.get_loc(people[-1]) != len(judges) - 1:
        raise InputError(
            f"The reference has labels from {people[0]} to {people[-1]}, and the judges from "
            f"{judges[0]} to {judges[-1]}. List the reference raters' with {option('scale')}."
        )


def _joined(judges: Part, people: Part) -> Part:
    """A name in both tables is one rater if the same verdicts are in both, and otherwise two."""
    notes = [*judges.notes, *(f"In the reference: {note}" for note in people.notes)]
    theirs, ours = judges.rows, people.rows
    systems = [pd.unique(rows[["first", "second"]].to_numpy().ravel()) for rows in (theirs, ours)]
    if set(systems[0]).isdisjoint(systems[1]):
        raise InputError(
            f"The reference names none of the judged systems: it has {some(systems[1], 3)}, and "
            f"the judges have {some(systems[0], 3)}. Spell them the same way in both."
        )
    if "prompt" not in ours:
        notes += ["The reference has no prompts, so the judges' go unused."] * ("prompt" in theirs)
        theirs = theirs.drop(columns="prompt", errors="ignore")
    elif "prompt" not in theirs:
        theirs = theirs.assign(prompt=[f"(judged {n})" for n in range(len(theirs))])
    elif not ours["prompt"].isin(theirs["prompt"]).any():
        notes.append("The reference has none of the judges' prompts. Check how they are spelled.")
    theirs = theirs.assign(worker=theirs["worker"].replace(ANONYMOUS, ANONYMOUS_JUDGES))
    shared, keep = ours["worker"].isin(theirs["worker"]).to_numpy(), np.ones(len(theirs), bool)
    if shared.any():
        both = some(ours["worker"][shared].unique(), 5)
        judged, rated = (pd.MultiIndex.from_frame(x[[*ours]]) for x in (theirs, ours[shared]))
        if rated.isin(judged).all():
            notes.append(f"Counted once the verdicts that are in both tables, by {both}.")
            keep = ~theirs["worker"].isin(ours["worker"]).to_numpy()
            if others := (~keep & ~judged.isin(rated)).sum():
                notes.append(f"Skipped their {count(others, 'verdict')} outside the reference.")
        else:
            notes.append(f"Kept apart raters named alike in both tables: {both}.")
            ours = ours.assign(worker=ours["worker"].mask(shared, ours["worker"] + " (reference)"))
    rows = [theirs[keep].assign(reference=False), ours.assign(reference=True)]
    numbers = pd.concat([judges.numbers[keep], people.numbers], ignore_index=True)
    return Part(pd.concat(rows, ignore_index=True), numbers, people.outcomes, notes)


def completed(
    numbers: pd.DataFrame, rows: pd.DataFrame, wanted: Sequence[Hashable]
) -> pd.DataFrame:
    """Fill in the covariates from other verdicts on the same pair, in either order."""
    if not len(wanted) <= numbers.shape[1] <= MAX_COVARIATES:
        raise InputError(
            f"Of the covariates {some(wanted)}, the verdicts have {some(numbers) or 'none'}. Give "
            f"{option('covariates')} up to {MAX_COVARIATES} columns of differences between the two "
            "answers, or a name such as length for the columns length_a and length_b."
        )
    if "prompt" in rows and numbers.isna().any(axis=None):
        prompt, first, second = (rows[name].to_numpy() for name in SHOWN)
        sign = np.where(first < second, 1, -1)[:, None]
        pair = [prompt, np.minimum(first, second), np.maximum(first, second)]
        numbers = numbers.fillna((numbers * sign).groupby(pair).transform("mean") * sign)
    for name in numbers:
        if len(lacking := rows[numbers[name].isna().to_numpy()]):
            raise InputError(
                f"The covariate {quote(name)} is missing for {count(len(lacking), 'verdict')}, "
                f"such as one on {some(lacking[['first', 'second']].iloc[0])}. Fill it in."
            )
    return numbers


def _sorted_by_outcome(rows: pd.DataFrame) -> Bools:
    """Mark the reference verdicts, and the judges' if they are alike, when one side never wins.

    Judges alone may well always choose one side: that is their bias for position.
    """
    side, people = np.sign(rows["share"].to_numpy() - 0.5), rows["reference"].to_numpy(bool)
    first, second = (pd.unique(rows[name][people]) for name in ("first", "second"))
    one_sided = abs(side[people].sum()) == abs(side[people]).sum() >= _ONE_SIDED
    if not one_sided or {*first}.isdisjoint(second):  # fixed sides are no sign of sorting
        return np.zeros(len(rows), bool)
    return people | (abs(side.sum()) == abs(side).sum())


def _counterbalanced(
    rows: pd.DataFrame, numbers: pd.DataFrame, unordered: Bools
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Swap the sides of every other marked row, so that position is unrelated to the outcome."""
    keys = ["reference", "first", "second", "share", "worker", *{"prompt"}.intersection(rows)]
    order = rows.reset_index(drop=True)[unordered].sort_values(keys).index
    swap = np.isin(np.arange(len(rows)), order[1::2])
    first, second, share = rows["first"], rows["second"], rows["share"]
    rows = rows.assign(
        first=first.mask(swap, second.to_numpy()),
        second=second.mask(swap, first.to_numpy()),
        share=np.where(swap, 1 - share, share),
    )
    return rows, numbers.mul(np.where(swap, -1, 1), axis="index")


def _numbered(cells: Any, natural: bool = True) -> tuple[Ints, pd.Index]:
    """Number ids in an order that ignores the order of the rows."""
    codes, ids = pd.factorize(cells, sort=not natural)
    order = natural_order(ids) if natural else np.arange(len(ids))
    return np.argsort(order)[codes], pd.Index(ids[order].tolist())


def as_pairs(
    rows: pd.DataFrame, numbers: pd.DataFrame, n_grades: int, notes: list[str], reading: Reading
) -> Pairs:
    sides, systems = _numbered(np.r_[rows["first"], rows["second"]])
    if len(systems) > MAX_GROUPS:
        raise InputError(
            f"There are {count(len(systems), 'system')}, past the limit of {MAX_GROUPS}, such as "
            f"{some(systems, 3)}. Check that {option('groups')} names the columns of systems."
        )
    first, second = sides.reshape(2, -1)
    worker, workers = _numbered(rows["worker"].to_numpy())
    shares, people = rows["share"].to_numpy(), rows["reference"].to_numpy(bool)
    prompt, prompts = np.zeros(len(rows), int), None
    if "prompt" in rows and (rows["prompt"] != rows["prompt"].iloc[0]).any():
        prompt, prompts = _numbered(rows["prompt"].to_numpy(), natural=False)
    shown = np.vstack([prompt, first, second, numbers.to_numpy().T])
    order = np.lexsort((shares, worker, *shown[::-1]))
    starts = np.r_[True, np.diff(shown[:, order]).any(axis=0) | (prompts is None)]
    grades, leading = np.rint(shares[order] * (n_grades - 1)), order[starts]

    is_reference = np.bincount(worker[people], minlength=len(workers)) > 0
    notes = [*notes, *look_alike(systems, "systems"), *look_alike(workers, "workers")]
    whose = _NO_JUDGE
    if not people.all():
        whose = f"{_REFERENCE}{count(people.sum(), 'verdict')} by {some(workers[is_reference], 5)}."
    codes = starts.cumsum() - 1, worker[order], grades
    items = pd.RangeIndex(len(leading))
    notes = [note for note in notes if not note.startswith((_NO_JUDGE, _REFERENCE))]
    ratings = from_codes(items, workers, verdict_scale(n_grades), codes, [*notes, whose])
    return Pairs(
        replace(ratings, reading=reading),
        is_reference,
        fine=shares[order],
        systems=systems.rename("group"),
        first=first[leading],
        second=second[leading],
        prompts=prompts,
        prompt=None if prompts is None else prompt[leading],
        covariates=numbers.iloc[leading].reset_index(drop=True) if numbers.shape[1] else None,
    )
