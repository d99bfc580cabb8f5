import arviz_plots
import arviz_stats
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.methods.registry import MODELS
from tests.findings import said

SCALE = ["bad", "poor", "fair", "good"]


def frame(rows):
    return pd.DataFrame(rows, columns=["item", "worker", "label"])


def test_columns_are_as_promised(fitted):
    assert fitted.items.reset_index().columns.tolist() == [
        *("item", "grade", "p_bad", "p_poor", "p_fair", "p_good", "lower", "upper"),
        *("confidence", "expected", "difficulty", "priority", "labels", "gold"),
    ]
    assert fitted.workers.reset_index().columns.tolist() == [
        *("worker", "labels", "accuracy", "accuracy_lower", "accuracy_upper"),
        *("bias", "bias_lower", "bias_upper", "agreement", "spammer", "reversed", "duplicate_of"),
        *("harsh", "lenient"),
        *(f"relative_{n}{end}" for n in ("accuracy", "bias") for end in ("", "_lower", "_upper")),
        *("gold_labels", "gold_accuracy"),
    ]
    assert fitted.probabilities.columns.tolist() == SCALE
    np.testing.assert_allclose(fitted.probabilities.sum(axis=1), 1)


def test_the_default_fit_converges_and_beats_the_vote(crowd, fitted):
    assert fitted.diagnose().ok, fitted.diagnose()
    vote = cg.fit(crowd.ratings, model="majority")
    ours, theirs = ((fit.items["grade"] == crowd.truth).mean() for fit in (fitted, vote))
    assert ours > theirs + 0.05


def test_ranges_hold_the_grade_and_cover_the_truth(crowd, fitted):
    items, truth = fitted.items, crowd.truth.astype(fitted.items["grade"].dtype)
    assert ((items["lower"] <= items["grade"]) & (items["grade"] <= items["upper"])).all()
    assert ((items["lower"] <= truth) & (truth <= items["upper"])).mean() > 0.9
    assert (items["upper"].cat.codes - items["lower"].cat.codes).mean() < 2  # of a possible 3


def test_priority_finds_the_wrong_grades(crowd, fitted):
    wrong, priority = fitted.items["grade"] != crowd.truth, fitted.items["priority"]
    assert (
        wrong[priority > priority.median()].sum() > 3 * wrong[priority <= priority.median()].sum()
    )


def test_shares_cover_the_true_ones(crowd, fitted, quick_fit):
    """Without gold their width is mostly the doubt about a shared bias, which gold removes."""
    true = crowd.truth.value_counts(normalize=True)[SCALE]
    for fit, least, most in [
        (fitted, 0.2, 0.38),
        (quick_fit(crowd.ratings, crowd.truth[:60], draws=200), 0.01, 0.15),
    ]:
        shares = fit.shares
        assert shares["share"].sum() == pytest.approx(1)
        assert true.between(shares["lower"] - 1e-6, shares["upper"] + 1e-6).all()
        assert least < (shares["upper"] - shares["lower"]).max() < most


@pytest.mark.parametrize("model", MODELS)
def test_every_model_fits_saves_and_predicts(crowd, quick_fit, model, tmp_path):
    fit = quick_fit(crowd.ratings, model=model)
    assert (fit.items["grade"] == crowd.truth).mean() > 0.55
    fit.save(tmp_path / "fit.nc")
    loaded = cg.load(tmp_path / "fit.nc")
    for table in ("items", "workers", "confusion", "shares"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table))
    assert repr(loaded) == repr(fit)
    assert (loaded.predict(crowd.ratings)["grade"] == fit.items["grade"]).mean() > 0.9


@pytest.mark.parametrize("model", ["rank1", "full-rank"])
def test_optimised_boundaries_agree_with_sampled_ones(crowd, quick_fit, model):
    sampled, optimised = (
        quick_fit(crowd.ratings, model=model, boundaries=how, sweeps=1)
        for how in ("sample", "optimize")
    )
    assert not optimised.probabilities.equals(sampled.probabilities)
    assert (optimised.items["grade"] == sampled.items["grade"]).mean() > 0.85


def test_the_concentrations_are_tuned_then_frozen(crowd, quick_fit):
    idata = quick_fit(crowd.ratings, model="rank1").idata
    for name in ("worker_concentration", "item_concentration"):
        path = idata["tuning"][name]
        assert (path[0] != path[-1]).any()
        np.testing.assert_allclose(idata["constant_data"][name], path[-1])


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_arviz_takes_the_draws_as_they_are(fitted):
    summary = arviz_stats.summary(fitted.idata, var_names=["prevalence"])
    assert summary.index.tolist() == [f"prevalence[{grade}]" for grade in SCALE]
    summary = arviz_stats.summary(fitted.idata, var_names=["prevalence"], group="crowd_posterior")
    assert (summary["ess_bulk"] > 250).all()  # of the 400 draws that are stored
    assert (fitted.diagnose().summary["ess_bulk"] > 400).all()  # of all that were made
    assert arviz_stats.loo(fitted.idata).n_data_points == 300
    plots = arviz_plots.plot_trace(fitted.idata, var_names=["grade_share"], backend="matplotlib")
    assert plots.viz["plot"]["grade_share"].size == 4
    plt.close("all")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # a sure grade has no R-hat
def test_arviz_summarises_every_variable(quick_fit):
    idata = quick_fit(cg.simulate(6, 2, labels_per_item=2, scale=4).ratings, model="rank1").idata
    names = {row.partition("[")[0] for row in arviz_stats.summary(idata).index}
    assert names == {
        "true_grade",
        "grade_share",
        "confusion",
        "worker_weight",
        "label_score",
        "accuracy",
        "bias",
    }


def test_shuffled_rows_give_the_same_fit(crowd, quick_fit):
    table = crowd.ratings.to_frame()
    first, second = (quick_fit(rows) for rows in (table, table.sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(first.items, second.items)


@pytest.mark.parametrize("model", ["auto", "rank1", "full-rank", "dawid-skene"])
@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([(i, f"w{i % 5}", i % 2) for i in range(30)], id="one label an item"),
        pytest.param([(i, "w", i % 2) for i in range(30)], id="one rater"),
        pytest.param([(0, f"w{j}", 1) for j in range(5)], id="one item"),
        pytest.param([(0, "w", 1)], id="one label"),
        pytest.param([(i, j, i % 2) for i in range(20) for j in "abc"], id="unanimous"),
    ],
)
def test_thin_data_gets_a_sensible_answer(quick_fit, rows, model):
    fit = quick_fit(cg.read_ratings(frame(rows), scale=[0, 1]), model=model, draws=100)
    said = frame(rows).groupby("item")["label"].first()
    belief = fit.probabilities.to_numpy()[np.arange(len(said)), said]
    assert np.isfinite(fit.items.select_dtypes("number")).all(axis=None)
    assert belief.min() > 0.6, belief


def test_a_posterior_that_is_loose_from_the_labels_is_set_aside_and_says_so(quick_fit):
    ratings = cg.read_ratings(frame([(0, f"w{j}", 1) for j in range(5)]), scale=[0, 1])
    fit = quick_fit(ratings, model="dawid-skene", draws=200)
    assert fit.model_probabilities.loc[0, 1] == pytest.approx(0.5, abs=0.1)
    assert "do not pin down the grades" in fit.notes[0]
    assert fit.notes[0] in said(fit)
    assert fit.shares.loc[1, "share"] == pytest.approx(fit.items.loc[0, "p_1"], abs=0.08)
    for table in (fit.items, fit.workers, fit.shares, fit.confusion):
        assert set(table["fallback"]) == {"weighted mean"}
    assert fit.diagnose().problems[0].startswith("Label switching")


def test_a_grade_that_nobody_used_can_win(quick_fit):
    rows = [(0, f"w{j}", label) for j, label in enumerate([3, 3, 5, 5])]
    assert quick_fit(frame(rows)).items["grade"].tolist() == [4]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"model": "best"}, "one of auto"),
        ({"grade_by": "max"}, "mode, median, mean"),
        ({"draws": 0}, "draws must be"),
        ({"chains": 2.5}, "chains must be"),
        ({"boundaries": "fixed"}, "'sample' or 'optimize'"),
        ({"penalty": 0}, "penalty must be"),
        ({"random_seed": -1}, "seed must be"),
        ({"model": "majority", "prior_counts": {"worker1": 5}}, "takes no prior counts"),
    ],
)
def test_bad_settings_are_named(crowd, setting, message):
    with pytest.raises(cg.InputError, match=message):
        cg.fit(crowd.ratings, **setting)
