"""From a request to the crowd model's chains."""

from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.inference.memory import release_memory
from crowdgrade.inference.schedule import Schedule, plan
from crowdgrade.methods.interface import Request
from crowdgrade.models.crowd.spec import CrowdSpec
from crowdgrade.storage import layout


def plan_run(request: Request, weights: int) -> Schedule:
    """Settle how long to sample, or refuse. ``weights`` counts a worker's free weights."""
    given = {
        n: getattr(request.settings, n) for n in ("draws", "tune", "chains", "cores", "sweeps")
    }
    return plan(request.ratings, weights, **given)


def sample_crowd(
    spec: CrowdSpec, request: Request, weights: int, rng: np.random.Generator
) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    """Return the groups of the crowd model's tree, and the settings to record."""
    from crowdgrade.inference.running import run_chains  # a saved fit opens without PyMC

    schedule = plan_run(request, weights)
    sampler = {
        name: getattr(request.settings, name) for name in ("boundaries", "progressbar", "executor")
    }
    groups, concentrations, done = run_chains(spec, schedule, rng, **sampler)
    release_memory(spec.ratings)
    groups |= layout.pack_ratings(spec.ratings, spec.gold, spec.prior_counts)
    groups["constant_data"].update(layout.pack_constants(spec, concentrations))
    return groups, {"boundaries": sampler["boundaries"], **done.settings}
