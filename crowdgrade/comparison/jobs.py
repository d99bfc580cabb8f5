"""The two fits of each model, as jobs that can run in any thread or process.

Neither takes gold. Each carries its own seed, so it does not matter where or when it runs.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple, cast

import numpy as np

from crowdgrade.api import prepare
from crowdgrade.api import run as run_request
from crowdgrade.comparison.loo import Loo, leave_one_out
from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.ratings import Ratings, keep_labels
from crowdgrade.data.tallies import label_matrix, per_item
from crowdgrade.methods.settings import Settings
from crowdgrade.models.crowd.boundaries import FACTOR_NAMES, vote_table
from crowdgrade.results.grades.fit import GradeFit

_WITHHELD_SHARE = 0.2

# The warning filters belong to the whole process, so threads take turns with ArviZ.
_TURN = threading.Lock()


class Whole(NamedTuple):
    """A fit to all the labels, and the ``distance`` of its boundaries from their anchor."""

    fit: GradeFit
    loo: Loo
    distance: float
    converged: bool


class Refit(NamedTuple):
    """What a fit to the remaining labels says of each item, and of its withheld labels.

    The ``chain_`` fields say the same for each chain, by (chain, item, grade) and by (item, chain).
    """

    probabilities: Floats
    log_likelihood: Floats
    chain_probabilities: Floats
    chain_log_likelihood: Floats
    converged: bool


def withhold(ratings: Ratings, rng: np.random.Generator) -> Bools:
    """Mark a random fifth of the labels, but leave every item at least one."""
    order = rng.permutation(len(ratings))
    _, spared = np.unique(ratings.item_codes[order], return_index=True)
    withheld = np.zeros(len(ratings), dtype=bool)
    candidates = rng.permutation(np.delete(order, spared))
    withheld[candidates[: round(_WITHHELD_SHARE * len(ratings))]] = True
    return withheld


def _fit(ratings: Ratings, settings: dict[str, Any]) -> GradeFit:
    """Fit without a warning of a failed diagnosis, which the comparison's table reports."""
    return cast(GradeFit, run_request(prepare(ratings, None, Settings.named(**settings))))


def fit_whole(ratings: Ratings, settings: dict[str, Any]) -> Whole:
    result = _fit(ratings, settings)
    with _TURN:
        loo = leave_one_out(result.outputs.log_density, len(ratings.items))
    return Whole(result, loo, _distance(result, settings), result.diagnose().ok)


def anchor_of(result: GradeFit) -> float:
    """Return the strength of a fit's anchor, or NaN if it has no free boundaries."""
    crowd = result.record.crowd_posterior
    free = crowd is not None and not set(FACTOR_NAMES).isdisjoint(crowd)
    return result.settings["priors"]["anchor"] if free else np.nan


def _distance(result: GradeFit, settings: dict[str, Any]) -> float:
    """Return the root mean square by which the items' mean scores have moved from the anchor's."""
    if not anchor_of(result) > 0 or (votes := result.outputs.votes) is None:
        return np.nan
    spec = result.method.specify(prepare(result.ratings, None, Settings.named(**settings)))
    moves = votes - vote_table(spec.boundaries, spec.start(), spec.vote_shape)
    scores = label_matrix(result.ratings) @ moves.reshape(-1, moves.shape[-1])
    return float(np.sqrt(np.square(scores).mean()))


def refit(ratings: Ratings, withheld: Bools, settings: dict[str, Any]) -> Refit:
    """Predict each withheld label from its item's probabilities and its worker's confusion."""
    result = _fit(keep_labels(ratings, ~withheld), settings)
    unseen, chains = keep_labels(ratings, withheld), chain_probabilities(result)

    def log_likelihood(probabilities: Floats, confusion: Floats) -> Floats:
        confusion = confusion / confusion.sum(axis=2, keepdims=True)  # draws are stored rounded
        answers = confusion[unseen.worker_codes, :, unseen.grade_codes]
        return per_item(unseen, np.log((probabilities[unseen.item_codes] * answers).sum(axis=1)))

    if (crowd := result.record.crowd_posterior) is not None:
        confusions = crowd["confusion"].mean("draw", dtype=float).to_numpy()
    else:
        confusions = result.mean_confusion[None]
    pooled = log_likelihood(result.model_probabilities.to_numpy(), confusions.mean(axis=0))
    by_chain = np.column_stack(list(map(log_likelihood, chains, confusions)))
    return Refit(result.probabilities.to_numpy(), pooled, chains, by_chain, result.diagnose().ok)


def chain_probabilities(result: GradeFit) -> Floats:
    """Return the model's own (chain, item, grade) probabilities. A baseline counts as one chain."""
    if result.record.crowd_posterior is not None:
        return result.idata["chains"]["probabilities"].to_numpy()
    return result.model_probabilities.to_numpy()[None]


def run(jobs: Sequence[Callable[[], Any]], executor: Executor | None) -> list[Any]:
    """Return the jobs' results in order. An error or Ctrl-C cancels those not yet started."""
    if executor is None:
        return [job() for job in jobs]
    futures = [executor.submit(job) for job in jobs]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
