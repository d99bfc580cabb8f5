"""Probabilities against what came true, on gold that they did not know."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import betaincinv

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.wording import count
from crowdgrade.display.plots import canvas
from crowdgrade.errors import InputError
from crowdgrade.io.gold import GoldSource, read_gold
from crowdgrade.methods import layout
from crowdgrade.models.decisions import choose_grades, grade_ranges
from crowdgrade.results.fit import Fit
from crowdgrade.results.workers import TAILS

_SMALLEST_BIN, _MOST_BINS = 20, 10


@dataclass(frozen=True, eq=False)
class GoldCheck:
    """How some items' probabilities fared. Each attribute has a row for each item."""

    probabilities: Floats
    truth: Ints
    confidence: Floats
    right: Bools
    covered: Bools
    width: Ints

    def __len__(self) -> int:
        return len(self.truth)


def has_held_out(fit: Fit) -> bool:
    return "held_out" in fit.idata["calibration"]


def check_gold(fit: Fit, gold: GoldSource = None) -> GoldCheck:
    """Score the fit on ``gold`` that it did not see, or by default on its own, held out."""
    fixed = fit.idata["constant_data"]["gold"].to_numpy()
    if gold is not None:
        truth = read_gold(gold, fit.ratings).codes
        if not (unseen := (truth >= 0) & (fixed < 0)).any():
            raise InputError(
                "The fit was given the grade of every item in gold, so they cannot test it. "
                "Pass other items' grades" + (", or leave gold out." if has_held_out(fit) else ".")
            )
        probabilities, truth = fit.probabilities.to_numpy()[unseen], truth[unseen]
    elif has_held_out(fit):
        probabilities, truth = fit.idata["calibration"]["held_out"].to_numpy(), fixed[fixed >= 0]
    else:
        why = "a baseline holds none out" if (fixed >= 0).any() else "this fit had none"
        raise InputError(
            f"The reliability plot needs gold, and {why}. Pass gold= with the true grades of "
            "items that the fit was not given."
        )
    grade = choose_grades(probabilities, fit.settings["grade_by"])
    lower, upper = grade_ranges(probabilities, layout.unpack_calibration(fit.idata).level)
    lower, upper = np.minimum(lower, grade), np.maximum(upper, grade)
    confidence = probabilities[np.arange(len(grade)), grade]
    covered = (lower <= truth) & (truth <= upper)
    return GoldCheck(probabilities, truth, confidence, grade == truth, covered, upper - lower + 1)


def rate_interval(hits: Any, trials: Any) -> Floats:
    """Return Jeffreys' 90% interval for a rate, stretched to reach a rate of zero or one."""
    lower, upper = (betaincinv(hits + 0.5, trials - hits + 0.5, tail) for tail in TAILS)
    return np.array([np.minimum(lower, hits / trials), np.maximum(upper, hits / trials)])


def plot_reliability(fit: Fit, *, gold: GoldSource = None) -> Figure:
    """Draw reliability diagrams of the reported grades, and of the probabilities of all grades."""
    check = check_gold(fit, gold)
    which = count(len(check), "held-out gold item" if gold is None else "gold item")
    figure = canvas.new_figure(f"Reliability on {which}", 4.7)
    left, right = figure.subplots(1, 2)

    n_bins = np.clip(len(check) // _SMALLEST_BIN, 1, _MOST_BINS)
    _diagram(
        left,
        check.confidence,
        check.right,
        np.quantile(check.confidence, np.arange(1, n_bins) / n_bins),
    )
    left.set_title(
        f"The reported grade: {check.confidence.mean():.0%} sure, {check.right.mean():.0%} right"
    )
    left.text(0.97, 0.03, "overconfident", color=canvas.GREY, ha="right")
    left.text(0.03, 0.97, "too cautious", color=canvas.GREY, va="top")
    left.set(xlabel="Confidence", ylabel="Share that were right, with 90% interval")

    came_true = check.truth[:, None] == np.arange(check.probabilities.shape[1])
    n_bins = max(n_bins, 5)
    _diagram(right, check.probabilities.ravel(), came_true.ravel(), np.arange(1, n_bins) / n_bins)
    right.set_title("Every grade of every item")
    right.set(xlabel="Probability", ylabel="Share that were the true grade")
    return figure


def _diagram(axes: Axes, claimed: Floats, happened: Bools, cuts: Floats) -> None:
    _, group, size = np.unique(np.digitize(claimed, cuts), return_inverse=True, return_counts=True)
    claim, hits = np.bincount(group, claimed) / size, np.bincount(group, happened)
    axes.plot([0, 1], [0, 1], "--", color=canvas.GREY, linewidth=0.8)
    lower, upper = rate_interval(hits, size)
    axes.vlines(claim, lower, upper, canvas.BLUE, alpha=0.55, clip_on=False)
    axes.plot(
        claim, hits / size, "o-", color=canvas.BLUE, markersize=5, lw=1, clip_on=False, zorder=3
    )
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
