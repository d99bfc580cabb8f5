"""From a request to chains: how long to sample and how much to store, within the memory."""

import math
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import xarray as xr

from crowdgrade.data.level import Level
from crowdgrade.errors import InputError
from crowdgrade.inference.schedule import FULL_DRAWS, MARGIN, Schedule
from crowdgrade.methods.interface import Request
from crowdgrade.methods.settings import Settings
from crowdgrade.models.crowd.spec import CrowdSpec
from crowdgrade.storage import layout

# Draws of each chain of the crowd model: warm-up, the first round, and the limit on small data.
_FIRST_TUNE, _TUNE = 40, 150
_FIRST_DRAWS, _MOST_DRAWS = 200, 2000
LARGE = 300_000  # labels, above which draws are costly and nearly independent
_FIRST_OF_LARGE, _MARGIN_OF_LARGE = 150, 1.1
FEWEST_STORED, MOST_STORED = 100, 400  # draws, over all chains
_TRACE_BYTES = 200e6
_SUMMARY_BYTES = 2000  # of one draw
_PROCESS_BYTES = 400e6  # PyMC, the compiled kernels and the report


def plan(
    wanted: Settings,
    default: Schedule,
    draw_bytes: int,
    working_bytes: float,
    copies: int = 2,
    most_stored: int = MOST_STORED,
) -> Schedule:
    """Return the first round of any sampler, or refuse a request that cannot fit in memory.

    What is ``wanted`` replaces the ``default``. A given number of draws is made in one round, and
    all are stored. Otherwise from 100 to ``most_stored`` are, by the size of one, and more for a
    level above 90%, so that as many lie beyond an interval. ``copies`` are in memory at once.
    """
    chains = int(wanted.chains)
    most = most_stored * max(Level().tails[0] / Level(wanted.level).tails[0], 1)
    stored = math.ceil(np.clip(_TRACE_BYTES / draw_bytes, FEWEST_STORED, round(most)) / chains)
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
    needed, free = working_bytes + kept + _PROCESS_BYTES, _available_memory()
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


def plan_run(request: Request, weights: int) -> Schedule:
    """Plan the crowd model's chains. ``weights`` counts each worker's free boundary weights."""
    wanted, ratings = request.settings, request.ratings
    small, tune = len(ratings) <= LARGE, _TUNE if wanted.tune is None else int(wanted.tune)
    usual = 4 if small else 2  # sweeps; most chains need only half, and so begin with that
    default = Schedule(
        draws=_FIRST_DRAWS if small else _FIRST_OF_LARGE,
        tune=tune if wanted.draws else _FIRST_TUNE,
        sweeps=usual if wanted.draws or (weights and small) else usual // 2,
        most_draws=_MOST_DRAWS if small else 2 * FULL_DRAWS,
        slow_tune=tune,
        slow_sweeps=int(wanted.sweeps or usual),
        margin=MARGIN if small else _MARGIN_OF_LARGE,
    )
    n_items, n_workers, n_grades = len(ratings.items), len(ratings.workers), len(ratings.scale)
    # A fit stores grades and confusion matrices twice: the crowd's, and those of the true grade.
    draw_bytes = 6 * n_items + 4 * n_workers * (2 * n_grades**2 + weights)
    state = 8 * (n_items * n_grades + n_workers * n_grades**2)
    working = 200 * len(ratings) + (6 * _cores(wanted) + 3 * wanted.chains) * state
    return plan(wanted, default, draw_bytes, working)


def sample_crowd(
    spec: CrowdSpec, request: Request, weights: int, rng: np.random.Generator
) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    """Return the groups of the crowd model's tree, and the settings to record."""
    from crowdgrade.inference.crowd_sampler import sample_crowd_model  # a saved fit needs no PyMC

    settings = request.settings
    groups, concentrations, done = sample_crowd_model(
        spec,
        plan_run(request, weights),
        rng,
        settings.boundaries,
        progressbar=settings.progressbar,
        executor=settings.executor,
    )
    groups |= layout.pack_ratings(spec.ratings, spec.gold, spec.prior_counts)
    groups["constant_data"].update(layout.pack_constants(spec, concentrations))
    return groups, {"boundaries": settings.boundaries, **done.settings}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cores(wanted: Settings) -> int:
    return int(min(wanted.cores or usable_cores(), wanted.chains))


def _available_memory() -> float:
    """Return the bytes free on this machine, within a container's limit and ``ulimit -v``."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(max(limit - process.memory_info().vms, 0))
    return min(limits)
