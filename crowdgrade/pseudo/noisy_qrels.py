"""Noisy qrels: reading each source, and lining its labels up with the runs' candidates."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ids import is_blank
from crowdgrade.data.wording import count, quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.columns import plain
from crowdgrade.io.formats import read_table
from crowdgrade.io.formats.files import as_path, entries_of
from crowdgrade.io.formats.trec import judge_name
from crowdgrade.io.numbers import is_number
from crowdgrade.io.retrieval import QRELS, read_rows
from crowdgrade.io.table import Table
from crowdgrade.pseudo.qrels import JUNK, MAX_GRADE, UNJUDGED, Qrels, without_grade
from crowdgrade.pseudo.runs import Runs
from crowdgrade.pseudo.scales import on_human_scale
from crowdgrade.pseudo.sources import Source

MAX_SOURCES = 100
MAX_SOURCE_CANDIDATE_PAIRS = 50_000_000
_WHOLE_SOURCE = str | os.PathLike | pd.DataFrame


def read_sources(
    noisy_qrels: Any, runs: Runs, qrels: Qrels, notes: list[str]
) -> tuple[Source, ...]:
    """Read None, one source, a folder of them, a list of those, or ``{name: source}``."""
    if not (named := _name_sources(noisy_qrels, notes)):
        return ()
    if len(named) > (most := min(MAX_SOURCES, MAX_SOURCE_CANDIDATE_PAIRS // runs.n_candidates)):
        raise InputError(
            f"There are {len(named):,} sources of noisy qrels, and these runs allow {most}. "
            "Combine them with 'crowdgrade fit', and give its items.csv."
        )
    ids = runs.identify()
    items, sources = ids["query_id"] + ":" + ids["doc_id"], []
    for name in sorted(named):
        labels, where = _read_labels(named[name], name, notes)
        label = _line_up(labels, where, items, notes)
        if np.nanmax(label) - (lowest := np.nanmin(label)) < 1e-9:
            notes.append(
                f"{where} was left out: every label is {lowest:g}. A source needs both relevant "
                "documents and others."
            )
            continue
        label = on_human_scale(label, qrels, where, notes)
        sources.append(Source(name, label, qrels.relevant_from - 0.5))
    return tuple(sources)


def _name_sources(given: Any, notes: list[str]) -> dict[str, Any]:
    if given is None:
        return {}
    pairs: list[tuple[str, Any]] = []
    if isinstance(given, Mapping) and all(map(_is_whole_source, given.values())):
        pairs = [(str(name), source) for name, source in given.items()]
    else:
        several = isinstance(given, list | tuple) and all(map(_is_whole_source, given))
        for place, source in enumerate(given if several else [given], start=1):
            if isinstance(source, str | os.PathLike):
                pairs += [(_name_of(file), file) for file in _files_of(as_path(source), notes)]
            else:
                pairs.append((f"source {place}", source))
    names = pd.Index([name for name, _ in pairs])
    if names.has_duplicates:
        raise InputError(
            f"Two sources of noisy qrels are named {quote(names[names.duplicated()][0])}. "
            "Rename or leave out one."
        )
    return dict(pairs)


def _is_whole_source(value: Any) -> bool:
    """Tell a source from one topic's ``{document: grade}``, or from one of ir_measures' tuples."""
    if isinstance(value, Mapping):
        return any(isinstance(inner, Mapping) for inner in value.values())
    return isinstance(value, _WHOLE_SOURCE | list)


def _name_of(file: Path) -> str:
    """A crowd fit is named after its folder, since each one's file is items.csv."""
    name = file.absolute().parent.name if file.name == "items.csv" else judge_name(file)
    return os.fsencode(name).decode(errors="replace")


def _files_of(path: Path, notes: list[str]) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    entries = entries_of(path)
    if path / "items.csv" in entries and path / "fit.nc" in entries:
        return [path / "items.csv"]
    aside = [
        e for e in entries if e.is_dir() or judge_name(e).lower().startswith(("readme", "licen"))
    ]
    if aside:
        notes.append(f"Skipped {some(entry.name for entry in aside)} in {quote(path.name)}.")
    if len(aside) == len(entries):
        raise InputError(f"The folder {path} holds no noisy qrels. Give it a file for each judge.")
    return [entry for entry in entries if entry not in aside]


def _read_labels(source: Any, name: str, notes: list[str]) -> tuple[pd.Series, str]:
    """The labels by ``query_id:doc_id``, as a crowd fit names its items, and where they were."""
    if table := _items_table(source):
        items, value = _expected_grades(table)
        table = replace(table, name=f"noisy qrels {quote(name)}")
    else:
        topic, document, value, table = read_rows(source, QRELS, f"noisy qrels {quote(name)}")
        items = topic.to_pandas() + ":" + document.to_pandas()
    notes += [f"{table.name}: {note}" for note in table.notes]
    if len(wrong := np.flatnonzero(np.abs(value) > MAX_GRADE)):
        raise InputError(
            f"{table.locate(wrong[0])}: the relevance {value[wrong[0]]:g} is not a "
            "grade. Write a small number, such as 0 for not relevant and 1 for relevant."
        )
    # Negative labels are codes, unless they are the lower part of a scale.
    negative, others = set(value[value < 0]), set(value[value >= 0])
    coded = len(others) > 1 and (len(negative) == 1 or negative <= {UNJUDGED, JUNK})
    marked = coded & (value == UNJUDGED)
    missing = without_grade(np.isnan(value), marked, table, "unlabelled", notes)
    return pd.Series(value.clip(0) if coded else value, items)[~missing], table.name


def _items_table(source: Any) -> Table | None:
    """The source as a table, if it is the items of a crowd fit."""
    try:
        table = read_table(source)
    except InputError:
        if isinstance(source, Path) and source.name == "items.csv":
            raise
        return None  # the reader of qrels may make sense of it
    return table if {"item", "grade", "expected"} <= set(map(plain, table.columns)) else None


def _expected_grades(table: Table) -> tuple[pd.Series, Floats]:
    """A fit counts three or more words from 1, where qrels count from 0."""
    names = [plain(name) for name in table.columns]
    item, grade, expected = (
        table.cells.iloc[:, names.index(name)] for name in ("item", "grade", "expected")
    )
    value = pd.to_numeric(expected.astype(str).str.replace(",", "."), errors="coerce")
    if len(wrong := np.flatnonzero(value.isna() | is_blank(item))):
        raise InputError(
            f"{table.locate(wrong[0])}: expected an item and its expected grade, found "
            f"{some([item.iloc[wrong[0]], expected.iloc[wrong[0]]])}. Mend or remove the line."
        )
    in_words = not all(map(is_number, grade[~is_blank(grade)].unique()))
    return item.astype(str), value.to_numpy(float) - (in_words and value.max() > 1 + 1e-6)


def _line_up(labels: pd.Series, where: str, items: pd.Series, notes: list[str]) -> Floats:
    if labels.empty:
        raise InputError(f"There are no labels in {where}. Fill it in, or leave it out.")
    if labels.index.has_duplicates:
        repeated = labels.index[labels.index.duplicated()].unique()
        notes.append(
            f"{where} labels {count(len(repeated), 'document')} more than once: "
            f"{some(repeated, 3)}. The mean counts."
        )
        labels = labels.groupby(level=0).mean()
    position = labels.index.get_indexer(items)
    unknown = labels.index.delete(position[position >= 0])
    if len(unknown) == len(labels):
        raise InputError(
            f"No document of {where} ({some(unknown, 3)}) is in the runs ({some(items[:3])}). "
            "Use the same ids: they are text, and a crowd fit's item is query_id:doc_id."
        )
    if len(unknown):
        notes.append(
            f"{len(unknown):,} of {len(labels):,} documents in {where} are in no run, and were "
            f"left out: {some(unknown, 3)}."
        )
    return np.where(position >= 0, labels.to_numpy()[position], np.nan)
