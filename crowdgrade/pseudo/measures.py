"""AP, nDCG@k, P@k and RR under fractional judgments, equal to trec_eval's under ordinary ones.

Documents are taken to be relevant independently. P@k and RR are then exact expectations, AP is
the expected sum of precisions over the expected number relevant, and nDCG is the expected DCG over
the ideal DCG of the expected number of documents at each grade.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.errors import InputError
from crowdgrade.pseudo.levels import GradeLevels
from crowdgrade.pseudo.qrels import Qrels
from crowdgrade.pseudo.runs import Run, Runs, position_in_topic

_NAMES = {"ap": "AP", "map": "AP", "ndcg": "nDCG", "p": "P", "rr": "RR", "mrr": "RR"}


@dataclass(frozen=True)
class Measure:
    """A measure, and the rank below which it ignores results."""

    name: str
    cutoff: int | None

    @classmethod
    def parse(cls, text: object) -> "Measure":
        match = re.fullmatch(r"([a-z]+)(?:@([1-9]\d{0,8}))?", str(text).strip().lower())
        if not match or match[1] not in _NAMES or match[0] == "p":
            raise InputError(
                f"Unknown measure {text!r}. Choose AP, nDCG or RR, each with an optional cutoff "
                "as in nDCG@10, or P with a cutoff as in P@10."
            )
        return cls(_NAMES[match[1]], int(match[2]) if match[2] else None)

    @property
    def graded(self) -> bool:
        """Whether grades matter, and not only which documents are relevant."""
        return self.name == "nDCG"

    def __str__(self) -> str:
        return f"{self.name}@{self.cutoff}" if self.cutoff else self.name


class Judgments(NamedTuple):
    """Fractional judgments: first the candidates, then judged documents that are in no run."""

    topic: Ints
    relevance: Floats  # the probability of being relevant
    gain: Floats  # the expected grade
    counts_by_grade: dict[float, Floats] | None = None  # how many reach it, in each topic


def complete_judgments(runs: Runs, qrels: Qrels, relevance: Floats) -> Judgments:
    """Put the human judgments in place, and estimates everywhere else."""
    grade = np.concatenate([qrels.grade, qrels.unretrieved_grade])
    judged, relevant = ~np.isnan(grade), grade >= qrels.relevant_from
    relevance = np.where(judged, relevant, np.pad(relevance, (0, len(qrels.unretrieved))))
    typical_gain = grade[relevant].mean() if relevant.any() else qrels.relevant_from
    gain = np.where(judged, grade.clip(0), relevance * typical_gain)
    topic = np.concatenate([runs.candidate_topic, qrels.unretrieved_topic])
    return Judgments(topic, relevance, gain)


def graded_judgments(runs: Runs, qrels: Qrels, levels: GradeLevels, at_least: Floats) -> Judgments:
    """The same, from each candidate's probability of reaching each level of grades."""
    topic, relevance, gain, _ = complete_judgments(runs, qrels, at_least[levels.cut - 1])
    unjudged = np.flatnonzero(~qrels.judged)
    reaching = np.vstack([np.ones(len(unjudged)), at_least[:, unjudged]])
    gain[unjudged] = 0
    counts_by_grade: dict[float, Any] = {}
    for grade in np.union1d(gain, levels.gains):
        counts_by_grade[grade] = np.bincount(topic, gain >= grade, len(runs.topics))
        if (level := np.searchsorted(levels.gains, grade)) < len(reaching):
            counts_by_grade[grade] += np.bincount(
                topic[unjudged], reaching[level], len(runs.topics)
            )
    gain[unjudged] = np.diff(levels.gains, prepend=0) @ reaching
    return Judgments(topic, relevance, gain, counts_by_grade)


def score_topics(runs: Runs, judgments: Judgments, measure: Measure) -> Floats:
    """The measure for each system (rows) on each topic (columns)."""
    n_topics, cutoff = len(runs.topics), measure.cutoff or np.inf
    best = normaliser(judgments, measure, n_topics)
    sums = np.empty((len(runs.systems), n_topics))
    for system, run in enumerate(runs.results):
        credit = result_credit(run, judgments, measure.name) * (run.rank <= cutoff)
        sums[system] = np.bincount(run.topic, credit, n_topics)
    return np.divide(sums, best, out=np.zeros_like(sums), where=best > 0)


class WholeGradeScorer:
    """:func:`score_topics` for many sets of whole grades: it visits only the results that count."""

    def __init__(self, runs: Runs, qrels: Qrels, measure: Measure) -> None:
        self._qrels, self._measure = qrels, measure
        self._shape = len(runs.systems), len(runs.topics)
        self._topic = np.concatenate([runs.candidate_topic, qrels.unretrieved_topic])
        columns = []
        for system, run in enumerate(runs.results):
            kept = run.rank <= (measure.cutoff or np.inf)
            cell = system * len(runs.topics) + run.topic[kept]
            columns.append((cell, run.candidate[kept], run.rank[kept]))
        self._cell, self._candidate, self._rank = map(np.concatenate, zip(*columns, strict=True))

    def __call__(self, grade: Floats) -> Floats:
        """Systems × topics, given a grade for every candidate."""
        gain = np.concatenate([grade, self._qrels.unretrieved_grade]).clip(0)
        relevant, measure = gain >= self._qrels.relevant_from, self._measure
        found = np.flatnonzero((gain > 0 if measure.graded else relevant).take(self._candidate))
        cell, rank = self._cell[found], self._rank[found]
        if measure.graded:
            credit = gain[self._candidate[found]] / np.log2(rank + 1)
        elif measure.name == "P":
            credit = np.ones(len(found))
        else:
            count = position_in_topic(cell)
            credit = (count if measure.name == "AP" else count == 1) / rank
        sums = np.bincount(cell, credit, np.prod(self._shape)).reshape(self._shape)
        best = normaliser(Judgments(self._topic, relevant * 1.0, gain), measure, self._shape[1])
        return np.divide(sums, best, out=np.zeros(self._shape), where=best > 0)


def result_credit(run: Run, judgments: Judgments, name: str) -> Floats:
    """What each result adds to its topic's measure, before normalising."""
    if name == "nDCG":
        return judgments.gain[run.candidate] / np.log2(run.rank + 1)
    relevance = judgments.relevance[run.candidate]
    if name == "AP":
        return relevance * (1 + sum_above(relevance, run)) / run.rank
    if name == "RR":
        return relevance * none_above(relevance, run) / run.rank
    return relevance


def normaliser(judgments: Judgments, measure: Measure, n_topics: int) -> Floats:
    if measure.name == "AP":
        return np.bincount(judgments.topic, judgments.relevance, n_topics).astype(float)
    if measure.name == "nDCG":
        return _ideal_dcg(judgments, measure.cutoff or np.inf, n_topics)
    return np.full(n_topics, measure.cutoff if measure.name == "P" else 1, dtype=float)


def _ideal_dcg(judgments: Judgments, cutoff: float, n_topics: int) -> Floats:
    if judgments.counts_by_grade:
        counts = np.minimum(list(judgments.counts_by_grade.values()), cutoff)
        places = np.arange(int(counts.max()) + 2)
        filled = np.interp(counts, places, np.cumsum([0, *1 / np.log2(places[1:] + 1)]))
        return np.diff(list(judgments.counts_by_grade), prepend=0) @ filled
    useful = np.flatnonzero(judgments.gain > 0)
    ideal = useful[np.lexsort((-judgments.gain[useful], judgments.topic[useful]))]
    rank = position_in_topic(judgments.topic[ideal])
    credit = judgments.gain[ideal] / np.log2(rank + 1) * (rank <= cutoff)
    return np.bincount(judgments.topic[ideal], credit, n_topics).astype(float)


def sum_above(values: Floats, run: Run) -> Floats:
    """For each result, the sum of ``values`` over the better ranks of its topic."""
    before = values.cumsum() - values
    return before - before[np.arange(len(values)) - run.rank + 1]


def none_above(relevance: Floats, run: Run) -> Floats:
    """For each result, the probability that nothing at a better rank of its topic is relevant."""
    none_so_far = pd.Series(1 - relevance).groupby(run.topic).cumprod().to_numpy()
    return np.where(run.rank == 1, 1, np.roll(none_so_far, 1))
