"""The verdict names what rests on the priors, and is silent where the data speak."""

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.results.sensitivity import prior_share

CROWD = cg.simulate(240, 6, labels_per_item=3, scale=4, groups=["a", "b", "c"], random_seed=2)
RESTS = "rest more on the priors"


def said(fit, words=RESTS):
    return " ".join(line for line in map(str, fit.found("caution")) if words in line)


def test_the_priors_share_is_its_share_of_the_precision():
    """Each normal mean has a standard prior and n unit observations. The rest have no data."""
    n, rng = np.array([0, 1, 4, 99]), np.random.default_rng(0)
    means = rng.normal(2, (1 + n) ** -0.5, (4000, 4))
    scores = np.column_stack([means, rng.standard_normal((4000, 400))])
    np.testing.assert_allclose(prior_share(np.exp(means), scores), 1 / (1 + n), atol=0.08)


@pytest.mark.parametrize(("n_gold", "rests"), [(2, True), (90, False)])
def test_little_gold_leaves_the_differences_to_the_prior(quick_fit, n_gold, rests):
    settings = {"groups": CROWD.groups, "gold_selection": "random", "draws": 200}
    line = said(quick_fit(CROWD.ratings, CROWD.truth[:n_gold], **settings))
    assert "groups" in line if rests else not line


def test_a_tight_prior_overrules_much_gold(quick_fit):
    tight = cg.Priors(true_grade=dict.fromkeys(["shift", "grade", "rater", "slope"], 0.003))
    fit = quick_fit(CROWD.ratings, CROWD.truth[:60], priors=tight, draws=200)
    assert "the grades' shares" in said(fit)


def test_without_gold_the_caution_about_bias_says_it_once(fitted):
    assert "rests on the prior alone" in said(fitted, "A bias shared")
    assert not said(fitted)


@pytest.mark.parametrize(("worth", "rests"), [(2, False), (500, True)])
def test_a_raters_labels_must_outweigh_the_prior(quick_fit, worth, rests):
    fit = quick_fit(
        CROWD.ratings, model="dawid-skene", priors=cg.Priors("ordinal", confusion=worth)
    )
    assert ("raters' accuracy" in said(fit)) == rests


def test_a_system_with_one_verdict_is_named():
    """The systems are close and it lost to the best, so its one verdict says very little."""
    rng = np.random.default_rng(0)
    sides = [rng.permutation([*"abcdef"])[:2] for _ in range(600)]
    table = pd.DataFrame([*sides, ["f", "rare"]], columns=["first", "second"])
    worth = table.map("abcdef".find).diff(axis=1)["second"] / 8
    table["label"] = 1 + (worth + rng.standard_normal(len(table)) > 0)
    assert table["label"].iloc[-1] == 1
    fit = cg.fit_pairs(table, draws=200, chains=2, sweeps=1, cores=1, progressbar=False)
    assert "the standing of 'rare' among the systems" in said(fit)


@pytest.mark.parametrize(
    ("settings", "result"),
    [
        ({}, "draws from the prior"),
        ({"gold": CROWD.truth[:20], "gold_selection": "chosen"}, "draws from the prior"),
        ({"model": "dawid-skene", "priors": "ordinal"}, "ignores them"),
    ],
)
def test_covariates_without_a_truth_are_warned_of(quick_fit, settings, result):
    lengths = pd.DataFrame({"length": np.arange(240) % 7}, CROWD.truth.index)
    with pytest.warns(UserWarning, match=f"covariates are learned only.*{result}") as raised:
        fit = quick_fit(CROWD.ratings, covariates=lengths, **settings)
    assert [warning.filename for warning in raised if "covariates" in str(warning.message)] == [
        __file__
    ]
    assert [finding.code for finding in fit.found("warning")] == ["unused_covariates"]


@pytest.mark.filterwarnings("error:.*covariates:UserWarning")
@pytest.mark.parametrize("truth", [{"gold": CROWD.truth[:20]}, {"reference": "all", "sweeps": 1}])
def test_covariates_with_a_truth_are_not(quick_fit, truth):
    lengths = pd.DataFrame({"length": np.arange(240) % 7}, CROWD.truth.index)
    assert not said(quick_fit(CROWD.ratings, covariates=lengths, **truth), "covariates are")
