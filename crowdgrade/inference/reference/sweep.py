"""One Gibbs sweep of the ordered probit, by data augmentation (Albert and Chib 1993).

Each label has a latent normal variable, truncated to lie between the cutpoints of its grade.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from crowdgrade.data.arrays import Floats
from crowdgrade.inference.compiling import kernel
from crowdgrade.inference.reference.linear import by_label, draw_terms
from crowdgrade.inference.reference.raters import draw_consistency, draw_slopes
from crowdgrade.inference.reference.scalars import (
    INNOVATION,
    RHO,
    Rng,
    draw_log_effects,
    draw_multiplier,
    marginal_form,
    multiplier_density,
    relax_multiplier,
    slice_step,
    truncated_normal,
    with_effects_prior,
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
        z_scores = _z_scores(problem, state)
        draw_terms(rng, problem, state)
        if problem.learned[CONSISTENCY]:
            draw_consistency(rng, problem, state)
        _draw_items(rng, problem, state, z_scores)
        for row in (DIFFICULTY, CONSISTENCY):
            if problem.learned[row]:
                _draw_noise(rng, problem, state, row)
        for first in range(inner + problem.learned[STRETCH]):
            _draw_widths(rng, problem, state, first % inner, min(first + 1, inner), first == inner)
        if problem.learned[CONSISTENCY]:
            draw_slopes(rng, problem, state)


@register_jitable
def _draw_labels(rng: Rng, problem: Problem, state: State) -> None:
    """Draw the latent labels, jointly with an item's effect where that would otherwise mix slowly.

    The effect of an item with one label is integrated out. An item whose labels all have one end
    grade may lie anywhere beyond the last cutpoint, so its effect and labels are shifted together.
    """
    starts, rater, grade = problem.starts, problem.rater, problem.grade
    cutpoints = state.cutpoints
    consistency, stretch = np.exp(state.consistency), np.exp(state.stretch)
    residual, weight, effect = state.residual, state.weight, state.effect
    label = by_label(problem, state.coefficients, state.predicted, state.label)
    scale = math.exp(state.scales[ITEM, 0])
    for i in range(len(effect)):
        clarity, single_label = math.exp(state.clarity[i]), starts[i + 1] - starts[i] == 1
        own = 0.0 if single_label else effect[i]
        above = below = math.inf  # how far the latent labels can all go up, and down
        for n in range(starts[i], starts[i + 1]):
            j, k, mean = rater[n], grade[n], label[n] + own
            inverse_sd = clarity * consistency[j]
            weight[n] = inverse_sd * inverse_sd
            if single_label:
                inverse_sd /= math.sqrt(1 + weight[n] * scale**2)
            low, high = stretch[j] * cutpoints[k] - mean, stretch[j] * cutpoints[k + 1] - mean
            residual[n] = truncated_normal(rng, low * inverse_sd, high * inverse_sd) / inverse_sd
            label[n] = mean + residual[n]
            above, below = min(above, high - residual[n]), min(below, residual[n] - low)
        if single_label:
            effect_variance = 1 / (weight[n] + scale**-2)
            effect[i] = (
                effect_variance * weight[n] * residual[n]
                + math.sqrt(effect_variance) * rng.standard_normal()
            )
            residual[n] -= effect[i]
        elif max(above, below) == math.inf:
            effect[i] = scale * truncated_normal(rng, (own - below) / scale, (own + above) / scale)
            for n in range(starts[i], starts[i + 1]):
                label[n] += effect[i] - own


@register_jitable
def _z_scores(problem: Problem, state: State) -> Floats:
    """Return each item's effect as a z-score in its conditional.

    These are independent of all else, so updates that integrate the effects out keep them.
    """
    starts, weight, residual = problem.starts, state.weight, state.residual
    item_precision, z_scores = math.exp(-2 * state.scales[ITEM, 0]), np.empty(len(state.effect))
    for i in range(len(z_scores)):
        total, weighted_sum = item_precision, item_precision * state.effect[i]
        for n in range(starts[i], starts[i + 1]):
            total, weighted_sum = total + weight[n], weighted_sum - weight[n] * residual[n]
        z_scores[i] = weighted_sum / math.sqrt(total)
    return z_scores


@kernel()
def _ridge_density(x: float, given: Any) -> float:
    totals, squares, within, now, n_labels, scale, prior = given
    new, logs = marginal_form(x, totals, squares, within)
    unit = math.log(now / new) / 2
    own = (x - scale[1]) ** 2 / scale[2]
    return n_labels * unit + multiplier_density(unit, prior) - (logs + own) / 2


@register_jitable
def _draw_items(rng: Rng, problem: Problem, state: State, z_scores: Floats) -> None:
    """Draw the items' scale with their effects integrated out, then the effects, then the unit.

    The scale is slice sampled along the ridge on which a change of unit keeps the quadratic form
    of the latent labels constant. The effects are overrelaxed.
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
    now = marginal_form(scale[0], totals, squares, within)[0]
    given = (totals, squares, within, now, len(weight), scale, unit_prior(problem, state, False))
    x = slice_step(rng, _ridge_density, scale[0], 2.0, given)
    growth = math.sqrt(now / marginal_form(x, totals, squares, within)[0])
    change_unit(state, math.log(growth))
    scale[0], item_precision = x, math.exp(-2 * x)

    count, linear, square, mean, variance = unit_prior(problem, state, True)
    for i in range(size):
        effect_variance = 1 / (totals[i] + item_precision)
        z_score = RHO * z_scores[i] + INNOVATION * rng.standard_normal()
        state.effect[i] = own = (
            effect_variance * totals[i] * means[i] * growth + math.sqrt(effect_variance) * z_score
        )
        for n in range(starts[i], starts[i + 1]):
            residual[n] -= own
            square += weight[n] * residual[n] ** 2
    change_unit(state, draw_multiplier(rng, (count + len(weight), linear, square, mean, variance)))


@register_jitable
def _draw_noise(rng: Rng, problem: Problem, state: State, row: int) -> None:
    """Update the items' or raters' log factors on the noise. Then shift them all, with the change
    of unit that leaves the likelihood as it is."""
    of_items, scale = row == DIFFICULTY, state.scales[row]
    level = problem.item if of_items else problem.rater
    effects = state.clarity if of_items else state.consistency
    weight, residual, sums = state.weight, state.residual, np.zeros((len(effects), 3))
    for n in range(len(weight)):
        sums[level[n], 0] += 1
        sums[level[n], 2] += weight[n] * residual[n] ** 2
    growth = draw_log_effects(rng, effects, sums, scale, of_items)
    count, linear, square, mean, variance = unit_prior(problem, state, True)
    mean, variance = with_effects_prior(mean, variance, effects, scale[0])
    x = draw_multiplier(rng, (count, linear, square, mean, variance))
    change_unit(state, x)
    affine(effects, 1.0, -x)
    affine(growth, math.exp(-x), 0.0)
    for n in range(len(weight)):
        weight[n] *= growth[level[n]] ** 2


@kernel(inline="always")
def _overlap(value: float, low: float, high: float) -> float:
    """Return how much of the way from zero to ``value`` lies between two cutpoints."""
    return min(max(value, low), high) - min(max(0.0, low), high)


@register_jitable
def _draw_widths(
    rng: Rng, problem: Problem, state: State, first: int, last: int, by_rater: bool
) -> None:
    """Widen or narrow the inner grades from ``first`` up to ``last``, for all or ``by_rater``.

    Cutpoints that must stay between their neighbouring latent labels barely move (Cowles 1996). So
    the latent labels move with them, each keeping its relative position within its grade.
    """
    rater, grade = problem.rater, problem.grade
    cutpoints, stretch = state.cutpoints, state.stretch
    label, residual, weight, spacing = state.label, state.residual, state.weight, np.exp(stretch)
    low, high = cutpoints[first + 1], cutpoints[last + 1]
    sums, overlap = np.zeros((len(stretch), 3)), np.empty(len(label))
    for n in range(len(label)):
        j = rater[n]
        overlap[n] = _overlap(label[n], low * spacing[j], high * spacing[j])
        sums[j, 0] += (first < grade[n]) & (grade[n] <= last)
        sums[j, 1] += weight[n] * overlap[n] * (residual[n] - overlap[n])
        sums[j, 2] += weight[n] * overlap[n] ** 2
    mean, variance = width_prior(problem, state, first, last) / (last - first), 1 / (last - first)
    if by_rater:  # and then move the raters' mean threshold scale into the shared widths
        growth = draw_log_effects(rng, stretch, sums, state.scales[STRETCH], True)
        mean, variance = with_effects_prior(mean, variance, stretch, state.scales[STRETCH, 0])
        x = mean + math.sqrt(variance) * rng.standard_normal()
        affine(stretch, 1.0, -x)
    else:
        total = sums[:, 0].sum(), sums[:, 1].sum(), sums[:, 2].sum()
        x = relax_multiplier(rng, (total[0], total[1], total[2], mean, variance))
        growth = np.full(len(stretch), math.exp(x))
    for n in range(len(label)):
        moved = (growth[rater[n]] - 1) * overlap[n]
        label[n] += moved
        residual[n] += moved
    for k in range(1, len(cutpoints) - 1):
        cutpoints[k] += math.expm1(x) * _overlap(cutpoints[k], low, high)
