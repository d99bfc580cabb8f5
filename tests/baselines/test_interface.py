import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import xarray as xr

from crowdgrade import InputError, simulate
from crowdgrade.data.ratings import keep_labels, vote_counts
from crowdgrade.data.tallies import fix_grades
from crowdgrade.methods.baselines import crowdsvm
from crowdgrade.methods.registry import MODELS, find_method

BASELINES = [name for name, home in MODELS.items() if home.startswith("baselines")]
LEARNERS = ["ds-em", "crowdsvm", "minimax-entropy"]
CROWD = simulate(120, 8, scale=3, mix={"expert": 1, "spammer": 1})
TRUTH = CROWD.ratings.scale.get_indexer(CROWD.truth)
# The first item and the first worker lose their labels.
RATINGS = keep_labels(
    CROWD.ratings, (CROWD.ratings.item_codes > 0) & (CROWD.ratings.worker_codes > 0)
)

UNDISPUTED = {
    "one label": ([(0, 0, 1)], 2),
    "one rater": ([(i, 0, int(i % 10 == 0)) for i in range(30)], 2),
    "one label from each": ([(i, i, int(i % 10 == 0)) for i in range(30)], 2),
    "one item": ([(0, j, 3) for j in range(3)], 5),
    "one grade": ([(i, j, 1) for i in range(40) for j in range(3)], 2),
    "unused grades": ([(i, j, int(i % 20 == 0)) for i in range(60) for j in range(2)], 5),
    "repeated pairs": ([(i, 0, i % 3) for i in range(9) for _ in range(2)], 3),
}


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    monkeypatch.setattr(crowdsvm, "_TRIAL_SWEEPS", 20)
    monkeypatch.setattr(crowdsvm, "_SWEEPS", 120)


def fit(name, ratings, gold=None):
    gold = np.full(len(ratings.items), -1) if gold is None else gold
    estimate = find_method(name).estimate(ratings, gold, np.random.default_rng(0))
    fix_grades(estimate.probabilities, gold)
    return estimate


@cache
def shared_fit(name):
    return fit(name, RATINGS)


def accuracy(probabilities):
    return (probabilities.argmax(axis=1) == TRUTH).mean()


@pytest.mark.parametrize("name", BASELINES)
def test_estimate_is_a_distribution_with_storable_parameters(name, tmp_path):
    estimate = shared_fit(name)
    assert estimate.converged is True
    assert (estimate.probabilities >= 0).all()
    np.testing.assert_allclose(estimate.probabilities.sum(axis=1), np.ones(120))
    np.testing.assert_allclose(estimate.probabilities[0], 1 / 3, atol=0.12)
    assert not estimate.parameters.coords
    assert all(values.dtype == float for values in estimate.parameters.values())
    estimate.parameters.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    assert xr.load_dataset(tmp_path / "fit.nc", engine="h5netcdf").identical(estimate.parameters)


@pytest.mark.parametrize("name", LEARNERS)
def test_learners_see_through_spammers(name):
    majority = accuracy(shared_fit("majority").probabilities)
    assert accuracy(shared_fit(name).probabilities) > majority + 0.03


@pytest.mark.parametrize("name", LEARNERS)
def test_a_seed_repeats_the_fit(name):
    np.testing.assert_array_equal(fit(name, RATINGS).probabilities, shared_fit(name).probabilities)


@pytest.mark.parametrize("case", UNDISPUTED)
@pytest.mark.parametrize("name", BASELINES)
def test_undisputed_labels_are_believed(name, case, make_ratings):
    ratings = make_ratings(*UNDISPUTED[case])
    probabilities = fit(name, ratings).probabilities
    np.testing.assert_array_equal(probabilities.argmax(axis=1), vote_counts(ratings).argmax(axis=1))
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    assert (first > 1.2 * second).all()


@pytest.mark.parametrize("name", BASELINES)
def test_gold_is_kept_and_teaches_the_learners(name, make_ratings):
    truth = np.arange(60) % 2
    contrary = make_ratings([(i, 0, 1 - grade) for i, grade in enumerate(truth)], 2)
    probabilities = fit(name, contrary, np.where(np.arange(60) < 50, truth, -1)).probabilities
    np.testing.assert_array_equal(probabilities[:50], np.eye(2)[truth[:50]])
    expected = truth if name in LEARNERS else 1 - truth
    np.testing.assert_array_equal(probabilities[50:].argmax(axis=1), expected[50:])


@pytest.mark.parametrize("name", BASELINES)
def test_prediction_follows_the_fit_and_the_workers(name, make_ratings):
    estimate = shared_fit(name)
    predicted = find_method(name).apply(estimate.parameters, RATINGS, np.arange(8))
    assert np.abs(predicted - estimate.probabilities).mean() < 0.03

    rows = np.column_stack([RATINGS.item_codes, 7 - RATINGS.worker_codes, RATINGS.grade_codes])
    renumbered = make_ratings(rows[RATINGS.item_codes < 30], 3)
    again = find_method(name).apply(estimate.parameters, renumbered, np.arange(7, 0, -1))
    np.testing.assert_allclose(again, predicted[:30])


@pytest.mark.parametrize("name", BASELINES)
def test_unseen_and_idle_workers_are_typical(name, make_ratings):
    votes = make_ratings([(grade, 0, grade) for grade in range(3)], 3)
    parameters = shared_fit(name).parameters
    unseen = find_method(name).apply(parameters, votes, np.array([-1]))
    np.testing.assert_array_equal(unseen.argmax(axis=1), range(3))
    np.testing.assert_array_equal(unseen, find_method(name).apply(parameters, votes, np.array([0])))


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match="majority, median"):
        fit("mode", RATINGS)


def test_a_baseline_does_not_wait_for_pymc():
    code = (
        "import sys, crowdgrade as cg; cg.fit(cg.simulate().ratings, model='ds-em').items;"
        "print('pymc' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
