"""The two fits of each model, as jobs that can run in any thread or process.

Neither takes gold. Each carries its own seed, so it does not matter where or when it runs.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from crowdgrade.api import fit
from crowdgrade.comparison.loo import Loo, leave_one_out
from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.ratings import Ratings, keep_labels
from crowdgrade.data.tallies import per_item
from crowdgrade.results.fit import Fit

_WITHHELD_SHARE = 0.2

# PyTensor's flags and the warning filters belong to the whole process, so threads take turns.
_TURN = threading.Lock()


class Whole(NamedTuple):
    """A fit to all the labels."""

    fit: Fit
    loo: Loo


class Refit(NamedTuple):
    """What a fit to the remaining labels says of each item, and of its withheld labels."""

    probabilities: Floats
    log_likelihood: Floats


def withhold(ratings: Ratings, rng: np.random.Generator) -> Bools:
    """Mark a random fifth of the labels, but leave every item at least one."""
    order = rng.permutation(len(ratings))
    _, spared = np.unique(ratings.item_codes[order], return_index=True)
    withheld = np.zeros(len(ratings), dtype=bool)
    candidates = rng.permutation(np.delete(order, spared))
    withheld[candidates[: round(_WITHHELD_SHARE * len(ratings))]] = True
    return withheld


def fit_whole(ratings: Ratings, model: str, settings: dict[str, Any]) -> Whole:
    with _TURN:
        result = fit(ratings, model=model, **settings)
        return Whole(result, leave_one_out(result._extras.log_density, len(ratings.items)))


def refit(ratings: Ratings, withheld: Bools, model: str, settings: dict[str, Any]) -> Refit:
    """Predict each withheld label from its item's probabilities and its worker's confusion."""
    with _TURN:
        result = fit(keep_labels(ratings, ~withheld), model=model, **settings)
    unseen = keep_labels(ratings, withheld)
    confusion = result._mean_confusion
    grades = result.model_probabilities.to_numpy()[unseen.item_codes]
    chances = (grades * confusion[unseen.worker_codes, :, unseen.grade_codes]).sum(axis=1)
    return Refit(result.probabilities.to_numpy(), per_item(unseen, np.log(chances)))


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
