"""How settled a ranking is, and what another round of judging would change."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdgrade.conclusions import monte_carlo_margin
from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.level import Level
from crowdgrade.pseudo.estimate import Estimate
from crowdgrade.pseudo.intervals import N_RESAMPLES, ScoreDraws, ranks

FIGURES = ["expected_tau", "called", "called_if_all_judged", "next_swapped", "next_moved"]
_DRAWS_A_REFIT = 16  # a simulated round refits the model, which costs about as much as this many


def forecast(
    estimate: Estimate, draws: ScoreDraws, clear: Bools, asked: Ints, rng: np.random.Generator
) -> pd.Series:
    """Simulate the next round: draw its judgments from the posterior predictive, and rank again."""
    now = ranks(draws.score[None])[0]
    rounds = []
    for _, grade in islice(estimate.draws(rng, True), estimate.n_draws // _DRAWS_A_REFIT):
        then = _rank_after(estimate, asked, grade[asked]) if len(asked) else now
        ceiling = _share_called(estimate.score_grades(grade))
        rounds.append((ceiling, (1 - _concordance(now, then)) / 2, np.abs(then - now).mean()))
    ceiling, swapped, moved = np.mean(rounds, axis=0)
    tau = np.mean([_concordance(now, truth) for truth in ranks(draws.these_topics)])
    called = clear.sum() / max(len(clear), 1)
    figures = [tau, called, ceiling if len(asked) else called, swapped, moved]
    return pd.Series(figures, FIGURES, name="outlook")


def _rank_after(estimate: Estimate, asked: Ints, answers: Floats) -> Ints:
    grade = estimate.qrels.grade.copy()
    grade[asked] = answers
    later = replace(estimate, qrels=replace(estimate.qrels, grade=grade))
    return ranks(later.topic_scores.mean(axis=1)[None])[0]


def _concordance(first: Ints, second: Ints) -> float:
    """Kendall's τ over the untied pairs (Goodman and Kruskal's γ), or 1 if there are none."""
    signs = np.sign(first[:, None] - first) * np.sign(second[:, None] - second)
    return signs.sum() / np.count_nonzero(signs) if signs.any() else 1.0


def _share_called(topic_scores: Floats) -> float:
    """The share of pairs that the topics alone leave callable, by the bootstrap's normal limit."""
    n_systems, n_topics = topic_scores.shape
    mean = topic_scores.mean(axis=1)
    centred = topic_scores - mean[:, None]
    covariance = centred @ centred.T / n_topics**2
    variance = covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance
    reach = ndtri(Level().clear) * np.sqrt(variance.clip(1e-24))
    ahead = mean[:, None] - mean - reach > monte_carlo_margin(2 * reach, N_RESAMPLES, Level())
    return ahead.sum() / max(n_systems * (n_systems - 1) / 2, 1)
