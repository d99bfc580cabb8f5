"""The systems' ranked lists, in trec_eval's order, over one shared list of candidates."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.errors import InputError
from crowdgrade.pseudo.notes import listed
from crowdgrade.pseudo.tables import RUN, Table, read_table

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
        Oddities met while reading.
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
    """
    if isinstance(runs, Runs):
        return runs
    notes: list[str] = []
    sources = _name_sources(runs, notes)
    if len(sources) > MAX_SYSTEMS:
        raise InputError(f"There are {len(sources):,} runs. Give at most {MAX_SYSTEMS:,}.")
    tables, n_results = {}, 0
    for name in sorted(sources):
        tables[name] = read_table(sources[name], RUN, f"run {name!r}", notes)
        n_results += len(tables[name].value)
        if n_results > MAX_RESULTS:
            raise InputError(
                f"With {tables[name].source} the runs pass {MAX_RESULTS:,} results. "
                "Keep fewer runs, or fewer documents a topic."
            )
    if not n_results:
        where = f" in {listed(table.source for table in tables.values())}" if tables else ""
        raise InputError(f"There are no results{where}. Give run files, or a folder of them.")
    return _assemble(tables, notes)


def _name_sources(runs: Any, notes: list[str]) -> dict[str, Any]:
    if isinstance(runs, pd.DataFrame):
        if "system" not in runs or runs["system"].isna().any():
            raise InputError(
                "One DataFrame of runs needs a 'system' column with no blanks. "
                "Add it, or pass {name: DataFrame}. A plain score matrix goes to run_em."
            )
        runs = dict(iter(runs.groupby("system", observed=True, sort=False)))
    if isinstance(runs, Mapping):
        pairs = [(str(name), run) for name, run in runs.items()]
    else:
        paths = [runs] if isinstance(runs, str) or not isinstance(runs, Iterable) else list(runs)
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError(
                "Give runs as paths, as {name: DataFrame} or as one DataFrame with a 'system' "
                "column. A plain score matrix goes to run_em."
            )
        files = [file for path in paths for file in _files_in(Path(path), notes)]
        pairs = [(_system_name(file), file) for file in files]
    sources: dict[str, Any] = {}
    for name, source in pairs:
        if name in sources:
            both = f" ({sources[name]} and {source})" if isinstance(source, Path) else ""
            raise InputError(f"Two runs are named {name!r}{both}. Rename or leave out one.")
        sources[name] = source
    return sources


def _system_name(file: Path) -> str:
    return os.fsencode(file.name).decode(errors="replace").removesuffix(".gz")


def _files_in(path: Path, notes: list[str]) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    try:
        visible = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if folders := [entry.name for entry in visible if entry.is_dir()]:
        notes.append(f"Folders inside {path} were not read: {listed(folders)}.")
    if not (files := [entry for entry in visible if not entry.is_dir()]):
        raise InputError(f"The folder {path} holds no run files. Give the folder that does.")
    return files


def _assemble(tables: dict[str, Table], notes: list[str]) -> Runs:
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
    notes += _oddities(dict(zip(systems, results, strict=True)), topic_ids)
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


def _put_in_order(table: Table, topic: Ints, candidate: Ints, notes: list[str]) -> Run:
    # trec_eval holds scores in single precision, so scores that differ by less than that tie.
    largest = np.finfo(np.float32).max
    score = table.value.clip(-largest, largest).astype(np.float32)
    order = np.lexsort((-score, topic))  # quick on a file that is nearly in order
    tie = np.cumsum(
        (np.diff(topic[order], prepend=0) != 0) | (np.diff(score[order], prepend=0) != 0)
    )
    order = order[np.argsort((tie << 32) - candidate[order], kind="stable")]
    repeated = pd.Index(candidate[order]).duplicated()
    if repeated.any():
        notes.append(
            f"{table.place(order[repeated].min())}: duplicate document ({repeated.sum():,} in "
            "this run). Each counts once, at its highest score."
        )
        order = order[~repeated]
    return Run(topic[order], candidate[order], position_in_topic(topic[order]), score[order])


def position_in_topic(topic: Ints) -> Ints:
    """Number the rows of each topic from 1. ``topic`` must be sorted."""
    sizes = np.bincount(topic)
    return (np.arange(1, len(topic) + 1) - (sizes.cumsum() - sizes)[topic]).astype(np.int32)


def _oddities(results: dict[str, Run], topics: pd.Index) -> list[str]:
    empty, flat, lacking, by_content = [], [], [], defaultdict(list)
    for name, run in results.items():
        if not len(run.topic):
            empty.append(name)
            continue
        by_content[hashlib.sha256(run.candidate.tobytes()).digest()].append(name)
        below_first = run.rank[1:] > 1
        if below_first.any() and not (run.score[1:] != run.score[:-1])[below_first].any():
            flat.append(name)
        if len(missing := topics[np.bincount(run.topic, minlength=len(topics)) == 0]):
            lacking.append(f"{name} ({listed(missing, 3)})")
    identical = [" = ".join(names) for names in by_content.values() if len(names) > 1]
    findings = {
        "Empty runs, which score 0": empty,
        "Runs whose scores are all equal, so that document ids alone set the order": flat,
        "Runs that lack topics, and score 0 on the missing ones": lacking,
        "Identical runs": identical,
    }
    return [f"{finding}: {listed(names, 20)}." for finding, names in findings.items() if names]
