"""Compiled passes over the sparse list of labels, for grades and confusion matrices.

A label is an ``item`` and a ``cell``, its position in a flattened (worker, label) table. Labels
are sorted by item, and those of item i run from ``starts[i]`` to ``starts[i + 1]``. Indices are
unsigned, which spares the compiled loops a check for negative ones.
"""

import math

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.compiling import kernel, prefetch

# Lets sums be reordered and vectorised, while infinities keep their meaning.
FAST = {"reassoc", "contract", "arcp", "nsz"}
SAFE_PRODUCT = 20  # this many labels' probabilities multiply without underflow
_TINY = 1e-300
_AHEAD = np.uint64(24)  # labels


@kernel(inline="always")
def look_ahead(table: Floats, rows: Ints, n: int) -> None:
    """Start loading the row of ``table`` that a label somewhat after the nth points to."""
    prefetch(table, rows[min(np.uint64(n) + _AHEAD, np.uint64(len(rows) - 1))])


@kernel()
def sum_by_item(starts: Ints, cell: Ints, table: Floats) -> Floats:
    """Add up, for each item, the rows of ``table`` that its labels point to."""
    sums = np.empty((len(starts) - 1, table.shape[1]))
    for i in range(len(sums)):
        for n in range(starts[i], starts[i + 1]):
            look_ahead(table, cell, n)
        for k in range(table.shape[1]):
            total = 0.0
            for n in range(starts[i], starts[i + 1]):
                total += table[cell[n], k]
            sums[i, k] = total
    return sums


@kernel(error_model="numpy")
def weigh_items(
    starts: Ints,
    cell: Ints,
    answers: Floats,
    prior: Floats,
    potential: Floats,
    sums: Floats,
    scale: tuple[int, ...],
) -> Floats:
    """Return each item's log weight over all grades, and add its probabilities to ``sums``.

    A grade's weight is the product of its prior, its potential and the probabilities of the item's
    labels, computed with no logarithms. An empty ``potential`` or ``sums`` is left out.
    """
    n_grades = len(scale)
    weights, log_totals = np.empty(n_grades), np.empty(len(starts) - 1)
    for i in range(len(log_totals)):
        for k in range(n_grades):
            weights[k] = prior[k] * (potential[i, k] if len(potential) else 1.0)
        log_total, first = 0.0, starts[i]
        while True:
            last = min(first + np.uint64(SAFE_PRODUCT), starts[i + 1])
            for n in range(first, last):
                look_ahead(answers, cell, n)
                c = cell[n]
                for k in range(n_grades):
                    weights[k] *= answers[c, k]
            total = _TINY
            for k in range(n_grades):
                total += weights[k]
            share = 1 / total
            for k in range(n_grades):
                weights[k] *= share
            log_total, first = log_total + math.log(total), last
            if last == starts[i + 1]:
                break
        log_totals[i] = log_total
        if len(sums):
            for k in range(n_grades):
                sums[i, k] += weights[k]
    return log_totals


@kernel(fastmath=FAST)
def hinge_log_weights(scores: Floats, strength: float) -> Floats:
    """Return Σ_t −2 λ2 max(1 − sgn_t(k) f_t, 0) for each item and each grade k."""
    n_items, n_boundaries = scores.shape
    weights = np.empty((n_items, n_boundaries + 1))
    for i in range(n_items):
        loss = 0.0
        for t in range(n_boundaries):
            loss += max(1 + scores[i, t], 0.0)
        weights[i, 0] = -2 * strength * loss
        for t in range(n_boundaries):
            loss += max(1 - scores[i, t], 0.0) - max(1 + scores[i, t], 0.0)
            weights[i, t + 1] = -2 * strength * loss
    return weights


@kernel(fastmath=FAST)
def subtract_row_maximum(log_weights: Floats) -> Floats:
    """Shift each row in place so that its largest entry is zero, and return the shifts."""
    shifts = np.empty(len(log_weights))
    for i in range(len(log_weights)):
        top = log_weights[i, 0]
        for k in range(1, log_weights.shape[1]):
            top = max(top, log_weights[i, k])
        for k in range(log_weights.shape[1]):
            log_weights[i, k] -= top
        shifts[i] = top
    return shifts


@kernel()
def count_labels(item: Ints, cell: Ints, grades: Ints, n_cells: int, n_grades: int) -> Floats:
    """Count labels by (cell, true grade)."""
    counts = np.zeros((n_cells, n_grades))
    for n in range(len(item)):
        look_ahead(counts, cell, n)
        counts[cell[n], grades[item[n]]] += 1
    return counts


@kernel()
def draw_dirichlet(rng: np.random.Generator, parameters: Floats) -> Floats:
    """Draw one Dirichlet vector for each row. No entry underflows to zero."""
    drawn = np.empty_like(parameters)
    for row in range(len(parameters)):
        total = 0.0
        for k in range(parameters.shape[1]):
            shape = parameters[row, k]
            if shape < 1:  # Gamma(a) is Gamma(a + 1) · U^(1/a), which is quicker to draw
                value = rng.standard_gamma(shape + 1) * math.exp(
                    -rng.standard_exponential() / shape
                )
            else:
                value = rng.standard_gamma(shape)
            drawn[row, k] = value + _TINY
            total += value + _TINY
        for k in range(parameters.shape[1]):
            drawn[row, k] /= total
    return drawn


@kernel()
def draw_labels(
    rng: np.random.Generator, item: Ints, worker: Ints, grades: Ints, confusion: Floats
) -> Ints:
    """Give every label afresh, from its worker's confusion row for its item's grade."""
    n_grades = confusion.shape[1]
    labels = np.zeros(len(item), np.int32)
    for n in range(len(item)):
        look_ahead(confusion, worker, n)
        left, j, grade = rng.random(), worker[n], grades[item[n]]
        for d in range(n_grades - 1):
            left -= confusion[j, grade, d]
            labels[n] += left >= 0
    return labels
