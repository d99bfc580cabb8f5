"""One-dimensional draws: truncated normals, and the logarithms of multipliers.

Given the latent labels, nearly every positive variable m = eˣ of the model has the log density

    count · x − linear · m − square · m² / 2 − (x − mean)² / 2 variance

whether it is a scale, a rater's consistency, or the width of a grade. So one sampler serves all.

The latent labels were drawn to suit the variables as they stood, and so hold each conditional
near its last draw. Overrelaxation (Adler 1981) makes up for that, by landing on the far side of the
conditional's mean.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from crowdgrade.data.arrays import Floats
from crowdgrade.inference.compiling import kernel
from crowdgrade.models.reference.priors import WIDEST

_LOG_WIDEST = math.log(WIDEST)
# The correlation of an overrelaxed draw with the last, given the latent labels. Those hold a
# multiplier faster than a location, and more than is needed would slow the mixing of the squares.
OVER, _OVER_MULTIPLIER = -0.4, -0.85
FRESH = math.sqrt(1 - OVER**2)  # the share of a location's deviation that is drawn anew
_FREEDOM, _NEAR = 15, 3.0  # of a proposal, and in deviations of a conditional
_SKEWED = 8  # labels, below which a multiplier's law is too far from normal to overrelax
_SLICED = 1 / 8  # of a scale's steps. A Newton step alone can stick in a long tail.
_SLOPE, _BEND, _STANDING = 3, 4, 5  # of a level, after its count, linear and square
Rng = np.random.Generator
Shape = tuple[float, float, float]  # a log density, its slope, and a positive guess at its bend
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
    """Shrink a bracket about ``x`` to a point of its slice of ``density(x, given)`` (Neal 2003)."""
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
def _aim(slope: float, bend: float, over: float) -> float:
    """Go past the Newton step, but not by much where the mode is too far for it to be trusted."""
    newton, near = min(max(slope / bend, -1.0), 1.0), _NEAR / math.sqrt(bend)
    return newton - over * min(max(newton, -near), near)


@kernel(inline="always")
def relaxed_step(rng: Rng, shape: Any, given: Any, held: float) -> float:
    """Move from x = 0 by Metropolis–Hastings, overrelaxing about a Newton step on ``shape``.

    ``held`` is about the latent labels' share in the precision, and must not depend on x. The
    proposal has Student's tails, or a chain far from the mode would refuse every one.
    """
    density, slope, bend = shape(0.0, given)
    forth, over = rng.standard_t(_FREEDOM), _OVER_MULTIPLIER * held
    x = _aim(slope, bend, over) + forth * math.sqrt((1 - over**2) / bend)
    new_density, slope, new_bend = shape(x, given)
    back = (x + _aim(slope, new_bend, over)) ** 2 * new_bend / (1 - over**2)
    tails = ((_FREEDOM + forth**2) / (_FREEDOM + back)) ** ((_FREEDOM + 1) // 2)
    odds = math.exp(new_density - density) * math.sqrt(new_bend / bend) * tails
    return x if rng.random() < odds else 0.0


@kernel(inline="always")
def held_by(n_labels: float, grip: float) -> float:
    """Return about what share of a log multiplier's precision comes from labels, not its prior,
    and less where they are few."""
    return n_labels / (n_labels + grip / 4 + _SKEWED)


@kernel(inline="always")
def multiplier_shape(x: float, given: Multiplier) -> Shape:
    count, linear, square, mean, variance = given
    m, pull = math.exp(x), (mean - x) / variance
    density = count * x - m * (linear + square * m / 2) - pull * (mean - x) / 2
    back = m * (linear + square * m)  # at the mode, this balances the count and the pull
    bend = count + square * m * m + 1 / variance + max(min(pull, back - count), 0.0)
    return density, count - back + pull, bend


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
    return relaxed_step(rng, multiplier_shape, given, held_by(worth, 1 / variance))


@register_jitable
def draw_multiplier(rng: Rng, given: Multiplier) -> float:
    """Return the logarithm of the factor by which a variable changes. It now stands at x = 0."""
    width = 6 / math.sqrt(given[0] + 1 / given[4])
    return slice_step(rng, multiplier_density, 0.0, width, given)


@register_jitable
def draw_spread(rng: Rng, n: int, squares: float, mean: float, variance: float) -> float:
    """Return the change in the log scale of ``n`` normal effects, which are held as they are.

    ``squares`` is their sum in units of that scale, and the prior is on the change.
    """
    return -draw_multiplier(rng, (float(n), 0.0, squares, -mean, variance))


@register_jitable
def joined(mean: float, variance: float, effects: Floats, log_scale: float) -> tuple[float, float]:
    """Multiply a normal density of x by the prior of pooled ``effects`` − x."""
    grip = math.exp(-2 * log_scale)
    precision = 1 / variance + grip * len(effects)
    return (mean / variance + grip * float(effects.sum())) / precision, 1 / precision


@kernel(inline="always")
def _carried(level: Floats, grip: float) -> tuple[float, float, float]:
    """Return a level's effect under a prior of precision ``grip``, the mean of its approximate
    conditional, and the prior's share in that."""
    doubt = 1 / (level[_BEND] + grip)
    mean = level[_SLOPE] * doubt
    return mean + level[_STANDING] * math.sqrt(doubt), mean, grip * doubt


@kernel()
def _scale_shape(x: float, given: Any) -> Shape:
    levels, (now, centre, variance) = given
    grip, pull = math.exp(-2 * (now + x)), (centre - now - x) / variance
    density, slope, bend, product = -pull * (centre - now - x) / 2, pull, 1 / variance, 1.0
    for level in levels:
        effect, mean, share = _carried(level, grip)
        own = multiplier_shape(effect, (level[0], level[1], level[2], 0.0, 1 / grip))
        density, product = density + own[0], product * share
        slope += own[1] * share * (mean + effect) + effect**2 * grip + share - 1
        bend += 2 * (1 - share) ** 2
        if product < 1e-200:
            density, product = density + math.log(product) / 2, 1.0
    density += math.log(product) / 2 if now + x < _LOG_WIDEST else -math.inf
    return density, slope, bend + max(slope - pull, 0.0)  # effects that outgrow it bend it more


@kernel()
def _scale_density(x: float, given: Any) -> float:
    return _scale_shape(x, given)[0]


@register_jitable
def draw_log_effects(rng: Rng, effects: Floats, sums: Floats, scale: Floats, each: bool) -> Floats:
    """Update the scale of pooled log multipliers, after ``each`` of them if asked. Return the
    factor that each grew by.

    ``sums`` has each level's count, linear and square. ``scale`` has the log scale, and its prior's
    mean and variance. As it moves, each effect keeps its standing in a normal approximation to its
    conditional. So it mixes as if they were integrated out (Papaspiliopoulos et al. 2007).
    """
    levels, grip = np.empty((len(effects), 6)), math.exp(-2 * scale[0])
    growth = np.exp(-effects)
    for n, effect in enumerate(effects):
        count, linear, square = sums[n, 0], sums[n, 1], sums[n, 2]
        if each:
            given = count, linear, square, -effect, 1 / grip
            effect += relaxed_step(rng, multiplier_shape, given, held_by(count, grip))
        linear, square = linear * growth[n], square * growth[n] ** 2  # as if the effect were zero
        slope, bend = count - linear - square, count + square
        standing = (effect * (bend + grip) - slope) / math.sqrt(bend + grip)
        for at, value in enumerate((count, linear, square, slope, bend, standing)):
            levels[n, at] = value
    held = levels, (scale[0], scale[1], scale[2])
    if rng.random() < _SLICED:
        scale[0] += slice_step(rng, _scale_density, 0.0, 3.0, held)
    else:
        scale[0] += relaxed_step(rng, _scale_shape, held, held_by(len(effects), 1 / scale[2]))
    grip = math.exp(-2 * scale[0])
    for n in range(len(effects)):
        effects[n] = _carried(levels[n], grip)[0]
        growth[n] *= math.exp(effects[n])
    return growth


@register_jitable
def misfit(x: float, totals: Floats, squares: Floats, within: float) -> tuple[float, float]:
    """Return a quadratic form and a log determinant, once ``totals`` have grown by e²ˣ."""
    variance, logs, product = math.exp(2 * x), 0.0, 1.0
    for i in range(len(totals)):
        inflation = 1 + variance * totals[i]
        within += squares[i] / inflation
        product *= inflation
        if product > 1e200:
            logs, product = logs + math.log(product), 1.0
    return within, logs + math.log(product)
