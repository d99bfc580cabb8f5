from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import arviz as az
import arviz_stats
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy.special import logsumexp
from scipy.stats import kstest

import crowdgrade as cg
from crowdgrade.results import for_arviz

CROWD = cg.simulate(40, 4, labels_per_item=3, scale=3, mix={"expert": 1, "ordinary": 1})
OLD_ARVIZ = az.__version__.startswith("0.")
FIXTURES = Path(__file__).parents[1] / "fixtures"
NEGLIGIBLE = 4  # a difference in ELPD, by the usual rule of thumb
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def fits(quick_fit):
    settings = {"gold": CROWD.truth[:10], "priors": "ordinal", "sweeps": 1, "draws": 60}
    return {m: quick_fit(CROWD.ratings, model=m, **settings) for m in ("rank1", "dawid-skene")}


def test_arviz_takes_it_at_its_top_level(fits):
    data = {name: fit.to_arviz() for name, fit in fits.items()}
    summary = az.summary(data["rank1"], round_to=6)
    shares = summary["mean"].filter(like="grade_share").astype(float)
    np.testing.assert_allclose(shares, fits["rank1"].probabilities.mean(), atol=0.03)
    assert len(az.loo(data["rank1"], pointwise=True).pareto_k) == 40
    table = az.compare(data)
    assert set(table.index) == set(fits)
    assert np.isfinite(table["elpd_diff"].to_numpy(float)).all()
    az.plot_trace(data["rank1"], var_names=["grade_share"], backend="matplotlib")
    plt.close("all")


def test_the_likelihood_is_that_of_the_labels_with_no_hinge_and_no_gold(fits):
    """Each term is a product of distributions over labels, so it sums to one over them."""
    fit, ratings = fits["rank1"], CROWD.ratings
    draw = fit.idata["crowd_posterior"].to_dataset().isel(chain=1, draw=7)
    expected = np.tile(np.log(draw["prevalence"].to_numpy()), (40, 1))
    answers = draw["confusion"].to_numpy()[ratings.worker_codes, :, ratings.grade_codes]
    np.add.at(expected, ratings.item_codes, np.log(answers))
    stored = fit.to_arviz().log_likelihood["item_labels"].isel(chain=1, draw=7)
    np.testing.assert_allclose(stored, logsumexp(expected, axis=1), atol=0.01)


def test_predictive_groups(fits):
    fit, ratings = fits["rank1"], CROWD.ratings
    data = fit.to_arviz(predictive=True)
    assert "prior" not in fit.idata

    def accuracy(labels, draws):
        return (labels.to_numpy() == draws["true_grade"].to_numpy()[..., ratings.item_codes]).mean()

    # Under the prior, a label is right with the probability that its band gives the diagonal.
    expected = np.mean([1 / 1.56, 1 / 1.8, 1 / 1.56])
    assert accuracy(data.prior_predictive["rating"], data.prior) == pytest.approx(
        expected, abs=0.03
    )
    draws = fit.idata["crowd_posterior"].to_dataset()
    seen = accuracy(data.observed_data["rating"], draws)
    assert accuracy(data.posterior_predictive["rating"], draws) == pytest.approx(seen, abs=0.1)
    assert (data.posterior_predictive["rating"] == data.observed_data["rating"]).mean() > 0.5
    assert (data.prior_predictive["rating"] == data.observed_data["rating"]).mean() < 0.4

    plot = az.plot_ppc if OLD_ARVIZ else az.plot_ppc_rootogram
    plot(data, backend="matplotlib")
    plt.close("all")


def test_a_baseline_has_no_draws():
    with pytest.raises(cg.InputError, match="baseline"):
        cg.fit(CROWD.ratings, model="mean").to_arviz()


@pytest.mark.parametrize("name", ["auto", "rank1"])
def test_a_fit_of_format_1_loses_the_hinge_from_its_likelihood(name):
    fit = cg.load(FIXTURES / f"format-1/{name}.nc")
    data = fit.to_arviz(predictive=True)
    saved = xr.load_dataset(FIXTURES / f"format-1/{name}.nc", group="log_likelihood")
    gain = data.log_likelihood["item_labels"] - saved["item_labels"].to_numpy()
    assert gain.min() > -0.01  # ties are broken within the step of rounding
    assert gain.mean() > 0.1
    assert "Chen et al." in fit.methods()


class Study(NamedTuple):
    """Data that the default model describes, and priors that deny a real feature of it.

    The feature shows in the observations that ``affected`` picks.
    """

    fit: Callable[..., cg.Fit]
    wrong: cg.Priors
    affected: Callable[[cg.Fit], Any] = lambda fit: slice(None)
    observed: str = "labels"
    variable: str = "grade_share"


def by_rater_0(fit):
    return fit.ratings.workers[fit.ratings.worker_codes] == 0


def second_is_better(fit):
    return (fit.items["second"] > fit.items["first"]).to_numpy()[fit.ratings.item_codes]


def panel(n_items, labels_per_item):
    """An ordered probit with six raters, of whom the first is harsh."""
    rng, item = np.random.default_rng(0), np.arange(n_items).repeat(labels_per_item)
    worker = np.concatenate([rng.permutation(6)[:labels_per_item] for _ in range(n_items)])
    latent = rng.normal(0, 1, n_items)[item] - np.array([1.5, 0.3, 0, 0, -0.6, -0.9])[worker]
    label = 1 + np.searchsorted([-1.5, 0, 1.5], rng.normal(latent))
    return pd.DataFrame({"item": item, "worker": worker, "label": label})


def comparisons(n):
    rng = np.random.default_rng(0)
    first, second = np.array([rng.permutation(4)[:2] for _ in range(n)]).T
    label = 1 + np.searchsorted([-0.4, 0.4], rng.normal(0.5 * (second - first)))
    return pd.DataFrame({"first": first, "second": second, "label": label}).assign(
        prompt=np.arange(n) % 40
    )


NOISY = cg.simulate(150, 5, labels_per_item=3, scale=4, mix={"ordinary": 1})
HARSH_GOLD = (NOISY.truth[:90] - 1).clip(1)  # its source is a grade harsher than all the raters
FLAWLESS = cg.Priors(confusion=1000, decay=0.01)
NO_BIAS = cg.Priors(true_grade=dict.fromkeys(["shift", "grade", "rater", "slope"], 1e-6))
NO_SEVERITY = cg.Priors(reference={"severity": 0.001})
REFERENCE = partial(cg.fit, reference="all", sweeps=2)
STUDIES = {
    "no gold": Study(partial(cg.fit, NOISY.ratings), FLAWLESS),
    "rank1": Study(
        partial(cg.fit, NOISY.ratings, model="rank1", priors="ordinal", sweeps=1), FLAWLESS
    ),
    "labels beside gold": Study(partial(cg.fit, NOISY.ratings, NOISY.truth[:30]), FLAWLESS),
    "gold": Study(
        partial(cg.fit, NOISY.ratings, HARSH_GOLD, gold_selection="random"),
        NO_BIAS,
        observed="gold",
    ),
    "reference": Study(
        partial(REFERENCE, panel(60, 6)), NO_SEVERITY, by_rater_0, variable="severity"
    ),
    "one label an item": Study(
        partial(REFERENCE, panel(360, 1)), NO_SEVERITY, by_rater_0, variable="severity"
    ),
    "pairs": Study(
        partial(cg.fit_pairs, comparisons(300), sweeps=2),
        cg.Priors(reference={"group": 0.001}),
        second_is_better,
        variable="group_mean",
    ),
}
every_study = pytest.mark.parametrize("kind", STUDIES)


@cache
def fit_of(kind, **settings):
    quick = {"draws": 100, "tune": 30, "chains": 2, "cores": 1, "progressbar": False}
    return STUDIES[kind].fit(**quick | settings)


def data_of(kind, **settings):
    return fit_of(kind, **settings).to_arviz(observed=STUDIES[kind].observed)


def departure(pit):
    """Return how many standard errors the mean or the variance lies from a uniform's."""
    z = [(pit - 0.5).mean() * 12**0.5, (((pit - 0.5) ** 2).mean() - 1 / 12) * 180**0.5]
    return np.abs(z).max() * len(pit) ** 0.5


def difference(**data):
    """Return the best fit's name, its lead in ELPD, and the standard error of that."""
    table = az.compare(data)
    return table.index[0], abs(table["elpd_diff"].iloc[1]), table["dse"].iloc[1]


@every_study
def test_loo_pit_is_uniform_for_the_right_model_and_not_for_a_wrong_one(kind):
    study = STUDIES[kind]
    right, wrong = (
        arviz_stats.loo_pit(data).to_dataarray().to_numpy()[0]
        for data in (data_of(kind), data_of(kind, priors=study.wrong))
    )
    affected = study.affected(fit_of(kind))
    assert kstest(right, "uniform").pvalue > 0.001
    assert max(departure(right), departure(right[affected])) < 3.5 < departure(wrong[affected])


@every_study
def test_compare_rejects_a_wrong_model_and_ties_a_refit(kind):
    best, lead, error = difference(
        wrong=data_of(kind, priors=STUDIES[kind].wrong), right=data_of(kind)
    )
    assert best == "right"
    assert lead > max(2 * error, NEGLIGIBLE)
    assert difference(one=data_of(kind), other=data_of(kind, random_seed=1))[1] < NEGLIGIBLE


@pytest.mark.parametrize("scale", ["item", "prompt"])
def test_compare_does_not_reward_effects_that_one_label_has_to_itself(scale):
    """Such effects only add to the noise, so their prior cannot change what the model predicts."""
    fit = partial(STUDIES["one label an item"].fit, draws=100, sweeps=5, chains=2, cores=1)
    design = {"groups": pd.Series(np.arange(360) % 2), "prompts": pd.Series(np.arange(360))}
    small, large = (
        fit(priors=cg.Priors(reference={scale: x}), progressbar=False, **design).to_arviz()
        for x in (0.1, 2.0)
    )
    assert difference(small=small, large=large)[1] < NEGLIGIBLE


@every_study
def test_the_summary_finds_chains_that_disagree_and_no_others(kind):
    variable = STUDIES[kind].variable
    tree = fit_of(kind).idata.copy(deep=True)
    draws = tree["posterior"][variable].to_numpy()
    draws[0] += 2 * draws.std(axis=(0, 1))
    sound, apart = (
        az.summary(fit.to_arviz(), var_names=[variable], round_to=3)["r_hat"].astype(float)
        for fit in (fit_of(kind), type(fit_of(kind))(tree))
    )
    assert sound.max() < 1.1 < apart.min()


@every_study
def test_there_are_prior_predictions_and_no_log_prior_to_power_scale(kind):
    data = fit_of(kind).to_arviz(observed=STUDIES[kind].observed, predictive=True)
    assert data.prior_predictive.sizes == data.posterior_predictive.sizes
    assert not hasattr(data, "log_prior")


def test_draws_that_rounding_has_tied_do_not_stop_arviz(quick_fit):
    """Very many labels pin the parameters down as this prior does."""
    crowd = cg.simulate(60, 5, labels_per_item=3, scale=2, mix={"expert": 1})
    priors = cg.Priors(confusion=1e5, decay=0.01, prevalence=1e5)
    data = quick_fit(crowd.ratings, priors=priors, draws=100).to_arviz()
    assert np.isfinite(az.loo(data, pointwise=True).pareto_k).all()
    assert np.isfinite(arviz_stats.loo_pit(data)["rating"]).all()


def test_the_golds_likelihood_is_the_declared_one():
    fit, data = fit_of("gold"), data_of("gold")
    model, gold = fit.truth_model(), data.observed_data["gold"]
    draw = {name: x.to_numpy()[1, 7] for name, x in data.posterior.data_vars.items()}
    draw["trust_steps"] = np.rint(20 * draw["trust"])
    point = {x: np.asarray(draw[x.name], x.dtype) for x in model.free_RVs}
    assert (fit.items["grade"][gold["gold_item"].to_numpy()] == 1 + gold.to_numpy()).all()
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        expected = pm.logp(model["gold"], gold.to_numpy()).eval(point, on_unused_input="ignore")
    np.testing.assert_allclose(data.log_likelihood["gold"][1, 7], expected, atol=1e-4)


def test_the_labels_cannot_tell_priors_of_the_second_stage_apart():
    usual, narrow = (fit_of("gold", **x).to_arviz() for x in ({}, {"priors": NO_BIAS}))
    assert usual.log_likelihood["item_labels"].equals(narrow.log_likelihood["item_labels"])


def test_only_random_gold_is_observed():
    for kind in ("no gold", "reference", "pairs"):
        with pytest.raises(cg.InputError, match="no model of the true grade that gold"):
            fit_of(kind).to_arviz(observed="gold")
    with pytest.raises(cg.InputError, match="must be 'labels' or 'gold'"):
        fit_of("gold").to_arviz(observed="golden")


@pytest.mark.parametrize("kind", ["no gold", "reference"])
def test_large_data_keeps_its_posterior_and_simulates_on_request(kind, monkeypatch):
    fit = fit_of(kind)
    monkeypatch.setattr(for_arviz, "_MOST_VALUES", len(fit.ratings) * 2 * 10)
    assert not hasattr(fit.to_arviz(), "posterior_predictive")
    data = fit.to_arviz(predictive=True)
    assert data.posterior.sizes["draw"] == data.log_likelihood.sizes["draw"] == 100
    assert data.posterior_predictive.sizes["draw"] == data.prior.sizes["draw"] == 10


@pytest.mark.parametrize("name", ["1/auto", "1/rank1", "2/auto", "2/rank1"])
def test_released_fits_get_the_same_groups(name):
    data = cg.load(FIXTURES / f"format-{name}.nc").to_arviz()
    assert data.log_likelihood["rating"].shape == data.posterior_predictive["rating"].shape
    assert np.isfinite(data.log_likelihood["item_labels"]).all()
