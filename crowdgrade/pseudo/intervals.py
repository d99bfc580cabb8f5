"""Scores, ranks and differences, with the uncertainty from unjudged documents and topics."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.pseudo.estimate import Estimate

N_RESAMPLES = 1000
RANGE = (0.05, 0.95)
_DECIMALS = 12  # scores that differ by less are tied


class ScoreDraws(NamedTuple):
    """Each system's mean score (columns), and draws of it (rows)."""

    score: Floats
    these_topics: Floats  # had every document been judged
    other_topics: Floats  # had the topics been another sample as well


def resample_topics(topic_scores: Floats, rng: np.random.Generator) -> ScoreDraws:
    """Bootstrap the topics of a systems × topics table. All systems share each resample."""
    return ScoreDraws(topic_scores.mean(axis=1), *_resample([topic_scores], N_RESAMPLES, rng))


def draw_scores(estimate: Estimate, rng: np.random.Generator) -> ScoreDraws:
    """Draw the coefficients, then every unjudged document, then the topics."""
    grades = islice(estimate.draws(rng, estimate.measure.graded), estimate.n_draws)
    tables = (estimate.score_grades(grade) for _, grade in grades)
    these, other = _resample(tables, N_RESAMPLES // estimate.n_draws, rng)
    score = estimate.topic_scores.mean(axis=1)
    # Normal draws of the log odds make rare relevance too common, which lowers every AP. So they
    # give the spread, and the estimate gives the centre, unless it is only the consensus.
    shift = 0 if estimate.by_consensus else score - these.mean(axis=0)
    return ScoreDraws(score, these + shift, other + shift)


def summarise_systems(draws: ScoreDraws, systems: pd.Index) -> pd.DataFrame:
    """Score, rank and their 90% intervals. Tied systems share the better rank."""
    score, rank = draws.score, ranks(draws.score[None])[0]
    lower, upper = np.quantile(draws.other_topics, RANGE, axis=0).clip(0, 1)
    best, worst = np.quantile(ranks(draws.other_topics), RANGE, axis=0, method="nearest")
    columns = {
        "score": score,
        "rank": rank,
        "score_lower": np.minimum(lower, score),
        "score_upper": np.maximum(upper, score),
        "rank_lower": np.minimum(best, rank),
        "rank_upper": np.maximum(worst, rank),
    }
    return pd.DataFrame(columns, index=systems)


def summarise_pairs(draws: ScoreDraws, systems: pd.Index) -> pd.DataFrame:
    """Each system against every one below it. A tie counts half towards ``p_better``."""
    order = np.argsort(ranks(draws.score[None])[0], kind="stable")
    values, parts = draws.other_topics.T[order], [np.empty((3, 0))]
    for place in range(len(order) - 1):
        gaps = (values[place] - values[place + 1 :]).round(_DECIMALS)
        ahead = (1 + np.sign(gaps).mean(axis=1)) / 2
        parts.append(np.vstack([np.quantile(gaps, RANGE, axis=1), ahead]))
    lower, upper, p_better = np.hstack(parts)
    system, other = order[np.array(np.triu_indices(len(order), 1))]
    difference = (draws.score[system] - draws.score[other]).clip(0)
    columns = {
        "system": systems[system],
        "other": systems[other],
        "difference": difference,
        "lower": np.minimum(lower, difference),
        "upper": np.maximum(upper, difference),
        "p_better": p_better,
    }
    return pd.DataFrame(columns)


def ranks(scores: Floats) -> Ints:
    """Rank the systems (columns) within each row, from 1."""
    table = pd.DataFrame(scores).round(_DECIMALS)
    return table.rank(axis=1, method="min", ascending=False).to_numpy(int)


def _resample(
    tables: Iterable[Floats], n_each: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    means, resampled = [], []
    for table in tables:
        n_topics = table.shape[1]
        means.append(table.mean(axis=1))
        for _ in range(n_each):
            count = rng.multinomial(n_topics, np.ones(n_topics) / n_topics)
            resampled.append(table @ count / n_topics)
    return np.array(means), np.array(resampled)
