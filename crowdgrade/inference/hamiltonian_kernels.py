"""The compiled updates of one chain of the model of an exact true grade."""

import math
from typing import NamedTuple

import numpy as np

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.compiling import kernel
from crowdgrade.models.truth.spec import FARTHEST, TRUST_STEPS, WIDEST

_TINY = 1e-300
_SLICE = 3.0  # the width, in the logarithm of a scale, within which it moves
_summing = kernel(fastmath={"reassoc", "contract"}, error_model="numpy")


class GoldArrays(NamedTuple):
    """The gold. Each item has K + 2 rows of a CSR matrix: for μ, log σ and each grade's offset."""

    starts: Ints
    columns: Ints
    values: Floats
    mean: Floats
    grades: Ints
    crowd: Floats  # the crowd model's probability of each item's gold grade
    n_grades: int


class PriorArrays(NamedTuple):
    """The priors: the coefficients' as in ``Terms``, the scales', and the log of trust's."""

    mean: Floats
    sd: Floats
    df: Floats
    scale_of: Ints
    log_medians: Floats
    log_sds: Floats
    trust: Floats


@_summing
def log_likelihood(
    data: GoldArrays, at: Floats, trust: float, gradient: Floats, own: Floats
) -> float:
    """Add its gradient to ``gradient`` unless that is empty, and put q at the gold in ``own``."""
    n_grades, total = data.n_grades, 0.0
    sums, weights = np.empty(n_grades + 2), np.empty(n_grades)
    for item in range(len(data.grades)):
        first, gold = item * len(sums), data.grades[item]
        for row in range(len(sums)):
            value = 0.0
            for entry in range(data.starts[first + row], data.starts[first + row + 1]):
                value += data.values[entry] * at[data.columns[entry]]
            sums[row] = value
        centre = min(max(data.mean[item] + sums[0], -FARTHEST), FARTHEST)
        inverse_sd, most, norm = math.exp(-min(max(sums[1], -WIDEST), WIDEST)), -np.inf, 0.0
        for grade in range(n_grades):
            weights[grade] = sums[grade + 2] - ((grade - centre) * inverse_sd) ** 2 / 2
            most = max(most, weights[grade])
        for grade in range(n_grades):
            weights[grade] = math.exp(weights[grade] - most)
            norm += weights[grade]
        own[item] = weights[gold] / norm
        likelihood = trust * data.crowd[item] + (1 - trust) * own[item] + _TINY
        total += math.log(likelihood)
        if not len(gradient):
            continue

        share, sums[0], sums[1] = (1 - trust) * own[item] / likelihood, 0.0, 0.0
        for grade in range(n_grades):
            residual = share * ((grade == gold) - weights[grade] / norm)
            distance = (grade - centre) * inverse_sd
            sums[0] += residual * distance * inverse_sd
            sums[1] += residual * distance**2
            sums[grade + 2] = residual
        for row in range(len(sums)):
            for entry in range(data.starts[first + row], data.starts[first + row + 1]):
                gradient[data.columns[entry]] += data.values[entry] * sums[row]
    return total


@_summing
def log_prior(priors: PriorArrays, at: Floats, scales: Floats, gradient: Floats) -> float:
    """Return the log prior of the coefficients given the scales, and write its gradient."""
    total = 0.0
    for n in range(len(at)):
        learned, df = priors.scale_of[n], priors.df[n]
        sd = scales[learned] if learned >= 0 else priors.sd[n]
        standard = (at[n] - priors.mean[n]) / sd
        cost, gradient[n] = standard**2, -standard / sd
        if df < np.inf:
            gradient[n] *= (df + 1) / (df + cost)
            cost = (df + 1) * math.log(1 + cost / df)
        total -= cost / 2 + (math.log(sd) if learned >= 0 else 0.0)
    return total


@_summing
def move(
    rng: np.random.Generator,
    data: GoldArrays,
    priors: PriorArrays,
    at: Floats,
    scales: Floats,
    trust: float,
    root: Floats,
    step: float,
    steps: int,
) -> tuple[float, float]:
    """Update the coefficients and the scales in place. Return trust, and the log acceptance ratio.

    The coefficients follow ``steps`` leapfrog steps. ``root`` is the lower triangular inverse of
    the mass matrix's Cholesky factor.
    """
    size, own = len(at), np.empty(len(data.grades))
    new, gradient, momentum, log_ratio = at.copy(), np.empty(size), np.empty(size), 0.0
    for n in range(size):
        momentum[n] = rng.standard_normal()
        log_ratio += momentum[n] ** 2 / 2
    for leapfrog in range(steps + 1):
        density = log_prior(priors, new, scales, gradient)
        density += log_likelihood(data, new, trust, gradient, own)
        end = (leapfrog == steps) - (leapfrog == 0)
        log_ratio += end * density
        for n in range(size):
            row, push = root[n], 0.0
            for m in range(n + 1):
                push += row[m] * gradient[m]
            momentum[n] += push * (step / 2 if end else step)
            if leapfrog == steps:
                log_ratio -= momentum[n] ** 2 / 2
                continue
            push = step * momentum[n]
            for m in range(n + 1):
                new[m] += push * row[m]
    if log_ratio > -rng.standard_exponential():
        for n in range(size):
            at[n] = new[n]

    # Each scale is slice sampled twice: centred, and then non-centred (Yu and Meng 2011).
    for turn in range(2 * len(scales)):
        number, non_centred = turn // 2, turn % 2
        before, level = scales[number], -np.inf
        low = -_SLICE * rng.random()
        high, change = low + _SLICE, 0.0
        while True:
            growth = math.exp(change)
            scales[number] = before * growth
            standard = math.log(scales[number]) - priors.log_medians[number]
            density = -((standard / priors.log_sds[number]) ** 2) / 2
            for n in range(size):
                grows = non_centred and priors.scale_of[n] == number
                new[n] = at[n] + grows * (growth - 1) * (at[n] - priors.mean[n])
            if non_centred:
                density += log_likelihood(data, new, trust, gradient[:0], own)
            else:
                density += log_prior(priors, new, scales, gradient)
            if level == -np.inf:
                level = density - rng.standard_exponential()
            elif not density < level:
                break
            low, high = (change if change < 0 else low), (change if change > 0 else high)
            change = low + (high - low) * rng.random()
        for n in range(size):
            at[n] = new[n]

    if not len(priors.trust):
        return trust, log_ratio
    log_likelihood(data, at, trust, gradient[:0], own)
    best = -np.inf
    for point in range(TRUST_STEPS + 1):  # the Gumbel-max trick, over the grid of trust
        share = point / TRUST_STEPS
        density = priors.trust[point] - math.log(rng.standard_exponential())
        for item in range(len(own)):
            density += math.log(share * data.crowd[item] + (1 - share) * own[item] + _TINY)
        if density > best:
            best, trust = density, share
    return trust, log_ratio
