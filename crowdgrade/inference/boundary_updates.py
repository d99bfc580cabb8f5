"""Two ways to update the boundaries given the grades: draw them, or solve eq. 4 and 7."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.compiling import kernel
from crowdgrade.inference.evidence import Evidence
from crowdgrade.inference.hinge_kernels import (
    WeighedLabels,
    WeightPrior,
    draw_weights,
    group_by_row,
    slice_circle,
    stretch_weights,
)
from crowdgrade.inference.random import inverse_mixing
from crowdgrade.models.crowd.boundaries import BoundaryFactor, sides, spread, vote_table
from crowdgrade.models.crowd.spec import CrowdSpec, Point


class _BoundaryUpdate:
    """What both updates need: margins, and each factor's place in them."""

    def __init__(self, spec: CrowdSpec, evidence: Evidence) -> None:
        self.spec, self.evidence = spec, evidence
        self.sides = sides(evidence.n_grades)

    def scores(self, point: Point) -> Floats:
        """Return f_t(R^i) by (item, boundary)."""
        return self.evidence.totals(vote_table(self.spec.boundaries, point, self.spec.vote_shape))

    def signs(self, point: Point) -> Floats:
        """Return sgn_t(z_i), which turns scores into margins and back."""
        return self.sides.take(np.asarray(point["true_grade"]), axis=0)

    def margins(self, point: Point) -> Floats:
        return self.scores(point) * self.signs(point)

    def others(self, factor: BoundaryFactor, point: Point) -> Floats:
        """Return the product of the other factors, by (cell, boundary)."""
        rest = tuple(other for other in self.spec.boundaries if other is not factor)
        return vote_table(rest, point, self.spec.vote_shape).reshape(-1, self.sides.shape[1])

    def rows(self, factor: BoundaryFactor) -> Ints:
        """Return, for each label, the row of ``as_matrix(factor)`` that weighs it."""
        dims = tuple(dim for dim in factor.dims if dim != "boundary")
        shape = factor.value.shape[: len(dims)]
        numbers = spread(np.arange(np.prod(shape)).reshape(shape), dims)[..., 0]
        return np.broadcast_to(numbers, self.spec.vote_shape[:2]).ravel()[self.evidence.cell]

    def as_matrix(self, factor: BoundaryFactor, value: Floats) -> Floats:
        """View a factor with a column for each boundary, or one column that they all share."""
        return value.reshape(-1, self.sides.shape[1] if "boundary" in factor.dims else 1)

    def __call__(self, rng: np.random.Generator, point: Point) -> Point:
        """Return new values of the boundaries' variables."""
        return self.move(rng, point, self.scores(point))[0]

    def move(self, rng: np.random.Generator, point: Point, scores: Floats) -> tuple[Point, Floats]:
        """Do the same given the point's scores, and return the new scores too."""
        raise NotImplementedError

    def _copies(self, point: Point) -> Point:
        return {f.variable: np.array(f.at(point), order="C") for f in self.spec.free_factors}

    def _identified(self, rng: np.random.Generator, values: Point) -> Point:
        """Resolve the boundary's invariance: (c·a, b/c) is the same for any c, negative too.

        Label scores are turned to rise with the label, unless their prior already sees to that.
        Their raw length is drawn from its prior.
        """
        for factor in self.spec.free_factors:
            if factor.prior == "sphere":
                scores = values[factor.variable]
                scale = np.linalg.norm(scores, axis=0)
                if factor.anchor_strength is None:
                    scale *= np.where((scores * self.sides).sum(axis=0) < 0, -1.0, 1.0)
                partner = next(f for f in self.spec.free_factors if f.prior == "normal")
                values[partner.variable] *= scale
                scores *= np.sqrt(rng.chisquare(len(scores), scores.shape[1])) / scale
        return values


class BoundarySampler(_BoundaryUpdate):
    """Leave the boundaries' conditional distribution invariant, by slice sampling."""

    def __init__(self, spec: CrowdSpec, evidence: Evidence) -> None:
        super().__init__(spec, evidence)
        self.slice_width = 3 / np.sqrt(2 * spec.penalty)  # three SDs of the paper's prior
        weights = [factor for factor in spec.free_factors if factor.prior == "normal"]
        self.labels = {factor.name: self._group(factor) for factor in weights}
        self.priors = {factor.name: self._prior(factor) for factor in weights}

    def _prior(self, factor: BoundaryFactor) -> WeightPrior:
        """A firmly anchored weight is about as spread as its prior, so its slice must span that."""
        centres, penalties = (self.as_matrix(factor, x) for x in factor.normal(self.spec.penalty))
        return WeightPrior(
            centres, penalties, np.minimum(self.slice_width, 8 / np.sqrt(2 * penalties))
        )

    def _group(self, factor: BoundaryFactor) -> WeighedLabels:
        n_rows = len(self.as_matrix(factor, factor.value))
        return group_by_row(self.rows(factor), n_rows, self.evidence.item, self.evidence.cell)

    def move(self, rng: np.random.Generator, point: Point, scores: Floats) -> tuple[Point, Floats]:
        new, signs = self._copies(point), self.signs(point)
        margins: Floats = scores * signs
        for factor in self.spec.free_factors:
            draw_in_place = (
                self._draw_label_scores if factor.prior == "sphere" else self._draw_weights
            )
            margins = draw_in_place(rng, factor, point | new, margins)
        return self._identified(rng, new), np.multiply(margins, signs, out=signs)

    def _draw_weights(
        self, rng: np.random.Generator, factor: BoundaryFactor, point: Point, margins: Floats
    ) -> Floats:
        """Slice sample each weight, then their norm, which single updates change only slowly."""
        weights = self.as_matrix(factor, point[factor.variable])
        prior, strength = self.priors[factor.name], self.spec.hinge_strength
        grades, boundaries = point["true_grade"].astype(np.int8), tuple(range(margins.shape[1]))
        labels, others = self.labels[factor.name], self.others(factor, point)
        draw_weights(rng, weights, margins, grades, labels, others, boundaries, prior, strength)

        parts = np.ascontiguousarray(margins.reshape(-1, weights.shape[1]).T)
        stretch_weights(rng, weights, parts, prior, strength, self.slice_width)
        return parts.T.reshape(margins.shape)

    def _draw_label_scores(
        self, rng: np.random.Generator, factor: BoundaryFactor, point: Point, margins: Floats
    ) -> Floats:
        """Slice sample each boundary's label scores along a random great circle."""
        scores = point[factor.variable]
        tangent = rng.standard_normal(scores.shape)
        tangent -= scores * (scores * tangent).sum(axis=0)
        tangent /= np.linalg.norm(tangent, axis=0)
        sideways = self.margins(point | {factor.variable: tangent})
        log_prior = np.column_stack([factor.log_prior(scores), factor.log_prior(tangent)])
        for t, (now, side) in enumerate(zip(margins.T, sideways.T, strict=True)):
            angle = slice_circle(
                rng, now.copy(), side.copy(), log_prior[t], self.spec.hinge_strength
            )
            scores[:, t] = np.cos(angle) * scores[:, t] + np.sin(angle) * tangent[:, t]
            now[:] = np.cos(angle) * now + np.sin(angle) * side
        return margins


class BoundaryOptimizer(_BoundaryUpdate):
    """Draw the mixing variables γ, then set each factor to its Gaussian mean (eq. 4 and 7)."""

    def move(self, rng: np.random.Generator, point: Point, scores: Floats) -> tuple[Point, Floats]:
        slack = self.spec.hinge_strength * (1 - scores * self.signs(point))
        inverse_gamma = _draw_inverse_gamma(rng, slack.ravel()).reshape(slack.shape)
        new = self._copies(point)
        for factor in self.spec.free_factors:  # a sphere comes last, and is then scaled back
            mean = self.mean(factor, point | new, inverse_gamma)
            self.as_matrix(factor, new[factor.variable])[:] = mean
        new = self._identified(rng, new)
        return new, self.scores(new)

    def mean(self, factor: BoundaryFactor, point: Point, inverse_gamma: Floats) -> Floats:
        """Solve (2 λ1 ‖others‖² I + Xᵀ diag(λ2²/γ) X) θ = Xᵀ (λ2 + λ2²/γ) sgn for each θ.

        An anchored factor has its own ridge, about its centre.
        """
        spec, evidence = self.spec, self.evidence
        now = self.as_matrix(factor, factor.at(point))
        where, shape = (evidence.item, self.rows(factor)), (evidence.n_items, len(now))
        designs = [
            sparse.csr_array((column[evidence.cell], where), shape=shape)
            for column in self.others(factor, point).T
        ]
        weight = spec.hinge_strength**2 * inverse_gamma
        target = (spec.hinge_strength + weight) * self.sides[point["true_grade"]]
        centre, penalty = (self.as_matrix(factor, x) for x in factor.normal(spec.penalty))
        ridge = 2 * penalty
        for other in spec.free_factors:
            if other is not factor and factor.anchor_strength is None:
                ridge *= np.square(other.at(point)).sum(axis=0)

        groups = np.arange(len(designs)).reshape(now.shape[1], -1)
        return np.column_stack([
            _solve_ridge(
                sparse.vstack([designs[t] for t in group], format="csr"),
                weight.T[group].ravel(),
                target.T[group].ravel(),
                ridge[:, column],
                centre[:, column],
                now[:, column],
            )
            for column, group in enumerate(groups)
        ])  # fmt: skip


def _solve_ridge(
    design: sparse.csr_array,
    weight: Floats,
    target: Floats,
    ridge: Floats,
    centre: Floats,
    guess: Floats,
) -> Floats:
    """Solve by conjugate gradients, which never forms the dense precision matrix."""
    shape, transposed = (len(guess), len(guess)), design.T
    precision = LinearOperator(
        shape, lambda x: ridge * x + transposed @ (weight * (design @ x)), dtype=float
    )
    jacobi = sparse.diags_array(1 / (ridge + transposed.power(2) @ weight))
    return cg(precision, transposed @ target + ridge * centre, x0=guess, M=jacobi, rtol=1e-6)[0]


@kernel()
def _draw_inverse_gamma(rng: np.random.Generator, slack: Floats) -> Floats:
    return np.array([inverse_mixing(rng, x) for x in slack])
