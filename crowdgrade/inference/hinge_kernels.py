"""Compiled slice samplers for the boundaries, given the grades.

They work on margins, m_it = sgn_t(z_i) f_t(R^i), and keep them up to date in place. Margins are
linear in each factor, so along a line or a great circle the hinge is cheap to evaluate exactly,
and the paper's mixing variables γ can stay integrated out.
"""

import math

import numpy as np
from numba import njit

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.grade_kernels import FAST


@njit(cache=True, fastmath=FAST)
def hinge_loss(first: Floats, second: Floats, x: float, y: float) -> float:
    """Return Σ max(1 − m, 0) at the margins m = x · first + y · second."""
    loss = 0.0
    for n in range(len(first)):
        slack = 1 - x * first[n] - y * second[n]
        loss += slack if slack > 0 else 0.0
    return loss


@njit(cache=True)
def line_log_density(
    x: float, now: float, margins: Floats, slopes: Floats, penalty: float, strength: float
) -> float:
    """Return the log conditional, up to a constant, of moving one weight from ``now`` to ``x``."""
    return -penalty * x * x - 2 * strength * hinge_loss(margins, slopes, 1.0, x - now)


@njit(cache=True)
def slice_line(
    rng: np.random.Generator,
    now: float,
    margins: Floats,
    slopes: Floats,
    penalty: float,
    strength: float,
    dimension: int,
) -> float:
    """Redraw one weight or, if ``dimension`` exceeds one, the length of a vector of weights.

    The interval is three prior deviations wide, placed at random, and shrinks (Neal 2003).
    """
    level = line_log_density(now, now, margins, slopes, penalty, strength)
    level -= rng.standard_exponential()
    width = 3 / math.sqrt(2 * penalty)
    low = now - width * rng.random()
    high = low + width
    while True:
        x = low + (high - low) * rng.random()
        if dimension == 1 or x > 0:
            volume = 0.0 if dimension == 1 else (dimension - 1) * math.log(x / now)
            if volume + line_log_density(x, now, margins, slopes, penalty, strength) >= level:
                return x
        low, high = (x, high) if x < now else (low, x)


@njit(cache=True)
def slice_circle(
    rng: np.random.Generator, margins: Floats, sideways: Floats, strength: float
) -> float:
    """Draw the angle to turn along a great circle, a quarter of which leads to ``sideways``."""
    level = -2 * strength * hinge_loss(margins, sideways, 1.0, 0.0) - rng.standard_exponential()
    high = 2 * math.pi * rng.random()
    low = high - 2 * math.pi
    while True:
        angle = low + (high - low) * rng.random()
        if -2 * strength * hinge_loss(margins, sideways, math.cos(angle), math.sin(angle)) >= level:
            return angle
        low, high = (angle, high) if angle < 0 else (low, angle)


@njit(cache=True)
def draw_weights(
    rng: np.random.Generator,
    weights: Floats,
    margins: Floats,
    grades: Ints,
    labels: tuple[Ints, Ints, Ints],
    others: Floats,
    penalty: float,
    strength: float,
) -> None:
    """Redraw each weight in turn, in place, at a total cost of O(labels · boundaries).

    Parameters
    ----------
    weights : (row, boundary) array
        With one column, all boundaries share each weight.
    margins : (item, boundary) array
    labels : tuple of arrays
        ``starts``, ``item`` and ``cell``: the labels that row r weighs are those from
        ``starts[r]`` to ``starts[r + 1]``, sorted by item.
    others : (cell, boundary) array
        The product of the other factors.
    """
    starts, item, cell = labels
    n_boundaries = margins.shape[1]
    longest = np.diff(starts).max()
    touched = np.empty(longest, dtype=item.dtype)
    local, slopes = np.empty(longest * n_boundaries), np.empty(longest * n_boundaries)

    for row in range(len(weights)):
        # Lay this row's margins and slopes side by side, a boundary after another.
        size = 0
        for n in range(starts[row], starts[row + 1]):
            size += n == starts[row] or item[n] != item[n - 1]
        slopes[: size * n_boundaries] = 0.0
        place = -1
        for n in range(starts[row], starts[row + 1]):
            i = item[n]
            place += n == starts[row] or i != item[n - 1]  # repeated labels share a margin
            touched[place] = i
            for t in range(n_boundaries):
                local[t * size + place] = margins[i, t]
                slopes[t * size + place] += others[cell[n], t] * (1 if grades[i] > t else -1)

        span = size * n_boundaries // weights.shape[1]
        for column in range(weights.shape[1]):
            part = slice(column * span, (column + 1) * span)
            now = weights[row, column]
            drawn = slice_line(rng, now, local[part], slopes[part], penalty, strength, 1)
            weights[row, column] = drawn
            for n in range(part.start, part.stop):
                local[n] += (drawn - now) * slopes[n]

        for place in range(size):
            for t in range(n_boundaries):
                margins[touched[place], t] = local[t * size + place]
