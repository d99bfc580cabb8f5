"""The second stages' rounds and diagnosis, and the cases that they must not be fooled by."""

import numpy as np
import pytest

import crowdgrade as cg
from crowdgrade.inference.running import Sampler, run_chains
from crowdgrade.inference.schedule import Schedule
from crowdgrade.inference.truth_sampler import TruthSampler
from crowdgrade.methods.second_stage import diagnose, label, next_round


class Noise(Sampler):
    """Each normal draw is repeated, and then passed through ``spoil``."""

    def __init__(self, repeats=1, spoil=lambda draws: draws):
        self.repeats, self.monitor = repeats, spoil

    def init(self, rng, chains):
        return [0.0] * chains

    def step(self, rng, state, draw, schedule):
        return state if draw % self.repeats else rng.normal()

    def record(self, chain, state, store):
        chain.summaries.append({"shift": np.array(state)})


def sample(sampler):
    def monitor(run):
        return label(run.monitor, {}, {})

    first, rng = Schedule(draws=250, chains=4, most_draws=3000), np.random.default_rng(0)
    return monitor(run_chains(sampler, first, rng, lambda run: next_round(run.done, monitor(run))))


def test_any_sampler_runs_in_rounds_until_it_passes():
    quick, slow = sample(Noise()), sample(Noise(repeats=10))
    assert quick.sizes["draw"] == 250 < 750 < slow.sizes["draw"] < 3000
    assert diagnose(quick).ok
    assert diagnose(slow).ok


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda draws: {"shift": draws["shift"] + np.arange(4)[:, None]}, "not converged"),
        (lambda draws: draws | {"diverging": draws["shift"] > 2}, "divergences"),
        (lambda draws: {"shift": np.where(draws["shift"] > 3, np.nan, draws["shift"])}, "finite"),
    ],
)
def test_the_diagnosis_fails(spoil, problem):
    assert problem in str(diagnose(sample(Noise(spoil=spoil))))


def test_a_fit_fails_when_only_its_groups_effects_are_stuck(monkeypatch):
    crowd, monitor = cg.simulate(90, 6, scale=4, groups=3, shared_error=0.4), TruthSampler.monitor

    def stuck(self, summaries):
        drawn = monitor(self, summaries)
        drawn["group_effect"][0, :, 1] += 0.5
        return drawn

    monkeypatch.setattr(TruthSampler, "monitor", stuck)
    fit = cg.fit(crowd.ratings, crowd.truth[:30], groups=crowd.groups, progressbar=False)
    diagnosis = fit.diagnose()
    assert ["tables have not converged" in problem for problem in diagnosis.problems] == [True]
    assert diagnosis.summary["r_hat"].idxmax().startswith("expected_mean[")
