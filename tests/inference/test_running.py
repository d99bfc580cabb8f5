import logging
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from distributed import Client

import crowdgrade as cg
from crowdgrade.api import prepare
from crowdgrade.inference import crowd_sampler, schedule
from crowdgrade.inference.diagnosis import Diagnosis
from crowdgrade.inference.recorder import Recorder
from crowdgrade.methods import sampling
from crowdgrade.methods.settings import Settings
from tests.inference.tiny import tiny_spec

PLAN = schedule.Schedule(draws=20, tune=5, chains=2, cores=1, sweeps=2, stored=10)
GOES_ON = replace(PLAN, most_draws=60)


def run(plan=PLAN, seed=0, **options):
    rng = np.random.default_rng(seed)
    groups, _, done = crowd_sampler.sample_crowd_model(tiny_spec("rank1"), plan, rng, **options)
    return xr.DataTree.from_dict(groups), done


@pytest.fixture
def three_rounds(monkeypatch):
    monkeypatch.setattr(
        crowd_sampler, "next_crowd_round", lambda done, _: replace(done, draws=done.draws + 20)
    )


class Copying(ThreadPoolExecutor):
    def submit(self, job):
        return super().submit(pickle.loads(pickle.dumps(job)))


def test_one_seed_gives_the_same_draws_on_any_cores_or_executor(three_rounds):
    alone, _ = run(GOES_ON)
    xr.testing.assert_identical(run(replace(GOES_ON, cores=2))[0], alone)
    with Copying(2) as pool:
        xr.testing.assert_identical(run(GOES_ON, executor=pool)[0], alone)


def test_chains_run_on_a_dask_cluster(crowd, quick_fit):
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=1, threads_per_worker=2, **local) as client:
        fit = quick_fit(crowd.ratings, executor=client.get_executor())
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] >= 2
    for group in ("posterior", "monitor", "estimates"):
        xr.testing.assert_identical(fit.idata[group], quick_fit(crowd.ratings).idata[group])


def test_chains_and_seeds_differ():
    first, second = (run(seed=seed)[0]["posterior"]["confusion"].to_numpy() for seed in (0, 1))
    assert not np.allclose(first[0], first[1])
    assert not np.allclose(first, second)


def test_later_rounds_join_the_first_and_the_stored_draws_stay_spread(three_rounds):
    (short, _), (long, done) = run(), run(GOES_ON)
    monitor, posterior = long["monitor"].to_dataset(), long["posterior"].to_dataset()
    assert done.draws == monitor.sizes["draw"] == 60
    xr.testing.assert_identical(monitor.isel(draw=slice(20)), short["monitor"].to_dataset())
    assert posterior.sizes["draw"] == 10
    assert np.diff(posterior["draw"]).max() <= 12
    shares = np.eye(3)[posterior["true_grade"]].mean(axis=2)
    np.testing.assert_allclose(shares, monitor["grade_share"].sel(draw=posterior["draw"]))
    np.testing.assert_allclose(long["chains"]["probabilities"].sum("grade"), 1, rtol=1e-6)


def test_a_round_that_becomes_burn_in_is_forgotten(monkeypatch):
    rounds = iter([replace(GOES_ON, tune=25, draws=30), None])
    monkeypatch.setattr(crowd_sampler, "next_crowd_round", lambda *_: next(rounds))
    tree, done = run(GOES_ON)
    assert (done.tune, tree["monitor"].sizes["draw"]) == (25, 30)
    np.testing.assert_allclose(tree["chains"]["probabilities"].sum("grade"), 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("done", "r_hat", "ess", "then"),
    [
        ((40, 200), 1.005, 320, (40, 330)),
        ((40, 200), 1.015, 700, (40, 390)),
        ((40, 200), 1.05, 100, (240, 500)),  # slow, so the first round was burn-in
        ((40, 200), np.nan, np.nan, (40, 500)),  # a problem that is not mixing
        ((240, 500), 1.01, 250, (240, 1040)),
        ((240, 500), 1.3, 12, None),  # hopeless
        ((240, 2000), 1.011, 390, None),
    ],
)
def test_the_next_round(crowd, done, r_hat, ess, then):
    first = sampling.plan_run(prepare(crowd.ratings, None, Settings(cores=1)), 0)
    done = replace(first, tune=done[0], draws=done[1], sweeps=2 if done[0] == 40 else 4)
    summary = pd.DataFrame({"r_hat": [r_hat], "ess_bulk": [ess]})
    longer = schedule.next_crowd_round(done, Diagnosis(("a problem",), summary, 0.0))
    assert (longer and (longer.tune, longer.draws)) == then
    assert schedule.next_crowd_round(done, Diagnosis((), summary, 0.0)) is None
    if longer and longer.tune > done.tune:
        assert longer.sweeps == 2 * done.sweeps


def test_large_data_go_on_in_shorter_rounds(crowd, monkeypatch):
    monkeypatch.setattr(sampling, "LARGE", 10)
    first = sampling.plan_run(prepare(crowd.ratings, None, Settings(cores=1)), 0)
    summary = pd.DataFrame({"r_hat": [1.011], "ess_bulk": [680]})
    longer = schedule.next_crowd_round(first, Diagnosis(("a problem",), summary, 0.0))
    assert (first.draws, longer.draws) == (150, 190)


def test_default_chains_stop_once_they_pass_and_store_400_draws(fitted):
    assert fitted.diagnose().ok
    assert fitted.idata["monitor"].sizes["draw"] == fitted.settings["draws"] < 500
    assert fitted.idata["posterior"].sizes["draw"] == 100


def test_fewer_draws_are_stored_of_large_data_but_all_of_them_count(crowd, fitted, monkeypatch):
    monkeypatch.setattr(sampling, "_TRACE_BYTES", 1)
    thinned = cg.fit(crowd.ratings, progressbar=False)
    assert thinned.idata["posterior"].sizes["draw"] == 25
    xr.testing.assert_identical(thinned.idata["chains"], fitted.idata["chains"])


def test_counted_draws_are_all_stored_and_not_extended(crowd, quick_fit):
    fit = quick_fit(crowd.ratings)
    assert not fit.diagnose().ok
    assert fit.idata["posterior"]["draw"].to_numpy().tolist() == [*range(40)]


def test_ctrl_c_stops_every_chain_at_its_next_draw(monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    record, calls = Recorder.record, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 5:
            signal.raise_signal(signal.SIGINT)
        record(*arguments)

    monkeypatch.setattr(Recorder, "record", interrupted)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        run(replace(PLAN, draws=20_000, chains=4, cores=2))
    assert len(calls) < 10_000
    assert threading.active_count() <= threads


def test_an_error_in_a_chain_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(Recorder, "record", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(replace(PLAN, cores=2))


def test_threads_leave_pymc_as_they_found_it(caplog):
    def state():
        return logging.getLogger("pymc").level, pytensor.config.mode, pytensor.config.cxx

    before = state()
    run(replace(PLAN, chains=4, cores=4))
    assert state() == before
    assert not caplog.records


def test_the_progress_bar_counts_every_draw(capsys):
    run(progressbar=True)
    assert "50/50" in capsys.readouterr().err
    run()
    assert capsys.readouterr() == ("", "")


def test_a_request_too_large_for_memory_is_refused_before_sampling(crowd, monkeypatch):
    monkeypatch.setattr(pm, "sample", lambda *a, **k: pytest.fail("sampling began"))
    with pytest.raises(cg.InputError, match=r"needs about .* GB.*fewer draws"):
        cg.fit(crowd.ratings, draws=10**9)
