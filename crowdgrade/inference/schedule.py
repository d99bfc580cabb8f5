"""How long to sample and how much to keep, settled before anything large is allocated."""

import math
import os
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import psutil

from crowdgrade.data.ratings import Ratings
from crowdgrade.errors import InputError

_DRAWS, _TUNE = 500, 150
_TRACE_BYTES = 100e6
_FEWEST_KEPT = 20  # whole draws a chain
_LARGE = 300_000  # labels
_PROCESS_BYTES = 300e6  # Python with PyMC loaded


@dataclass(frozen=True)
class Schedule:
    """Each draw takes ``sweeps`` passes over the labels. Every ``thin``-th is kept whole."""

    draws: int
    tune: int
    chains: int
    cores: int
    sweeps: int
    thin: int


def plan(
    ratings: Ratings,
    weights: int,
    *,
    draws: int | None,
    tune: int | None,
    chains: int,
    cores: int | None,
    sweeps: int | None,
) -> Schedule:
    """Fill in the defaults, and refuse a request that cannot fit in memory.

    ``weights`` counts each worker's free boundary weights.
    Draws that the user counts out are all kept. The default ones are thinned to about 100 MB.
    """
    given = {"draws": draws, "tune": tune, "chains": chains, "cores": cores, "sweeps": sweeps}
    for name, value in given.items():
        least = 0 if name == "tune" else 1
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")

    size = 5 * len(ratings.items) + 4 * len(ratings.workers) * (len(ratings.scale) ** 2 + weights)
    thin = math.ceil(min(chains * _DRAWS * size / _TRACE_BYTES, _DRAWS / _FEWEST_KEPT))
    schedule = Schedule(
        draws=_DRAWS if draws is None else int(draws),
        tune=_TUNE if tune is None else int(tune),
        chains=int(chains),
        cores=int(min(cores or _usable_cores(), chains)),
        sweeps=int(sweeps or (4 if len(ratings) <= _LARGE else 2)),
        thin=thin if draws is None else 1,
    )
    _check_memory(ratings, schedule, size)
    return schedule


def _check_memory(ratings: Ratings, schedule: Schedule, draw_bytes: int) -> None:
    n_grades, chains = len(ratings.scale), schedule.chains
    state = 8 * (len(ratings.items) * n_grades + len(ratings.workers) * n_grades**2)
    working = (schedule.cores + 1) * (100 * len(ratings) + 8 * state) + 3 * chains * state
    kept = 2 * chains * math.ceil(schedule.draws / schedule.thin) * draw_bytes
    kept += chains * (schedule.draws + schedule.tune) * 100 * n_grades
    needed, free = working + kept + _PROCESS_BYTES, available_memory()
    if needed > free:
        remedy = (
            "Ask for fewer draws or chains. To sample for longer, raise sweeps, which is free"
            if kept > working
            else "Use fewer cores or chains, merge grades, or fit the items in batches"
        )
        raise InputError(
            f"This fit needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"available. {remedy}."
        )


def available_memory() -> float:
    """Return the bytes free on this machine, or this container's limit if that is lower."""
    free = psutil.virtual_memory().available
    try:
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return free


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
