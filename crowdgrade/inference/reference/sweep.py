"""One pass over every variable, given latent labels (Albert and Chib 1993)."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from crowdgrade.data.arrays import Floats
from crowdgrade.inference.compiling import kernel
from crowdgrade.inference.reference.linear import by_label, draw_terms
from crowdgrade.inference.reference.raters import draw_consistency, draw_slopes
from crowdgrade.inference.reference.scalars import (
    FRESH,
    OVER,
    Rng,
    draw_log_effects,
    draw_multiplier,
    joined,
    misfit,
    multiplier_density,
    relax_multiplier,
    slice_step,
    truncated_normal,
)
from crowdgrade.inference.reference.state import (
    CONSISTENCY,
    DIFFICULTY,
    ITEM,
    STRETCH,
    Problem,
    State,
)
from crowdgrade.inference.reference.units import affine, change_unit, unit_prior, width_prior


@kernel()
def sweep(rng: Rng, problem: Problem, state: State, times: int) -> None:
    inner = len(problem.log_width)
    for _ in range(times):
        _draw_labels(rng, problem, state)
        standings = _standings(problem, state)
        draw_terms(rng, problem, state)
        if problem.learned[CONSISTENCY]:
            draw_consistency(rng, problem, state)
        _draw_items(rng, problem, state, standings)
        for row in (DIFFICULTY, CONSISTENCY):
            if problem.learned[row]:
                _draw_noise(rng, problem, state, row)
        for first in range(inner + problem.learned[STRETCH]):
            _draw_widths(rng, problem, state, first % inner, min(first + 1, inner), first == inner)
        if problem.learned[CONSISTENCY]:
            draw_slopes(rng, problem, state)


@register_jitable
def _draw_labels(rng: Rng, problem: Problem, state: State) -> None:
    """Draw the latent labels, and move an item's effect along with them where they would hold it.

    That of an item with one label is integrated out. An item whose labels all have one end grade
    may lie anywhere beyond the last boundary, and would otherwise only creep.
    """
    starts, rater, grade = problem.starts, problem.rater, problem.grade
    boundaries = state.boundaries
    consistency, stretch = np.exp(state.consistency), np.exp(state.stretch)
    residual, weight, effect = state.residual, state.weight, state.effect
    label = by_label(problem, state.coefficients, state.predicted, state.label)
    scale = math.exp(state.scales[ITEM, 0])
    for i in range(len(effect)):
        clarity, lone = math.exp(state.clarity[i]), starts[i + 1] - starts[i] == 1
        own = 0.0 if lone else effect[i]
        above = below = math.inf  # how far the latent labels can all go up, and down
        for n in range(starts[i], starts[i + 1]):
            j, k, mean = rater[n], grade[n], label[n] + own
            sharp = clarity * consistency[j]
            weight[n] = sharp * sharp
            if lone:
                sharp /= math.sqrt(1 + weight[n] * scale**2)
            low, high = stretch[j] * boundaries[k] - mean, stretch[j] * boundaries[k + 1] - mean
            residual[n] = truncated_normal(rng, low * sharp, high * sharp) / sharp
            label[n] = mean + residual[n]
            above, below = min(above, high - residual[n]), min(below, residual[n] - low)
        if lone:
            doubt = 1 / (weight[n] + scale**-2)
            effect[i] = doubt * weight[n] * residual[n] + math.sqrt(doubt) * rng.standard_normal()
            residual[n] -= effect[i]
        elif max(above, below) == math.inf:
            effect[i] = scale * truncated_normal(rng, (own - below) / scale, (own + above) / scale)
            for n in range(starts[i], starts[i + 1]):
                label[n] += effect[i] - own


@register_jitable
def _standings(problem: Problem, state: State) -> Floats:
    """Return each item's effect as a z-score in its conditional.

    These are independent of all else, so they outlast the moves that integrate the effects out.
    """
    starts, weight, residual = problem.starts, state.weight, state.residual
    grip, standings = math.exp(-2 * state.scales[ITEM, 0]), np.empty(len(state.effect))
    for i in range(len(standings)):
        total, pull = grip, grip * state.effect[i]
        for n in range(starts[i], starts[i + 1]):
            total, pull = total + weight[n], pull - weight[n] * residual[n]
        standings[i] = pull / math.sqrt(total)
    return standings


@kernel()
def _ridge_density(x: float, given: Any) -> float:
    totals, squares, within, now, n_labels, scale, prior = given
    new, logs = misfit(x, totals, squares, within)
    unit = math.log(now / new) / 2
    own = (x - scale[1]) ** 2 / scale[2]
    return n_labels * unit + multiplier_density(unit, prior) - (logs + own) / 2


@register_jitable
def _draw_items(rng: Rng, problem: Problem, state: State, standings: Floats) -> None:
    """Draw the items' scale with their effects integrated out, then the effects, then the unit.

    The scale moves along the ridge on which a change of unit keeps the labels' misfit as it is.
    With one label an item, that is the only way in which it is free to move.
    """
    starts, weight, residual = problem.starts, state.weight, state.residual
    size, scale, within = len(starts) - 1, state.scales[ITEM], 0.0
    totals, means, squares = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        total, own = 0.0, 0.0
        for n in range(starts[i], starts[i + 1]):
            total, own = total + weight[n], own + weight[n] * residual[n]
        totals[i], means[i], squares[i] = total, own / total, own * own / total
        for n in range(starts[i], starts[i + 1]):
            within += weight[n] * (residual[n] - means[i]) ** 2
    now = misfit(scale[0], totals, squares, within)[0]
    given = (totals, squares, within, now, len(weight), scale, unit_prior(problem, state, False))
    x = slice_step(rng, _ridge_density, scale[0], 2.0, given)
    growth = math.sqrt(now / misfit(x, totals, squares, within)[0])
    change_unit(state, math.log(growth))
    scale[0], grip = x, math.exp(-2 * x)

    count, linear, square, mean, variance = unit_prior(problem, state, True)
    for i in range(size):
        doubt = 1 / (totals[i] + grip)
        standing = OVER * standings[i] + FRESH * rng.standard_normal()
        state.effect[i] = own = doubt * totals[i] * means[i] * growth + math.sqrt(doubt) * standing
        for n in range(starts[i], starts[i + 1]):
            residual[n] -= own
            square += weight[n] * residual[n] ** 2
    change_unit(state, draw_multiplier(rng, (count + len(weight), linear, square, mean, variance)))


@register_jitable
def _draw_noise(rng: Rng, problem: Problem, state: State, row: int) -> None:
    """Move the items' or raters' log factors on the noise, then trade their mean for the unit."""
    of_items, scale = row == DIFFICULTY, state.scales[row]
    level = problem.item if of_items else problem.rater
    effects = state.clarity if of_items else state.consistency
    weight, residual, sums = state.weight, state.residual, np.zeros((len(effects), 3))
    for n in range(len(weight)):
        sums[level[n], 0] += 1
        sums[level[n], 2] += weight[n] * residual[n] ** 2
    growth = draw_log_effects(rng, effects, sums, scale, of_items)
    count, linear, square, mean, variance = unit_prior(problem, state, True)
    mean, variance = joined(mean, variance, effects, scale[0])
    x = draw_multiplier(rng, (count, linear, square, mean, variance))
    change_unit(state, x)
    affine(effects, 1.0, -x)
    affine(growth, math.exp(-x), 0.0)
    for n in range(len(weight)):
        weight[n] *= growth[level[n]] ** 2


@kernel(inline="always")
def _reach(value: float, low: float, high: float) -> float:
    """Return how much of the way from zero to ``value`` lies between two boundaries."""
    return min(max(value, low), high) - min(max(0.0, low), high)


@register_jitable
def _draw_widths(
    rng: Rng, problem: Problem, state: State, first: int, last: int, by_rater: bool
) -> None:
    """Widen or narrow the inner grades from ``first`` up to ``last``, for all or ``by_rater``.

    Boundaries that must stay between their neighbouring latent labels barely move. So the latent
    labels move with them, each keeping its place within its grade.
    """
    rater, grade = problem.rater, problem.grade
    boundaries, stretch = state.boundaries, state.stretch
    label, residual, weight, spacing = state.label, state.residual, state.weight, np.exp(stretch)
    low, high = boundaries[first + 1], boundaries[last + 1]
    sums, reach = np.zeros((len(stretch), 3)), np.empty(len(label))
    for n in range(len(label)):
        j = rater[n]
        reach[n] = _reach(label[n], low * spacing[j], high * spacing[j])
        sums[j, 0] += (first < grade[n]) & (grade[n] <= last)
        sums[j, 1] += weight[n] * reach[n] * (residual[n] - reach[n])
        sums[j, 2] += weight[n] * reach[n] ** 2
    mean, variance = width_prior(problem, state, first, last) / (last - first), 1 / (last - first)
    if by_rater:  # and then trade the raters' mean stretch for the shared widths
        growth = draw_log_effects(rng, stretch, sums, state.scales[STRETCH], True)
        mean, variance = joined(mean, variance, stretch, state.scales[STRETCH, 0])
        x = mean + math.sqrt(variance) * rng.standard_normal()
        affine(stretch, 1.0, -x)
    else:
        total = sums[:, 0].sum(), sums[:, 1].sum(), sums[:, 2].sum()
        x = relax_multiplier(rng, (total[0], total[1], total[2], mean, variance))
        growth = np.full(len(stretch), math.exp(x))
    for n in range(len(label)):
        moved = (growth[rater[n]] - 1) * reach[n]
        label[n] += moved
        residual[n] += moved
    for k in range(1, len(boundaries) - 1):
        boundaries[k] += math.expm1(x) * _reach(boundaries[k], low, high)
