"""The table of raters: each one's bias for position, and readiness to call ties."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr, ndtri

from crowdgrade.data.arrays import Floats
from crowdgrade.data.level import Level
from crowdgrade.data.pairs import wins
from crowdgrade.data.tallies import per_worker
from crowdgrade.results.pairs.parts import PairParts
from crowdgrade.results.workers import with_interval

_BLOCK = 1000  # raters
_FIGURES = ("position_bias", "tie_rate")
_COLUMNS = [name + end for name in _FIGURES for end in ("", "_lower", "_upper")]


def rater_table(parts: PairParts) -> pd.DataFrame:
    """Tabulate raters, on pairs like the study's.

    ``position_bias`` is the first system's share of the wins over both orders, less a half. Where
    the reference raters' habits are not in the model, each has the figures of them all.
    """
    ratings, raters = parts.record.ratings, parts.features.raters
    figures = np.full((len(ratings.workers), len(_COLUMNS)), np.nan)
    if "severity" in parts.posterior:
        gaps = _gaps(parts)
        for some in (slice(start, start + _BLOCK) for start in range(0, len(raters), _BLOCK)):
            figures[raters[some]] = _summaries(parts.level, *_habits(parts, some, gaps))
    else:
        figures[raters] = _summaries(parts.level, *usual_habits(parts))
    if parts.judged:
        figures[~parts.pairs.is_reference] = _judges(parts)[~parts.pairs.is_reference]
    table = pd.DataFrame(figures, ratings.workers, _COLUMNS)
    table.insert(0, "reference", parts.pairs.is_reference)
    table.insert(0, "labels", per_worker(ratings).astype(int))
    return table


def usual_habits(parts: PairParts) -> tuple[Floats, Floats]:
    """Draw the reference population's bias for position and rate of ties, each by (draw, 1)."""
    said, shift = parts.chances, parts.posterior["shift"][:, None]
    population = replace(said.population, interaction=said.population.interaction + _gaps(parts))
    return 0.5 - population.expect(said.wins, shift, 1.0), population.expect(said.ties, shift, 1.0)


def _gaps(parts: PairParts) -> Floats:
    """Return the mean square of the gap in strength within a rated pair, by (draw, 1)."""
    met, strength = parts.features.meetings, parts.posterior["strength"]
    laplacian = np.diag(met.sum(axis=1)) - met
    return 2 * ((strength @ laplacian) * strength).sum(axis=1, keepdims=True) / met.sum()


def _habits(parts: PairParts, some: slice, gaps: Floats) -> tuple[Floats, Floats]:
    draws, cuts = parts.posterior, parts.spec.boundaries(parts.posterior)
    lean = draws["shift"][:, None] - draws["severity"][:, some]
    stretch = np.exp(draws["log_stretch"][:, some]) if "log_stretch" in draws else 1.0
    noise = np.sqrt(1 + parts.chances.population.interaction + gaps)
    middle = (cuts.shape[1] - 1) // 2, cuts.shape[1] // 2
    first, not_second = (ndtr((stretch * cuts[:, [k]] - lean) / noise) for k in middle)
    return (first + not_second - 1) / 2, not_second - first


def _summaries(level: Level, *draws: Floats) -> Floats:
    return np.column_stack([x for drawn in draws for x in with_interval("", drawn, level).values()])


def _judges(parts: PairParts) -> Floats:
    """Judges are not in the model, so their figures are from their own record."""
    judges, size = parts.features.judges, len(parts.record.ratings.workers)
    n, bias, squares, ties = (
        np.bincount(judges.worker, x, size)
        for x in (
            None,
            judges.fair - judges.share,
            (judges.fitted - judges.share) ** 2,
            wins(judges.share) == 0.5,
        )
    )
    error, tails = np.sqrt(squares + 0.25) / (n + 1), parts.level.tails
    bias = (bias[:, None] / (n[:, None] + 1) + np.outer(error, ndtri([0.5, *tails]))).clip(
        -0.5, 0.5
    )
    limits = betaincinv(ties[:, None] + 0.5, (n - ties)[:, None] + 0.5, tails)
    rate = ties / n.clip(1)
    return np.column_stack([bias, rate, limits[:, 0].clip(max=rate), limits[:, 1].clip(rate)])
