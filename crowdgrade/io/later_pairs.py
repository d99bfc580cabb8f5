"""Adding later verdicts to those of a fit, read as its own were."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.ids import id_text, is_blank
from crowdgrade.data.pairs import Pairs
from crowdgrade.data.ratings import ANONYMOUS, ANONYMOUS_JUDGES
from crowdgrade.data.scale import declared_scale
from crowdgrade.data.wording import count, option, some
from crowdgrade.errors import InputError
from crowdgrade.io import batch
from crowdgrade.io.columns import as_list
from crowdgrade.io.formats import read_table
from crowdgrade.io.layouts.headings import settle_header
from crowdgrade.io.pair_tables import Names
from crowdgrade.io.pairs import Part, as_pairs, completed, digest, read_part, without_position
from crowdgrade.io.selecting import declared_where, keep_rows
from crowdgrade.io.table import ReadOptions

_OPTIONS = ("groups", "prompts", "worker", "label", "where", "scale", "sheet", "repeats")


def add_verdicts(
    old: Pairs, more: Any, reference: Any, options: dict[str, Any], fresh: bool
) -> Pairs:
    """Join more verdicts by anyone, and more by reference raters, to the ``old`` ones.

    A rater who is new among the first is a reference rater only if all the old ones are. Reference
    verdicts that are ``fresh`` are known not to be among the old.
    """
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise InputError(f"An update of pairs cannot use {unknown[0]}.")
    options = {name: value for name, value in options.items() if value is not None}
    rows, numbers = _rows(old)
    reading, notes = dict(old.ratings.reading), [*old.ratings.notes]
    n_grades, raters = len(old.ratings.scale), rows.groupby("worker")["reference"].first()
    for source, are_people in [(more, False), (reference, True)]:
        if source is None:
            continue
        part = _read(source, old, options, are_people)
        new = _with_kinds(part.rows, raters, are_people)
        if new["reference"].any():
            n_grades = _grades(n_grades, part)
        if batch.round_of(source) is None:
            new, found, said = without_position(new, part.numbers)
            part = part._replace(numbers=found, notes=[*part.notes, *said])
        keep = np.ones(len(new), bool)
        if not (are_people and fresh) and options.get("repeats") != "all":
            keep = _unseen(new, rows, digest(part.rows) in reading.get("digests", ()))
        reading["digests"] = [*reading.get("digests", ()), digest(part.rows)]
        rows = pd.concat([rows, new[keep]], ignore_index=True)
        numbers = pd.concat([numbers, part.numbers[keep]], ignore_index=True)
        notes += [*part.notes, f"An update added {count(keep.sum(), 'verdict')}."]
        notes += [f"Counted once {count((~keep).sum(), 'verdict')} that the fit had."] * (
            not keep.all()
        )
    if numbers.shape[1]:
        numbers = completed(numbers, rows, [*numbers])
    return as_pairs(rows, numbers, n_grades, [*dict.fromkeys(notes)], reading)


def _rows(pairs: Pairs) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each verdict, and their covariates."""
    item, worker = pairs.ratings.item_codes, pairs.ratings.worker_codes
    columns = {"first": pairs.systems[pairs.first], "second": pairs.systems[pairs.second]}
    columns |= {} if pairs.prompts is None else {"prompt": pairs.prompts[pairs.prompt]}
    rows = pd.DataFrame({name: x[item] for name, x in columns.items()}, dtype=object).assign(
        worker=pairs.ratings.workers[worker].astype(object),
        share=pairs.fine,
        reference=pairs.is_reference[worker],
    )
    covariates = rows[[]] if pairs.covariates is None else pairs.covariates.iloc[item]
    return rows, covariates.reset_index(drop=True)


def _read(source: Any, old: Pairs, options: dict[str, Any], are_people: bool) -> Part:
    """The columns that the fit named hold for its main table, and elsewhere if they are there."""
    is_batch, reading = (number := batch.round_of(source)) is not None, old.ratings.reading
    given = {} if is_batch else reading.get("options", {}) | options
    names = Names(*(as_list(given.get(name)) for name in _OPTIONS[:4]))
    request = ReadOptions([*names.groups, *names.prompts], names.worker, names.label)
    request = replace(request, where=declared_where(given.get("where")), secondary=are_people)
    table = read_table(source, None if are_people else options.get("sheet"), wanted=request.names)
    table = keep_rows(settle_header(table, ReadOptions() if are_people else request), request)
    for name in batch.named(table, "prompt") if is_batch else []:
        # A blank is a new prompt. Beside blanks, a spreadsheet may have made 7.0 of 7.
        texts = table.cells[name].astype(object).map(id_text, na_action="ignore")
        known = {f"{text}.0": text for text in ([] if old.prompts is None else old.prompts)}
        new = [f"(round {number}, row {n + 1})" for n in range(len(texts))]
        prompts = texts.map(known).fillna(texts).mask(is_blank(texts), new)
        table = table.with_column(name, prompts.tolist())

    scale = options.get("scale", reading.get("scales", [None])[-1 if are_people else 0])
    scale = None if scale is None else declared_scale(scale)
    covariates = [] if old.covariates is None else [*old.covariates]
    part = read_part(table, names.within(table) if are_people else names, covariates, scale, False)
    if scale is not None and (found := part.outcomes.scale) is not None and not found.equals(scale):
        raise InputError(
            f"{table.name} has the labels {some(found)}, and the fit's were {some(scale)}. List "
            f"these with {option('scale')}, or write first, tie and second."
        )
    if old.prompts is None:
        return part._replace(rows=part.rows.drop(columns="prompt", errors="ignore"))
    if "prompt" not in part.rows:
        raise InputError(f"The fit has prompts, so {table.name} needs {option('prompts')} too.")
    return part


def _with_kinds(rows: pd.DataFrame, raters: pd.Series, are_people: bool) -> pd.DataFrame:
    """``raters`` says of each of the fit's whether they are a reference rater."""
    worker, people, judges = (
        rows["worker"].map(id_text),
        raters.index[raters],
        raters.index[~raters],
    )
    if not are_people:
        if ANONYMOUS_JUDGES in judges:
            worker = worker.replace(ANONYMOUS, ANONYMOUS_JUDGES)
        return rows.assign(worker=worker, reference=worker.isin(people) | raters.all())
    apart = worker + " (reference)"
    worker = worker.mask(apart.isin(people) | (worker.eq(ANONYMOUS) & worker.isin(judges)), apart)
    if len(both := worker[worker.isin(judges)].unique()):
        raise InputError(
            f"{some(both)} cannot be both a judge and a reference rater. Give the raters of one "
            "kind other ids."
        )
    return rows.assign(worker=worker, reference=True)


def _grades(old: int, part: Part) -> int:
    """Words for a win or a tie may add ties to a scale without them. Other scales must match."""
    new, are_words = part.outcomes.n_grades, part.outcomes.scale is None
    if new == old or (are_words and max(old, new) == 3):
        return max(old, new)
    raise InputError(
        f"The fit's verdicts have {old} grades, and the new ones seem to have {new}. List all "
        f"{old} labels with {option('scale')}, from the best for the first system to the worst."
    )


def _unseen(new: pd.DataFrame, old: pd.DataFrame, is_same_table: bool) -> np.ndarray:
    """Mark the verdicts that the fit lacks. Only a rater and a prompt can identify one."""
    if is_same_table:
        return np.zeros(len(new), bool)
    keys = [*old.columns.drop("reference")]
    before, after = (
        pd.MultiIndex.from_frame(x[keys].assign(copy=x.groupby(keys).cumcount()))
        for x in (old, new)
    )
    had = after.isin(before)
    known = ~new["worker"].isin([ANONYMOUS, ANONYMOUS_JUDGES]).to_numpy() & ("prompt" in old)
    theirs = old["worker"].isin(new["worker"][~known]).to_numpy()
    if theirs.any() and before[theirs].isin(after).all():
        raise InputError(
            f"The new verdicts include all {theirs.sum():,} that the fit has by the same raters, "
            "and without both a rater and a prompt they cannot be told apart. If they are the "
            f"same, leave those rows out. If they are new, pass {option('repeats', 'all')}."
        )
    return ~(had & known)
