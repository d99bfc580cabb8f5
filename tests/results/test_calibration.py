from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import crowdgrade as cg
from crowdgrade.api import prepare
from crowdgrade.methods.bayesian import held_out_readings
from crowdgrade.methods.registry import find_method
from crowdgrade.models import ordinal_regression


@pytest.fixture(scope="module")
def lenient():
    """Every rater sees every item as better than it is."""
    return cg.simulate(1200, 20, scale=4, shared_error=0.6, shared_bias=0.7, random_seed=0)


def brier(fit, truth):
    return np.square(fit.probabilities.loc[truth.index] - pd.get_dummies(truth)).sum(axis=1).mean()


def test_gold_is_fixed_and_corrects_a_shared_bias(lenient, quick_fit):
    gold, rest = lenient.truth[:150], lenient.truth[150:]
    blind, informed = quick_fit(lenient.ratings), quick_fit(lenient.ratings, gold)
    known, items = informed.items.loc[gold.index], informed.items.loc[rest.index]
    assert known[["grade", "lower", "upper"]].eq(gold, axis=0).all(axis=None)
    assert known["gold"].all()
    assert (known["priority"] == 0).all()

    assert brier(informed, rest) < brier(blind, rest) - 0.1
    gold_error = np.sqrt(0.25 / len(gold))  # of an accuracy measured on this much gold
    assert abs(items["confidence"].mean() - (items["grade"] == rest).mean()) < 2 * gold_error
    assert rest.between(items["lower"], items["upper"]).mean() > 0.88
    assert informed.workers["bias"].mean() > blind.workers["bias"].mean() + 0.05


@pytest.mark.parametrize("n_gold", [1, 10, 20])
def test_a_little_gold_does_no_harm(crowd, fitted, quick_fit, n_gold):
    rest = crowd.truth[20:]
    assert brier(quick_fit(crowd.ratings, crowd.truth[:n_gold]), rest) < brier(fitted, rest) + 0.02


def test_all_gold_leaves_nothing_to_doubt(crowd, quick_fit):
    fit = quick_fit(crowd.ratings, crowd.truth)
    assert (fit.items["confidence"] == 1).all()
    np.testing.assert_allclose(fit.shares["lower"], fit.shares["upper"], atol=1e-6)


@pytest.mark.parametrize("model", ["auto", "rank1"])
def test_an_items_own_gold_never_reaches_its_held_out_reading(crowd, model):
    def read(grade):
        gold = np.r_[grade, np.arange(1, 12) % 4, np.full(288, -1)]
        variant = find_method(model).set_up(
            replace(prepare(crowd.ratings, None, model=model), gold=gold)
        )
        rng = np.random.default_rng(0)
        return held_out_readings(variant, rng)

    for first, second in zip(read(0), read(3), strict=True):
        np.testing.assert_array_equal(first[0], second[0])
        assert not np.array_equal(first[1:], second[1:])


def test_the_regressions_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    data = (rng.normal(size=(30, 2)), rng.integers(5, size=30), rng.random(30), np.zeros(6))
    at = rng.normal(0, 0.5, 6)
    numeric = approx_fprime(at, lambda x: ordinal_regression.loss_and_gradient(x, *data)[0])
    np.testing.assert_allclose(ordinal_regression.loss_and_gradient(at, *data)[1], numeric, 1e-4)
