"""The transforms f that turn ranked lists into the score matrix V."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from crowdgrade.data.arrays import Floats
from crowdgrade.pseudo.runs import Run, Runs


def _vote(run: Run, depth: int) -> Floats:
    return np.ones(len(run.rank))


def _borda(run: Run, depth: int) -> Floats:
    return (depth + 1 - run.rank) / depth


def _reciprocal_rank(run: Run, depth: int) -> Floats:
    return 1 / run.rank


def _log_rank(run: Run, depth: int) -> Floats:
    """Close to the tail sum of 1/rank, which is the weight that a rank has in average precision."""
    return 1 - np.log(run.rank) / np.log(depth + 1)


def _normalised_score(run: Run, depth: int) -> Floats:
    """Each topic's scores rescaled to run from 0 to 1, or all 1 where they are equal."""
    score = run.score.astype(float)
    first = np.arange(len(score)) - run.rank + 1
    lowest = score[first + np.bincount(run.topic)[run.topic] - 1]
    spread = score[first] - lowest
    return np.divide(score - lowest, spread, out=np.ones_like(score), where=spread > 0)


TRANSFORMS: dict[str, Callable[[Run, int], Floats]] = {
    "log-rank": _log_rank,
    "vote": _vote,
    "borda": _borda,
    "reciprocal-rank": _reciprocal_rank,
    "score": _normalised_score,
}


def score_matrix(runs: Runs, transform: str) -> sparse.csr_array:
    """Candidates × systems, from 0 to 1, and 0 where the system did not retrieve the candidate."""
    depth = max(int(run.rank.max(initial=0)) for run in runs.results)
    values = np.concatenate([TRANSFORMS[transform](run, depth) for run in runs.results])
    rows = np.concatenate([run.candidate for run in runs.results])
    starts = np.cumsum([0, *(len(run.rank) for run in runs.results)], dtype=np.int32)
    shape = (runs.n_candidates, len(runs.systems))
    return sparse.csc_array((values, rows, starts), shape=shape).tocsr()
