"""Compiled slice samplers for the boundaries, given the grades.

They work on margins, m_it = sgn_t(z_i) f_t(R^i), and keep them up to date in place. Margins are
linear in each factor, so along a line or a great circle the hinge is cheap to evaluate exactly,
and the paper's mixing variables γ can stay integrated out.
"""

import math
from typing import NamedTuple

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.compiling import kernel
from crowdgrade.inference.grade_kernels import FAST, look_ahead


@kernel(fastmath=FAST)
def hinge_loss(first: Floats, second: Floats, x: float, y: float) -> float:
    """Return Σ max(1 − m, 0) at the margins m = x · first + y · second."""
    loss = 0.0
    for n in range(len(first)):
        slack = 1 - x * first[n] - y * second[n]
        loss += slack if slack > 0 else 0.0
    return loss


@kernel()
def line_log_density(
    x: float,
    now: float,
    margins: Floats,
    slopes: Floats,
    centre: float,
    penalty: float,
    strength: float,
) -> float:
    """Return the log conditional, up to a constant, of moving one weight from ``now`` to ``x``."""
    return -penalty * (x - centre) ** 2 - 2 * strength * hinge_loss(margins, slopes, 1.0, x - now)


@kernel()
def slice_line(
    rng: np.random.Generator,
    now: float,
    margins: Floats,
    slopes: Floats,
    centre: float,
    penalty: float,
    strength: float,
    width: float,
    dimension: int,
) -> float:
    """Redraw one weight or, if ``dimension`` exceeds one, the length of a vector of weights.

    An interval of this ``width`` is placed at random, and shrinks (Neal 2003).
    """
    given = (now, margins, slopes, centre, penalty, strength)
    level = line_log_density(now, *given) - rng.standard_exponential()
    low = now - width * rng.random()
    high = low + width
    while True:
        x = low + (high - low) * rng.random()
        if dimension == 1 or x > 0:
            volume = 0.0 if dimension == 1 else (dimension - 1) * math.log(x / now)
            if volume + line_log_density(x, *given) >= level:
                return x
        low, high = (x, high) if x < now else (low, x)


@kernel()
def circle_log_density(
    angle: float, margins: Floats, sideways: Floats, log_prior: Floats, strength: float
) -> float:
    """Return the log conditional, up to a constant, of turning the label scores by ``angle``.

    ``log_prior`` is the log prior at no turn, and at the quarter turn that leads to ``sideways``.
    """
    x, y = math.cos(angle), math.sin(angle)
    return x * log_prior[0] + y * log_prior[1] - 2 * strength * hinge_loss(margins, sideways, x, y)


@kernel()
def slice_circle(
    rng: np.random.Generator, margins: Floats, sideways: Floats, log_prior: Floats, strength: float
) -> float:
    """Slice sample the angle along a great circle, shrinking a bracket of the whole circle as
    elliptical slice sampling does (Murray, Adams and MacKay 2010)."""
    given = (margins, sideways, log_prior, strength)
    level = circle_log_density(0.0, *given) - rng.standard_exponential()
    high = 2 * math.pi * rng.random()
    low = high - 2 * math.pi
    while True:
        angle = low + (high - low) * rng.random()
        if circle_log_density(angle, *given) >= level:
            return angle
        low, high = (angle, high) if angle < 0 else (low, angle)


class WeighedLabels(NamedTuple):
    """The labels by the row of weights that weighs them, and then by item.

    Those of row r run from ``starts[r]`` to ``starts[r + 1]``. They fall on ``sizes[r]`` different
    items, and ``place`` numbers those.
    """

    starts: Ints
    sizes: Ints
    item: Ints
    cell: Ints
    place: Ints


class WeightPrior(NamedTuple):
    """Each weight's prior, exp(−penalty (w − centre)²), and the width of its first slice."""

    centres: Floats
    penalties: Floats
    widths: Floats


def group_by_row(rows: Ints, n_rows: int, item: Ints, cell: Ints) -> WeighedLabels:
    order = np.argsort(rows, kind="stable")
    rows, item = rows[order], item[order]
    fresh = (np.diff(rows, prepend=-1) != 0) | (np.diff(item, prepend=0) != 0)
    sizes = np.bincount(rows[fresh], minlength=n_rows)
    place = fresh.cumsum() - 1 - (sizes.cumsum() - sizes)[rows]
    starts = np.searchsorted(rows, np.arange(n_rows + 1))
    return WeighedLabels(*(x.astype(np.uint32) for x in (starts, sizes, item, cell[order], place)))


@kernel()
def draw_weights(
    rng: np.random.Generator,
    weights: Floats,
    margins: Floats,
    grades: Ints,
    labels: WeighedLabels,
    others: Floats,
    boundaries: tuple[int, ...],
    prior: WeightPrior,
    strength: float,
) -> None:
    """Redraw each weight in turn, in place, at a total cost of O(labels · boundaries).

    Parameters
    ----------
    weights : (row, boundary) array
        With one column, all boundaries share each weight.
    margins : (item, boundary) array
    others : (cell, boundary) array
        The product of the other factors.
    boundaries : tuple
        One entry a boundary. Its length is part of its type, so the loops over it are unrolled.
    """
    starts, sizes, item, cell, place = labels
    centres, penalties, widths = prior
    n_boundaries = len(boundaries)
    local, slopes = np.empty(margins.size), np.empty(margins.size)

    for row in range(len(weights)):
        # Lay this row's margins and slopes side by side, one boundary after another.
        size = sizes[row]
        for n in range(size * n_boundaries):
            slopes[n] = 0.0
        for n in range(starts[row], starts[row + 1]):
            look_ahead(margins, item, n)
            i, c, first, grade = item[n], cell[n], place[n], grades[item[n]]
            for t in range(n_boundaries):
                at = np.uint64(first + t * size)
                local[at] = margins[i, t]
                slopes[at] += others[c, t] * (2 * (grade > t) - 1)

        span = size * n_boundaries // weights.shape[1]
        for column in range(weights.shape[1]):
            part, now = slice(column * span, (column + 1) * span), weights[row, column]
            moved, along = local[part], slopes[part]
            given = (centres[row, column], penalties[row, column], strength, widths[row, column])
            weights[row, column] = drawn = slice_line(rng, now, moved, along, *given, np.int64(1))
            for n in range(len(moved)):
                moved[n] += (drawn - now) * along[n]

        for n in range(starts[row], starts[row + 1]):
            i, first = item[n], place[n]
            for t in range(n_boundaries):
                margins[i, t] = local[np.uint64(first + t * size)]


@kernel()
def stretch_weights(
    rng: np.random.Generator,
    weights: Floats,
    margins: Floats,
    prior: WeightPrior,
    strength: float,
    width: float,
) -> None:
    """Slice sample the norm of each column of weights, in place. ``margins`` has a row for each."""
    for t in range(weights.shape[1]):
        square = penalty = weighted_centre = 0.0  # array expressions would take seconds to compile
        for row in range(len(weights)):
            weight = weights[row, t]
            square += weight * weight
            penalty += prior.penalties[row, t] * weight * weight
            weighted_centre += prior.penalties[row, t] * weight * prior.centres[row, t]
        # Along the ray the prior is normal too, and the present weights are at one.
        given = (
            weighted_centre / penalty,
            penalty,
            strength,
            width / math.sqrt(square),
            len(weights),
        )
        growth = slice_line(rng, 1.0, margins[t], margins[t], *given)
        for row in range(len(weights)):
            weights[row, t] *= growth
        for n in range(margins.shape[1]):
            margins[t, n] *= growth
