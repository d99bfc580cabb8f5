"""Drawing every term's coefficients at once, with the items' own effects integrated out.

Given the latent labels they are jointly normal. A draw is the least-squares solution for data and
prior means that were perturbed by their own noise (Papandreou and Yuille 2010), which conjugate
gradients find without forming a matrix. So the terms may be crossed or nested in any way: raters
who each saw one group mix as well as raters who saw everything.
"""

import math

import numpy as np
from numba.extending import register_jitable

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.compiling import kernel
from crowdgrade.inference.reference.scalars import FRESH, OVER, Rng, draw_spread, relax_multiplier
from crowdgrade.inference.reference.state import ITEM, TERMS, Design, Problem, State

_TOLERANCE = 1e-3  # of the squared error of the whole draw, in posterior deviations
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
    for columns, sign in zip(problem.leanings, problem.signs):  # noqa: B905, as Numba has no strict
        for n in range(len(out)):
            out[n] += sign * coefficients[columns[n]]
    return out


@register_jitable
def _add(design: Design, coefficients: Floats, out: Floats) -> None:
    for entry in range(len(design.columns)):
        columns, values = design.columns[entry], design.values[entry]
        for row in range(len(out)):
            out[row] += values[row] * coefficients[columns[row]]


@register_jitable
def _gather(problem: Problem, of_labels: Floats, of_items: Floats, squared: bool) -> Floats:
    """Multiply by the transposed design, or by its ``squared`` entries."""
    out = np.zeros(len(problem.mean))
    for entry in range(len(problem.signs)):
        columns, sign = problem.leanings[entry], 1.0 if squared else problem.signs[entry]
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
def _pull(problem: Problem, state: State, doubt: Floats, x: Floats, labels: Floats) -> Floats:
    """Return the gradient at ``x`` of minus the log likelihood of some ``labels``, or of zeros if
    there are none. ``doubt`` has the variance of each item's effect, given all else."""
    item, weight, grip = problem.item, state.weight, math.exp(-2 * state.scales[ITEM, 0])
    own = by_item(problem, x, state.predicted)  # both serve as scratch
    error = by_label(problem, x, own, state.residual)
    for n in range(len(labels)):
        error[n] -= labels[n]
    own[:] = 0.0
    for n in range(len(error)):
        own[item[n]] += weight[n] * error[n]
    for i in range(len(own)):
        own[i] *= doubt[i] * grip
    for n in range(len(error)):
        error[n] = weight[n] * (error[n] - own[item[n]] * (1 / grip))
    return _gather(problem, error, own, False)


@kernel()
def doubts(problem: Problem, state: State) -> tuple[Floats, Floats]:
    """Return the variance of each item's effect, and about the diagonal of the terms' precision."""
    item, weight, grip = problem.item, state.weight, math.exp(-2 * state.scales[ITEM, 0])
    totals = _totals(item, weight, len(state.effect))
    doubt, work = 1 / (totals + grip), state.residual
    for n in range(len(work)):
        work[n] = weight[n] * (1 - doubt[item[n]] * weight[n])
    return doubt, _gather(problem, work, totals * doubt * grip, True) + state.precision


@register_jitable
def _solve(problem: Problem, state: State, doubt: Floats, diagonal: Floats, left: Floats) -> int:
    """Add to the coefficients their covariance times what is ``left``, by conjugate gradients.
    Return how many steps that took.

    Each is guessed from the ``diagonal``. The dense ``inverse`` corrects the guess for each lump of
    coefficients, and the prior corrects it for the mean of each linked set.
    """
    coarse, linked = problem.coarse, problem.linked
    inverse, precision = state.inverse, state.precision
    units, n_sets = _totals(coarse, diagonal, len(inverse)) ** -0.5, int(linked.max()) + 1
    slack = 1 / _totals(linked, precision, n_sets) - 1 / _totals(linked, diagonal, n_sets)
    slack[0], step, guess, error = 0.0, np.zeros(len(left)), np.empty(len(left)), 1.0
    for steps in range(_MOST_STEPS):
        lumps = _totals(coarse, left, len(units)) * units
        sets = _totals(linked, left, n_sets) * slack
        solved = np.empty(len(units))
        for row in range(len(units)):
            solved[row] = units[row] * (_dot(inverse[row], lumps) - lumps[row])
        for k in range(len(left)):
            guess[k] = left[k] / diagonal[k] + solved[coarse[k]] + sets[linked[k]]
        before, error = error, _dot(guess, left)
        if not error > _TOLERANCE:
            return steps
        for k in range(len(left)):
            step[k] = guess[k] + error / before * step[k]
        bent = _pull(problem, state, doubt, step, doubt[:0])
        for k in range(len(left)):
            bent[k] += precision[k] * step[k]
        length = error / _dot(step, bent)
        for k in range(len(left)):
            state.coefficients[k] += length * step[k]
            left[k] -= length * bent[k]
    return _MOST_STEPS


@register_jitable
def draw_terms(rng: Rng, problem: Problem, state: State) -> int:
    """Draw the coefficients and their scales. The residuals then hold the items' own effects."""
    item, label, weight = problem.item, state.label, state.weight
    coefficients, precision = state.coefficients, state.precision
    grips = np.exp(-2 * state.scales[:, 0])
    for k in range(len(precision)):
        row, freedom = problem.owner[k], problem.freedom[k]
        precision[k] = problem.unit[k] ** -2 if row < 0 else grips[row]
        if freedom > 0:
            square = (coefficients[k] - problem.mean[k]) ** 2 * precision[k]
            precision[k] *= rng.chisquare(freedom + 1) / (freedom + square)

    doubt, diagonal = doubts(problem, state)
    noise, perturbed = FRESH / (1 - OVER), np.empty(len(label))
    shared = rng.standard_normal(len(doubt)) * (noise / math.sqrt(grips[ITEM]))
    for n in range(len(label)):
        own = noise * rng.standard_normal() / math.sqrt(weight[n])
        perturbed[n] = label[n] + shared[item[n]] + own
    left = _pull(problem, state, doubt, coefficients, perturbed)
    for k in range(len(left)):
        left[k] = (1 - OVER) * (precision[k] * (problem.mean[k] - coefficients[k]) - left[k])
        left[k] += FRESH * math.sqrt(precision[k]) * rng.standard_normal()
    steps = _solve(problem, state, doubt, diagonal, left)

    gradient = _pull(problem, state, doubt, coefficients, label)
    for row in range(TERMS, len(state.scales)):
        _draw_scale(rng, problem, state, doubt, gradient, row)
    predicted = by_item(problem, coefficients, state.predicted)
    residual = by_label(problem, coefficients, predicted, state.residual)
    for n in range(len(label)):
        residual[n] = label[n] - residual[n]
    return steps


@register_jitable
def _draw_scale(
    rng: Rng, problem: Problem, state: State, doubt: Floats, gradient: Floats, row: int
) -> None:
    """Move a learned scale twice: with its coefficients held, and with them stretched along."""
    coefficients, scale = state.coefficients, state.scales[row]
    own, levels, squares = np.zeros(len(coefficients)), 0, 0.0
    for k in range(len(own)):
        if problem.owner[k] == row:
            own[k], levels = coefficients[k], levels + 1
            squares += own[k] ** 2 * state.precision[k]
    scale[0] += draw_spread(rng, levels, squares, scale[1] - scale[0], scale[2])

    bent = _pull(problem, state, doubt, own, doubt[:0])
    square, cross = _dot(bent, own), _dot(gradient, own)
    x = relax_multiplier(rng, (0.0, cross - square, square, scale[1] - scale[0], scale[2]))
    scale[0], growth = scale[0] + x, math.expm1(x)
    for k in range(len(own)):
        coefficients[k] += growth * own[k]
        gradient[k] += growth * bent[k]
