"""Probabilities against what came true, on gold that they did not know."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.data.wording import count
from crowdgrade.display.text import percent
from crowdgrade.errors import InputError
from crowdgrade.io.gold import GoldSource, read_gold
from crowdgrade.models.decisions import choose_grades, grade_ranges
from crowdgrade.results.report import NoPlot

if TYPE_CHECKING:
    from crowdgrade.results.grades.fit import GradeFit

_SMALLEST_BIN, _MOST_BINS = 20, 10
ENOUGH_GOLD = 50


@dataclass(frozen=True, eq=False)
class GoldCheck:
    """How some items' probabilities fared. Each array has a row for each item."""

    probabilities: Floats
    truth: Ints
    confidence: Floats
    right: Bools
    covered: Bools
    width: Ints
    level: Level

    def __len__(self) -> int:
        return len(self.truth)

    def bins(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Set claims against what happened: for the reported grades, and for all grades."""
        n_bins = np.clip(len(self) // _SMALLEST_BIN, 1, _MOST_BINS)
        cuts = np.quantile(self.confidence, np.arange(1, n_bins) / n_bins)
        came_true = self.truth[:, None] == np.arange(self.probabilities.shape[1])
        even = np.linspace(0, 1, max(n_bins, 5) + 1)[1:-1]
        every = _bin(self.probabilities.ravel(), came_true.ravel(), even, self.level)
        return _bin(self.confidence, self.right, cuts, self.level), every


def check_gold(fit: GradeFit, gold: GoldSource = None) -> GoldCheck:
    """Score the fit on ``gold`` that it did not see, or by default on its own, held out."""
    fixed, held_out = fit.record.gold, fit.outputs.held_out
    if gold is not None:
        truth: Ints = read_gold(gold, fit.ratings).codes
        if not (unseen := (truth >= 0) & (fixed < 0)).any():
            raise InputError(
                "The fit was given the grade of every item in gold, so they cannot test it. "
                "Pass other items' grades"
                + (", or leave gold out." if held_out is not None else ".")
            )
        probabilities, truth = fit.probabilities.to_numpy()[unseen], truth[unseen]
    elif held_out is not None:
        probabilities, truth = held_out, fixed[fixed >= 0]
    else:
        why = "this fit held none out" if (fixed >= 0).any() else "this fit had none"
        raise NoPlot(
            f"The reliability plot needs gold, and {why}. Pass gold= with the true grades of "
            "items that the fit was not given."
        )
    grade = choose_grades(probabilities, fit.settings["grade_by"])
    lower, upper = grade_ranges(probabilities, fit.range_level)
    lower, upper = np.minimum(lower, grade), np.maximum(upper, grade)
    confidence = probabilities[np.arange(len(grade)), grade]
    covered = (lower <= truth) & (truth <= upper)
    right, width = grade == truth, upper - lower + 1
    return GoldCheck(probabilities, truth, confidence, right, covered, width, fit.level)


def rate_interval(hits: Any, trials: Any, level: Level) -> Floats:
    """Return Jeffreys' interval for a rate, stretched to reach a rate of zero or one."""
    lower, upper = (betaincinv(hits + 0.5, trials - hits + 0.5, tail) for tail in level.tails)
    return np.array([np.minimum(lower, hits / trials), np.maximum(upper, hits / trials)])


def _bin(claimed: Floats, happened: Bools, cuts: Floats, level: Level) -> pd.DataFrame:
    _, group, size = np.unique(np.digitize(claimed, cuts), return_inverse=True, return_counts=True)
    claim, hits = np.bincount(group, claimed) / size, np.bincount(group, happened)
    lower, upper = rate_interval(hits, size, level)
    return pd.DataFrame({"claimed": claim, "happened": hits / size, "lower": lower, "upper": upper})


def describe_check(check: GoldCheck) -> str:
    lower, upper = rate_interval(check.right.sum(), len(check), check.level)
    claimed, right, covered = (
        float(values.mean()) for values in (check.confidence, check.right, check.covered)
    )
    if claimed > upper:
        finding = "The model was overconfident"
    elif rate_interval(check.covered.sum(), len(check), check.level)[1] < check.level.share:
        finding = "The ranges were too narrow"
    elif claimed < lower:
        finding = "The model was too cautious"
    elif len(check) < ENOUGH_GOLD:
        finding = "The confidence could only be checked roughly"
    else:
        finding = "The confidence held"
    return (
        f"{finding} on {count(len(check), 'held-out gold item')}. Graded without their answers, "
        f"they were {percent(right)} right ({check.level} interval {lower:.0%} to {upper:.0%}) "
        f"where the model expected {percent(claimed)}. The ranges held the true grade for "
        f"{percent(covered)} of them, and were {check.width.mean():.1f} grades wide."
    )
