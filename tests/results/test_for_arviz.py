from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy.special import logsumexp
from scipy.stats import dirichlet

import crowdgrade as cg
from crowdgrade.results import for_arviz

CROWD = cg.simulate(40, 4, labels_per_item=3, scale=3, mix={"expert": 1, "ordinary": 1})
OLD_ARVIZ = az.__version__.startswith("0.")
FIXTURES = Path(__file__).parents[1] / "fixtures"
NO_BIAS = {"shift": 1e-6, "grade": 1e-6, "rater": 1e-6, "slope": 1e-6}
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

    # Under the prior, a label is right with the chance that its band gives the diagonal.
    chance = np.mean([1 / 1.56, 1 / 1.8, 1 / 1.56])
    assert accuracy(data.prior_predictive["rating"], data.prior) == pytest.approx(chance, abs=0.03)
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
    gain = data.log_likelihood["item_labels"] - fit.idata["log_likelihood"]["item_labels"]
    assert gain.min() > -1e-3
    assert gain.mean() > 0.1
    assert "Chen et al." in fit.methods()


def harsh_gold(quick_fit, **settings):
    """The gold's source is a grade harsher than all the raters."""
    crowd = cg.simulate(90, 5, labels_per_item=3, scale=4, mix={"ordinary": 1})
    gold = (crowd.truth[:45] - 1).clip(1)
    return quick_fit(crowd.ratings, gold, gold_selection="random", draws=100, **settings)


@pytest.fixture(scope="module")
def kinds(fits, quick_fit):
    rng = np.random.default_rng(0)
    first, second = np.array([rng.permutation(4)[:2] for _ in range(200)]).T
    seen = 0.6 * (second - first) + rng.standard_normal(200)
    verdicts = pd.DataFrame({"first": first, "second": second, "prompt": np.arange(200) % 40})
    verdicts["label"] = 1 + np.searchsorted([-0.4, 0.4], seen)
    return fits | {
        "full-rank": quick_fit(CROWD.ratings, model="full-rank", adapt=5, sweeps=1),
        "default": quick_fit(CROWD.ratings),
        "fair gold": quick_fit(CROWD.ratings, CROWD.truth[:10]),
        "gold": harsh_gold(quick_fit),
        "reference": quick_fit(CROWD.ratings, reference="all", sweeps=2),
        "pairs": cg.fit_pairs(verdicts, **quick_fit.keywords, sweeps=2),
    }


def psense(data, name, **given):
    if OLD_ARVIZ:
        return az.psens(data, var_names=[name], component=given.get("group", "prior"))
    return az.psense(data, var_names=[name], **given)[name]


def elpd(data):
    return az.loo(data).elpd_loo if OLD_ARVIZ else az.loo(data).elpd


@pytest.mark.parametrize(
    ("kind", "observed", "variable", "n"),
    [
        ("rank1", "labels", "accuracy", 120),
        ("full-rank", "labels", "accuracy", 120),
        ("dawid-skene", "labels", "accuracy", 120),
        ("default", "labels", "grade_share", 120),
        ("fair gold", "labels", "shift", 120),
        ("gold", "gold", "shift", 45),
        ("reference", "labels", "severity", 120),
        ("pairs", "labels", "group_mean", 200),
    ],
)
def test_arviz_checks_every_kind_of_fit(kinds, kind, observed, variable, n):
    data, name = kinds[kind].to_arviz(observed=observed), observed.replace("labels", "rating")
    assert -n * np.log(4) < elpd(data) < 0  # better than guessing
    for group in ("prior", "likelihood"):
        assert (psense(data, variable, group=group) > 0).all()
    pit = np.asarray(az.loo_pit(data, y=name) if OLD_ARVIZ else az.loo_pit(data)[name])
    assert pit.shape == (n,)
    assert pit.mean() == pytest.approx(0.5, abs=4 / (12 * n) ** 0.5)
    if not OLD_ARVIZ:  # the old one smooths whole numbers along the observations
        assert pit.std() == pytest.approx(12**-0.5, abs=0.05)
    full = kinds[kind].to_arviz(observed=observed, predictive=True)
    assert full.prior_predictive[name].shape == data.posterior_predictive[name].shape


def declared(model, variable, point, value):
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        return pm.logp(model[variable], value).eval(point, on_unused_input="ignore")


@pytest.mark.parametrize("kind", ["gold", "reference", "pairs"])
def test_the_second_stages_log_prior_is_the_declared_one(kinds, kind):
    data = kinds[kind].to_arviz(observed="gold" if kind == "gold" else "labels")
    model, logs = kinds[kind].truth_model(), data.log_prior
    assert {"shift", "trust" if kind == "gold" else "item_scale"} <= set(logs.data_vars)
    for name in logs.data_vars:
        value = data.posterior[name].to_numpy()[1, 7].astype(float)
        own, value = ("trust_steps", round(20 * value)) if name == "trust" else (name, value)
        np.testing.assert_allclose(logs[name][1, 7], declared(model, own, {}, value), atol=1e-4)


def test_a_dirichlets_log_prior_is_that_of_its_log_odds(fits):
    fit = fits["dawid-skene"]
    model = cg.build_model(CROWD.ratings, "dawid-skene", priors="ordinal")
    weights = model["confusion"].owner.inputs[-1].eval(mode="FAST_COMPILE")[2, 1]
    rows = fit.idata["crowd_posterior"]["confusion"].to_numpy()[1, :, 2, 1].astype(float)
    expected = [dirichlet.logpdf(x / x.sum(), weights) + np.log(x).sum() for x in rows]
    gaps = fit.to_arviz().log_prior["confusion"].to_numpy()[1, :, 2, 1] - expected
    assert np.ptp(gaps) < 0.02 < 1 < np.ptp(expected)  # stored chances are rounded


def test_the_golds_likelihood_is_the_declared_one(kinds):
    model, data = kinds["gold"].truth_model(), kinds["gold"].to_arviz(observed="gold")
    draw = {name: x.to_numpy()[1, 7] for name, x in data.posterior.data_vars.items()}
    draw["trust_steps"] = np.rint(20 * draw["trust"])
    point = {x: np.asarray(draw[x.name], x.dtype) for x in model.free_RVs}
    gold, items = data.observed_data["gold"], kinds["gold"].items
    assert (items["grade"][gold["gold_item"].to_numpy()] == 1 + gold.to_numpy()).all()
    expected = declared(model, "gold", point, gold.to_numpy())
    np.testing.assert_allclose(data.log_likelihood["gold"][1, 7], expected, atol=1e-4)


def test_the_gold_tells_priors_of_the_second_stage_apart(kinds, quick_fit):
    """A prior that denies the shared bias predicts the gold worse, and the labels no worse."""
    wide, narrow = kinds["gold"], harsh_gold(quick_fit, priors=cg.Priors(true_grade=NO_BIAS))
    assert elpd(wide.to_arviz()) == elpd(narrow.to_arviz())
    assert elpd(wide.to_arviz(observed="gold")) > elpd(narrow.to_arviz(observed="gold")) + 5


def test_only_random_gold_is_observed(kinds):
    for kind in ("default", "reference", "pairs"):
        with pytest.raises(cg.InputError, match="no model of the true grade that gold"):
            kinds[kind].to_arviz(observed="gold")
    with pytest.raises(cg.InputError, match="must be 'labels' or 'gold'"):
        kinds["gold"].to_arviz(observed="golden")


@pytest.mark.parametrize("kind", ["default", "reference"])
def test_large_data_keeps_its_posterior_and_simulates_on_request(kinds, kind, monkeypatch):
    monkeypatch.setattr(for_arviz, "_MOST_VALUES", 120 * 2 * 10)
    assert not hasattr(kinds[kind].to_arviz(), "posterior_predictive")
    data = kinds[kind].to_arviz(predictive=True)
    assert data.posterior.sizes["draw"] == data.log_likelihood.sizes["draw"] == 40
    assert data.posterior_predictive.sizes["draw"] == data.prior.sizes["draw"] == 10


@pytest.mark.parametrize("name", ["1/auto", "1/rank1", "2/auto", "2/rank1"])
def test_released_fits_get_the_same_groups(name):
    data = cg.load(FIXTURES / f"format-{name}.nc").to_arviz()
    assert data.log_likelihood["rating"].shape == data.posterior_predictive["rating"].shape
    assert np.isfinite(psense(data, "confusion")).all()
