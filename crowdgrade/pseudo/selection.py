"""Choosing the documents whose judgments would say most about the order of the systems."""

import numpy as np

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.pseudo.measures import Judgments, sum_above
from crowdgrade.pseudo.runs import Runs, position_in_topic


def choose_candidates(
    runs: Runs, judgments: Judgments, judged: Bools, per_topic: int, rng: np.random.Generator
) -> Ints:
    """Draw unjudged candidates in proportion to the variance they add to differences in AP.

    Drawing, where taking the largest would be greedier, keeps the judged set varied enough for
    the relevance model to learn from. Gumbel keys make it a draw without replacement.
    """
    relevance = judgments.relevance[: runs.n_candidates]
    # The most popular document has a consensus of 1, which is not certainty.
    variance = relevance * (1 - relevance.clip(max=0.95)) * leverage(runs, judgments)
    key = np.log(variance.clip(np.finfo(float).tiny)) + rng.gumbel(size=runs.n_candidates)
    unjudged = np.flatnonzero(~judged)
    order = unjudged[np.lexsort((-key[unjudged], runs.candidate_topic[unjudged]))]
    return order[position_in_topic(runs.candidate_topic[order]) <= min(per_topic, len(order))]


def leverage(runs: Runs, judgments: Judgments) -> Floats:
    """For each candidate, the variance across systems of ∂AP/∂relevance.

    AP = sum of precisions / R, so the derivative is (direct − AP) / R, where ``direct`` is the
    derivative of the sum, and is 0 for a system that did not retrieve the candidate.
    """
    n_topics = len(runs.topics)
    n_relevant = np.bincount(judgments.topic, judgments.relevance, n_topics).clip(1e-12)
    # Sums over systems of (direct − AP) and its square, with the part that a topic shares apart.
    own, shared = np.zeros((2, runs.n_candidates)), np.zeros((2, n_topics))
    for run in runs.results:
        relevance = judgments.relevance[run.candidate]
        precision = (1 + sum_above(relevance, run)) / run.rank
        ap = np.bincount(run.topic, relevance * precision, n_topics) / n_relevant
        lift = relevance / run.rank
        lift_below = np.bincount(run.topic, lift)[run.topic] - sum_above(lift, run) - lift
        direct = precision + lift_below
        own[:, run.candidate] += direct, direct * (direct - 2 * ap[run.topic])
        shared += -ap, ap**2
    mean, mean_square = (own + shared[:, runs.candidate_topic]) / len(runs.systems)
    # Where all systems move alike, the trace of the mean square left over favours early ranks.
    spread = mean_square - (1 - 1e-9) * mean**2
    return spread / n_relevant[runs.candidate_topic] ** 2
