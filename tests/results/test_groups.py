from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main
from crowdgrade.conclusions import call_differences
from crowdgrade.data.level import Level
from crowdgrade.results.groups import judges_leverage
from tests.findings import said

pytestmark = pytest.mark.filterwarnings("ignore:The intervals of majority")
CROWD = cg.simulate(600, 10, scale=5, groups=["<i>a", "b", "c"], favour=0.7, random_seed=3)
TRUE = CROWD.truth.groupby(CROWD.groups).mean()
TABLE = (
    CROWD.ratings.to_frame().astype({"label": int}).join(CROWD.groups.rename("system"), on="item")
)


@pytest.fixture(scope="module")
def fit(quick_fit):
    return quick_fit(TABLE, CROWD.truth[:150], groups="system", draws=200)


def test_gold_corrects_the_raters_differential_bias(fit):
    table = fit.groups
    assert list(table)[:6] == ["items", "mean", "lower", "upper", "rank_lower", "rank_upper"]
    raw = table["mean_label"] - TRUE
    assert (table["mean"] - TRUE).abs().max() < raw.abs().max() / 3
    np.testing.assert_allclose(table["favour"], raw - raw.mean(), atol=0.15)
    assert table["rank"].to_dict() == TRUE.rank(ascending=False).to_dict()
    assert table["gold"].tolist() == [50, 50, 50]


def test_groups_and_contrasts_come_from_the_draws(fit, quick_fit):
    new_items = fit.groups
    fit = quick_fit(TABLE, CROWD.truth[:150], groups="system", draws=200, generalize=False)
    np.testing.assert_allclose(new_items["mean"], fit.groups["mean"])
    means = fit.draws(400).T.groupby(CROWD.groups).mean().T
    np.testing.assert_allclose(fit.groups["upper"], means.quantile(0.95))
    np.testing.assert_allclose(
        fit.groups["mean"], fit.idata["posterior"]["group_mean"].mean(["chain", "draw"])
    )
    np.testing.assert_allclose(fit.groups[[f"share_{k}" for k in range(1, 6)]].sum(axis=1), 1)
    assert len(fit.contrasts) == 3
    for row in fit.contrasts.itertuples():
        gap = means[row.group] - means[row.other]
        expected = gap.mean(), gap.quantile(0.05), (gap > 1e-9).mean()
        assert (row.difference, row.lower, row.p_greater) == pytest.approx(expected)


def test_groups_survive_saving_and_reach_predictions_and_the_report(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, free = cg.load(tmp_path / "fit.nc"), ~fit.items["gold"]
    pd.testing.assert_frame_equal(loaded.groups, fit.groups)
    known, unknown = (loaded.predict(TABLE, groups=g)["expected"] for g in ("system", None))
    assert (known - fit.items["expected"])[free].abs().max() < 0.1
    assert (unknown - CROWD.truth).std() > (known - CROWD.truth).std()
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index('class="leaders"') < page.index('<section id="verdict"')
    assert "&lt;i&gt;a" in page
    assert "<i>a" not in page


def two_systems(seed, n=200):
    """Return their labels, and the standard error of the difference as if unpaired, and paired."""
    rng = np.random.default_rng(seed)
    first = rng.integers(1, 6, n)
    second = (first + (rng.random(n) < 0.2)).clip(1, 5)
    table = pd.DataFrame({"item": range(2 * n), "worker": "w", "label": [*first, *second]})
    table = table.assign(system=np.repeat(["a", "b"], n), prompt=np.tile(range(n), 2))
    variances = first.var(ddof=1) + second.var(ddof=1), (second - first).var(ddof=1)
    return table, np.sqrt(np.divide(variances, n))


def width(table, **settings):
    row = cg.fit(table, model="majority", groups="system", **settings).contrasts.iloc[0]
    return row["upper"] - row["lower"]


def test_the_items_at_hand_have_no_sampling_error():
    assert width(two_systems(0)[0], generalize=False) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("level", [0.8, 0.9, 0.97])
@pytest.mark.parametrize("paired", [False, True])
def test_new_items_get_the_usual_90_percent_interval_and_no_other_level_passes(paired, level):
    """The width between the 5% and 95% quantiles of n normal draws has a relative error of 0.88/√n,
    and each study has 100 draws."""
    settings = {"prompts": "prompt"} if paired else {"generalize": True}
    ratios = [
        width(table, level=level, **settings) / (2 * 1.645 * errors[int(paired)])
        for table, errors in map(two_systems, range(12))
    ]
    tolerance = 3.5 * 0.88 / np.sqrt(100 * len(ratios))
    assert (abs(np.mean(ratios) - 1) < tolerance) == (level == 0.9)


def test_a_covariate_that_biases_the_raters_is_corrected_for(quick_fit):
    rng = np.random.default_rng(0)
    truth, length = pd.Series(rng.integers(2, 6, 400)), pd.Series(rng.normal(300, 80, 400))
    seen = (truth + (length - 300) / 100).to_numpy()[:, None] + rng.normal(0, 0.4, (400, 3))
    table = pd.DataFrame(seen.round().clip(1, 6)).stack().rename_axis(["item", "worker"])
    table = table.reset_index(name="label").join(length.rename("length"), on="item")
    plain, aware = (quick_fit(table, truth[:100], covariates=c) for c in (None, ["length"]))
    assert aware.idata["posterior"]["covariate_effect"].max() < 0
    before, after = ((f.items["expected"] - truth)[100:].std() for f in (plain, aware))
    assert after < 0.75 * before
    assert (aware.predict(table, covariates="length")["expected"] - truth).std() < 0.75 * before


def test_raters_who_guess_are_said_to_add_nothing(fit, quick_fit):
    noise = cg.simulate(400, 10, mix={"spammer": 1})
    assert said(quick_fit(noise.ratings, noise.truth[:100]), "uninformative_raters")
    assert not said(fit, "uninformative_raters")


def test_criteria_are_fitted_apart_and_tabulated_together(quick_fit, tmp_path):
    both = pd.concat(
        [TABLE.assign(criterion="up"), TABLE.assign(criterion="../down", label=6 - TABLE["label"])]
    )
    fits = quick_fit(both, per="criterion", groups="system")
    pd.testing.assert_frame_equal(fits.groups.loc["up"], quick_fit(TABLE, groups="system").groups)
    with ThreadPoolExecutor(2) as pool:
        again = quick_fit(both, per="criterion", groups="system", executor=pool)
    pd.testing.assert_frame_equal(again.contrasts, fits.contrasts)

    both.to_csv(tmp_path / "labels.csv", index=False)
    options = [
        "--per",
        "criterion",
        "--groups",
        "system",
        "--model",
        "mean",
        "--out",
        tmp_path / "out",
    ]
    result = CliRunner().invoke(main, ["fit", *map(str, [tmp_path / "labels.csv", *options])])
    assert result.exit_code == 0, result.output
    assert pd.read_csv(tmp_path / "out/groups.csv").groupby("criterion").size().to_dict() == {
        "../down": 3,
        "up": 3,
    }
    assert len(list(tmp_path.glob("out/*/report.html"))) == 2


def test_labels_without_rater_ids_work_throughout(quick_fit, tmp_path):
    table = TABLE.drop(columns="worker")
    quick_fit(table, CROWD.truth[:60], groups="system").save(tmp_path / "fit.nc")
    fit = cg.load(tmp_path / "fit.nc")
    assert fit.workers.empty
    assert fit.confusion.empty
    assert "no rater ids" in fit.workers.attrs["note"]
    assert (fit.groups["mean"] - TRUE).abs().max() < 0.35
    assert (fit.predict(table, groups="system")["grade"] == fit.items["grade"])[60:].mean() > 0.95
    fit.report(tmp_path / "report.html")
    assert "no rater ids" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_requests_that_need_groups_say_so(fitted):
    with pytest.raises(cg.InputError, match="has no groups"):
        fitted.contrasts  # noqa: B018
    with pytest.raises(cg.InputError, match="are for groups"):
        cg.fit(TABLE, prompts=CROWD.groups)
    with pytest.raises(cg.InputError, match="past the limit of 500"):
        cg.fit(TABLE, groups=pd.Series(range(600), CROWD.truth.index))
    with pytest.raises(cg.InputError, match="was given no groups"):
        fitted.predict(fitted.ratings, groups=CROWD.groups)


def test_design_based_figures_follow_the_models_and_need_random_gold(fit, quick_fit):
    assert list(fit.groups)[-4:] == ["design_mean", "design_lower", "design_upper", "p_best"]
    assert list(fit.contrasts)[6:9] == ["design_difference", "design_lower", "design_upper"]
    means, pairs = fit.groups["design_mean"], fit.contrasts
    assert (means - TRUE).abs().max() < (fit.groups["mean_label"] - TRUE).abs().max() / 3
    gaps = means[pairs["group"]].to_numpy() - means[pairs["other"]].to_numpy()
    np.testing.assert_allclose(pairs["design_difference"], gaps)
    assert "not measured" not in said(fit)
    assert "disagrees" not in said(fit)

    chosen = quick_fit(TABLE, CROWD.truth[:150], groups="system", gold_selection="chosen")
    for other in (chosen, cg.fit(TABLE, groups="system", model="mean")):
        assert other.groups.filter(like="design").isna().all(axis=None)
        assert other.contrasts.filter(like="design").isna().all(axis=None)
        assert "bias was not measured" in said(other, "no_human_ratings")
        assert "reference='all'" in said(other)


def test_a_finding_and_the_report_say_when_the_model_is_at_odds_with_the_gold(fit, tmp_path):
    tree, flattered = fit.idata.copy(deep=True), (CROWD.groups[fit.ratings.items] == "b").to_numpy()
    grades = tree["posterior"]["true_grade"].to_numpy()
    grades[..., flattered] = (grades[..., flattered] + 1).clip(max=4)
    wrong = cg.Fit(tree)
    wrong.report(tmp_path / "report.html")
    assert "'b' (" in said(wrong, "design_based_estimate_disagrees")
    assert "The model disagrees" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_lead_that_only_one_groups_judged_labels_suggest_needs_the_peoples_own():
    names, labels = pd.Index([*"abcde"]), np.array([4.0, 3.0, 3.1, 2.9, 3.0])
    groups = SimpleNamespace(sign=1, mean_label=labels, names=names, judged=np.ones(5))
    leverage = judges_leverage(groups, np.array([0, 0, 2, 1]), np.array([1, 2, 3, 0]))
    assert leverage == pytest.approx([0.976, 0.976, 0.137, 0], abs=1e-3)
    table = pd.DataFrame({"group": [*"aacb"], "other": [*"bcda"], "lower": 0.2, "upper": 0.6})
    table = table.assign(
        design_difference=0.3, design_lower=[-0.1, 0.05, -0.1, -0.1], leverage=leverage
    )
    reasons = call_differences(table, Level(), 800, [])["reason"]
    assert reasons.tolist() == ["rests on the judges", "", "", ""]
