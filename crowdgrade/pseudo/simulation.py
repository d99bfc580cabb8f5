"""A seeded test collection in which the best systems may disagree with the majority."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdgrade.errors import InputError
from crowdgrade.pseudo.runs import MAX_RESULTS
from crowdgrade.pseudo.settings import check_whole

_DOCUMENTS_PER_RANK = 15
_RELEVANT_SHARE = 0.025
# The range of a team's skill, and its loading on the error that the majority shares.
_ORDINARY = ((0.8, 1.7), 0.6)
_ORIGINAL = ((1.7, 2.3), 0.1)
_TEAM_SHARE = 0.7  # of the variance of the remaining error


class SimulatedRuns(NamedTuple):
    """Runs by system name, and a judgment of every document that is retrieved or relevant."""

    runs: dict[str, pd.DataFrame]
    qrels: pd.DataFrame


def simulate_runs(
    n_systems: int = 20,
    n_topics: int = 25,
    *,
    depth: int = 100,
    original: float = 0.0,
    random_seed: int | None = 0,
) -> SimulatedRuns:
    """Simulate teams that each enter one to three similar systems.

    Parameters
    ----------
    n_systems, n_topics, depth : int
        Each system returns ``depth`` documents a topic.
    original : float
        The share of systems, named ``original-*``, that are better than the rest and avoid the
        errors that the rest share. Consensus underrates them.
    random_seed : int, optional

    Returns
    -------
    runs : dict of DataFrame
    qrels : DataFrame

    Examples
    --------
    >>> from crowdgrade import pseudo
    >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
    >>> runs["system-01"].shape, qrels.columns.tolist()
    ((50, 3), ['query_id', 'doc_id', 'relevance'])
    """
    for name, size in {"n_systems": n_systems, "n_topics": n_topics, "depth": depth}.items():
        check_whole(name, size, 1)
    if not 0 <= original <= 1:
        raise InputError(f"original is {original!r}. Give a share from 0 to 1.")
    if max(n_systems, _DOCUMENTS_PER_RANK) * n_topics * depth > MAX_RESULTS:
        raise InputError("That is too large to simulate. Ask for fewer systems, topics or ranks.")
    rng = np.random.default_rng(random_seed)
    shape = (n_topics, _DOCUMENTS_PER_RANK * depth)
    relevant = rng.random(shape) < _RELEVANT_SHARE * rng.lognormal(0, 0.6, (n_topics, 1))
    shared_error = rng.normal(size=shape)
    topic_ids = pd.Index([f"q{topic + 1}" for topic in range(n_topics)])
    doc_ids = pd.Index([f"d{document + 1}" for document in range(relevant.size)])

    def identify(documents: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
        ids = {"query_id": topic_ids[documents // shape[1]], "doc_id": doc_ids[documents]}
        return pd.DataFrame(ids | columns)

    runs: dict[str, pd.DataFrame] = {}
    judged, n_original = relevant.flatten(), round(original * n_systems)
    while len(runs) < n_systems:
        is_original = len(runs) < n_original
        skill_range, loading = _ORIGINAL if is_original else _ORDINARY
        skill = rng.uniform(*skill_range) + rng.normal(0, 0.3, (n_topics, 1))
        team_error = np.sqrt(_TEAM_SHARE) * rng.normal(size=shape)
        places_left = (n_original if is_original else n_systems) - len(runs)
        for _ in range(min(int(rng.integers(1, 4)), places_left)):
            error = team_error + np.sqrt(1 - _TEAM_SHARE) * rng.normal(size=shape)
            error = loading * shared_error + np.sqrt(1 - loading**2) * error
            score = (skill + rng.normal(0, 0.12)) * relevant + error
            best = np.argsort(-score, axis=1)[:, :depth] + shape[1] * np.arange(n_topics)[:, None]
            documents = best.ravel()
            judged[documents] = True
            name = f"{'original' if is_original else 'system'}-{len(runs) + 1:02}"
            runs[name] = identify(documents, score=score.ravel()[documents])
    documents = np.flatnonzero(judged)
    return SimulatedRuns(runs, identify(documents, relevance=relevant.ravel()[documents] * 1))
