"""The tables behind each picture of a fit."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crowdgrade.data.tallies import label_matrix, per_worker
from crowdgrade.data.wording import count
from crowdgrade.display.plots.boundaries import plot_boundaries
from crowdgrade.display.plots.canvas import house_style
from crowdgrade.display.plots.confusion import plot_confusion
from crowdgrade.display.plots.convergence import plot_convergence
from crowdgrade.display.plots.items import plot_items
from crowdgrade.display.plots.reliability import plot_reliability
from crowdgrade.display.plots.workers import plot_workers
from crowdgrade.errors import InputError
from crowdgrade.inference.diagnosis import MAX_R_HAT, MIN_ESS
from crowdgrade.io.gold import GoldSource
from crowdgrade.models.decisions import choose_grades
from crowdgrade.results.gold_check import check_gold
from crowdgrade.results.tables import NO_RATERS, Tables, parts_of


def plot_fit(
    fit: Tables, plots: dict[str, Callable[..., Figure]], kind: str, /, **options: Any
) -> Figure:
    """Draw one of the ``plots``, whose keyword arguments are its options."""
    if not isinstance(kind, str) or kind not in plots:
        raise InputError(f"The plot must be one of {', '.join(plots)}, not {kind!r}.")
    if fit.ratings.anonymous and kind in ("workers", "confusion"):
        raise InputError(NO_RATERS)
    _, *allowed = signature(plots[kind]).parameters
    if unknown := [name for name in options if name not in allowed]:
        takes = f"only {', '.join(allowed)}" if allowed else "none"
        raise InputError(f"The {kind} plot has no option {unknown[0]!r}. It takes {takes}.")
    with house_style():
        return plots[kind](fit, **options)


def _workers(fit: Tables, workers: Any = None) -> Figure:
    return plot_workers(fit.workers, workers, parts_of(fit).level)


def _confusion(fit: Tables, workers: Any = None) -> Figure:
    scale = fit.ratings.scale
    mean = fit.confusion["probability"].to_numpy().reshape(-1, len(scale), len(scale))
    crowd = np.average(mean, axis=0, weights=fit.workers["labels"])
    return plot_confusion(fit.workers, mean, pd.DataFrame(crowd, scale, scale), workers)


def _boundaries(fit: Tables) -> Figure:
    """Read the mean table of votes. Unlike a factor, it has no free sign or scale."""
    if (votes := parts_of(fit).outputs.votes) is None:
        raise InputError(
            f"The model {fit.settings['model']} has no boundaries to plot. "
            "Fit auto, rank1 or full-rank."
        )
    ratings, boundaries = fit.ratings, np.arange(votes.shape[2])
    average = np.average(votes, axis=0, weights=per_worker(ratings))
    multiples = (votes * average).sum(axis=1) / (average**2).sum(axis=0).clip(1e-300)
    return plot_boundaries(
        pd.DataFrame(average, ratings.scale),
        pd.DataFrame(multiples, ratings.workers),
        label_matrix(ratings) @ votes.reshape(-1, len(boundaries)),
        choose_grades(parts_of(fit).record.model_probabilities, "median")[:, None] > boundaries,
    )


def _reliability(fit: Tables, gold: GoldSource = None) -> Figure:
    check = check_gold(fit, gold)
    which = count(len(check), "held-out gold item" if gold is None else "gold item")
    lead = f"The reported grade: {check.confidence.mean():.0%} sure, {check.right.mean():.0%} right"
    return plot_reliability(f"Reliability on {which}", lead, *check.bins(), check.level)


def _convergence(fit: Tables) -> Figure:
    if (traces := parts_of(fit).outputs.traces) is None:
        raise InputError(
            f"The model {fit.settings['model']} has no chains to plot. See fit.diagnose() for "
            "whether it settled."
        )
    summary = fit.diagnose().summary
    failed = (summary["r_hat"] > MAX_R_HAT) | (summary["ess_bulk"] < MIN_ESS)
    return plot_convergence(traces, summary.assign(failed=failed), parts_of(fit).outputs.tuning)


PLOTS: dict[str, Callable[..., Figure]] = {
    "items": lambda fit: plot_items(fit.items, fit.probabilities),
    "workers": _workers,
    "confusion": _confusion,
    "boundaries": _boundaries,
    "reliability": _reliability,
    "convergence": _convergence,
}
