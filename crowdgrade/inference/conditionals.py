"""The model's conditional distributions, as functions of a point and a random generator.

A point maps the model's variables, and the concentrations α and β, to their values. Each ``draw``
method returns the new values and leaves the point alone.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from threading import get_ident

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.tallies import draw_categories
from crowdgrade.errors import InputError
from crowdgrade.inference import grade_kernels as kernels
from crowdgrade.inference.boundary_updates import BoundaryOptimizer, BoundarySampler
from crowdgrade.inference.collapsed import redraw_grades
from crowdgrade.inference.evidence import Evidence, normalise
from crowdgrade.models.crowd.spec import CrowdSpec, Point

Update = Callable[[np.random.Generator, Point], Point]
_BOUNDARY_UPDATES = {"sample": BoundarySampler, "optimize": BoundaryOptimizer}
_INITIAL_SWEEPS = 40


class Conditionals:
    """The blocks of the Gibbs sampler for one model."""

    def __init__(self, spec: CrowdSpec, boundaries: str = "sample") -> None:
        check_boundaries(boundaries)
        self.spec = spec
        self.evidence = Evidence(spec.ratings)
        self.draw_boundaries = _BOUNDARY_UPDATES[boundaries](spec, self.evidence)
        self._grades = np.eye(self.evidence.n_grades)
        self._counted: dict[int, tuple[Ints, Floats]] = {}

    def start(self, rng: np.random.Generator, place: float | None = None) -> Point:
        """Return a chain's first grades and boundaries. ``place`` is as for ``CrowdSpec.start``.

        The weights warm up first, with any unanchored label scores fixed. Scores that move while
        every worker still counts alike can fall into a poor mode, which a chain seldom leaves.
        """
        spec, point = self.spec, self.spec.start(rng, place)
        if all(f.prior != "sphere" or f.anchor_strength is not None for f in spec.boundaries):
            return point
        fixed = [replace(f, prior="fixed") if f.prior == "sphere" else f for f in spec.boundaries]
        initial = Conditionals(replace(spec, boundaries=tuple(fixed)))
        return point | initial.sweep(rng, point | spec.concentrations(), _INITIAL_SWEEPS)

    def confusion_parameters(self, point: Point) -> Floats:
        """Return the Dirichlet parameters of eq. 1."""
        prior = point["worker_concentration"][:, None, None] * self.spec.confusion_shape
        return prior + self.spec.prior_counts + self._counts(point["true_grade"])

    def _counts(self, grades: Ints) -> Floats:
        """Count the labels, unless this thread just has: a sweep needs the same counts as the draw
        of the confusion matrices before it."""
        last = self._counted.get(thread := get_ident())
        if last is None or not np.array_equal(last[0], grades):
            last = self._counted[thread] = grades.copy(), self.evidence.counts(grades)
        return last[1]

    def difficulty_parameters(self, point: Point) -> Floats:
        """Return the Dirichlet parameters of eq. 2."""
        return point["item_concentration"][:, None] + self._grades[point["true_grade"]]

    def prevalence_parameters(self, point: Point) -> Floats:
        """Return the Dirichlet parameters of the distribution of grades."""
        return self.spec.prevalence + np.bincount(point["true_grade"], minlength=len(self._grades))

    def grade_probabilities(self, point: Point) -> tuple[Floats, Floats]:
        """Return each item's grade probabilities, and its log density with z summed out.

        Where the point has no ω it is integrated out, which leaves all grades equally likely.
        """
        prior = point.get("prevalence", point.get("item_difficulty"))
        weights = self.evidence.log_likelihood(point["confusion"], prior)
        return normalise(weights + self.log_potential(self.draw_boundaries.scores(point)))

    def add_probabilities(self, point: Point, sums: Floats) -> float:
        """Add a posterior draw's grade probabilities to ``sums``, and return its log density.

        This is a quicker :meth:`grade_probabilities`, with each item's ω integrated out.
        """
        if self.spec.free_factors:
            potential, shift = _relative(self.log_potential(self.draw_boundaries.scores(point)))
        else:
            potential, shift = self._fixed
        given = point["confusion"], point.get("prevalence"), potential
        return float(self.evidence.weigh(*given, sums).sum()) + shift

    def draw_confusion(self, rng: np.random.Generator, point: Point) -> Point:
        return {"confusion": draw_dirichlet(rng, self.confusion_parameters(point))}

    def draw_difficulty(self, rng: np.random.Generator, point: Point) -> Point:
        return {"item_difficulty": draw_dirichlet(rng, self.difficulty_parameters(point))}

    def draw_prevalence(self, rng: np.random.Generator, point: Point) -> Point:
        return {"prevalence": draw_dirichlet(rng, self.prevalence_parameters(point))}

    def draw_true_grade(self, rng: np.random.Generator, point: Point) -> Point:
        """Draw all grades at once, given everything else."""
        return {"true_grade": draw_categories(rng, self.grade_probabilities(point)[0])}

    def sweep(self, rng: np.random.Generator, point: Point, sweeps: int = 1) -> Point:
        """Update the boundaries and the grades in turn, with every Dirichlet integrated out.

        The Dirichlets must be drawn afresh before anything is conditioned on them again.
        """
        new = {"true_grade": point["true_grade"].astype(np.int64)}
        parameters = self.confusion_parameters(point)
        counts = np.ascontiguousarray(parameters.transpose(0, 2, 1)).reshape(-1, len(self._grades))
        totals = np.ascontiguousarray(np.einsum("jkd->jk", parameters))
        state = (new["true_grade"], self.evidence.labels, counts, totals)
        learning = 1 / self.spec.prevalence if self.spec.shared_prevalence else 0.0
        settings = (tuple(range(len(self._grades))), learning)
        if not self.spec.free_factors:
            redraw_grades(rng, *state, self._fixed[0], *settings, sweeps)
            return new
        scores = self.draw_boundaries.scores(point)
        for _ in range(sweeps):
            moved, scores = self.draw_boundaries.move(rng, point | new, scores)
            new |= moved
            redraw_grades(rng, *state, _relative(self.log_potential(scores))[0], *settings, 1)
        return new

    def log_potential(self, scores: Floats) -> Floats:
        """Return the hinge and the gold constraint by (item, grade)."""
        spec = self.spec
        weights = kernels.hinge_log_weights(scores, spec.hinge_strength if spec.boundaries else 0.0)
        known = np.flatnonzero(spec.gold >= 0)
        weights[known] += np.where(self._grades[spec.gold[known]], 0.0, -np.inf)
        return weights

    @cached_property
    def _fixed(self) -> tuple[Floats, float]:
        """The potential of a model whose boundaries do not move."""
        return _relative(self.log_potential(self.draw_boundaries.scores({})))


def short_run(blocks: Conditionals, rng: np.random.Generator, draws: int) -> Floats:
    """Return item probabilities from one chain in this process, after as many draws of warm-up."""
    point = blocks.start(rng) | blocks.spec.concentrations()
    point |= blocks.sweep(rng, point, 2 * draws)
    total = np.zeros((blocks.evidence.n_items, blocks.evidence.n_grades))
    for _ in range(draws):
        point |= blocks.sweep(rng, point, 2)
        point |= blocks.draw_confusion(rng, point)
        if blocks.spec.shared_prevalence:
            point |= blocks.draw_prevalence(rng, point)
        blocks.add_probabilities(point, total)
    return total / draws


def check_boundaries(name: str) -> None:
    if name not in _BOUNDARY_UPDATES:
        raise InputError(f"boundaries must be 'sample' or 'optimize', not {name!r}.")


def _relative(log_weights: Floats) -> tuple[Floats, float]:
    """Return weights whose rows each peak at one, and the log of all that was divided out."""
    shifts = kernels.subtract_row_maximum(log_weights)
    return np.exp(log_weights, out=log_weights), float(shifts.sum())


def draw_dirichlet(rng: np.random.Generator, parameters: Floats) -> Floats:
    """Draw a Dirichlet vector along the last axis."""
    rows = np.ascontiguousarray(parameters).reshape(-1, parameters.shape[-1])
    return kernels.draw_dirichlet(rng, rows).reshape(parameters.shape)
