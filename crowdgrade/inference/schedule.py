"""How long to sample and how much to store, decided before anything large is allocated."""

import math
import os
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from crowdgrade.data.ratings import Ratings
from crowdgrade.errors import InputError
from crowdgrade.inference.diagnosis import Diagnosis, shortfall_of
from crowdgrade.inference.memory import LARGE, available_memory

# Draws of each chain of the crowd model: the first round, a full run, and the limit on small data.
_FIRST_TUNE, _TUNE = 40, 150
_FIRST_DRAWS, _DRAWS, _MOST_DRAWS = 200, 500, 2000
_FIRST_OF_LARGE = 150  # draws, which on large data are costly and nearly independent
_MARGIN, _MARGIN_OF_LARGE = 1.3, 1.1
_SLOW = 2.0  # a shortfall beyond this makes the first round part of the warm-up
FEWEST_STORED, _MOST_STORED = 100, 400  # draws, over all chains
_TRACE_BYTES = 200e6
_SUMMARY_BYTES = 2000  # of one draw
_PROCESS_BYTES = 400e6  # PyMC, the compiled kernels and the report


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Each chain makes ``draws`` after ``tune`` of warm-up, with ``sweeps`` passes for each draw.

    Attributes
    ----------
    stored : int
        How many of each chain's draws are stored in full.
    most_draws : int
        How far further rounds may go.
    slow_tune, slow_sweeps : int
        The least warm-up and sweeps for chains that turn out to mix slowly.
    margin : float
        How far a further round aims past the thresholds, which are estimated with noise.
    """

    draws: int
    tune: int = 0
    chains: int = 1
    cores: int = 1
    sweeps: int = 1
    stored: int = 0
    most_draws: int = 0
    slow_tune: int = 0
    slow_sweeps: int = 1
    margin: float = _MARGIN

    @property
    def settings(self) -> dict[str, int]:
        """What to record. One draw in about ``thin`` is stored."""
        names = ("draws", "tune", "chains", "cores", "sweeps", "most_draws")
        return {n: getattr(self, n) for n in names} | {"thin": math.ceil(self.draws / self.stored)}


class Wanted(Protocol):
    """What the user asked for, where None leaves the choice to us."""

    @property
    def chains(self) -> int: ...
    @property
    def draws(self) -> int | None: ...
    @property
    def tune(self) -> int | None: ...
    @property
    def cores(self) -> int | None: ...
    @property
    def sweeps(self) -> int | None: ...


def plan(
    wanted: Wanted, default: Schedule, draw_bytes: int, working_bytes: float, copies: int = 2
) -> Schedule:
    """Return the first round of any sampler, or refuse a request that cannot fit in memory.

    What is ``wanted`` replaces the ``default``. A given number of draws is made in one round, and
    all are stored. Otherwise from 100 to 400 are, by the size of one. ``copies`` of them are
    in memory at once, as while saving.
    """
    chains = int(wanted.chains)
    stored = math.ceil(np.clip(_TRACE_BYTES / draw_bytes, FEWEST_STORED, _MOST_STORED) / chains)
    schedule = replace(
        default,
        draws=int(wanted.draws or max(default.draws, stored)),
        tune=int(default.tune if wanted.tune is None else wanted.tune),
        chains=chains,
        cores=_cores(wanted),
        sweeps=int(wanted.sweeps or default.sweeps),
        stored=int(wanted.draws or stored),
        most_draws=int(wanted.draws or default.most_draws),
    )
    kept = copies * chains * schedule.stored * draw_bytes
    kept += chains * schedule.most_draws * _SUMMARY_BYTES
    needed, free = working_bytes + kept + _PROCESS_BYTES, available_memory()
    if needed > free:
        remedy = (
            "Ask for fewer draws or chains. To sample for longer, raise sweeps, which is free"
            if wanted.draws and kept > working_bytes
            else "Merge grades, leave out the workers with few labels, or fit the items in batches"
        )
        raise InputError(
            f"This fit needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"available. {remedy}."
        )
    return schedule


def plan_crowd(wanted: Wanted, ratings: Ratings, weights: int) -> Schedule:
    """Plan the crowd model's chains. ``weights`` counts each worker's free boundary weights."""
    small, tune = len(ratings) <= LARGE, _TUNE if wanted.tune is None else int(wanted.tune)
    usual = 4 if small else 2  # sweeps; most chains need only half, and so begin with that
    default = Schedule(
        draws=_FIRST_DRAWS if small else _FIRST_OF_LARGE,
        tune=tune if wanted.draws else _FIRST_TUNE,
        sweeps=usual if wanted.draws or (weights and small) else usual // 2,
        most_draws=_MOST_DRAWS if small else 2 * _DRAWS,
        slow_tune=tune,
        slow_sweeps=int(wanted.sweeps or usual),
        margin=_MARGIN if small else _MARGIN_OF_LARGE,
    )
    n_items, n_workers, n_grades = len(ratings.items), len(ratings.workers), len(ratings.scale)
    # A fit stores grades and confusion matrices twice: the crowd's, and those of the true grade.
    draw_bytes = 6 * n_items + 4 * n_workers * (2 * n_grades**2 + weights)
    state = 8 * (n_items * n_grades + n_workers * n_grades**2)
    working = 200 * len(ratings) + (6 * _cores(wanted) + 3 * wanted.chains) * state
    return plan(wanted, default, draw_bytes, working)


def next_crowd_round(done: Schedule, diagnosis: Diagnosis) -> Schedule | None:
    """Return a schedule that should pass, or None if this one has or none within the limit would.

    Chains that no affordable length would mend still get a full run, so that their diagnosis does
    not rest on a short one.
    """
    if diagnosis.ok:
        return None
    shortfall = shortfall_of(diagnosis.summary)
    needed = shortfall * done.draws
    if shortfall > 1 and needed <= done.most_draws:
        draws = min(10 * math.ceil(done.margin * needed / 10), done.most_draws)
    else:
        draws = _DRAWS
    if shortfall > _SLOW and (done.tune < done.slow_tune or done.sweeps < done.slow_sweeps):
        return replace(done, tune=done.tune + done.draws, draws=_DRAWS, sweeps=done.slow_sweeps)
    return replace(done, draws=draws) if draws > done.draws else None


def _cores(wanted: Wanted) -> int:
    return int(min(wanted.cores or usable_cores(), wanted.chains))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
