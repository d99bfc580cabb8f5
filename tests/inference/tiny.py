"""Problems small enough to solve exactly, and a tolerance from Monte Carlo error."""

from dataclasses import replace

import numpy as np
from arviz_stats.base import array_stats

from crowdgrade.data.ratings import from_codes
from crowdgrade.models.crowd import boundaries
from crowdgrade.models.crowd.spec import CrowdSpec

ANCHORED = ("anchored rank1", "anchored full-rank")
VARIANTS = ("dawid-skene", "rank1", "full-rank", "weighted mean", "pilot", *ANCHORED)

# Item, worker, grade. Two workers rate an item twice, once with the same grade.
_LABELS = [
    (0, 0, 0), (0, 1, 1), (1, 0, 2), (1, 1, 2), (1, 1, 1),
    (2, 0, 1), (3, 0, 2), (3, 0, 2), (3, 1, 0), (3, 1, 1),
]  # fmt: skip
RATINGS = from_codes([*"abcd"], ["w1", "w2"], ["low", "mid", "high"], tuple(np.array(_LABELS).T))
CONCENTRATIONS = {
    "worker_concentration": np.array([0.7, 1.6]),
    "item_concentration": np.array([0.5, 1.0, 2.0, 1.3]),
}


def tiny_spec(variant):
    """No setting is left at one, so a forgotten factor shows."""
    counts = np.zeros((2, 3, 3))
    counts[0] = 1.5 * np.eye(3)
    factors = {
        "dawid-skene": (),
        "rank1": boundaries.rank1(RATINGS),
        "full-rank": boundaries.full_rank(RATINGS),
        "weighted mean": boundaries.weighted_mean(RATINGS, np.array([0.8, 1.7])),
        "pilot": boundaries.weighted_median(RATINGS),
    }
    for name in ("rank1", "full-rank"):
        factors[f"anchored {name}"] = boundaries.anchored(
            factors[name], RATINGS, np.array([0.8, 1.7]), 0.15
        )
    spec = CrowdSpec(
        RATINGS,
        gold=np.array([-1, -1, 1, -1]),
        confusion_shape=np.array([[2.0, 1.0, 0.4], [0.9, 1.8, 0.8], [0.3, 1.1, 2.2]]),
        prior_counts=counts,
        boundaries=factors[variant],
        penalty=0.8,
        hinge_strength=0.6,
        prevalence=0.4,
        tuned=tuple(CONCENTRATIONS),
    )
    return replace(spec, shared_prevalence=variant in ("weighted mean", "anchored rank1"))


def concentrations(spec):
    return {name: CONCENTRATIONS[name] for name in spec.concentrations()}


def standard_errors(draws):
    """Return the Monte Carlo error of the mean of each column of one chain."""
    columns = np.asarray(draws, dtype=float).reshape(len(draws), -1).T
    return np.array([array_stats.mcse(x[None], method="mean") if x.std() else 0.0 for x in columns])


def deviations(draws, exact):
    """Return the largest distance between a mean and its exact value, in standard errors."""
    distance = np.abs(np.mean(draws, axis=0) - exact).ravel()
    return (distance / (standard_errors(draws) + 1e-9)).max()
