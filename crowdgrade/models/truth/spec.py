"""The model of an exact true grade as arrays, from which its PyMC graph and its sampler are made.

For item i and grade k::

    P(z_i = k) = trust · crowd_i(k) + (1 − trust) · q_i(k)
    q_i(k)     ∝ exp(−(k − μ_i)² / 2σ_i² + pull_ik · γ)
    μ_i        = mean_i + location_i · β
    log σ_i    = noise_i · η

So z_i is a mixture of the crowd model's posterior, with the weight ``trust``, and an ordinal
regression: a discretised normal whose logits are offset by the terms of γ.

Every figure that a fit reports (a grade's share, a group's mean, a rater's accuracy and bias) has
a coefficient of its own. So random gold moves that figure towards the truth, even where the rest is
wrong. It is no guarantee: the coefficients are shrunk, and learn from a capped sample of gold.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.terms import Terms, Variables

TRUST_STEPS = 20
TRUST_LEVELS = np.linspace(0, 1, TRUST_STEPS + 1)
TRUST_CONCENTRATION = 0.6  # well below 2, so that the prior favours all or nothing
# Beyond these q no longer changes, and would soon overflow in single precision.
FARTHEST, WIDEST = 1e4, 10.0  # μ, and log σ


class Design(NamedTuple):
    """Some items' predictors. Each of the last three multiplies one block of coefficients."""

    crowd: Floats  # (item, grade): the crowd model's posterior
    mean: Floats  # (item,)
    location: Floats  # (item, coefficient)
    noise: Floats  # (item, coefficient)
    logit_offset: Floats  # (item, grade, coefficient)


class Gold(NamedTuple):
    """Some items' predictors, and their true grades."""

    design: Design
    grades: Ints


class Parameters(NamedTuple):
    """Draws of the model's variables, with a row for each."""

    coefficients: Floats
    trust: Floats
    scales: Floats


@dataclass(frozen=True, eq=False)
class TruthSpec:
    """The terms of μ, of log σ and of the logit offsets, and the mixture weight's prior mean."""

    location: Terms
    noise: Terms
    logit_offset: Terms
    trust: float

    @cached_property
    def terms(self) -> Terms:
        return Terms([*self.location, *self.noise, *self.logit_offset])

    def design(self, features: Features, items: Ints) -> Design:
        blocks = (
            t.columns(features, items) for t in (self.location, self.noise, self.logit_offset)
        )
        return Design(features.crowd[items], features.mean[items], *blocks)

    @property
    def trust_shape(self) -> tuple[float, float]:
        return TRUST_CONCENTRATION * self.trust, TRUST_CONCENTRATION * (1 - self.trust)

    @cached_property
    def trust_prior(self) -> Floats:
        """The beta-binomial probabilities of ``TRUST_LEVELS``."""
        if not self.trust:
            return (TRUST_LEVELS == 0) * 1.0
        (a, b), up = self.trust_shape, np.arange(TRUST_STEPS + 1)
        down = up[::-1]
        return softmax(gammaln(up + a) - gammaln(up + 1) + gammaln(down + b) - gammaln(down + 1))

    def opened(self, draws: Variables, rng: np.random.Generator) -> tuple["TruthSpec", Variables]:
        """Return the model for new items, and pooled ``draws`` with their new levels added."""
        location, draws = self.location.opened(draws, rng)
        noise, draws = self.noise.opened(draws, rng)
        return replace(self, location=location, noise=noise), draws

    def name(self, draws: Parameters) -> Variables:
        return {"trust": draws.trust} | self.terms.name(draws.coefficients, draws.scales)

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters:
        """Draw from the prior. Each variable is stratified, so that few draws give steady means."""
        terms = self.terms
        first = len(terms.scales)
        strata = rng.permuted(np.tile(np.arange(n), (first + 1 + len(terms.mean), 1)), axis=1).T
        uniform = (strata + rng.uniform(1e-9, 1, strata.shape)) / n
        trust = TRUST_LEVELS[np.searchsorted(self.trust_prior.cumsum()[:-1], uniform[:, first])]
        levels = uniform[:, first + 1 :], uniform[:, :first]
        coefficients, scales = terms.quantiles(*levels)
        return Parameters(coefficients, trust, scales)


def mixture(design: Design, coefficients: Floats, trust: Floats) -> Floats:
    """Return P(z_i = k) by (draw, item, grade)."""
    regressed = regression(design, coefficients)[0].T
    return regressed + trust[:, None, None] * (design.crowd - regressed)


def regression(design: Design, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
    """Return q and (k − μ)/σ by (grade, item, draw), and 1/σ."""
    first, n_grades = design.location.shape[1], design.logit_offset.shape[1]
    last = first + design.noise.shape[1]
    columns = coefficients.T
    centre = (design.mean[:, None] + design.location @ columns[:first]).clip(-FARTHEST, FARTHEST)
    inverse_sd = np.exp(-(design.noise @ columns[first:last]).clip(-WIDEST, WIDEST))
    distance = (np.arange(n_grades, dtype=centre.dtype)[:, None, None] - centre) * inverse_sd
    probabilities = design.logit_offset.transpose(1, 0, 2) @ columns[last:]
    probabilities -= 0.5 * distance**2
    probabilities -= probabilities.max(axis=0)
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=0)
    return probabilities, distance, inverse_sd
