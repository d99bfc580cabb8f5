"""Human judgments: reading them and lining them up with the runs' candidates."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.wording import some
from crowdgrade.errors import InputError
from crowdgrade.io.retrieval import QRELS, Rows, read_rows
from crowdgrade.io.table import Table
from crowdgrade.pseudo.runs import Runs

MAX_GRADE = 1_000_000
UNJUDGED = -1  # trec_eval's grade for a document that is in the pool, and has no judgment
JUNK = -2  # the TREC Web track's, for one that was judged to be spam


@dataclass(frozen=True)
class Qrels:
    """Judgments on the runs' topics.

    ``grade`` has an entry for each candidate, NaN if unjudged. ``unretrieved`` holds the
    ``query_id``, ``doc_id``, ``topic`` and ``grade`` of judged documents that are in no run: the
    relevant ones still count against every system's recall.
    """

    grade: Floats
    unretrieved: pd.DataFrame
    relevant_from: int

    @property
    def judged(self) -> Bools:
        return ~np.isnan(self.grade)

    @property
    def relevant(self) -> Bools:
        return self.grade >= self.relevant_from

    @property
    def unretrieved_topic(self) -> Ints:
        return self.unretrieved["topic"].to_numpy(int)

    @property
    def unretrieved_grade(self) -> Floats:
        return self.unretrieved["grade"].to_numpy(float)


def read_qrels(qrels: Any, runs: Runs, relevant_from: int, notes: list[str]) -> Qrels:
    """Read None, one source, or a list of paths and DataFrames in which later ones prevail."""
    several = isinstance(qrels, list | tuple) and all(
        isinstance(source, str | os.PathLike | pd.DataFrame) for source in qrels
    )
    sources = [] if qrels is None else qrels if several else [qrels]
    tables = [read_rows(source, QRELS, "qrels") for source in sources or [[]]]
    notes += [f"{rows.table.name}: {note}" for rows in tables for note in rows.table.notes]
    if sources and (empty := [rows.table.name for rows in tables if not len(rows.value)]):
        notes.append(f"There are no judgments in {some(empty, show=str)}.")
    rows = pd.concat([_graded_rows(table, notes) for table in tables], keys=range(len(tables)))
    rows = _drop_duplicates(rows, tables, notes)

    rows = rows.assign(topic=runs.topics.get_indexer(rows["query_id"]))
    if len(unknown := rows.loc[rows["topic"] < 0, "query_id"].unique()):
        if (rows["topic"] < 0).all():
            raise InputError(
                f"No topic of {some((each.table.name for each in tables), show=str)} "
                f"({some(unknown, 3)}) is in the runs ({some(runs.topics, 3)}). Use the same "
                "ids: they are text."
            )
        notes.append(f"Judged topics that are in no run were left out: {some(unknown)}.")
        rows = rows[rows["topic"] >= 0]

    candidate = _find_candidates(rows, runs)
    retrieved = candidate >= 0
    grade = np.full(runs.n_candidates, np.nan)
    grade[candidate[retrieved]] = rows["grade"][retrieved]
    if not retrieved.all():
        notes.append(
            f"{(~retrieved).sum():,} of {len(rows):,} judged documents are in no run: "
            f"{some(rows['doc_id'][~retrieved], 3)}. If they should be, check that their ids "
            "are unchanged; spreadsheets drop leading zeros."
        )
    if len(rows) and rows["grade"].max() < relevant_from:
        notes.append(f"No judged document is relevant: none has grade {relevant_from} or more.")
    return Qrels(grade, rows[~retrieved].reset_index(drop=True), relevant_from)


def _graded_rows(rows: Rows, notes: list[str]) -> pd.DataFrame:
    grade, blank = rows.value, np.isnan(rows.value)
    if len(wrong := np.flatnonzero(~blank & ((grade != grade.round()) | (abs(grade) > MAX_GRADE)))):
        raise InputError(
            f"{rows.table.locate(wrong[0])}: the relevance {grade[wrong[0]]:g} is not a grade. "
            "Write a small whole number, such as 0 for not relevant and 1 for relevant."
        )
    missing = without_grade(blank, grade == UNJUDGED, rows.table, "unjudged", notes)
    ids = {"query_id": rows.topic.to_pandas(), "doc_id": rows.document.to_pandas()}
    return pd.DataFrame({**ids, "grade": grade})[~missing]


def without_grade(blank: Bools, marked: Bools, table: Table, state: str, notes: list[str]) -> Bools:
    """Note the rows that are blank or are marked as unjudged, and return both."""
    for rows, what, advice in (
        (blank, "blank relevance", ""),
        (marked, f"relevance {UNJUDGED}", ", as in trec_eval. If they are not relevant, write 0"),
    ):
        if rows.any():
            notes.append(
                f"{table.locate(int(rows.argmax()))}: {what} ({rows.sum():,} in all). "
                f"These documents stay {state}{advice}."
            )
    return blank | marked


def _drop_duplicates(rows: pd.DataFrame, tables: list[Rows], notes: list[str]) -> pd.DataFrame:
    pair = ["query_id", "doc_id"]
    repeated = rows.duplicated(pair)
    changed = repeated & ~rows.duplicated()
    findings = {"with the same grade": repeated & ~changed, "with a conflicting grade": changed}
    for finding, found in findings.items():
        if found.any():
            source, row = found.idxmax()
            notes.append(
                f"{tables[source].table.locate(row)}: duplicate judgment {finding} "
                f"({found.sum():,} in all). The last one counts."
            )
    return rows.drop_duplicates(pair, keep="last").sort_values(pair)


def _find_candidates(rows: pd.DataFrame, runs: Runs) -> Ints:
    """Each row's position among the candidates, or -1."""
    if rows.empty:
        return np.empty(0, int)
    ids = pa.array(rows["doc_id"], runs.documents.type)
    document = pc.index_in(ids, runs.documents).fill_null(-1).to_numpy()
    known = runs.candidate_topic * len(runs.documents) + runs.candidate_document
    wanted = rows["topic"].to_numpy() * len(runs.documents) + document
    position = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return np.where((document >= 0) & (known[position] == wanted), position, -1)
