"""How the variance of the labels divides among items, raters and noise."""

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats
from crowdgrade.data.level import Level
from crowdgrade.inference.reference.imputation import ItemDraws, score_reliability
from crowdgrade.models.reference.population import Population

_SOME_ITEMS = 300


def variance_table(
    population: Population, items: ItemDraws, scores: Floats, values: Floats, level: Level
) -> pd.DataFrame:
    """Divide the variance of a new rater's label of a random item, in the scale's numbers.

    The raters' part is that of their mean labels. The noise is the rest, with their interactions.
    """
    some = np.random.default_rng(0).permutation(items.latent.shape[1])[:_SOME_ITEMS]
    within = ItemDraws(*(x[:, some] for x in items)).label_variance(population, values)
    variances = np.column_stack([scores.var(axis=1, dtype=float), within])
    shares = variances / variances.sum(axis=1, keepdims=True)
    table = _table("share", shares, pd.Index(["items", "raters", "noise"], name="source"), level)
    return table.assign(variance=variances.mean(axis=0))


def reliability_table(scores: Floats, variance: pd.DataFrame, level: Level) -> pd.DataFrame:
    """Give the share of the variance of one label, and of the reported scores, that is the items'.

    The second is the squared correlation between the reported scores and each draw of them.
    """
    index = pd.Index(["score"], name="of")
    table = _table("reliability", score_reliability(scores)[:, None], index, level)
    table.loc["one label"] = variance.loc["items", ["share", "lower", "upper"]].to_numpy()
    return table[::-1]


def _table(name: str, draws: Floats, index: pd.Index, level: Level) -> pd.DataFrame:
    lower, upper = level.ends(draws)
    return pd.DataFrame({name: draws.mean(axis=0), "lower": lower, "upper": upper}, index)
