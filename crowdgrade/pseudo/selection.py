"""Choosing the documents whose judgments are most informative about the systems' order."""

import numpy as np

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.pseudo.measures import (
    Judgments,
    Measure,
    none_above,
    normaliser,
    result_credit,
    sum_above,
)
from crowdgrade.pseudo.runs import Run, Runs, position_in_topic


def choose_candidates(
    runs: Runs, variance: Floats, judged: Bools, per_topic: int, rng: np.random.Generator
) -> Ints:
    """Draw unjudged candidates in proportion to the ``variance`` that each adds.

    Drawing, where taking the largest would be greedier, keeps the judged set varied enough for
    the relevance model to learn from. Gumbel keys make it a draw without replacement.
    """
    key = np.log(variance.clip(np.finfo(float).tiny)) + rng.gumbel(size=runs.n_candidates)
    unjudged = np.flatnonzero(~judged)
    order = unjudged[np.lexsort((-key[unjudged], runs.candidate_topic[unjudged]))]
    return order[position_in_topic(runs.candidate_topic[order]) <= min(per_topic, len(order))]


def leverage(runs: Runs, judgments: Judgments, measure: Measure) -> Floats:
    """For each candidate, the variance across systems of ∂measure/∂relevance, or ∂measure/∂gain.

    AP = sum of precisions / R, so its derivative is (direct − AP) / R, where ``direct`` is the
    derivative of the sum, and is 0 for a system that did not retrieve the candidate. The other
    measures have the direct part alone: nDCG's ideal ranking is held fixed.
    """
    n_topics = len(runs.topics)
    best = normaliser(judgments, measure, n_topics).clip(1e-12)
    # Sums over systems of (direct − AP) and its square, with the part that a topic shares apart.
    own, shared = np.zeros((2, runs.n_candidates)), np.zeros((2, n_topics))
    for whole in runs.results:
        run = Run._make(column[whole.rank <= (measure.cutoff or np.inf)] for column in whole)
        direct, ap = (
            _slope(run, judgments.relevance[run.candidate], measure.name),
            np.zeros(n_topics),
        )
        if measure.name == "AP":
            ap = np.bincount(run.topic, result_credit(run, judgments, "AP"), n_topics) / best
        own[:, run.candidate] += direct, direct * (direct - 2 * ap[run.topic])
        shared += -ap, ap**2
    mean, mean_square = (own + shared[:, runs.candidate_topic]) / len(runs.systems)
    # Where all systems move alike, the trace of the mean square left over favours early ranks.
    spread = mean_square - (1 - 1e-9) * mean**2
    return spread / best[runs.candidate_topic] ** 2


def _slope(run: Run, relevance: Floats, name: str) -> Floats:
    """The derivative of a topic's total credit with respect to each of its results."""
    if name == "nDCG":
        return 1 / np.log2(run.rank + 1)
    if name == "AP":
        return (1 + sum_above(relevance, run)) / run.rank + _sum_below(relevance / run.rank, run)
    if name == "RR":
        relevance = relevance.clip(max=1 - 1e-6)
        first = none_above(relevance, run) / run.rank
        return first - _sum_below(relevance * first, run) / (1 - relevance)
    return np.ones(len(relevance))


def _sum_below(values: Floats, run: Run) -> Floats:
    return np.bincount(run.topic, values)[run.topic] - sum_above(values, run) - values
