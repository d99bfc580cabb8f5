"""The compiled sampler of G-CrowdSVM. ``crowdsvm`` states the model."""

import math
from typing import NamedTuple

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.inference.compiling import kernel


class Ballots(NamedTuple):
    """The labels, grouped into one ballot for each (worker, item) pair and sorted by worker."""

    starts: Ints  # worker j's ballots are starts[j]:starts[j + 1]
    item: Ints
    votes: Floats  # (ballot, grade) counts


class Hinge(NamedTuple):
    """The potential's constants, c and ℓ."""

    cost: float
    margin: float


def group_ballots(ratings: Ratings) -> Ballots:
    """Group the labels by worker, then by item."""
    n_items = len(ratings.items)
    keys = ratings.worker_codes.astype(np.int64) * n_items + ratings.item_codes
    pairs, ballot = np.unique(keys, return_inverse=True)
    votes = np.zeros((len(pairs), len(ratings.scale)), dtype=np.float32)
    np.add.at(votes, (ballot, ratings.grade_codes), 1)
    starts = np.searchsorted(pairs // n_items, np.arange(len(ratings.workers) + 1))
    return Ballots(starts, pairs % n_items, votes)


@kernel()
def update_weights(
    rng: np.random.Generator,
    weights: Floats,
    scores: Floats,
    true_grade: Ints,
    ballots: Ballots,
    hinge: Hinge,
) -> None:
    """Slice-sample each worker's weight in turn, keeping the (item, grade) scores in step."""
    for worker in range(len(weights)):
        own = slice(ballots.starts[worker], ballots.starts[worker + 1])
        item, votes = ballots.item[own], ballots.votes[own]
        # Gathered once, so that the repeated evaluations below read memory in order.
        leads, slopes = _rival_leads(scores, true_grade, item, votes, hinge.margin)
        weight = weights[worker]

        level = _log_density(0.0, weight, leads, slopes, hinge.cost) - rng.standard_exponential()
        # Any width that ignores the state is valid. This one tracks the conditional's spread.
        width = 6.0 / math.sqrt(1.0 + 0.25 * hinge.cost * len(item))
        lower = -width * rng.random()
        upper = lower + width
        step = rng.uniform(lower, upper)
        while _log_density(step, weight, leads, slopes, hinge.cost) < level:
            lower, upper = (step, upper) if step < 0.0 else (lower, step)
            step = rng.uniform(lower, upper)

        weights[worker] += step
        for ballot in range(len(item)):
            for grade in range(votes.shape[1]):
                scores[item[ballot], grade] += step * votes[ballot, grade]


@kernel()
def _rival_leads(
    scores: Floats, true_grade: Ints, item: Ints, votes: Floats, margin: float
) -> tuple[Floats, Floats]:
    """Return how far each (ballot, grade) intrudes on the margin, and the slope in the weight."""
    leads, slopes = np.empty(votes.shape), np.empty(votes.shape)
    for ballot, i in enumerate(item):
        truth = true_grade[i]
        for grade in range(votes.shape[1]):
            leads[ballot, grade] = margin + scores[i, grade] - scores[i, truth]
            slopes[ballot, grade] = votes[ballot, grade] - votes[ballot, truth]
        leads[ballot, truth] = 0.0
    return leads, slopes


@kernel(fastmath=True)
def _log_density(step: float, weight: float, leads: Floats, slopes: Floats, cost: float) -> float:
    """Evaluate a weight's conditional, up to a constant, ``step`` away from its present value."""
    loss = 0.0
    for ballot in range(len(leads)):
        worst = 0.0
        for grade in range(leads.shape[1]):
            worst = max(worst, leads[ballot, grade] + step * slopes[ballot, grade])
        loss += worst
    return -0.5 * (weight + step) ** 2 - 2.0 * cost * loss


@kernel()
def grade_conditionals(evidence: Floats, scores: Floats, hinge: Hinge) -> Floats:
    """Combine each (item, grade) log-likelihood with the hinge that the grade would incur."""
    probabilities = np.empty_like(evidence)
    n_items, n_grades = evidence.shape
    for i in range(n_items):
        best = second = peak = -np.inf
        for grade in range(n_grades):
            second = max(second, min(best, scores[i, grade]))
            best = max(best, scores[i, grade])
        for grade in range(n_grades):
            rival = second if scores[i, grade] == best else best
            loss = max(0.0, hinge.margin + rival - scores[i, grade])
            probabilities[i, grade] = evidence[i, grade] - 2.0 * hinge.cost * loss
            peak = max(peak, probabilities[i, grade])
        total = 0.0
        for grade in range(n_grades):
            probabilities[i, grade] = math.exp(probabilities[i, grade] - peak)
            total += probabilities[i, grade]
        for grade in range(n_grades):
            probabilities[i, grade] /= total
    return probabilities
