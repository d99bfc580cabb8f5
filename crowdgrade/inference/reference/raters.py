"""Two more moves of each rater's consistency, which the latent labels would hold nearly still."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from crowdgrade.inference.compiling import kernel
from crowdgrade.inference.reference.scalars import (
    Rng,
    Shape,
    held_by,
    misfit,
    relaxed_step,
    slice_step,
)
from crowdgrade.inference.reference.state import CONSISTENCY, ITEM, STRETCH, Problem, State


@kernel()
def _consistency_shape(x: float, given: Any) -> Shape:
    n_labels, totals, squares, within, now, grip = given
    form, logs = misfit(x, totals, squares, within)
    growth, free, steep, bent = math.exp(2 * x), float(n_labels - len(totals)), within, within
    room = free
    for cell in range(len(totals)):
        own = 1 / (1 + growth * totals[cell])  # the share of its variance that is the rater's
        free, room = free + own, room + own**2
        steep, bent = steep + squares[cell] * own**2, bent + squares[cell] * own**3
    density = n_labels * x - (growth * form + logs + grip * (now + x) ** 2) / 2
    return density, free - growth * steep - grip * (now + x), room + growth * bent + grip


@register_jitable
def draw_consistency(rng: Rng, problem: Problem, state: State) -> None:
    """Draw each rater's in turn, with the items' own effects integrated out.

    Given those effects, a rater who is much sharper than the rest would vouch for themselves.
    """
    item, rater, cell, cell_item = problem.item, problem.rater, problem.cell, problem.cell_item
    weight, residual, starts = state.weight, state.residual, problem.cell_starts
    least, grip = math.exp(-2 * state.scales[ITEM, 0]), math.exp(-2 * state.scales[CONSISTENCY, 0])
    # Sums of the weights, and of the weighted residuals.
    items, cells = np.zeros((len(state.effect), 2)), np.zeros((len(cell_item), 2))
    counts, whole = np.zeros(len(starts) - 1, np.int64), np.zeros(len(starts) - 1)
    for n in range(len(item)):
        pull = weight[n] * residual[n]
        items[item[n], 0] += weight[n]
        items[item[n], 1] += pull
        cells[cell[n], 0] += weight[n]
        cells[cell[n], 1] += pull
        counts[rater[n]] += 1
        whole[rater[n]] += pull * residual[n]

    totals, squares, growth = np.empty(counts.max()), np.empty(counts.max()), np.empty(len(counts))
    for j in range(len(counts)):
        size, within = starts[j + 1] - starts[j], whole[j]
        for at in range(starts[j], starts[j + 1]):
            i, total, own = cell_item[at], cells[at, 0], cells[at, 1]
            doubt, mean = 1 / (least + max(items[i, 0] - total, 0.0)), own / total
            totals[at - starts[j]] = total * doubt
            squares[at - starts[j]] = total * (mean - (items[i, 1] - own) * doubt) ** 2
            within -= own * mean
        now = state.consistency[j]
        given = counts[j], totals[:size], squares[:size], max(within, 0.0), now, grip
        x = relaxed_step(rng, _consistency_shape, given, held_by(counts[j], grip))
        state.consistency[j], growth[j] = now + x, math.exp(2 * x)
        for at in range(starts[j], starts[j + 1]):
            items[cell_item[at], 0] += (growth[j] - 1) * cells[at, 0]
            items[cell_item[at], 1] += (growth[j] - 1) * cells[at, 1]
    for n in range(len(weight)):
        weight[n] *= growth[rater[n]]


@kernel()
def _slope_density(x: float, given: Any) -> float:
    cross, square, severity, pull, precision = given
    slope = math.exp(-x)
    priors = x * (1 + pull - precision * x / 2) - severity / slope**2 / 2
    return slope * (cross - square * slope / 2) + priors


@register_jitable
def draw_slopes(rng: Rng, problem: Problem, state: State) -> None:
    """Multiply each rater's noise, boundaries, severity and latent labels by one factor.

    That changes only how steeply their labels follow the items. It spoils the residuals.
    """
    rater, label, residual, weight = problem.rater, state.label, state.residual, state.weight
    places, coefficients, scales = problem.leanings[0], state.coefficients, state.scales
    sums, place = np.zeros((len(state.stretch), 2)), np.zeros(len(state.stretch), np.int64)
    counts = np.zeros(len(sums))
    for n in range(len(label)):
        j, own = rater[n], label[n] + coefficients[places[n]]
        sums[j, 0] += weight[n] * own * (own - residual[n])
        sums[j, 1] += weight[n] * (own - residual[n]) ** 2
        place[j], counts[j] = places[n], counts[j] + 1
    sharp, wide = math.exp(-2 * scales[CONSISTENCY, 0]), math.exp(-2 * scales[STRETCH, 0])
    wide *= problem.learned[STRETCH]
    harsh = math.exp(-2 * scales[problem.owner[place[0]], 0])
    for j in range(len(sums)):
        pull = sharp * state.consistency[j] - wide * state.stretch[j]
        given = sums[j, 0], sums[j, 1], harsh * coefficients[place[j]] ** 2, pull, sharp + wide
        x = slice_step(rng, _slope_density, 0.0, 6 / math.sqrt(sharp + wide + counts[j] / 2), given)
        coefficients[place[j]] *= math.exp(x)
        state.consistency[j] -= x
        state.stretch[j] += x * problem.learned[STRETCH]
