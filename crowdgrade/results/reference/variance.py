"""How the variance of the labels divides among items, raters and noise."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.level import Level
from crowdgrade.inference.reference.imputation import ItemDraws
from crowdgrade.models.reference.population import Population, normal_nodes

_SOME_ITEMS = 300


def variance_table(
    population: Population, items: ItemDraws, scores: Floats, values: Floats, level: Level
) -> pd.DataFrame:
    """Divide the variance of a new rater's label of a random item, in the scale's numbers.

    The raters' part is that of their mean labels. The noise is the rest, with their interactions.
    """
    values = values - values.mean()
    some = np.random.default_rng(0).permutation(items.latent.shape[1])[:_SOME_ITEMS]
    items = ItemDraws(*(x[:, some] for x in items))
    mean, square = (items.expect(population, values**power) for power in (1, 2))
    within, raters = (square - mean**2).mean(axis=1, dtype=float), np.zeros(len(mean))
    alike = replace(population, severity=0 * population.severity)
    for point, weight in normal_nodes(4) if population.severity.any() else []:
        lenient = items._replace(latent=items.latent + point * np.sqrt(population.severity))
        raters += weight * (lenient.expect(alike, values) - mean).mean(axis=1) ** 2
    variances = np.column_stack(
        [scores.var(axis=1, dtype=float), raters, (within - raters).clip(1e-300)]
    )
    shares = variances / variances.sum(axis=1, keepdims=True)
    table = _table("share", shares, pd.Index(["items", "raters", "noise"], name="source"), level)
    return table.assign(variance=variances.mean(axis=0))


def reliability_table(scores: Floats, variance: pd.DataFrame, level: Level) -> pd.DataFrame:
    """Give the share of the variance of one label, and of the reported scores, that is the items'.

    The second is the squared correlation between the reported scores and each draw of them.
    """
    centred = scores - scores.mean(axis=1, keepdims=True)
    reported = centred.mean(axis=0)
    both = np.einsum("si,si->s", centred, centred).astype(float) * (reported @ reported)
    squares = (centred @ reported).astype(float) ** 2 / both.clip(1e-300)
    index = pd.Index(["score"], name="of")
    table = _table("reliability", squares[:, None].clip(0, 1), index, level)
    table.loc["one label"] = variance.loc["items", ["share", "lower", "upper"]].to_numpy()
    return table[::-1]


def _table(name: str, draws: Floats, index: pd.Index, level: Level) -> pd.DataFrame:
    lower, upper = level.ends(draws)
    return pd.DataFrame({name: draws.mean(axis=0), "lower": lower, "upper": upper}, index)
