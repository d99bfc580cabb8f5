"""The crowd model's chains. Each round of each is a call of ``pm.sample`` with our Gibbs steps."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.inference.diagnosis import diagnose_chains
from crowdgrade.inference.recorder import Recorder
from crowdgrade.inference.running import Chain, Run, Sampler, run_chains
from crowdgrade.inference.schedule import Schedule, next_crowd_round
from crowdgrade.inference.steps import fitting_steps
from crowdgrade.inference.tuning import tune_concentrations
from crowdgrade.models.crowd.declaration import declare
from crowdgrade.models.crowd.spec import CrowdSpec, Point

# PyTensor's flags belong to the whole process, so chains take turns to set up.
_SETTING_UP = threading.Lock()


def sample_crowd_model(
    spec: CrowdSpec,
    schedule: Schedule,
    rng: np.random.Generator,
    boundaries: str = "sample",
    **options: Any,
) -> tuple[dict[str, xr.Dataset], Point, Schedule]:
    """Tune the priors, then sample. Return the groups, the final α and β, and what was run.

    The ``options`` are those of :func:`run_chains`.
    """
    groups, sampler = {}, CrowdSampler(spec, boundaries, spec.concentrations())
    if spec.tuned:
        groups["tuning"] = paths = tune_concentrations(sampler.blocks, rng, spec.tuning_sweeps)
        sampler.concentrations |= {n: paths[n].to_numpy()[-1].astype(float) for n in spec.tuned}
    rng = np.random.default_rng(rng.integers(2**63))
    run = run_chains(sampler, schedule, rng, sampler.next_round, **options)
    groups |= sampler.recorder.groups(run)
    stats = groups["monitor"][["regraded"]].sel(draw=groups["posterior"]["draw"])
    groups |= {"monitor": groups["monitor"].drop_vars("regraded"), "sample_stats": stats}
    return groups, sampler.concentrations, run.done


class _Finished(Exception):
    """Leaves ``pm.sample`` before it converts a trace that holds nothing."""


class CrowdSampler(Sampler[Any]):
    """The model with its concentrations fixed. PyMC runs the loop over its steps.

    A state is a point. Before the first step it is a number from 0 to 1 that says where the chain
    is to start, since finding that point takes time and so belongs in the chain's job.
    """

    def __init__(self, spec: CrowdSpec, boundaries: str, concentrations: Point) -> None:
        self.spec, self.boundaries, self.concentrations = spec, boundaries, concentrations
        self.blocks = Conditionals(spec, boundaries)
        self.recorder = Recorder(self.blocks)

    def __reduce__(self) -> tuple[Any, ...]:
        return CrowdSampler, (self.spec, self.boundaries, self.concentrations)

    @cached_property
    def model(self) -> pm.Model:
        model = declare(self.spec)
        for name, values in self.concentrations.items():
            model[name].set_value(values)  # pm.set_data would compile a check of each length
        return model

    def init(self, rng: np.random.Generator, chains: int) -> list[Any]:
        return list(np.linspace(0, 1, chains))

    def record(self, chain: Chain, state: Point, store: bool) -> None:
        self.recorder.record(chain, state, store)
        chain.summaries[-1]["regraded"] = np.array(state["regraded"])

    def next_round(self, run: Run) -> Schedule | None:
        monitor = self.recorder.label(run.monitor).drop_vars("regraded")
        diagnosis = diagnose_chains(self.spec.ratings, monitor, self.recorder.probabilities(run))
        return next_crowd_round(run.done, diagnosis)

    def loop(
        self, rng: np.random.Generator, state: Any, schedule: Schedule, visit: Callable[[Any], None]
    ) -> Point:
        start = state if isinstance(state, dict) else self.blocks.start(rng, state)
        setting_up, end = ExitStack(), {}

        def callback(trace: Any, draw: Any) -> None:
            setting_up.close()
            visit(draw.point | draw.stats[0])
            if draw.draw_idx + 1 == schedule.tune + schedule.draws:
                end.update({name: draw.point[name] for name in start})
                raise _Finished

        with setting_up, _unlogged(), suppress(_Finished):
            setting_up.enter_context(_SETTING_UP)
            # PyTensor evaluates only the start here, which is not worth compiling.
            setting_up.enter_context(pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""))
            pm.sample(
                schedule.draws,
                tune=schedule.tune,
                chains=1,
                cores=1,
                blas_cores=None,
                model=self.model,
                step=fitting_steps(self.model, self.blocks, schedule.sweeps),
                initvals=start,
                random_seed=rng,
                var_names=[],
                callback=callback,
                progressbar=False,
            )
        return end


@contextmanager
def _unlogged() -> Iterator[None]:
    """Silence PyMC in this thread. Its own ``quiet`` sets a level, which threads leave wrong."""
    thread, log = threading.get_ident(), logging.getLogger("pymc.sampling.mcmc")

    def from_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(from_another_thread)
    try:
        yield
    finally:
        log.removeFilter(from_another_thread)
