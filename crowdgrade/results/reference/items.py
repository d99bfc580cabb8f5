"""The table of items, where the truth is what reference raters would say."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import spaced
from crowdgrade.inference.reference.imputation import ItemDraws
from crowdgrade.models.reference.population import Population
from crowdgrade.models.truth.terms import Scale
from crowdgrade.results.items import item_table
from crowdgrade.results.workers import with_interval

if TYPE_CHECKING:
    from crowdgrade.results.reference.fit import ReferenceFit

_SOME_DRAWS = 24  # for a mean that needs no interval
_PRIOR_DRAWS = 4000


def scored_items(
    fit: ReferenceFit, ratings: Ratings, items: ItemDraws, scores: Floats, probabilities: Floats
) -> pd.DataFrame:
    """Tabulate the fit's items or new ones. ``probabilities`` are those of each median label."""
    difficulty = with_interval("difficulty", items.difficulty, fit.level)
    if "log_difficulty" not in fit.model.draws:
        prior = with_interval("difficulty", np.exp(unlearned(fit, "difficulty")), fit.level)
        difficulty = {name: np.full(len(probabilities), x) for name, x in prior.items()}
    variance, noise = scores.var(axis=0), label_variance(fit.population, items, fit.values)
    table = item_table(
        ratings,
        probabilities,
        np.full(len(probabilities), -1),
        grade_by=fit.settings["grade_by"],
        level=fit.range_level,
        difficulty=difficulty.pop("difficulty"),
        priority=variance**2 / (variance + noise).clip(1e-12),
    )
    return table.assign(**with_interval("score", scores, fit.level), **difficulty)


def label_variance(population: Population, items: ItemDraws, values: Floats) -> Floats:
    """Return how much new raters' labels of each item would vary about its score."""
    some, values = spaced(len(items.latent), _SOME_DRAWS), values - values.mean()
    items = ItemDraws(*(x[some] for x in items))
    mean, square = (items.expect(population[some], values**power) for power in (1, 2))
    return (square - mean**2).mean(axis=0, dtype=float).clip(0)


def unlearned(fit: ReferenceFit, name: str) -> Floats:
    """Return prior draws of an effect that the study could not show, as from one label each."""
    rng, median = np.random.default_rng(0), fit.settings["reference_priors"][name]
    halves = Scale(name, median).quantile(rng.random(_PRIOR_DRAWS))
    halves *= rng.standard_normal(_PRIOR_DRAWS)
    return np.r_[halves, -halves]
