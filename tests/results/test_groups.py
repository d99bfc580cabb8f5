from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main
from crowdgrade.results.verdict import judge

CROWD = cg.simulate(600, 10, scale=5, groups=["<i>a", "b", "c"], favour=0.7, random_seed=3)
TRUE = CROWD.truth.groupby(CROWD.groups).mean()
TABLE = (
    CROWD.ratings.to_frame().astype({"label": int}).join(CROWD.groups.rename("system"), on="item")
)


@pytest.fixture(scope="module")
def fit(quick_fit):
    return quick_fit(TABLE, CROWD.truth[:150], groups="system", draws=200)


def test_gold_corrects_the_raters_favour_for_a_group(fit):
    table = fit.groups
    assert list(table)[:6] == ["items", "mean", "lower", "upper", "rank_lower", "rank_upper"]
    raw = table["mean_label"] - TRUE
    assert (table["mean"] - TRUE).abs().max() < raw.abs().max() / 3
    np.testing.assert_allclose(table["favour"], raw - raw.mean(), atol=0.15)
    assert table["rank"].to_dict() == TRUE.rank(ascending=False).to_dict()
    assert table["gold"].tolist() == [50, 50, 50]


def test_groups_and_contrasts_come_from_the_draws(fit):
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


def test_new_items_get_the_usual_interval_and_shared_prompts_pair_it():
    rng, n = np.random.default_rng(0), 200
    first = rng.integers(1, 6, n)
    second = (first + (rng.random(n) < 0.2)).clip(1, 5)
    table = pd.DataFrame({"item": range(2 * n), "worker": "w", "label": [*first, *second]})
    table = table.assign(system=np.repeat(["a", "b"], n), prompt=np.tile(range(n), 2))

    def width(**settings):
        row = cg.fit(table, model="majority", groups="system", **settings).contrasts.iloc[0]
        return (row["upper"] - row["lower"]) / (2 * 1.645)

    assert width() == pytest.approx(0, abs=1e-9)
    assert width(generalize=True) == pytest.approx(
        np.sqrt((first.var() + second.var()) / n), rel=0.3
    )
    assert width(prompts="prompt") == pytest.approx((second - first).std() / n**0.5, rel=0.3)


def test_a_covariate_that_sways_the_raters_is_corrected_for(quick_fit):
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
    assert "The raters add nothing" in " ".join(
        judge(quick_fit(noise.ratings, noise.truth[:100])).lines
    )
    assert "add nothing" not in " ".join(judge(fit).lines)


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


def test_design_based_figures_come_last_and_need_random_gold(fit, quick_fit):
    assert list(fit.groups)[-3:] == ["design_mean", "design_lower", "design_upper"]
    assert list(fit.contrasts)[-3:] == ["design_difference", "design_lower", "design_upper"]
    means, pairs = fit.groups["design_mean"], fit.contrasts
    assert (means - TRUE).abs().max() < (fit.groups["mean_label"] - TRUE).abs().max() / 3
    gaps = means[pairs["group"]].to_numpy() - means[pairs["other"]].to_numpy()
    np.testing.assert_allclose(pairs["design_difference"], gaps)
    assert "not measured" not in judge(fit).leaders
    assert "disagrees" not in judge(fit).leaders

    chosen = quick_fit(TABLE, CROWD.truth[:150], groups="system", gold_selection="chosen")
    for other in (chosen, cg.fit(TABLE, groups="system", model="mean")):
        assert other.groups.filter(like="design").isna().all(axis=None)
        assert other.contrasts.filter(like="design").isna().all(axis=None)
        assert "favour was not measured" in judge(other).leaders
        assert "reference='all'" in " ".join(judge(other).cautions)


def test_the_verdict_and_report_say_when_the_model_is_at_odds_with_the_gold(fit, tmp_path):
    tree, flattered = fit.idata.copy(deep=True), (CROWD.groups[fit.ratings.items] == "b").to_numpy()
    grades = tree["posterior"]["true_grade"].to_numpy()
    grades[..., flattered] = (grades[..., flattered] + 1).clip(max=4)
    wrong = cg.Fit(tree)
    wrong.report(tmp_path / "report.html")
    assert "'b' (" in judge(wrong).doubts[0].partition("The model disagrees")[2]
    assert "The model disagrees" in (tmp_path / "report.html").read_text(encoding="utf-8")
