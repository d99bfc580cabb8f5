"""Changing the unit of the latent scale, which only the noise identifies.

The labels say little of that unit, yet each variable's full conditional fixes it tightly. So
generalised Gibbs steps (Liu and Sabatti 2000) multiply all that is measured in it by one factor.
"""

import math

from numba.extending import register_jitable

from crowdgrade.data.arrays import Floats
from crowdgrade.inference.reference.scalars import Multiplier
from crowdgrade.inference.reference.state import ITEM, TERMS, Problem, State


@register_jitable
def affine(values: Floats, factor: float, shift: float) -> None:
    for n in range(len(values)):
        values[n] = factor * values[n] + shift


@register_jitable
def width_prior(problem: Problem, state: State, first: int, last: int) -> float:
    """Return the sum of how far some inner grades' log widths are below their priors' means."""
    total = 0.0
    for k in range(first, last):
        total += problem.log_width[k] - math.log(state.cutpoints[k + 2] - state.cutpoints[k + 1])
    return total


@register_jitable
def unit_prior(problem: Problem, state: State, with_items: bool) -> Multiplier:
    """Return what the priors and the Jacobian say of the factor. Random effects say nothing, since
    their SDs grow with them."""
    count, linear, square, inner = 0.0, 0.0, 0.0, len(problem.log_width)
    for k in range(len(problem.mean)):
        if problem.scale_row[k] < 0:
            weighted = state.coefficients[k] * state.precision[k]
            count, linear = count + 1, linear - weighted * problem.mean[k]
            square += weighted * state.coefficients[k]
    weighted_sum, precision = width_prior(problem, state, 0, inner), inner + 1e-9
    for row in range(len(state.scales)):
        if row >= TERMS or (row == ITEM and with_items):
            now, mean, variance = state.scales[row, 0], state.scales[row, 1], state.scales[row, 2]
            weighted_sum = weighted_sum + (mean - now) / variance
            precision = precision + 1 / variance
    return count, linear, square, weighted_sum / precision, 1 / precision


@register_jitable
def change_unit(state: State, x: float) -> None:
    of_items, of_labels = (state.predicted, state.effect), (state.label, state.residual)
    for values in (state.coefficients, state.cutpoints, *of_items, *of_labels):
        affine(values, math.exp(x), 0.0)
    for row in range(len(state.scales)):
        state.scales[row, 0] += x * (row == ITEM or row >= TERMS)
