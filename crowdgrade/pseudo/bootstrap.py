"""Mean scores and ranks, with the range that another sample of topics might give."""

import numpy as np
import pandas as pd

N_RESAMPLES = 1000
_RANGE = (0.05, 0.95)


def summarise_topics(topic_scores: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Score, rank and 90% percentile intervals for each row of a systems × topics table.

    All systems share each resample of the topics. Tied systems share the better rank.
    """
    values = topic_scores.to_numpy()
    n_topics = values.shape[1]
    counts = (rng.multinomial(n_topics, np.ones(n_topics) / n_topics) for _ in range(N_RESAMPLES))
    resampled = pd.DataFrame([values @ count / n_topics for count in counts])
    means = pd.DataFrame([values.mean(axis=1)])
    lower, upper = np.quantile(resampled, _RANGE, axis=0)
    best, worst = np.quantile(_rank(resampled), _RANGE, axis=0, method="nearest")
    columns = {
        "score": means.to_numpy()[0],
        "rank": _rank(means)[0],
        "score_lower": lower,
        "score_upper": upper,
        "rank_lower": best,
        "rank_upper": worst,
    }
    return pd.DataFrame(columns, index=topic_scores.index)


def _rank(scores: pd.DataFrame) -> np.ndarray:
    return scores.round(12).rank(axis=1, method="min", ascending=False).to_numpy(int)
