"""From a request to the crowd model's chains."""

from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.inference.memory import release_memory
from crowdgrade.inference.schedule import Schedule, plan_crowd
from crowdgrade.methods.interface import Request
from crowdgrade.models.crowd.spec import CrowdSpec
from crowdgrade.storage import layout


def plan_run(request: Request, weights: int) -> Schedule:
    """Decide how long to sample, or refuse. ``weights`` counts a worker's free weights."""
    return plan_crowd(request.settings, request.ratings, weights)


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
    release_memory(spec.ratings)
    groups |= layout.pack_ratings(spec.ratings, spec.gold, spec.prior_counts)
    groups["constant_data"].update(layout.pack_constants(spec, concentrations))
    return groups, {"boundaries": settings.boundaries, **done.settings}
