"""Collapsed Gibbs sampling (Liu 1994) of the true grades, with every Dirichlet integrated out.

Given the other items' grades, worker j gives the label d to an item of grade k with probability
(α_jkd + n_jkd) / Σ_d (α_jkd + n_jkd), where n counts their other labels. So a sweep needs no
Dirichlet draws and no logarithms, and it mixes faster than one that alternates with eq. 1.
"""

from typing import NamedTuple

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import label_cells
from crowdgrade.inference.compiling import kernel
from crowdgrade.inference.grade_kernels import look_ahead

_SAFE_COUNTS = np.uint64(10)  # this many counts multiply without overflow


class LabelArrays(NamedTuple):
    """The labels by item. The last two count the earlier labels on the same item that share a
    label's worker, and its worker and grade."""

    starts: Ints
    worker: Ints
    cell: Ints
    same_worker: Floats
    same_cell: Floats


def lay_out(ratings: Ratings) -> LabelArrays:
    starts = np.searchsorted(ratings.item_codes, np.arange(len(ratings.items) + 1))
    cell, position = label_cells(ratings), np.arange(len(ratings))

    def repeats(key: Ints) -> Floats:
        fresh = (np.diff(ratings.item_codes, prepend=-1) != 0) | (np.diff(key, prepend=-1) != 0)
        return (position - np.maximum.accumulate(position * fresh)).astype(np.float32)

    return LabelArrays(
        starts.astype(np.uint64),
        ratings.worker_codes.astype(np.uint32),
        cell.astype(np.uint32),
        repeats(ratings.worker_codes),
        repeats(cell),
    )


@kernel(error_model="numpy")
def redraw_grades(
    rng: np.random.Generator,
    grades: Ints,
    labels: LabelArrays,
    counts: Floats,
    totals: Floats,
    potential: Floats,
    scale: tuple[int, ...],
    learning: float,
    sweeps: int,
) -> Floats:
    """Redraw each grade in turn, in place, and return the weights of the last item's grades.

    The update is antithetic. The probabilities are laid around a circle. A point drawn within the
    current grade is turned about halfway round, which leaves the conditional invariant and changes
    grade more often than an independent draw would.

    Parameters
    ----------
    counts, totals : (cell, grade) and (worker, grade) arrays
        The prior plus all the labels, under the current grades. Kept up to date.
    potential : (item, grade) array
        The hinge and the gold constraint, up to a constant for each item.
    scale : tuple
        One entry a grade. Its length is part of its type, so the loops over grades are unrolled.
    learning : float
        One over the concentration of the prevalence's Dirichlet prior, or 0 if there is none.
    """
    starts, worker, cell, same_worker, same_cell = labels
    n_grades = len(scale)
    weights, sizes, is_own = np.empty(n_grades), np.ones(n_grades), np.eye(n_grades)
    divisors = np.ones(n_grades)
    for grade in grades:
        sizes[grade] += learning

    for _ in range(sweeps):
        turn = rng.uniform(0.3, 0.7)
        for i in range(len(grades)):
            now = np.uint64(grades[i])
            sizes[now] -= learning
            for k in range(n_grades):
                weights[k] = potential[i, k] * sizes[k]

            first = starts[i]
            while first < starts[i + 1]:
                if first > starts[i]:
                    rescale = 0.0
                    for k in range(n_grades):
                        rescale += weights[k]
                    for k in range(n_grades):
                        weights[k] /= rescale
                last = min(first + _SAFE_COUNTS, starts[i + 1])
                for n in range(first, last):
                    look_ahead(counts, cell, n)
                    look_ahead(totals, worker, n)
                    c, j = cell[n], worker[n]
                    if same_worker[n] == 0:
                        for k in range(n_grades):
                            own = is_own[now, k]  # the item's own labels are no evidence for it
                            weights[k] *= counts[c, k] - own
                            divisors[k] *= totals[j, k] - own
                    else:
                        for k in range(n_grades):
                            own, step = is_own[now, k], 1 - 2 * is_own[now, k]
                            weights[k] *= counts[c, k] - own + step * same_cell[n]
                            divisors[k] *= totals[j, k] - own + step * same_worker[n]
                for k in range(n_grades):
                    weights[k], divisors[k] = weights[k] / divisors[k], 1.0
                first = last

            total = before = 0.0
            for k in range(n_grades):
                before += weights[k] if k < grades[i] else 0.0
                total += weights[k]
            target = before + rng.random() * weights[now] + turn * total
            target -= total if target >= total else 0.0
            new, running = 0, 0.0
            for k in range(n_grades - 1):
                running += weights[k]
                new += running <= target

            sizes[new] += learning
            if new != grades[i]:
                grades[i] = new
                for n in range(starts[i], starts[i + 1]):
                    counts[cell[n], now] -= 1
                    counts[cell[n], np.uint64(new)] += 1
                    totals[worker[n], now] -= 1
                    totals[worker[n], np.uint64(new)] += 1
    return weights
