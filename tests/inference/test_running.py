import numpy as np
import pymc as pm
import pytest
import xarray as xr

import crowdgrade as cg
from crowdgrade.inference import schedule
from crowdgrade.inference.recorder import Recorder
from crowdgrade.inference.running import run_chains
from tests.inference.tiny import tiny_spec


def run(seed=0, cores=1, mp_ctx=None):
    plan = schedule.Schedule(draws=20, tune=5, chains=2, cores=cores, sweeps=2, thin=1)
    groups, _ = run_chains(tiny_spec("rank1"), plan, np.random.default_rng(seed), mp_ctx=mp_ctx)
    return groups["posterior"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_one_seed_gives_the_same_draws_in_sequence_and_in_parallel(method):
    xr.testing.assert_identical(run(cores=2, mp_ctx=method), run())


def test_chains_and_seeds_differ():
    first, second = (run(seed)["confusion"].to_numpy() for seed in (0, 1))
    assert not np.allclose(first[0], first[1])
    assert not np.allclose(first, second)


@pytest.mark.parametrize("at", [2, 15, 40])
def test_an_interrupt_is_not_swallowed(monkeypatch, at):
    record = Recorder.__call__
    calls = iter(range(1000))

    def interrupted(self, trace, draw):
        if next(calls) == at:
            raise KeyboardInterrupt
        record(self, trace, draw)

    monkeypatch.setattr(Recorder, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run()


def test_a_request_too_large_for_memory_is_refused_before_sampling(crowd, monkeypatch):
    monkeypatch.setattr(pm, "sample", lambda *a, **k: pytest.fail("sampling began"))
    with pytest.raises(cg.InputError, match=r"needs about .* GB.*fewer draws"):
        cg.fit(crowd.ratings, draws=10**9)


def test_default_draws_are_thinned_to_fit_but_all_of_them_count(crowd, monkeypatch):
    whole = cg.fit(crowd.ratings, chains=1, tune=5, sweeps=1, progressbar=False)
    monkeypatch.setattr(schedule, "_TRACE_BYTES", 200_000)
    thinned = cg.fit(crowd.ratings, chains=1, tune=5, sweeps=1, progressbar=False)
    kept = thinned.idata["posterior"].to_dataset()
    assert kept.nbytes < 220_000
    xr.testing.assert_equal(kept, whole.idata["posterior"].to_dataset().sel(draw=kept["draw"]))
    assert thinned.probabilities.equals(whole.probabilities)
