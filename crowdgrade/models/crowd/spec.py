"""A crowd model as plain arrays, from which both its PyMC graph and its sampler are made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import median_grades
from crowdgrade.models.crowd.boundaries import Boundaries

Point = dict[str, Any]
_QUANTILES = (0.15, 0.85)


@dataclass(frozen=True, eq=False)
class CrowdSpec:
    """Everything that defines a crowd model.

    Attributes
    ----------
    gold : (item,) array
        The position on the scale of each known grade, and −1 elsewhere.
    confusion_shape : (grade, label) array
        Worker j's confusion rows have the prior Dirichlet(α_j · shape + prior_counts[j]).
    prior_counts : (worker, grade, label) array
    boundaries : tuple of Factor
        Empty for a model without boundaries.
    shared_prevalence : bool
        One learned distribution of grades for all items, in place of the paper's ω^i for each.
    penalty, hinge_strength : float
        λ1 and λ2.
    prevalence : float
        The concentration of the shared prevalence's Dirichlet prior.
    tuned, tuning_sweeps : tuple of str, int
        The concentrations to adapt before the chains start, and for how long.
    apart : bool
        Whether the priors can bring back a chain that starts far from the median labels.
    """

    ratings: Ratings
    gold: Ints
    confusion_shape: Floats
    prior_counts: Floats
    boundaries: Boundaries = ()
    shared_prevalence: bool = False
    penalty: float = 1.0
    hinge_strength: float = 1.0
    prevalence: float = 1.0
    tuned: tuple[str, ...] = ()
    tuning_sweeps: int = 0
    apart: bool = False

    @property
    def vote_shape(self) -> tuple[int, int, int]:
        n_grades = len(self.ratings.scale)
        return len(self.ratings.workers), n_grades, n_grades - 1

    @property
    def free_factors(self) -> Boundaries:
        return tuple(factor for factor in self.boundaries if factor.prior != "fixed")

    def concentrations(self) -> Point:
        """Return α and β before any tuning."""
        values = {"worker_concentration": np.ones(len(self.ratings.workers))}
        if not self.shared_prevalence:
            values["item_concentration"] = np.ones(len(self.ratings.items))
        return values

    def start(self, rng: np.random.Generator | None = None, place: float | None = None) -> Point:
        """Return grades and boundaries that agree with each item's median label.

        The start matters, because the hinge has a degenerate mode with nearly all items in one
        grade. With ``rng``, a tenth of the items start at one of their labels instead, and the
        boundaries are jittered. If chains may start ``apart``, all items start among their low or
        their high labels, as ``place`` runs from 0 to 1.
        """
        ratings = self.ratings
        grades, upper = median_grades(ratings)
        point = {factor.variable: factor.value for factor in self.free_factors}
        if rng is not None:
            if self.apart:
                grades = _far_grades(ratings, rng, rng.random() if place is None else place)
            else:
                grades = np.where(rng.random(len(grades)) < 0.5, grades, upper)
                chosen = rng.permutation(len(ratings))[: len(grades) // 10]
                grades[ratings.item_codes[chosen]] = ratings.grade_codes[chosen]
            point = {name: x * rng.uniform(0.8, 1.2, x.shape) for name, x in point.items()}
        return {"true_grade": np.where(self.gold >= 0, self.gold, grades), **point}


def _far_grades(ratings: Ratings, rng: np.random.Generator, place: float) -> Ints:
    """Return one quantile of each item's labels, with a random weight for each worker."""
    n_items, n_grades = len(ratings.items), len(ratings.scale)
    weight = rng.standard_exponential(len(ratings.workers))[ratings.worker_codes]
    cells = ratings.item_codes.astype(np.int64) * n_grades + ratings.grade_codes
    running = np.bincount(cells, weight, n_items * n_grades).reshape(-1, n_grades).cumsum(axis=1)
    return (running[:, :-1] < np.interp(place, (0, 1), _QUANTILES) * running[:, -1:]).sum(axis=1)
