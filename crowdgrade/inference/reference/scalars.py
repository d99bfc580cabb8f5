"""One-dimensional draws: truncated normals, and the logarithms of multipliers.

Given the latent labels, nearly every positive variable m = eˣ of the model has the log density

    count · x − linear · m − square · m² / 2 − (x − mean)² / 2 variance

whether it is a scale, a rater's consistency, or the width of a grade. So one sampler serves all.

Data augmentation makes successive draws positively correlated, since the latent labels were drawn
given the last values. Overrelaxation (Adler 1981) offsets that. For a normal conditional it is

    x′ = μ + ρ (x − μ) + σ √(1 − ρ²) z,    z ~ Normal(0, 1), −1 < ρ < 0
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from crowdgrade.data.arrays import Floats
from crowdgrade.inference.compiling import kernel
from crowdgrade.models.reference.priors import WIDEST

_LOG_WIDEST = math.log(WIDEST)
# ρ, for locations and for multipliers, which the latent labels constrain more tightly. A ρ nearer
# to −1 than is needed would slow the mixing of second moments.
RHO, _RHO_MULTIPLIER = -0.4, -0.85
INNOVATION = math.sqrt(1 - RHO**2)
_DF, _NEAR = 15, 3.0  # a proposal's degrees of freedom, and a distance in conditional SDs
_SKEWED = 8  # labels, below which a multiplier's law is too far from normal to overrelax
_SLICED = 1 / 8  # of a scale's steps. A Newton step alone can stick in a long tail.
_SLOPE, _CURVATURE, _Z_SCORE = 3, 4, 5  # of a level, after its count, linear and square
Rng = np.random.Generator
Shape = tuple[
    float, float, float
]  # a log density, its slope, and a positive guess at its curvature
Multiplier = tuple[float, float, float, float, float]  # count, linear, square, mean and variance


@kernel(inline="always")
def truncated_normal(rng: Rng, low: float, high: float) -> float:
    """Draw a standard normal between two bounds, by the rejection rules of Robert (1995)."""
    if not low < high:  # a chain that has gone wrong must end, and fail its diagnosis
        return low
    sign = 1.0
    if low + high < 0:
        low, high, sign = -high, -low, -1.0
    nearest = max(low, 0.0)
    if (high - low) * (high + nearest) < 3.5:
        while True:
            x = low + (high - low) * rng.random()
            if x * x - nearest * nearest <= 2 * rng.standard_exponential():
                return sign * x
    if low < 0.3:
        while True:
            x = rng.standard_normal() if low < 0 else abs(rng.standard_normal())
            if low <= x <= high:
                return sign * x
    rate = (low + math.sqrt(low * low + 4)) / 2
    while True:
        x = low + rng.standard_exponential() / rate
        if x <= high and (x - rate) ** 2 <= 2 * rng.standard_exponential():
            return sign * x


@kernel(inline="always")
def slice_step(rng: Rng, density: Any, x: float, width: float, given: Any) -> float:
    """Slice sample the log ``density(x, given)``, by the shrinkage procedure of Neal (2003)."""
    level = density(x, given) - rng.standard_exponential()
    low = x - width * rng.random()
    high = low + width
    while high - low > 1e-12:
        new = low + (high - low) * rng.random()
        if density(new, given) > level:
            return new
        low, high = (new, high) if new < x else (low, new)
    return x


@kernel(inline="always")
def _proposal_mean(slope: float, curvature: float, rho: float) -> float:
    """Go past the Newton step, but not by much where the mode is too far for it to be trusted."""
    newton, near = min(max(slope / curvature, -1.0), 1.0), _NEAR / math.sqrt(curvature)
    return newton - rho * min(max(newton, -near), near)


@kernel(inline="always")
def overrelaxed_step(rng: Rng, shape: Any, given: Any, share: float) -> float:
    """Move from x = 0 by Metropolis–Hastings, overrelaxing about a Newton step on ``shape``.

    ``share`` is roughly the likelihood's share of the precision, and must not depend on x. The
    proposal is Student's t, since a chain far from the mode would reject every normal one.
    """
    density, slope, curvature = shape(0.0, given)
    forth, rho = rng.standard_t(_DF), _RHO_MULTIPLIER * share
    x = _proposal_mean(slope, curvature, rho) + forth * math.sqrt((1 - rho**2) / curvature)
    new_density, slope, new_curvature = shape(x, given)
    back = (x + _proposal_mean(slope, new_curvature, rho)) ** 2 * new_curvature / (1 - rho**2)
    tails = ((_DF + forth**2) / (_DF + back)) ** ((_DF + 1) // 2)
    odds = math.exp(new_density - density) * math.sqrt(new_curvature / curvature) * tails
    return x if rng.random() < odds else 0.0


@kernel(inline="always")
def likelihood_share(n_labels: float, prior_precision: float) -> float:
    """Return about what share of a log multiplier's precision comes from labels, not its prior,
    and less where they are few."""
    return n_labels / (n_labels + prior_precision / 4 + _SKEWED)


@kernel(inline="always")
def multiplier_shape(x: float, given: Multiplier) -> Shape:
    count, linear, square, mean, variance = given
    m, prior_slope = math.exp(x), (mean - x) / variance
    density = count * x - m * (linear + square * m / 2) - prior_slope * (mean - x) / 2
    back = m * (linear + square * m)  # at the mode, this balances the count and the prior
    curvature = count + square * m * m + 1 / variance + max(min(prior_slope, back - count), 0.0)
    return density, count - back + prior_slope, curvature


@kernel()
def multiplier_density(x: float, given: Multiplier) -> float:
    return multiplier_shape(x, given)[0]


@register_jitable
def relax_multiplier(rng: Rng, given: Multiplier) -> float:
    """Return the same as :func:`draw_multiplier`, mostly overrelaxed."""
    count, linear, square, _, variance = given
    if rng.random() < _SLICED:
        return draw_multiplier(rng, given)
    worth = count + (linear**2 / square if linear < 0 else 0.0)  # in labels, wherever x stands
    return overrelaxed_step(rng, multiplier_shape, given, likelihood_share(worth, 1 / variance))


@register_jitable
def draw_multiplier(rng: Rng, given: Multiplier) -> float:
    """Return the logarithm of the factor by which a variable changes, by slice sampling."""
    width = 6 / math.sqrt(given[0] + 1 / given[4])
    return slice_step(rng, multiplier_density, 0.0, width, given)


@register_jitable
def draw_centred_scale(rng: Rng, n: int, squares: float, mean: float, variance: float) -> float:
    """Draw the change in the log SD of ``n`` normal random effects, given them: a centred update.

    ``squares`` is their sum of squares in units of that SD, and the prior is on the change.
    """
    return -draw_multiplier(rng, (float(n), 0.0, squares, -mean, variance))


@register_jitable
def with_effects_prior(
    mean: float, variance: float, effects: Floats, log_scale: float
) -> tuple[float, float]:
    """Multiply a normal density of x by the normal prior of the random ``effects`` − x."""
    prior_precision = math.exp(-2 * log_scale)
    precision = 1 / variance + prior_precision * len(effects)
    return (mean / variance + prior_precision * float(effects.sum())) / precision, 1 / precision


@kernel(inline="always")
def _non_centred(level: Floats, prior_precision: float) -> tuple[float, float, float]:
    """Return a level's effect under a prior of this precision, the mean of its approximate
    conditional, and the prior's share of that conditional's precision."""
    effect_variance = 1 / (level[_CURVATURE] + prior_precision)
    mean = level[_SLOPE] * effect_variance
    return (
        mean + level[_Z_SCORE] * math.sqrt(effect_variance),
        mean,
        prior_precision * effect_variance,
    )


@kernel()
def _scale_shape(x: float, given: Any) -> Shape:
    levels, (now, centre, variance) = given
    prior_precision, prior_slope = math.exp(-2 * (now + x)), (centre - now - x) / variance
    density = -prior_slope * (centre - now - x) / 2
    slope = prior_slope
    curvature = 1 / variance
    product = 1.0
    for level in levels:
        effect, mean, share = _non_centred(level, prior_precision)
        own = multiplier_shape(effect, (level[0], level[1], level[2], 0.0, 1 / prior_precision))
        density, product = density + own[0], product * share
        slope += own[1] * share * (mean + effect) + effect**2 * prior_precision + share - 1
        curvature += 2 * (1 - share) ** 2
        if product < 1e-200:
            density, product = density + math.log(product) / 2, 1.0
    density += math.log(product) / 2 if now + x < _LOG_WIDEST else -math.inf
    return (
        density,
        slope,
        curvature + max(slope - prior_slope, 0.0),
    )  # more curved where effects outgrow it


@kernel()
def _scale_density(x: float, given: Any) -> float:
    return _scale_shape(x, given)[0]


@register_jitable
def draw_log_effects(rng: Rng, effects: Floats, sums: Floats, scale: Floats, each: bool) -> Floats:
    """Update the SD of random log multipliers, after ``each`` of them if asked. Return the
    factor that each grew by.

    ``sums`` has each level's count, linear and square. ``scale`` has the log scale, and its prior's
    mean and variance. As it moves, each effect keeps its z-score in a normal approximation to its
    conditional. This partially non-centred update (Papaspiliopoulos, Roberts and Sköld 2007) mixes
    about as well as if the effects were integrated out.
    """
    levels, prior_precision = np.empty((len(effects), 6)), math.exp(-2 * scale[0])
    growth = np.exp(-effects)
    for n, effect in enumerate(effects):
        count, linear, square = sums[n, 0], sums[n, 1], sums[n, 2]
        if each:
            given = count, linear, square, -effect, 1 / prior_precision
            effect += overrelaxed_step(
                rng, multiplier_shape, given, likelihood_share(count, prior_precision)
            )
        linear, square = linear * growth[n], square * growth[n] ** 2  # as if the effect were zero
        slope, curvature = count - linear - square, count + square
        z_score = (effect * (curvature + prior_precision) - slope) / math.sqrt(
            curvature + prior_precision
        )
        for at, value in enumerate((count, linear, square, slope, curvature, z_score)):
            levels[n, at] = value
    fixed = levels, (scale[0], scale[1], scale[2])
    if rng.random() < _SLICED:
        scale[0] += slice_step(rng, _scale_density, 0.0, 3.0, fixed)
    else:
        scale[0] += overrelaxed_step(
            rng, _scale_shape, fixed, likelihood_share(len(effects), 1 / scale[2])
        )
    prior_precision = math.exp(-2 * scale[0])
    for n in range(len(effects)):
        effects[n] = _non_centred(levels[n], prior_precision)[0]
        growth[n] *= math.exp(effects[n])
    return growth


@register_jitable
def marginal_form(x: float, totals: Floats, squares: Floats, within: float) -> tuple[float, float]:
    """Return the quadratic form and the log determinant of a one-way random-effects likelihood.

    With σ = eˣ, they are within + Σ squares / (1 + σ² totals) and Σ log(1 + σ² totals).
    """
    variance, logs, product = math.exp(2 * x), 0.0, 1.0
    for i in range(len(totals)):
        inflation = 1 + variance * totals[i]
        within += squares[i] / inflation
        product *= inflation
        if product > 1e200:
            logs, product = logs + math.log(product), 1.0
    return within, logs + math.log(product)
