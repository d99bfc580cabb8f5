"""Decisions that stay valid when a study is updated until one appears.

A first look is judged as a single study. Later looks share a small further error by an alpha
spending function (Lan and DeMets 1983), whose total is bounded however many there are.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import ndtri

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.storage.layout import Round

LATER_ERROR = 0.4  # what all later looks may add, as a share of a single study's error
_HALF_SPENT = 4  # later looks
_STEP = 0.02


@cache
def critical_values(looks: int, tail: float, later_error: float) -> Floats:
    """Return the z that each look must pass, for a one-sided error of ``tail`` at the first.

    The sum of equal batches is a random walk, and its density among the studies that have not
    stopped follows by convolution (Armitage, McPherson and Rowe 1969).
    """
    later = np.arange(looks)
    spent = np.diff(tail * (1 + later_error * later / (later + _HALF_SPENT)), prepend=0)
    step = np.exp(-0.5 * (_STEP * np.arange(-300, 301)) ** 2)
    half = int(6 * np.sqrt(looks) / _STEP) + 300
    sums, mass = _STEP * np.arange(half, -half - 1, -1), 1.0 * (np.arange(-half, half + 1) == 0)
    values = []
    for k, error in enumerate(spent, 1):
        mass = np.convolve(mass, step / step.sum(), "same")
        beyond = mass.cumsum()
        values.append(np.interp(error, beyond, sums - _STEP / 2) / np.sqrt(k))
        mass = np.diff((beyond - error).clip(0), prepend=0)
    return np.r_[-ndtri(tail), values[1:]]


@dataclass(frozen=True, eq=False)
class Looks:
    """The ``rounds`` of a study, of which the last is the present. ``sign`` makes higher better."""

    rounds: list[Round]
    level: Level
    sign: float = 1.0

    def counts(
        self, first: Ints, second: Ints, by: Literal["ratings", "judged"] = "ratings"
    ) -> Ints:
        """Count the looks at some comparisons, by (round, comparison).

        A look is a round in which both groups had labels of the kind that decides, and the labels
        of either had changed. People's ratings are read with the judges', so those count for both.
        """
        needed = np.array([getattr(x, by) for x in self.rounds])
        labels = needed + np.array([x.judged for x in self.rounds])
        has, changed = needed > 0, np.diff(labels, axis=0, prepend=0) != 0
        looked = has[:, first] & has[:, second] & (changed[:, first] | changed[:, second])
        return looked.cumsum(axis=0)

    def widening(self, counts: Ints, later_error: float = LATER_ERROR) -> Floats:
        """Return the factor by which so many looks widen an interval, for a decision."""
        z = critical_values(len(self.rounds) + 1, self.level.tails[0], later_error)
        return z[np.maximum(counts, 1) - 1] / z[0]

    def passed(
        self, first: Ints, second: Ints, margin: float = 0.0, later_error: float = LATER_ERROR
    ) -> Bools:
        """Mark the comparisons in which some look's widened interval lay above minus the margin.

        The error of ever passing is what is bounded, so a later look need not pass again.
        """
        passed, counts = np.zeros(len(first), bool), self.counts(first, second)
        for past, looks in zip(self.rounds[::-1], counts[::-1], strict=True):
            for part in np.array_split(
                left := np.flatnonzero(~passed & (looks > 0)), len(left) // 5000 + 1
            ):
                gaps = self.sign * (past.means[:, first[part]] - past.means[:, second[part]])
                mean, factor = gaps.mean(axis=0), self.widening(looks[part], later_error)
                passed[part] = mean - factor * (mean - self.level.ends(gaps)[0]) >= -margin - 1e-9
        return passed
