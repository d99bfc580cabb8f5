"""The probabilities that users see: an average of three readings, weighted by gold if any.

The readings are the model's posterior, the consensus, and an ordinal regression of gold on the
means of those two. Only the last can correct a bias that all raters share. With gold, the average
is then sharpened or flattened until its confidence matches its accuracy.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.stats import binom

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.models import ordinal_regression
from crowdgrade.models.decisions import COVERAGE, entry_levels

READINGS = ("posterior", "consensus", "regression")
_PRIOR_ITEMS = 6  # the weights without gold count for this many gold items
_RESAMPLES = 40
_LOG_SHARPNESS_DEVIATION = 0.25
_CONFIDENCE = 0.8


class Readings(NamedTuple):
    """Two (item, grade) distributions, and the weighted mean label behind the second."""

    posterior: Floats
    mean: Floats
    consensus: Floats

    @property
    def estimates(self) -> Floats:
        return np.column_stack([self.posterior @ np.arange(self.posterior.shape[1]), self.mean])

    def take(self, items: Ints) -> "Readings":
        return Readings(*(part[items] for part in self))


@dataclass(frozen=True, eq=False)
class Calibration:
    """How readings become probabilities and ranges.

    Attributes
    ----------
    support : (reading,) array
        Each reading's weight, in gold items.
    coefficients : (resample, coefficient) array
        The regression, fitted to bootstrap resamples of the gold. Empty without gold.
    sharpness : float
        The power to which the average is raised.
    level : float
        The probability that a range must hold so as to cover 90% of true grades.
    """

    support: Floats
    coefficients: Floats
    sharpness: float = 1.0
    level: float = COVERAGE

    def apply(self, readings: Readings) -> Floats:
        """Return (item, grade) probabilities."""
        regression = np.zeros(readings.posterior.shape)
        estimates, n_grades = readings.estimates, readings.posterior.shape[-1]
        for coefficients in self.coefficients:
            regression += ordinal_regression.predict(coefficients, estimates, n_grades)
        return self.mix(readings, regression / max(len(self.coefficients), 1))

    def mix(self, readings: Readings, regression: Floats) -> Floats:
        parts = (readings.posterior, readings.consensus, regression)
        weights = np.tensordot(self.support, np.array(parts), axes=1) ** self.sharpness
        return weights / weights.sum(axis=1, keepdims=True)

    def resample(self, rng: np.random.Generator) -> "Calibration":
        """Draw a calibration that the gold could as well have given."""
        coefficients = rng.permutation(self.coefficients)[:1]
        return replace(self, support=rng.dirichlet(self.support + 1e-9), coefficients=coefficients)


def without_gold(trust: float) -> Calibration:
    return Calibration(_PRIOR_ITEMS * np.array([trust, 1 - trust, 0.0]), np.empty((0, 0)))


def calibrate(
    trust: float, held_out: Readings, gold: Ints, rng: np.random.Generator
) -> tuple[Calibration, Floats]:
    """Learn from gold items, whose readings must come from fits that did not know their grades.

    Returns the calibration, and the probabilities that it gives those items out of sample.
    """
    estimates, rows = held_out.estimates, np.arange(len(gold))
    n_grades = held_out.posterior.shape[1]
    resamples = rng.poisson(1.0, (_RESAMPLES, len(gold))).astype(float)
    resamples[rows % _RESAMPLES, rows] = 0.0  # every item is left out at least once
    coefficients = np.array(
        [ordinal_regression.fit(estimates, gold, w, n_grades) for w in resamples]
    )
    out_of_bag = np.zeros(held_out.posterior.shape)
    for fitted, weights in zip(coefficients, resamples, strict=True):
        out_of_bag[weights == 0] += ordinal_regression.predict(
            fitted, estimates[weights == 0], n_grades
        )
    out_of_bag /= out_of_bag.sum(axis=1, keepdims=True)

    # The regression alone has seen gold, so it starts with the support of a quarter of it.
    prior = without_gold(trust).support + 1 + np.array([0, 0, len(gold) / 4])
    chances = np.array([held_out.posterior, held_out.consensus, out_of_bag])[:, rows, gold]
    support = _stack(chances, prior)

    def surprise(log_sharpness: float) -> float:
        trial = Calibration(support, coefficients, np.exp(log_sharpness))
        fitted = np.log(trial.mix(held_out, out_of_bag)[rows, gold] + 1e-12).sum()
        return (log_sharpness / _LOG_SHARPNESS_DEVIATION) ** 2 / 2 - fitted

    sharpness = float(np.exp(minimize_scalar(surprise, bounds=(-2, 2), method="bounded").x))
    calibration = Calibration(support, coefficients, sharpness)
    probabilities = calibration.mix(held_out, out_of_bag)
    return replace(calibration, level=_conformal_level(probabilities, gold)), probabilities


def _stack(chances: Floats, prior: Floats) -> Floats:
    """Share the gold items among the readings that predicted them, by EM."""
    support = prior
    for _ in range(200):
        credit = support[:, None] * (chances + 1e-12)
        support = prior + (credit / credit.sum(axis=0)).sum(axis=1)
    return support


def _conformal_level(probabilities: Floats, gold: Ints) -> float:
    """Return the split-conformal level for 90% coverage.

    Whole grades overshoot, so it is often below 90%. It goes there only as far as the gold shows,
    with 80% confidence, that the coverage will hold.
    """
    n = len(gold)
    needed = np.sort(entry_levels(probabilities)[np.arange(n), gold]) + 1e-6
    needed = np.append(needed.clip(max=1), COVERAGE)  # where the gold is too few to say
    usual, cautious = np.ceil(COVERAGE * (n + 1)) - 1, binom.ppf(_CONFIDENCE, n, COVERAGE)
    return float(max(needed[int(usual)], min(needed[int(cautious)], COVERAGE)))
