"""Drawing every term's coefficients at once, with the items' random effects integrated out.

Given the latent labels y they are normal, with precision Q = XᵀWX + Λ and mean Q⁻¹(XᵀWy + Λm). A
draw is that mean for y and m perturbed by their own noise (Papandreou and Yuille 2010), which
conjugate gradients find without forming Q. So the terms may be crossed or nested in any way:
raters who each saw one group mix as well as raters who saw everything.
"""

import math

import numpy as np
from numba.extending import register_jitable

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.compiling import kernel
from crowdgrade.inference.reference.scalars import (
    INNOVATION,
    RHO,
    Rng,
    draw_centred_scale,
    relax_multiplier,
)
from crowdgrade.inference.reference.state import ITEM, TERMS, PaddedMatrix, Problem, State

_TOLERANCE = 1e-3  # of the squared error of the whole draw, in posterior SDs
_MOST_STEPS = 1000


@kernel(fastmath=True)
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel()
def by_item(problem: Problem, coefficients: Floats, out: Floats) -> Floats:
    """Fill ``out`` with what the terms add to each item's latent score."""
    kind, kinds = problem.kind, np.zeros(problem.shared.values.shape[1])
    _add(problem.shared, coefficients, kinds)
    for i in range(len(out)):
        out[i] = kinds[kind[i]]
    _add(problem.single, coefficients, out)
    return out


@register_jitable
def by_label(problem: Problem, coefficients: Floats, latent: Floats, out: Floats) -> Floats:
    """Fill ``out`` with each label's mean, given its item's ``latent`` score."""
    item = problem.item
    for n in range(len(out)):
        out[n] = latent[item[n]]
    for columns, sign in zip(problem.rater_columns, problem.signs):  # noqa: B905 (Numba)
        for n in range(len(out)):
            out[n] += sign * coefficients[columns[n]]
    return out


@register_jitable
def _add(design: PaddedMatrix, coefficients: Floats, out: Floats) -> None:
    for entry in range(len(design.columns)):
        columns, values = design.columns[entry], design.values[entry]
        for row in range(len(out)):
            out[row] += values[row] * coefficients[columns[row]]


@register_jitable
def _transposed(problem: Problem, of_labels: Floats, of_items: Floats, squared: bool) -> Floats:
    """Multiply by the transposed design, or by its ``squared`` entries."""
    out = np.zeros(len(problem.mean))
    for entry in range(len(problem.signs)):
        columns, sign = problem.rater_columns[entry], 1.0 if squared else problem.signs[entry]
        for n in range(len(of_labels)):
            out[columns[n]] += sign * of_labels[n]
    of_kinds = _totals(problem.kind, of_items, problem.shared.values.shape[1])
    for design, given in ((problem.shared, of_kinds), (problem.single, of_items)):
        for entry in range(len(design.columns)):
            columns, values = design.columns[entry], design.values[entry]
            for row in range(len(given)):
                out[columns[row]] += given[row] * values[row] * (values[row] if squared else 1.0)
    return out


@register_jitable
def _totals(level: Ints, values: Floats, size: int) -> Floats:
    totals = np.zeros(size)
    if size == 1:
        totals[0] = values.sum()
        return totals
    for n in range(len(level)):
        totals[level[n]] += values[n]
    return totals


@register_jitable
def _gradient(
    problem: Problem, state: State, effect_variance: Floats, x: Floats, labels: Floats
) -> Floats:
    """Return the gradient at ``x`` of minus the log likelihood of some ``labels``, or of zeros if
    there are none. ``effect_variance`` has the variance of each item's effect, given all else."""
    item, weight, item_precision = problem.item, state.weight, math.exp(-2 * state.scales[ITEM, 0])
    own = by_item(problem, x, state.predicted)  # both serve as scratch
    error = by_label(problem, x, own, state.residual)
    for n in range(len(labels)):
        error[n] -= labels[n]
    own[:] = 0.0
    for n in range(len(error)):
        own[item[n]] += weight[n] * error[n]
    for i in range(len(own)):
        own[i] *= effect_variance[i] * item_precision
    for n in range(len(error)):
        error[n] = weight[n] * (error[n] - own[item[n]] * (1 / item_precision))
    return _transposed(problem, error, own, False)


@kernel()
def conditional_variances(problem: Problem, state: State) -> tuple[Floats, Floats]:
    """Return each item effect's conditional variance, and roughly the diagonal of Q."""
    item, weight, item_precision = problem.item, state.weight, math.exp(-2 * state.scales[ITEM, 0])
    totals = _totals(item, weight, len(state.effect))
    effect_variance, work = 1 / (totals + item_precision), state.residual
    for n in range(len(work)):
        work[n] = weight[n] * (1 - effect_variance[item[n]] * weight[n])
    diagonal = _transposed(problem, work, totals * effect_variance * item_precision, True)
    return effect_variance, diagonal + state.precision


@register_jitable
def _conjugate_gradients(
    problem: Problem, state: State, effect_variance: Floats, diagonal: Floats, rest: Floats
) -> int:
    """Add Q⁻¹ ``rest`` to the coefficients. Return the number of iterations.

    The preconditioner is Jacobi's, from the ``diagonal``, with two coarse corrections: the dense
    ``inverse`` for each block of coefficients, and the prior for the mean of each connected set.
    """
    coarse, linked = problem.coarse, problem.linked
    inverse, precision = state.inverse, state.precision
    units, n_sets = _totals(coarse, diagonal, len(inverse)) ** -0.5, int(linked.max()) + 1
    set_variance = 1 / _totals(linked, precision, n_sets) - 1 / _totals(linked, diagonal, n_sets)
    set_variance[0], step, guess, error = (0.0, np.zeros(len(rest)), np.empty(len(rest)), 1.0)
    for steps in range(_MOST_STEPS):
        blocks = _totals(coarse, rest, len(units)) * units
        sets = _totals(linked, rest, n_sets) * set_variance
        solved = np.empty(len(units))
        for row in range(len(units)):
            solved[row] = units[row] * (_dot(inverse[row], blocks) - blocks[row])
        for k in range(len(rest)):
            guess[k] = rest[k] / diagonal[k] + solved[coarse[k]] + sets[linked[k]]
        before, error = error, _dot(guess, rest)
        if not error > _TOLERANCE:
            return steps
        for k in range(len(rest)):
            step[k] = guess[k] + error / before * step[k]
        curved = _gradient(problem, state, effect_variance, step, effect_variance[:0])
        for k in range(len(rest)):
            curved[k] += precision[k] * step[k]
        length = error / _dot(step, curved)
        for k in range(len(rest)):
            state.coefficients[k] += length * step[k]
            rest[k] -= length * curved[k]
    return _MOST_STEPS


@register_jitable
def draw_terms(rng: Rng, problem: Problem, state: State) -> int:
    """Draw the coefficients and their scales. The residuals then include the items' effects.

    A Student's t prior is a scale mixture of normals, whose precisions are drawn first.
    """
    item, label, weight = problem.item, state.label, state.weight
    coefficients, precision = state.coefficients, state.precision
    scale_precisions = np.exp(-2 * state.scales[:, 0])
    for k in range(len(precision)):
        row, df = problem.scale_row[k], problem.df[k]
        precision[k] = problem.unit[k] ** -2 if row < 0 else scale_precisions[row]
        if df > 0:
            square = (coefficients[k] - problem.mean[k]) ** 2 * precision[k]
            precision[k] *= rng.chisquare(df + 1) / (df + square)

    effect_variance, diagonal = conditional_variances(problem, state)
    noise, perturbed = INNOVATION / (1 - RHO), np.empty(len(label))
    shared = rng.standard_normal(len(effect_variance)) * (noise / math.sqrt(scale_precisions[ITEM]))
    for n in range(len(label)):
        own = noise * rng.standard_normal() / math.sqrt(weight[n])
        perturbed[n] = label[n] + shared[item[n]] + own
    rest = _gradient(problem, state, effect_variance, coefficients, perturbed)
    for k in range(len(rest)):
        rest[k] = (1 - RHO) * (precision[k] * (problem.mean[k] - coefficients[k]) - rest[k])
        rest[k] += INNOVATION * math.sqrt(precision[k]) * rng.standard_normal()
    steps = _conjugate_gradients(problem, state, effect_variance, diagonal, rest)

    gradient = _gradient(problem, state, effect_variance, coefficients, label)
    for row in range(TERMS, len(state.scales)):
        _draw_scale(rng, problem, state, effect_variance, gradient, row)
    predicted = by_item(problem, coefficients, state.predicted)
    residual = by_label(problem, coefficients, predicted, state.residual)
    for n in range(len(label)):
        residual[n] = label[n] - residual[n]
    return steps


@register_jitable
def _draw_scale(
    rng: Rng, problem: Problem, state: State, effect_variance: Floats, gradient: Floats, row: int
) -> None:
    """Update a term's SD by centred and non-centred interweaving (Yu and Meng 2011)."""
    coefficients, scale = state.coefficients, state.scales[row]
    own, levels, squares = np.zeros(len(coefficients)), 0, 0.0
    for k in range(len(own)):
        if problem.scale_row[k] == row:
            own[k], levels = coefficients[k], levels + 1
            squares += own[k] ** 2 * state.precision[k]
    scale[0] += draw_centred_scale(rng, levels, squares, scale[1] - scale[0], scale[2])

    curved = _gradient(problem, state, effect_variance, own, effect_variance[:0])
    square, cross = _dot(curved, own), _dot(gradient, own)
    x = relax_multiplier(rng, (0.0, cross - square, square, scale[1] - scale[0], scale[2]))
    scale[0], growth = scale[0] + x, math.expm1(x)
    for k in range(len(own)):
        coefficients[k] += growth * own[k]
        gradient[k] += growth * curved[k]
