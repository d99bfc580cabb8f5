"""The systems' ranked lists, in trec_eval's order, over one shared list of candidates."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.wording import quote, some
from crowdgrade.errors import InputError
from crowdgrade.io.retrieval import RUN, Rows, name_runs, read_rows

MAX_SYSTEMS = 2_000
MAX_RESULTS = 50_000_000
MAX_SYSTEM_TOPIC_PAIRS = 10_000_000


class Run(NamedTuple):
    """One system's results, sorted by topic and then by rank, which counts from 1."""

    topic: Ints
    candidate: Ints
    rank: Ints
    score: Floats


@dataclass(frozen=True, repr=False, eq=False)
class Runs:
    """What :func:`read_runs` returns. A candidate is a (topic, document) that some run holds.

    Attributes
    ----------
    systems, topics : pandas.Index
        Names, sorted as text.
    notes : tuple of str
        Warnings about the files.
    """

    systems: pd.Index
    topics: pd.Index
    notes: tuple[str, ...]
    results: tuple[Run, ...]
    documents: pa.Array  # distinct ids, sorted
    candidate_topic: Ints  # candidates are sorted by topic, then by document
    candidate_document: Ints

    @property
    def n_candidates(self) -> int:
        return len(self.candidate_topic)

    def identify(self, candidates: Ints | slice = slice(None)) -> pd.DataFrame:
        """The ``query_id`` and ``doc_id`` of these candidates."""
        documents = self.documents.take(self.candidate_document[candidates])
        topics = self.topics[self.candidate_topic[candidates]]
        return pd.DataFrame({"query_id": topics, "doc_id": documents.to_pandas()})

    def __repr__(self) -> str:
        return (
            f"<Runs: {len(self.systems):,} systems, {len(self.topics):,} topics, "
            f"{self.n_candidates:,} candidates>"
        )


def read_runs(runs: Any) -> Runs:
    """Read runs once, to rank them many times.

    Parameters
    ----------
    runs
        A TREC run file, a folder of them, or a list of either: a system is named by its file,
        less ``.gz``. Or a DataFrame with the columns ``system``, ``query_id``, ``doc_id`` and
        ``score``. Or a mapping from names to paths, DataFrames, ``{topic: {document: score}}``
        or ir_measures' tuples.

    Returns
    -------
    Runs
        Pass it to :func:`rank_systems` in place of the files.

    Examples
    --------
    >>> from crowdgrade import pseudo
    >>> pseudo.read_runs({"bm25": {"q1": {"a": 2.0, "b": 1.5}}, "dense": {"q1": {"b": 0.9}}})
    <Runs: 2 systems, 1 topics, 2 candidates>
    """
    if isinstance(runs, Runs):
        return runs
    notes: list[str] = []
    sources = name_runs(runs, notes)
    if len(sources) > MAX_SYSTEMS:
        raise InputError(f"There are {len(sources):,} runs. Give at most {MAX_SYSTEMS:,}.")
    tables, n_results = {}, 0
    for name in sorted(sources):
        tables[name] = rows = read_rows(sources[name], RUN, f"run {name!r}")
        notes += [f"{rows.table.name}: {note}" for note in rows.table.notes]
        n_results += len(rows.value)
        if n_results > MAX_RESULTS:
            raise InputError(
                f"With {rows.table.name} the runs pass {MAX_RESULTS:,} results. "
                "Keep fewer runs, or fewer documents a topic."
            )
    if not n_results:
        where = f" in {next(iter(tables.values())).table.name}" if tables else ""
        raise InputError(f"There are no results{where}. Give run files, or a folder of them.")
    return _assemble(tables, notes)


def _assemble(tables: dict[str, Rows], notes: list[str]) -> Runs:
    topics, topic = _sorted_codes([table.topic for table in tables.values()])
    if len(topics) * len(tables) > MAX_SYSTEM_TOPIC_PAIRS:
        raise InputError(
            f"{len(tables):,} runs × {len(topics):,} topics is over {MAX_SYSTEM_TOPIC_PAIRS:,}. "
            "Keep fewer of either, and check that the topic is the first field."
        )
    documents, document = _sorted_codes([table.document for table in tables.values()])
    pairs, candidate = _sorted_codes([pa.array(topic.astype(np.int64) * len(documents) + document)])
    candidate_topic, candidate_document = np.divmod(pairs.to_numpy(), len(documents))

    results, start = [], 0
    for table in tables.values():
        rows = slice(start, start := start + len(table.value))
        results.append(_put_in_order(table, topic[rows], candidate[rows], notes))
    systems = pd.Index(list(tables), name="system")
    topic_ids = pd.Index(topics.to_pylist(), name="query_id")
    notes += _warnings(dict(zip(systems, results, strict=True)), topic_ids)
    return Runs(
        systems=systems,
        topics=topic_ids,
        notes=tuple(notes),
        results=tuple(results),
        documents=documents,
        candidate_topic=candidate_topic,
        candidate_document=candidate_document,
    )


def _sorted_codes(columns: list[pa.Array]) -> tuple[pa.Array, Ints]:
    """The sorted distinct values of the joined columns, and each row's position among them."""
    encoded = pa.chunked_array(columns).dictionary_encode()
    distinct = encoded.chunks[-1].dictionary
    order = pc.sort_indices(distinct).to_numpy()
    position = np.empty(len(order), np.int32)
    position[order] = np.arange(len(order))
    return distinct.take(order), position[np.concatenate([c.indices for c in encoded.chunks])]


def _put_in_order(rows: Rows, topic: Ints, candidate: Ints, notes: list[str]) -> Run:
    # trec_eval holds scores in single precision, so scores that differ by less than that tie.
    largest = np.finfo(np.float32).max
    score = rows.value.clip(-largest, largest).astype(np.float32)
    order = np.lexsort((-score, topic))  # quick on a file that is nearly in order
    tie = np.cumsum(
        (np.diff(topic[order], prepend=0) != 0) | (np.diff(score[order], prepend=0) != 0)
    )
    order = order[np.argsort((tie << 32) - candidate[order], kind="stable")]
    repeated = pd.Index(candidate[order]).duplicated()
    if repeated.any():
        notes.append(
            f"{rows.table.locate(order[repeated].min())}: duplicate document ({repeated.sum():,} "
            "in this run). Each counts once, at its highest score."
        )
        order = order[~repeated]
    return Run(topic[order], candidate[order], position_in_topic(topic[order]), score[order])


def position_in_topic(topic: Ints) -> Ints:
    """Number the rows of each topic from 1. ``topic`` must be sorted."""
    sizes = np.bincount(topic)
    return (np.arange(1, len(topic) + 1) - (sizes.cumsum() - sizes)[topic]).astype(np.int32)


def _warnings(results: dict[str, Run], topics: pd.Index) -> list[str]:
    empty, flat, lacking, by_content = [], [], [], defaultdict(list)
    for name, run in results.items():
        if not len(run.topic):
            empty.append(quote(name))
            continue
        by_content[hashlib.sha256(run.candidate.tobytes()).digest()].append(quote(name))
        below_first = run.rank[1:] > 1
        if below_first.any() and not (run.score[1:] != run.score[:-1])[below_first].any():
            flat.append(quote(name))
        if len(missing := topics[np.bincount(run.topic, minlength=len(topics)) == 0]):
            lacking.append(f"{quote(name)} ({some(missing, 3)})")
    identical = [" = ".join(names) for names in by_content.values() if len(names) > 1]
    findings = {
        "Empty runs, which score 0": empty,
        "Runs whose scores are all equal, so that document ids alone set the order": flat,
        "Runs that lack topics, and score 0 on the missing ones": lacking,
        "Identical runs": identical,
    }
    return [
        f"{finding}: {some(names, 20, show=str)}." for finding, names in findings.items() if names
    ]
