"""The second stage's record, and the cases that it must not be fooled by."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import crowdgrade as cg
from crowdgrade.methods import cross_fit
from crowdgrade.methods.second_stage import Chains
from crowdgrade.storage.layout import Record
from crowdgrade.storage.truth_layout import unpack_truth

FIXTURES = Path(__file__).parents[1] / "fixtures"
CROWD = cg.simulate(90, 6, scale=4, groups=3, shared_error=0.4)
GOLD = CROWD.truth[:30]


def test_the_draws_that_are_shown_as_chains_come_from_every_chain():
    numbers = xr.Dataset({"n": (("chain", "draw"), np.arange(1000).reshape(4, 250))})
    pooled = Chains(numbers, numbers).pooled(400, first=100)["n"].to_numpy()
    assert len(set(pooled)) == 400
    assert (pooled[:100].reshape(4, 25) // 250 == np.arange(4)[:, None]).all()


def test_gold_beyond_the_cap_is_fixed_and_checked_but_not_learned_from(quick_fit, monkeypatch):
    monkeypatch.setattr(cross_fit, "_MOST_GOLD", 12)
    fit = quick_fit(CROWD.ratings, GOLD)
    assert fit.idata["truth_gold"].sizes["used_item"] == 12
    assert fit.idata["calibration"].sizes["gold_item"] == 30
    assert fit.draws()[GOLD.index].eq(GOLD).all(axis=None)


@pytest.mark.parametrize(("groups", "share"), [(2, 1.0), (9, 0.25)])
def test_gold_in_one_group_of_many_moves_the_shared_terms_less(quick_fit, groups, share):
    group = pd.Series(np.arange(90) % groups, CROWD.truth.index)
    fit = quick_fit(
        CROWD.ratings, CROWD.truth[group == 0][:10], groups=group, gold_selection="random"
    )
    terms = unpack_truth(fit.idata)[0].terms
    assert terms["grade_effect"].prior.scale == share * fit.priors.true_grade["grade"]
    assert ("group_noise" in terms) == (share < 1)


def test_a_fit_says_what_kind_it_is(fitted):
    assert fitted.settings["truth"] == "prior"
    assert set(fitted.settings["terms"]) < {rv.name for rv in fitted.truth_model().free_RVs}
    assert not fitted.truth_model().observed_RVs
    old = {name: cg.load(FIXTURES / "format-2" / f"{name}.nc") for name in ("auto", "rank1")}
    assert [Record(fit.idata).truth for fit in old.values()] == ["gold", "crowd"]
    assert "rater_slope" in old["auto"].settings["terms"]
    assert [rv.name for rv in old["auto"].truth_model().observed_RVs] == ["gold"]


def test_the_posterior_is_of_one_model(quick_fit):
    crowd = cg.simulate(400, 8, scale=4, shared_bias=0.8)
    tree = quick_fit(crowd.ratings, crowd.truth[:100]).idata
    ours, theirs = (
        tree[n].to_dataset().mean(["chain", "draw"]) for n in ("posterior", "crowd_posterior")
    )
    assert abs(ours["prevalence"] - ours["grade_share"]).max() < 0.02
    assert abs(theirs["prevalence"] - ours["grade_share"]).max() > 0.1


@pytest.mark.parametrize("value", [1e-9, 1000])
@pytest.mark.parametrize("name", ["shift", "slope", "noise", "grade", "rater", "group"])
def test_the_most_extreme_priors_give_finite_results(quick_fit, name, value):
    priors = cg.Priors(true_grade={name: value})
    fit = quick_fit(CROWD.ratings, groups=CROWD.groups, priors=priors, draws=8, tune=0)
    for table in (fit.probabilities, fit.groups["mean"], fit.predict(CROWD.ratings)["expected"]):
        assert np.isfinite(table.to_numpy()).all()


@pytest.mark.parametrize("value", [1e-9, 1000])
def test_so_they_do_with_gold(quick_fit, value):
    priors = dict.fromkeys(["shift", "slope", "noise", "grade", "rater", "group"], value)
    fit = quick_fit(
        CROWD.ratings, GOLD[:6], groups=CROWD.groups, priors=cg.Priors(true_grade=priors)
    )
    assert np.isfinite(fit.probabilities.to_numpy()).all()
    assert np.isfinite(fit.idata["calibration"]["held_out"]).all()


def two_equal_systems(seed):
    """Each passes 60%. The judge passes 60% of the first one's failures, and 10% of the other's."""
    rng, system, truth = (
        np.random.default_rng(seed),
        np.arange(1000) // 500,
        np.arange(1000) % 5 > 1,
    )
    passed = rng.random(1000) < np.where(truth, 0.92, np.where(system == 0, 0.6, 0.1))
    labels = pd.DataFrame({"item": range(1000), "worker": "judge", "label": passed * 1})
    return labels, pd.Series(truth * 1).sample(100, random_state=rng), pd.Series(system)


def test_a_judge_that_favours_its_own_system_does_not_put_it_ahead(quick_fit):
    """The labels put it 0.2 ahead, and 100 gold items measure that to 0.08 in each run."""
    gaps = []
    for seed in range(12):
        labels, gold, system = two_equal_systems(seed)
        draws = quick_fit(labels, gold, groups=system, draws=100, random_seed=seed).draws(200)
        gaps.append(draws.T.groupby(system).mean().diff(-1).iloc[0])
    assert np.mean(gaps) < 0.06
    assert sum((gap > 0).mean() >= 0.95 for gap in gaps) <= 2


def test_gold_on_a_good_system_does_not_lift_a_far_worse_one(quick_fit):
    """Among the good system's items, the judge's differences are mostly noise."""
    rng = np.random.default_rng(0)

    def system(mean):
        truth, label = np.rint(rng.normal(mean, 0.6, (2, 200))).clip(1, 5).astype(int)
        return pd.DataFrame({"item": range(200), "worker": "judge", "label": label}), truth

    (good, gold), (bad, truth) = system(4.2), system(2.0)
    fit = quick_fit(good, pd.Series(gold)[:80], scale="1..5")
    with pytest.warns(match="unlike"):
        items = fit.predict(bad)
    assert ((items["lower"] <= truth) & (truth <= items["upper"])).mean() > 0.85
    assert items["expected"].mean() < 3
