"""The K−1 boundaries that separate the grades.

Boundary t scores an item by adding one vote for each of its labels::

    f_t(R) = Σ_jd votes[j, d, t] R[j, d]

A variant is a way to write that table of votes as a product of factors. The declaration, the
sampler, prediction and the plots all work from the factors, so a new variant is one function.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

import numpy as np

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import label_cells, per_item

VOTE_DIMS = ("worker", "answer", "boundary")
FACTOR_NAMES = ("worker_weight", "label_score", "vote_weight")
_START_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class BoundaryFactor:
    """One factor of the table of votes.

    Attributes
    ----------
    name : str
        One of ``FACTOR_NAMES``.
    dims : tuple of str
        Some of ``VOTE_DIMS``, in that order.
    value : array
        Where sampling starts, or the constant itself.
    prior : {"normal", "sphere", "fixed"}
        ``normal`` is the penalty exp(−λ1 ‖·‖²). ``sphere`` is uniform over label scores of unit
        length, which removes the free scale of a product.
    pull : array, optional
        Centres the prior on ``value``. Weights then have the penalty exp(−(λ1 + pull)(· − value)²),
        and label scores the von Mises–Fisher density exp(−pull ‖· − value‖²).
    """

    name: str
    dims: tuple[str, ...]
    value: Floats
    prior: Literal["normal", "sphere", "fixed"] = "normal"
    anchor_strength: Floats | None = None

    @property
    def variable(self) -> str:
        """The model's free variable. A point on the sphere is a normal vector, scaled."""
        return f"{self.name}_raw" if self.prior == "sphere" else self.name

    def normal(self, penalty: float) -> tuple[Floats, Floats]:
        """Return each weight's prior mean, and the penalty on its squared distance from that."""
        zeros = np.zeros(self.value.shape)
        if self.anchor_strength is None:
            return zeros, zeros + penalty
        return self.value, zeros + penalty + self.anchor_strength

    def log_prior(self, scores: Any) -> Any:
        """Return the log prior of unit label scores, up to a constant, by boundary."""
        return (
            2
            * (0.0 if self.anchor_strength is None else self.anchor_strength)
            * (scores * self.value).sum(axis=0)
        )

    def at(self, point: Mapping[str, Any]) -> Floats:
        """Return the factor's value at a point of the model."""
        if self.prior == "fixed":
            return self.value
        value = point[self.variable]
        return value / np.linalg.norm(value, axis=0) if self.prior == "sphere" else value


Boundaries = tuple[BoundaryFactor, ...]


def spread(value: Any, dims: tuple[str, ...]) -> Any:
    """Give an array or a tensor all of ``VOTE_DIMS``, with length one where it has none."""
    return value[tuple(slice(None) if dim in dims else None for dim in VOTE_DIMS)]


def vote_table(boundaries: Boundaries, point: Mapping[str, Any], shape: tuple[int, ...]) -> Floats:
    """Multiply factors into a (worker, label, boundary) array."""
    values = (spread(factor.at(point), factor.dims) for factor in boundaries)
    return reduce(np.multiply, values, np.ones(shape))


def sides(n_grades: int) -> Floats:
    """Return sgn_t(k) as a (grade, boundary) array: +1 above the boundary and −1 below."""
    return np.where(np.arange(n_grades)[:, None] > np.arange(n_grades - 1), 1.0, -1.0)


def rank1(ratings: Ratings) -> Boundaries:
    """The paper's boundaries, f_t(R) = a_tᵀ R b_t, with ‖b_t‖ = 1."""
    weights = np.full((len(ratings.workers), len(ratings.scale) - 1), _START_WEIGHT)
    return (
        BoundaryFactor("worker_weight", ("worker", "boundary"), weights),
        BoundaryFactor("label_score", ("answer", "boundary"), _unit_sides(ratings), "sphere"),
    )


def full_rank(ratings: Ratings) -> Boundaries:
    """A free weight W_t[j, d] for every worker, label and boundary."""
    weights = np.tile(_START_WEIGHT * _unit_sides(ratings), (len(ratings.workers), 1, 1))
    return (BoundaryFactor("vote_weight", VOTE_DIMS, weights),)


def weighted_median(ratings: Ratings, weights: Floats | None = None) -> Boundaries:
    """Rank-1 boundaries with one weight a worker, given or free. A label votes for its side."""
    if weights is None:
        weight = BoundaryFactor(
            "worker_weight", ("worker",), np.full(len(ratings.workers), _START_WEIGHT)
        )
    else:
        weight = BoundaryFactor("worker_weight", ("worker",), weights, "fixed")
    return weight, BoundaryFactor(
        "label_score", ("answer", "boundary"), _unit_sides(ratings), "fixed"
    )


def weighted_mean(ratings: Ratings, precision: Floats) -> Boundaries:
    """Fixed rank-1 boundaries, halfway between grades, on the precision-weighted mean label.

    Inside the margin a score f is worth log-odds of 4f, and normal errors of this ``precision``
    give log-odds of Σ precision · distance. Hence the quarter.
    """
    grades = np.arange(len(ratings.scale))
    distance = grades[:, None] - (grades[:-1] + 0.5)
    return (
        BoundaryFactor("worker_weight", ("worker",), precision / 4, "fixed"),
        BoundaryFactor("label_score", ("answer", "boundary"), distance, "fixed"),
    )


def anchored(
    boundaries: Boundaries, ratings: Ratings, precision: Floats, anchor: float
) -> Boundaries:
    """Centre the prior of free boundaries on the median label, weighted by ``precision``.

    The hinge rewards any boundary that separates the items, and its reward grows with the data. So
    the prior grows too. A label whose vote moves by δ costs ``anchor`` · L · δ², where L counts its
    item's labels. If all L move together, that is ``anchor`` times the squared change in the
    item's score. Each factor pays this with the others at their centres, and label scores pay as
    if every label had moved.
    """
    n_workers, n_grades = len(ratings.workers), len(ratings.scale)
    crowding = per_item(ratings)[ratings.item_codes]
    cost = anchor * np.bincount(label_cells(ratings), crowding, n_workers * n_grades)
    cost = cost.reshape(n_workers, n_grades)
    weights = _START_WEIGHT * precision / precision[ratings.worker_codes].mean()
    scores, each = _unit_sides(ratings), np.ones(n_grades - 1)
    priors = {
        "worker_weight": (np.outer(weights, each), cost @ scores**2),
        "label_score": (scores, cost.sum(axis=1) @ weights**2 * each),
        "vote_weight": (np.multiply.outer(weights, scores), np.multiply.outer(cost, each)),
    }
    return tuple(
        replace(f, value=priors[f.name][0], anchor_strength=priors[f.name][1]) for f in boundaries
    )


def _unit_sides(ratings: Ratings) -> Floats:
    return sides(len(ratings.scale)) / np.sqrt(len(ratings.scale))
