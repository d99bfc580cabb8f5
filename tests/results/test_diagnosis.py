from dataclasses import asdict

import numpy as np
import pytest
import xarray as xr

import crowdgrade as cg
from crowdgrade.inference.diagnosis import diagnose_chains


@pytest.fixture(scope="module")
def fitted(crowd):
    return cg.fit(crowd.ratings, draws=500, progressbar=False)


@pytest.fixture
def judge(crowd, fitted):
    """Diagnose the shared fit, which passes, after spoiling a part of it."""

    def spoiled(chains=lambda x: x, **summaries):
        monitor = fitted.idata["monitor"].to_dataset()
        monitor = monitor.assign({n: (("chain", "draw"), x) for n, x in summaries.items()})
        probabilities = fitted.idata["chains"]["probabilities"].to_numpy().copy()
        return diagnose_chains(crowd.ratings, monitor, chains(probabilities))

    return spoiled


def test_a_good_fit_says_so(judge):
    assert judge().ok
    assert repr(judge()).startswith("The fit converged")


def test_a_constant_summary_neither_fails_nor_hides_a_bad_one(judge):
    constant, apart = np.zeros((4, 500)), np.random.default_rng(0).normal(size=(4, 500))
    apart[0] += 2
    assert judge(constant=constant).ok
    assert "R-hat is 1." in judge(constant=constant, apart=apart).problems[0]
    assert not judge(stuck=np.arange(4.0).repeat(500).reshape(4, 500)).ok


def test_slow_mixing_is_reported_with_a_remedy(judge):
    slow = np.tile(np.random.default_rng(0).normal(size=10).repeat(25), (4, 2))
    (problem,) = judge(slow=slow).problems
    assert "Too few effective draws" in problem
    assert "Raise sweeps" in problem


def test_label_switching_in_one_chain(judge):
    diagnosis = judge(lambda chains: np.concatenate([chains[:3], chains[3:, :, ::-1]]))
    assert diagnosis.problems[0].startswith("Label switching")
    assert diagnosis.disputed > 0.9


def test_collapse_into_one_grade(judge):
    (problem, *_) = judge(lambda chains: 0.05 * chains + [0, 0, 0.95, 0]).problems
    assert problem.startswith("The fit collapsed")
    assert "grade fair" in problem


def test_one_chain_cannot_pass(crowd, fitted):
    monitor = xr.Dataset(fitted.idata["monitor"].isel(chain=[0]).data_vars)
    chains = fitted.idata["chains"]["probabilities"].to_numpy()[:1]
    assert "cannot be checked" in diagnose_chains(crowd.ratings, monitor, chains).problems[0]


def test_modes_are_counted_and_their_items_listed(crowd, judge):
    def three_modes(chains):
        chains[:, :20] = [1, 0, 0, 0]
        chains[1, :10] = [0, 1, 0, 0]
        chains[3, 10:20] = [0.4, 0, 0, 0.6]
        return chains

    assert (judge().modes, len(judge().disputed_items)) == (1, 0)
    diagnosis = judge(three_modes)
    items, (problem,) = diagnosis.disputed_items, diagnosis.problems
    assert diagnosis.modes == 3
    assert items.index.equals(crowd.ratings.items[:20])
    assert items.iloc[0].tolist() == [1, "bad", "poor", "bad"]
    assert items.iloc[-1, 1:].tolist() == ["bad", "bad", "good"]
    assert all(text in problem for text in ("3 modes", "item1", 'priors="ordinal"'))


@pytest.mark.parametrize(
    ("priors", "free", "advice"),
    [
        (cg.Priors("paper"), False, 'priors="ordinal"'),
        (cg.Priors("ordinal", anchor=0), True, 'priors="ordinal"'),
        (cg.Priors("ordinal", anchor=0.5), True, "anchor=2)"),
        (cg.Priors("ordinal", confusion="learned"), False, "confusion=32)"),
    ],
)
def test_the_remedy_names_a_prior_that_is_not_yet_in_use(crowd, fitted, priors, free, advice):
    monitor = fitted.idata["monitor"].to_dataset()
    if free:
        monitor["boundary_norm"] = monitor["log_density"]
    chains = fitted.idata["chains"]["probabilities"].to_numpy().copy()
    chains[0, :20] = chains[0, :20, ::-1]
    assert advice in diagnose_chains(crowd.ratings, monitor, chains, asdict(priors)).problems[-1]
