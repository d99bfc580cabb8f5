"""AP, nDCG@k, P@k and RR under fractional judgments, equal to trec_eval's under ordinary ones.

Documents are taken to be relevant independently. P@k and RR are then exact expectations, AP is
the expected sum of precisions over the expected number relevant, and nDCG uses expected gains.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.errors import InputError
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

    def __str__(self) -> str:
        return f"{self.name}@{self.cutoff}" if self.cutoff else self.name


class Judgments(NamedTuple):
    """Fractional judgments: first the candidates, then judged documents that are in no run."""

    topic: Ints
    relevance: Floats  # the probability of being relevant
    gain: Floats  # the expected grade


def complete_judgments(runs: Runs, qrels: Qrels, relevance: Floats) -> Judgments:
    """Put the human judgments in place, and estimates everywhere else."""
    grade = np.concatenate([qrels.grade, qrels.unretrieved_grade])
    judged, relevant = ~np.isnan(grade), grade >= qrels.relevant_from
    relevance = np.where(judged, relevant, np.pad(relevance, (0, len(qrels.unretrieved))))
    typical_gain = grade[relevant].mean() if relevant.any() else qrels.relevant_from
    gain = np.where(judged, grade.clip(0), relevance * typical_gain)
    topic = np.concatenate([runs.candidate_topic, qrels.unretrieved_topic])
    return Judgments(topic, relevance, gain)


def score_topics(runs: Runs, judgments: Judgments, measure: Measure) -> Floats:
    """The measure for each system (rows) on each topic (columns)."""
    n_topics, cutoff = len(runs.topics), measure.cutoff or np.inf
    best = _normaliser(judgments, measure, n_topics)
    sums = np.empty((len(runs.systems), n_topics))
    for system, run in enumerate(runs.results):
        credit = _credit(run, judgments, measure.name) * (run.rank <= cutoff)
        sums[system] = np.bincount(run.topic, credit, n_topics)
    return np.divide(sums, best, out=np.zeros_like(sums), where=best > 0)


def _credit(run: Run, judgments: Judgments, name: str) -> Floats:
    """What each result adds to its topic's measure, before normalising."""
    if name == "nDCG":
        return judgments.gain[run.candidate] / np.log2(run.rank + 1)
    relevance = judgments.relevance[run.candidate]
    if name == "AP":
        return relevance * (1 + sum_above(relevance, run)) / run.rank
    if name == "RR":
        none_so_far = pd.Series(1 - relevance).groupby(run.topic).cumprod().to_numpy()
        return relevance * np.where(run.rank == 1, 1, np.roll(none_so_far, 1)) / run.rank
    return relevance


def _normaliser(judgments: Judgments, measure: Measure, n_topics: int) -> Floats:
    if measure.name == "AP":
        return np.bincount(judgments.topic, judgments.relevance, n_topics).astype(float)
    if measure.name == "nDCG":
        ideal = np.lexsort((-judgments.gain, judgments.topic))
        rank = position_in_topic(judgments.topic[ideal])
        credit = judgments.gain[ideal] / np.log2(rank + 1) * (rank <= (measure.cutoff or np.inf))
        return np.bincount(judgments.topic[ideal], credit, n_topics).astype(float)
    return np.full(n_topics, measure.cutoff if measure.name == "P" else 1, dtype=float)


def sum_above(values: Floats, run: Run) -> Floats:
    """For each result, the sum of ``values`` over the better ranks of its topic."""
    before = values.cumsum() - values
    return before - before[np.arange(len(values)) - run.rank + 1]
