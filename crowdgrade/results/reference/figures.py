"""The tables behind each picture of a fit with reference raters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crowdgrade.data.tallies import spaced
from crowdgrade.display.plots.scores import plot_grade_curves, plot_scores
from crowdgrade.display.plots.workers import plot_workers
from crowdgrade.inference.reference.imputation import ItemDraws
from crowdgrade.results.grades.figures import confusion
from crowdgrade.results.report import CONVERGENCE, HISTORY, NoPlot, Plot

if TYPE_CHECKING:
    from crowdgrade.results.reference.fit import ReferenceFit

_SOME_DRAWS, _POINTS, _SOME_ITEMS = 20, 120, 2000


def _items(fit: ReferenceFit) -> Figure:
    return plot_scores(
        fit.items.assign(mean=fit.item_means(fit.people)), fit.ratings.scale, fit.level
    )


def _workers(fit: ReferenceFit, workers: Any = None) -> Figure:
    if "severity" not in fit.settings["terms"]:
        raise NoPlot(
            "The raters' severity and consistency were not measured. That needs two or more named "
            "reference raters, with several labels each."
        )
    measured = fit.workers.dropna(subset="consistency")
    return plot_workers(measured, workers, fit.level, "consistency")


def _cutpoints(fit: ReferenceFit) -> Figure:
    cutpoints, scale = fit.model.spec.cutpoints(fit.model.draws), fit.ratings.scale
    some = spaced(len(cutpoints), _SOME_DRAWS)
    latent = fit.item_draws.latent[some][:, spaced(len(fit.ratings.items), _SOME_ITEMS)].ravel()
    ends = np.quantile(latent, [0.002, 0.998]), cutpoints.mean(axis=0)[[0, -1]] + [-2, 2]
    grid = np.linspace(np.min(ends), np.max(ends), _POINTS)
    items = ItemDraws(np.tile(grid, (len(some), 1)), np.ones((len(some), 1)))
    probabilities = [items.expect(fit.population[some], x).mean(axis=0) for x in np.eye(len(scale))]
    curves = pd.DataFrame(np.transpose(probabilities), grid, scale)
    lower, upper = fit.level.tails
    cuts = np.quantile(cutpoints, [lower, 0.5, upper], 0)
    return plot_grade_curves(curves, cuts, latent, fit.level)


PLOTS = {
    "items": Plot(
        _items,
        "Each item's score, with its interval",
        "Two items whose intervals overlap a little may still differ, since uncertainty about the "
        "raters' mean severity moves all scores together.",
    ),
    "workers": Plot(
        _workers,
        "Reference raters' bias and consistency, with intervals",
        "Both are what to expect on new items. The scores allow for both, so no rater need be "
        "removed for either.",
    ),
    "confusion": Plot(confusion),
    "boundaries": Plot(
        _cutpoints,
        "The probability of each label against the latent score, with the cutpoints",
        "Each grade takes the part of the latent scale between two cutpoints. A narrow grade is "
        "one that raters seldom choose.",
    ),
    "history": HISTORY,
    "convergence": CONVERGENCE,
}
