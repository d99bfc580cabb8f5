"""The model of the true grade as arrays, from which its PyMC graph and its sampler are made.

For item i and grade k::

    P(z_i = k) = trust · crowd_i(k) + (1 − trust) · q_i(k)
    q_i(k)     ∝ exp(−(k − μ_i)² / 2σ_i² + pull_ik · γ)
    μ_i        = mean_i + location_i · β
    log σ_i    = noise_i · η

Every figure that a fit reports (a grade's share, a group's mean, a rater's accuracy and bias) has
a coefficient of its own. So enough gold makes that figure right, even where the rest is wrong.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logit, ndtri, softmax, stdtrit

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.tallies import per_worker, spaced
from crowdgrade.models.truth.priors import TruthPriors
from crowdgrade.models.truth.readings import READINGS, Basis, Design, Readings

TRUST_STEPS = 20
TRUST_LEVELS = np.linspace(0, 1, TRUST_STEPS + 1)
TRUST_CONCENTRATION = 0.6  # well below 2, so that the prior favours all or nothing
GROUP_SCALE_DEVIATION = 0.7  # of its logarithm
FREEDOM = 3  # of Student's t
_SLOPES = (-0.05, 0.1, 0.1, 0.8, 0.1)  # the prior means, in the order of READINGS
_PULLS = (0.4, 0.0, 0.3, 2.5)  # and of PULLS
_NOISE, _NOISE_SLOPE = 1.35, 0.6  # σ against the raters' spread: its multiple, and its power
_LEAST = 0.05  # of the scale, added to the raters' spread: unanimous raters can be wrong too
_MOST_RATERS = 40
_MOST_ITEMS = 2000


class Term(NamedTuple):
    """A named block of coefficients. Their priors are normal or, if ``heavy``, Student's t."""

    name: str
    dim: str | None
    mean: Floats
    deviation: float
    heavy: bool = False


class Parameters(NamedTuple):
    """Draws of the model's variables, with a row for each."""

    coefficients: Floats
    trust: Floats
    group_scale: Floats


@dataclass(frozen=True, eq=False)
class TruthSpec:
    """The model's coefficients, in the order of a ``Design``'s columns, and their priors."""

    basis: Basis
    priors: TruthPriors
    trust: float

    @cached_property
    def blocks(self) -> tuple[list[Term], list[Term], list[Term]]:
        """The terms of the location, of the noise and of the pull."""
        basis, priors, zeros = self.basis, self.priors, np.zeros
        n_grades, n_raters = len(basis.commonness), len(basis.raters)
        n_covariates, span = len(basis.centres) - len(READINGS), n_grades - 1
        scatter = np.exp(basis.log_spread) + _LEAST * span
        location = [
            Term("shift", None, zeros(1), priors.shift * scatter, heavy=True),
            Term("slope", "reading", np.array(_SLOPES), priors.slope, heavy=True),
            Term("covariate_effect", "covariate", zeros(n_covariates), priors.group * span),
            Term("rater_slope", "rater", zeros(n_raters), priors.rater / 2),
            Term("group_effect", "group", zeros(len(basis.group_means)), self.group_scale),
        ]
        noise = [
            Term("log_noise", None, np.array([np.log(_NOISE) + basis.log_spread]), priors.noise),
            Term("noise_slope", None, np.array([_NOISE_SLOPE]), priors.noise),
        ]
        pull = [
            Term("pull", "towards", np.array(_PULLS), priors.grade / 2),
            Term("grade_effect", "grade", zeros(n_grades), priors.grade),
            Term("rater_pull", "rater", zeros(n_raters), priors.rater),
        ]
        return location, noise, pull

    @cached_property
    def terms(self) -> list[Term]:
        return [term for block in self.blocks for term in block]

    @cached_property
    def places(self) -> dict[str, slice]:
        ends = np.cumsum([len(term.mean) for term in self.terms])
        return {t.name: slice(e - len(t.mean), e) for t, e in zip(self.terms, ends, strict=True)}

    @cached_property
    def mean(self) -> Floats:
        return np.concatenate([term.mean for term in self.terms])

    @property
    def group_scale(self) -> float:
        """The median of the prior of the group effects' standard deviation."""
        return self.priors.group * (len(self.basis.commonness) - 1)

    def deviations(self, group_scale: Floats) -> Floats:
        """Return the coefficients' prior deviations, with a row for each ``group_scale``."""
        deviations = np.tile(self._deviation, (len(group_scale), 1))
        deviations[:, self.places["group_effect"]] = group_scale[:, None]
        return deviations

    @cached_property
    def _deviation(self) -> Floats:
        return np.concatenate([np.full(len(term.mean), term.deviation) for term in self.terms])

    @cached_property
    def _heavy(self) -> Bools:
        return np.concatenate([np.full(len(term.mean), term.heavy) for term in self.terms])

    def log_prior(self, at: Parameters) -> tuple[Floats, Floats]:
        """Return the coefficients' log prior, less terms that they are not in, and its gradient."""
        deviations = self.deviations(at.group_scale)
        standard = (at.coefficients - self.mean) / deviations
        squares = standard**2
        cost = np.where(self._heavy, (FREEDOM + 1) * np.log1p(squares / FREEDOM), squares)
        grip = np.where(self._heavy, (FREEDOM + 1) / (FREEDOM + squares), 1.0)
        return -cost.sum(axis=1) / 2, -grip * standard / deviations

    @property
    def trust_shape(self) -> tuple[float, float]:
        return TRUST_CONCENTRATION * self.trust, TRUST_CONCENTRATION * (1 - self.trust)

    @cached_property
    def trust_prior(self) -> Floats:
        """The beta-binomial probabilities of ``TRUST_LEVELS``."""
        (a, b), up = self.trust_shape, np.arange(TRUST_STEPS + 1)
        down = up[::-1]
        return softmax(gammaln(up + a) - gammaln(up + 1) + gammaln(down + b) - gammaln(down + 1))

    def name(self, draws: Parameters) -> dict[str, tuple[tuple[str, ...], Floats]]:
        """Return the variables of the declaration, each with its dimensions."""
        named: dict[str, tuple[tuple[str, ...], Floats]] = {"trust": ((), draws.trust)}
        for term in self.terms:
            values = draws.coefficients[:, self.places[term.name]].astype(np.float32)
            if values.size:
                named[term.name] = ((term.dim,), values) if term.dim else ((), values[:, 0])
        return named | ({"group_scale": ((), draws.group_scale)} if "group_effect" in named else {})

    def draw_prior(self, n: int, rng: np.random.Generator) -> Parameters:
        """Draw from the prior. Each variable is stratified, so that few draws give steady means."""
        strata = rng.permuted(np.tile(np.arange(n), (len(self.mean) + 2, 1)), axis=1).T
        uniform = (strata + rng.uniform(1e-9, 1, strata.shape)) / n
        scale = self.group_scale * np.exp(GROUP_SCALE_DEVIATION * ndtri(uniform[:, 0]))
        trust = TRUST_LEVELS[np.searchsorted(self.trust_prior.cumsum()[:-1], uniform[:, 1])]
        standard = ndtri(uniform[:, 2:])
        standard[:, self._heavy] = stdtrit(FREEDOM, uniform[:, 2:][:, self._heavy])
        return Parameters(self.mean + self.deviations(scale) * standard, trust, scale)


def regression(
    design: Design, coefficients: Floats, offset: Floats | float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Return q and (k − μ)/σ by (grade, item, draw), and 1/σ. ``offset`` is added to μ."""
    n_location, n_grades = design.location.shape[1], design.pull.shape[1]
    location, noise, pull = np.split(coefficients.T, [n_location, n_location + 2])
    centre = design.mean[:, None] + design.location @ location + offset
    sharpness = np.exp(-(design.noise @ noise))
    distance = (np.arange(n_grades, dtype=centre.dtype)[:, None, None] - centre) * sharpness
    chances = design.pull.transpose(1, 0, 2) @ pull
    chances -= 0.5 * distance**2
    chances -= chances.max(axis=0)
    np.exp(chances, out=chances)
    chances /= chances.sum(axis=0)
    return chances, distance, sharpness


def specify(readings: Readings, priors: TruthPriors, trust: float) -> TruthSpec:
    """Take the model's constants from the labels. No gold is used here."""
    ratings, facts, n_grades = readings.ratings, readings.facts, readings.crowd.shape[1]
    group_means = np.empty(0)
    if facts.group is not None:
        group_means = np.bincount(facts.group, readings.mean) / np.bincount(facts.group)
    predictors = np.nan_to_num(readings.predictors(np.arange(len(readings.mean)), group_means))
    units = predictors.std(axis=0)
    units[(units == 0) | (np.arange(len(units)) < len(READINGS))] = 1.0
    busiest = np.argsort(-per_worker(ratings), kind="stable")
    raters = np.sort(busiest[: 0 if ratings.anonymous else _MOST_RATERS])
    log_spread = float(readings.log_spread.mean())
    basis = Basis(
        predictors.mean(axis=0), units, log_spread, raters, group_means, np.zeros((n_grades, 2))
    )

    design = readings.design(spaced(len(readings.mean), _MOST_ITEMS), basis)
    chances = regression(design, TruthSpec(basis, priors, trust).mean[None])[0][..., 0].T
    labels = np.bincount(ratings.grade_codes, 1 / readings.n_labels[ratings.item_codes], n_grades)
    weights, wanted = np.ones(n_grades), (labels + 1) / (labels + 1).sum()
    for _ in range(20):  # iterative proportional fitting
        weights = wanted / ((chances / (chances @ weights)[:, None]).mean(axis=0) + 1e-9)
    commonness = np.column_stack([np.log(weights), _drain(wanted, readings.crowd.mean(axis=0))])
    commonness -= commonness.mean(axis=0)
    return TruthSpec(replace(basis, commonness=commonness), priors, trust)


def _drain(labels: Floats, crowd: Floats) -> Floats:
    """Return how much commoner than its labels the crowd model finds a grade that has most of them.

    Errors drain such a grade, and a bell curve as wide as the raters scatter cannot refill it. The
    gap is in log-odds, and counts for more the larger the majority.
    """
    gap = logit(crowd.clip(0.01, 0.99)) - logit(labels.clip(0.01, 0.99))
    return (2 * labels - 1).clip(0) * gap
