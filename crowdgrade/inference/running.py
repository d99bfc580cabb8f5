"""Running the chains through ``pm.sample``."""

import multiprocessing
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from crowdgrade.inference.conditionals import Conditionals, short_run
from crowdgrade.inference.recorder import Recorder
from crowdgrade.inference.schedule import Schedule
from crowdgrade.inference.steps import gibbs_steps
from crowdgrade.inference.tuning import tune_concentrations
from crowdgrade.models.crowd.declaration import declare
from crowdgrade.models.crowd.spec import CrowdSpec, Point


def run_chains(
    spec: CrowdSpec,
    schedule: Schedule,
    rng: np.random.Generator,
    *,
    boundaries: str = "sample",
    progressbar: bool = False,
    mp_ctx: Any = None,
) -> tuple[dict[str, xr.Dataset], Point]:
    """Tune the priors, then sample. Return the groups of the result and the frozen α and β."""
    blocks = Conditionals(spec, boundaries)
    groups, concentrations = {}, spec.concentrations()
    if not spec.shared_prevalence:
        groups["tuning"] = paths = tune_concentrations(blocks, rng, 2 * schedule.tune)
        concentrations = {name: paths[name].to_numpy()[-1].astype(float) for name in concentrations}
    short_run(blocks, rng, draws=1)  # compiles the kernels before any fork

    # A daemon, such as a worker of a pool or a Dask cluster, may have no children.
    cores = 1 if multiprocessing.current_process().daemon else schedule.cores
    recorder = Recorder(
        blocks, schedule.chains, schedule.tune, schedule.draws, schedule.thin, parallel=cores > 1
    )
    # PyTensor evaluates only the start and one small summary here, which is not worth compiling.
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""), declare(spec) as model:
        pm.set_data(concentrations)
        try:
            trace = pm.sample(
                schedule.draws,
                tune=schedule.tune,
                chains=schedule.chains,
                cores=cores,
                step=gibbs_steps(model, boundaries=boundaries, sweeps=schedule.sweeps),
                initvals=[blocks.start(rng) for _ in range(schedule.chains)],
                random_seed=int(rng.integers(2**63)),
                var_names=["grade_share"],
                callback=recorder,
                compute_convergence_checks=False,
                progressbar=progressbar,
                quiet=not progressbar,
                mp_ctx=mp_ctx,
            )
        except ValueError as error:
            if "Not enough samples" in str(error):  # how PyMC reports Ctrl-C during tuning
                raise KeyboardInterrupt from None
            raise
    if not recorder.complete:  # PyMC swallows Ctrl-C and returns what it has
        raise KeyboardInterrupt

    stats = trace.sample_stats["regraded"].isel(draw=slice(None, None, schedule.thin))
    return groups | recorder.groups() | {"sample_stats": stats.to_dataset()}, concentrations
