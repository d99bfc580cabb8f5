from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import logsumexp

import crowdgrade as cg

CROWD = cg.simulate(40, 4, labels_per_item=3, scale=3, mix={"expert": 1, "ordinary": 1})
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

    plot = az.plot_ppc if az.__version__.startswith("0.") else az.plot_ppc_rootogram
    plot(data, backend="matplotlib")
    plt.close("all")


def test_a_baseline_has_no_draws():
    with pytest.raises(cg.InputError, match="baseline"):
        cg.fit(CROWD.ratings, model="mean").to_arviz()


@pytest.mark.parametrize("name", ["auto", "rank1"])
def test_a_fit_of_format_1_loses_the_hinge_from_its_likelihood(name):
    fit = cg.load(Path(__file__).parents[1] / f"fixtures/format-1/{name}.nc")
    data = fit.to_arviz(predictive=True)
    gain = data.log_likelihood["item_labels"] - fit.idata["log_likelihood"]["item_labels"]
    assert gain.min() > -1e-3
    assert gain.mean() > 0.1
    assert "Chen et al." in fit.methods()
