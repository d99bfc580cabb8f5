"""Intervals against the truth, over repeated simulations."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import crowdgrade as cg
from tests.findings import said

REPEATS = 14
SHORT = {"draws": 100, "tune": 20, "chains": 2, "cores": 1, "sweeps": 1, "progressbar": False}


def trial(seed, n_gold, priors=None):
    """Raters share an error on each item, a bias, and a favour for some groups."""
    bias = 0.35 * ndtri((seed + 0.5) / REPEATS)
    errors = {"shared_error": 0.5, "shared_bias": bias, "favour": 0.2}
    crowd = cg.simulate(400, 8, scale=4, groups=5, random_seed=seed, **errors)
    truth, gold = crowd.truth, crowd.truth[:n_gold] if n_gold else None
    fit = cg.fit(crowd.ratings, gold, groups=crowd.groups, priors=priors, random_seed=seed, **SHORT)
    labels = crowd.ratings.to_frame()
    offset = labels["label"].astype(int) - truth[labels["item"]].to_numpy()
    errors = pd.DataFrame({"accuracy": offset == 0, "bias": offset})
    actual = errors.groupby(labels["worker"]).mean()
    actual = actual.join((actual - errors.mean()).add_prefix("relative_"))
    intervals = {
        "items": (truth[n_gold:], fit.items[["lower", "upper"]]),
        "shares": (truth.value_counts(normalize=True), fit.shares[["lower", "upper"]]),
        "groups": (truth.groupby(crowd.groups).mean(), fit.groups[["lower", "upper"]]),
        **{n: (actual[n], fit.workers[[f"{n}_lower", f"{n}_upper"]]) for n in actual},
    }
    row = {}
    for name, (true, ends) in intervals.items():
        lower, upper = ends.loc[true.index].to_numpy(float).T
        row["held", name] = ((lower - 1e-3 <= true) & (true <= upper + 1e-3)).mean()
        middle, quarter = (lower + upper) / 2, (upper - lower) / 4
        row["half held", name] = (abs(true - middle) <= quarter + 1e-3).mean()
        row["width", name] = (upper - lower).mean()
    return pd.Series(row)


def are_calibrated(held):
    """A fit's intervals miss together, so 14 fits measure each kind to 0.08, and all to 0.03."""
    return held.mean().min() >= 0.75 and held.mean(axis=None) >= 0.85


@pytest.mark.parametrize(
    ("n_gold", "widest"),
    [
        (0, {"items": 2.2, "shares": 0.4, "accuracy": 0.35, "relative_bias": 0.2}),
        (80, {"items": 1.8, "shares": 0.13, "accuracy": 0.15, "bias": 0.3, "groups": 0.5}),
    ],
)
def test_intervals_hold_the_truth_nine_times_in_ten_and_are_not_wide(n_gold, widest):
    trials = pd.DataFrame([trial(seed, n_gold) for seed in range(REPEATS)])
    assert are_calibrated(trials["held"]), trials["held"].mean()
    assert not are_calibrated(trials["half held"])
    assert (trials["width"].mean()[list(widest)] < pd.Series(widest)).all(), trials["width"].mean()


def test_a_model_that_denies_a_shared_bias_is_not_calibrated():
    denial = cg.Priors(true_grade={"shift": 1e-3})
    assert not are_calibrated(pd.DataFrame([trial(n, 0, denial) for n in (1, 5, 8, 12)])["held"])


@pytest.fixture(scope="module")
def lenient():
    """Every rater sees every item as better than it is."""
    return cg.simulate(1200, 20, scale=4, shared_error=0.6, shared_bias=0.7, random_seed=0)


def brier(fit, truth):
    return np.square(fit.probabilities.loc[truth.index] - pd.get_dummies(truth)).sum(axis=1).mean()


def test_gold_is_fixed_and_corrects_a_shared_bias(lenient):
    gold, rest = lenient.truth[:150], lenient.truth[150:]
    blind, informed = cg.fit(lenient.ratings, **SHORT), cg.fit(lenient.ratings, gold, **SHORT)
    known, items = informed.items.loc[gold.index], informed.items.loc[rest.index]
    assert known[["grade", "lower", "upper"]].eq(gold, axis=0).all(axis=None)
    assert informed.draws()[gold.index].eq(gold).all(axis=None)
    assert (known["priority"] == 0).all()
    assert brier(informed, rest) < brier(blind, rest) - 0.06
    gold_error = np.sqrt(0.25 / len(gold))  # of an accuracy measured on this much gold
    assert abs(items["confidence"].mean() - (items["grade"] == rest).mean()) < 2 * gold_error
    assert informed.workers["bias"].mean() > blind.workers["bias"].mean() + 0.25
    assert "The confidence held" in said(informed, "held_out_gold")


def test_the_check_fails_when_priors_forbid_the_correction(lenient):
    stubborn = dict.fromkeys(["shift", "slope", "noise", "grade", "rater"], 1e-3)
    experts = cg.simulate(600, 12, scale=4, mix={"expert": 1}, shared_error=1.2, shared_bias=1)
    priors = cg.Priors(true_grade=stubborn)
    fit = cg.fit(experts.ratings, experts.truth[:150], priors=priors, **SHORT)
    assert "The model was overconfident" in said(fit, "held_out_gold")


@pytest.mark.parametrize("model", ["auto", "rank1"])
def test_an_items_own_gold_never_reaches_its_check(model, quick_fit):
    crowd = cg.simulate(60, 8, scale=4)

    def held_out(grade):
        gold = crowd.truth[:12].copy()
        gold.iloc[0] = grade
        fit = quick_fit(crowd.ratings, gold, model=model, gold_selection="random")
        return fit.outputs.held_out

    first, second = held_out(1), held_out(4)
    np.testing.assert_array_equal(first[0], second[0])
    assert not np.array_equal(first[1:], second[1:])


@pytest.mark.parametrize("n_gold", [1, 2, 20])
def test_a_little_gold_does_no_harm(crowd, fitted, quick_fit, n_gold):
    rest = crowd.truth[20:]
    assert brier(quick_fit(crowd.ratings, crowd.truth[:n_gold]), rest) < brier(fitted, rest) + 0.02


def test_all_gold_leaves_nothing_to_doubt(quick_fit):
    crowd = cg.simulate(60, 4, labels_per_item=4, scale=4)
    fit = quick_fit(crowd.ratings, crowd.truth)
    assert (fit.items["confidence"] == 1).all()
    np.testing.assert_allclose(fit.shares["lower"], fit.shares["upper"], atol=1e-6)
    for column in ("accuracy_lower", "accuracy_upper"):
        np.testing.assert_allclose(fit.workers[column], fit.workers["gold_accuracy"], atol=1e-3)


def test_the_tables_are_summaries_of_the_draws_that_arviz_sees(fitted):
    posterior, scale = fitted.idata["posterior"], fitted.ratings.scale
    grades = posterior["true_grade"].stack(sample=["chain", "draw"]).T.to_numpy()
    draws = fitted.draws(len(grades))
    np.testing.assert_array_equal(draws, scale.to_numpy()[grades])
    assert fitted.draws().shape == (500, 300)
    shares = pd.DataFrame({grade: (draws == grade).mean(axis=1) for grade in scale})
    np.testing.assert_allclose(fitted.shares["share"], shares.mean())
    np.testing.assert_allclose(fitted.shares["upper"], shares.quantile(0.95))
    means = posterior.to_dataset().mean(["chain", "draw"])
    np.testing.assert_allclose(fitted.shares["share"], means["grade_share"])
    np.testing.assert_allclose(fitted.workers["accuracy"], means["accuracy"], atol=1e-5)
    np.testing.assert_allclose(fitted.confusion["probability"], np.ravel(means["confusion"]), 1e-3)
    frequencies = np.column_stack([(draws == grade).mean() for grade in scale])
    np.testing.assert_allclose(
        fitted.probabilities, frequencies, atol=4.5 * 0.5 / len(grades) ** 0.5
    )


def test_the_papers_models_without_gold_report_their_own_posterior(crowd, quick_fit):
    fit = quick_fit(crowd.ratings, model="rank1")
    pd.testing.assert_frame_equal(fit.probabilities, fit.model_probabilities)
    for name in ("true_grade", "confusion"):
        np.testing.assert_array_equal(
            fit.idata["posterior"][name], fit.idata["crowd_posterior"][name]
        )
    with pytest.raises(cg.InputError, match="no model of the true grade"):
        fit.truth_model()
