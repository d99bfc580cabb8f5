"""Figures about the whole data set: the share of each grade, and a check of rater agreement."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.data.ratings import Ratings, vote_counts

_SURPRISING = 0.025  # in either tail
_NEGLIGIBLE = 0.1  # of the simulated value


def share_table(scale: pd.Index, at_hand: Floats, draws: Floats, level: Level) -> pd.DataFrame:
    """Tabulate each grade's share of the items ``at_hand``, with the interval of the ``draws``."""
    lower, upper = level.ends(draws).clip(0, 1)
    share = at_hand.mean(axis=0).clip(0, 1)
    columns = {"share": share, "lower": np.minimum(lower, share), "upper": np.maximum(upper, share)}
    return pd.DataFrame(columns, index=scale)


def agreement_check(ratings: Ratings, labels: Iterable[Ints], level: Level) -> pd.DataFrame:
    """Compare how raters agree with how they do in each set of simulated ``labels``."""
    simulated = (replace(ratings, grade_codes=codes) for codes in labels)
    observed, replicas = pd.Series(_agreement(ratings)), pd.DataFrame(map(_agreement, simulated))
    table = pd.DataFrame(
        {
            "observed": observed,
            "predicted": replicas.mean(),
            "lower": replicas.quantile(level.tails[0]),
            "upper": replicas.quantile(level.tails[1]),
            "p_value": ((replicas > observed) + (replicas == observed) / 2).mean(),
        }
    )
    return table.dropna().rename_axis("statistic")


def assess(check: pd.DataFrame) -> pd.DataFrame:
    """Add a ``finding`` to that check. With many labels, a gap can be certain and not matter."""
    surprising = ~check["p_value"].between(_SURPRISING, 1 - _SURPRISING)
    large = (check["observed"] - check["predicted"]).abs() > _NEGLIGIBLE * check["predicted"]
    findings = np.select([surprising & large, surprising], ["differs", "close"], "matches")
    return check.assign(finding=findings)


def _agreement(ratings: Ratings) -> dict[str, float]:
    counts = np.asfortranarray(vote_counts(ratings), float)  # NumPy is slow along short rows
    n = counts.sum(axis=1)
    together = counts.T @ counts - np.diag(counts.sum(axis=0))
    distance = np.abs(np.subtract.outer(*[np.arange(len(together))] * 2))
    pairs, repeated = together.sum() or np.nan, (n > 1).sum() or np.nan
    return {
        "pairs that agree": np.trace(together) / pairs,
        "mean distance in a pair": (together * distance).sum() / pairs,
        "unanimous items": ((counts.max(axis=1) == n) & (n > 1)).sum() / repeated,
    }
