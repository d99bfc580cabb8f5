"""The appendix's claim, tested directly: does ``full-rank`` overfit where ``rank1`` does not?

With the grades known there is no chain and no anchor. Each model's boundaries minimise the
paper's objective, ‖votes‖² + 2 Σ hinge, on some of the gold, and then grade the rest.
"""

from functools import partial, reduce

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from crowdgrade.comparison.measures import RESAMPLES, excludes_zero
from crowdgrade.comparison.scores import item_scores
from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.data.ratings import Ratings, on_items
from crowdgrade.data.tallies import label_matrix
from crowdgrade.inference.grade_kernels import hinge_log_weights
from crowdgrade.models.crowd.boundaries import Boundaries, full_rank, rank1, sides, spread

FEWEST_GOLD = 25
_FOLDS = 5
_FEWEST_LEARNED = 10  # items
_CORNER = 0.1  # of the margin, over which the hinge is rounded to give it a gradient
_FORMS = {"rank1": rank1, "full-rank": full_rank}


def learning_curve(
    ratings: Ratings, gold: Ints, rng: np.random.Generator, level: Level
) -> pd.DataFrame | None:
    """Tabulate each model's cross-validated l1, as the gold that it learns from doubles.

    Every gold item is graded once at each size, by boundaries that never saw it.
    """
    if (n := int((gold >= 0).sum())) < FEWEST_GOLD:
        return None
    ratings, gold = on_items(ratings, gold >= 0), gold[gold >= 0]
    counts, order = label_matrix(ratings), rng.permutation(n)
    folds = [(rng.permutation(np.setdiff1d(order, f)), f) for f in np.array_split(order, _FOLDS)]
    most, rows = len(folds[0][0]), {}
    for size in [most >> k for k in range(most.bit_length()) if most >> k >= _FEWEST_LEARNED][::-1]:
        errors, loads = np.empty((n, len(_FORMS))), []
        for others, unseen in folds:
            seen = others[:size]
            labels = counts[seen].sum(axis=0).reshape(len(ratings.workers), -1).sum(axis=1)
            loads.append(labels[labels > 0].mean())
            for column, form in enumerate(_FORMS.values()):
                votes = learn_votes(form(ratings), counts[seen], gold[seen])
                errors[unseen, column] = _errors(counts[unseen] @ votes, gold[unseen])
        gaps = errors[:, 1] - errors[:, 0]
        ends = level.ends(_resampled([gaps[unseen] for _, unseen in folds], rng))
        rows[size] = [np.mean(loads), *errors.mean(axis=0), gaps.mean(), *ends]
    columns = ["labels_per_rater", *_FORMS, "difference", "lower", "upper"]
    curve = pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("gold_items")
    return curve.assign(clear=excludes_zero(curve))


def learn_votes(form: Boundaries, counts: sparse.csr_array, grades: Ints) -> Floats:
    """Return the (cell, boundary) votes of this form that best separate items of known grades.

    Weights start at zero, so one that no item bears on stays there, as its prior would have it.
    """
    starts = [spread(f.value * (f.prior != "normal"), f.dims) for f in form]
    signs, transposed = sides(starts[0].shape[-1] + 1)[grades], counts.T
    columns = []
    for t, sign in enumerate(signs.T):
        factors = [start[..., t] for start in starts]
        objective = partial(_objective, factors, counts, transposed, sign)
        flat = np.concatenate([factor.ravel() for factor in factors])
        best = minimize(objective, flat, jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
        columns.append(_product(_shaped(best.x, factors)).ravel())
    return np.column_stack(columns)


def _objective(
    like: list[Floats],
    counts: sparse.csr_array,
    transposed: sparse.csc_array,
    signs: Floats,
    flat: Floats,
) -> tuple[float, Floats]:
    """Return one boundary's objective, and its gradient in the flattened factors."""
    factors = _shaped(flat, like)
    votes = _product(factors)
    slack = 1 - signs * (counts @ votes.ravel())
    slope = (slack / _CORNER + 0.5).clip(0, 1)
    hinge = slope * (slack + _CORNER * (1 - slope) / 2)
    by_vote = 2 * votes - 2 * (transposed @ (slope * signs)).reshape(votes.shape)
    gradients = []
    for n, factor in enumerate(factors):
        shared = tuple(axis for axis, length in enumerate(factor.shape) if length == 1)
        gradients.append(_product([by_vote, *factors[:n], *factors[n + 1 :]]).sum(shared).ravel())
    return float(np.square(votes).sum() + 2 * hinge.sum()), np.concatenate(gradients)


def _shaped(flat: Floats, like: list[Floats]) -> list[Floats]:
    parts = np.split(flat, np.cumsum([factor.size for factor in like[:-1]], dtype=int))
    return [part.reshape(factor.shape) for part, factor in zip(parts, like, strict=True)]


def _product(factors: list[Floats]) -> Floats:
    return reduce(np.multiply, factors)


def _resampled(gaps: list[Floats], rng: np.random.Generator) -> list[float]:
    """Bootstrap the mean over the folds, which learn from different gold, and then their items."""
    return [
        np.mean([rng.choice(gaps[fold], len(gaps[fold])).mean() for fold in folds])
        for folds in rng.integers(len(gaps), size=(RESAMPLES, len(gaps)))
    ]


def _errors(scores: Floats, gold: Ints) -> Floats:
    """Give each item the grade with the least hinge, and say how far off that is."""
    weights = hinge_log_weights(scores, 1.0)
    return item_scores(softmax(weights, axis=1), gold, "mode")["absolute"].to_numpy()
