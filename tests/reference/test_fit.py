"""The tables of a fit with reference raters, on each design of study."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from tests.findings import said

TABLES = ["items", "workers", "groups", "contrasts", "shares", "variance", "reliability"]
LABELS = ["item", "worker", "label"]


def width(table, prefix=""):
    return (table[f"{prefix}upper"] - table[f"{prefix}lower"]).mean()


def assert_usable(fit):
    """Every figure is a number within its interval, and no text speaks of gold."""
    items, plan = fit.items, fit.plan()
    assert items["score"].between(items["score_lower"], items["score_upper"]).all()
    assert fit.variance["share"].sum() == pytest.approx(1)
    for table in (fit.reliability, plan.gold, plan.labels, items.filter(like="difficulty")):
        assert np.isfinite(table.to_numpy()).all()
    text = " ".join([said(fit), fit.methods(), repr(plan), repr(fit), fit._repr_html_()])
    assert not re.search(r"gold|bias shared|shared bias|\bnan\b", text)


def test_the_verdict_names_what_was_planted(panel):
    assert_usable(panel)
    assert list(panel.workers.query("harsh").index) == ["r0"]
    assert list(panel.workers.query("inconsistent").index) == ["r1"]
    assert panel.items["difficulty"].idxmax() == 0
    text = said(panel)
    assert "a new rater like these 12" in text
    assert f"are {width(panel.items, 'score_'):.2f} wide" in text
    assert "'c' has the highest mean" in text
    assert set(panel.contrasts["reason"]) == {"failed diagnosis"}  # its chains are short
    assert "Inconsistent raters: 'r1'." in text
    assert "model disagrees" not in text


def test_intervals_hold_the_truth_and_narrow_as_forecast_when_raters_are_added(simulate, short):
    table = simulate(90, 12)
    few = short(table.loc[table["worker"].isin(["r0", "r1", "r2"]), LABELS], draws=1000)
    many, truth = short(table[LABELS]), table.groupby("item")["score"].first()
    for items in (few.items, many.items):
        assert truth.between(items["score_lower"], items["score_upper"]).mean() > 0.8
    assert width(many.items, "score_") < 0.65 * width(few.items, "score_")
    forecast = few.plan().labels["score"]
    assert forecast[0] == pytest.approx(width(few.items, "score_"))
    assert forecast[9] == pytest.approx(width(many.items, "score_"), rel=0.2)


def test_groups_with_their_own_raters_get_wider_intervals(simulate, short):
    table = simulate(120, 9, seed=1).drop(columns="score")
    team = table["worker"].str[1].astype(int) // 3
    apart = short(table[team == table["item"] % 3], groups="system")
    together = short(table[team == table["prompt"] % 3], groups="system")
    assert width(apart.contrasts) > 1.5 * width(together.contrasts)


def test_a_harsh_rater_in_one_group_raises_no_dispute_but_a_wrong_model_does(simulate, short):
    table = simulate(300, 6, odd=True).drop(columns="score")
    wanted = table["worker"].isin(["r2", "r3"]) | (table["worker"] == "r0") & (
        table["system"] == "a"
    )
    fit = short(table[wanted | (table["prompt"] < 10)], groups="system", prompts="prompt")
    assert fit.ppi.disputes(fit.groups["mean"].to_numpy())[0]
    assert "model disagrees" not in said(fit)

    tree = fit.idata.copy(deep=True)  # the model is made wrong: it marks b down
    tree["posterior"]["score"].to_numpy()[..., 1::3] -= 0.5
    tree["posterior"]["group_effect"].to_numpy()[..., 1] -= 0.7
    assert "'b' (" in said(type(fit)(tree)).partition("model disagrees")[2]


def test_prompts_pair_the_design_based_differences(panel):
    assert width(panel.contrasts, "design_") < 0.75 * np.sqrt(2) * width(panel.groups, "design_")
    assert width(panel.contrasts, "design_") == pytest.approx(width(panel.contrasts), rel=0.35)


def test_a_rater_who_rated_once_is_left_near_the_prior(simulate, short):
    table = simulate()[LABELS]
    fit = short(pd.concat([table, pd.DataFrame([[0, "once", 1]], columns=LABELS)]))
    assert_usable(fit)
    spans = fit.workers["severity_upper"] - fit.workers["severity_lower"]
    assert spans.idxmax() == "once"
    assert not fit.workers.loc["once", ["harsh", "lenient", "inconsistent"]].any()


@pytest.mark.parametrize(
    ("change", "caution"),
    [
        (lambda t: t.assign(worker="anonymous"), "no rater ids"),
        (lambda t: t.groupby("item").sample(1, random_state=0), "difficulty is not measured"),
        (lambda t: t[t["worker"] == "r0"], "One reference rater"),
        (lambda t: t.assign(worker=np.arange(len(t))), "gave two labels"),
    ],
)
def test_a_thin_design_says_what_it_cannot_show(simulate, short, change, caution, tmp_path):
    table = change(simulate(30, 4))
    fit = short(table[LABELS], scale="1..5")
    assert_usable(fit)
    assert caution in said(fit)
    assert fit.items["score"].corr(table.groupby("item")["label"].mean()) > 0.85
    fit.report(tmp_path / "report.html")
    assert caution in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_equal_labels_give_equal_scores_and_no_clear_difference(simulate, short):
    table = simulate(30, 4).drop(columns="score").assign(label=3)
    fit = short(table, scale="1..5", groups="system")
    assert_usable(fit)
    assert fit.items["score"].between(2.8, 3.2).all()
    assert "Clear differences: 0 of 3" in said(fit)


@pytest.mark.parametrize("n_grades", [2, 21])
def test_a_reversed_scale_reverses_the_ranks_and_keeps_the_scores(simulate, short, n_grades):
    table = simulate(n_grades=n_grades).drop(columns="score")
    rising, falling = (
        short(table, scale=scale, groups="system") for scale in (f"1..{n_grades}", f"{n_grades}..1")
    )
    assert_usable(falling)
    assert (rising.groups["rank"].tolist(), falling.groups["rank"].tolist()) == (
        [3, 2, 1],
        [1, 2, 3],
    )
    gaps = (rising.items["score"] - falling.items["score"]).abs()
    assert gaps.mean() < 0.03 * (n_grades - 1)
    assert (falling.contrasts[["difference", "design_difference"]] > 0).all(axis=None)


def test_a_metric_predicts_people_on_their_own_scale(mixed, metric_and_people):
    assert_usable(mixed)
    items, truth = mixed.items.iloc[90:], metric_and_people[2][90:]
    assert np.sqrt(((items["score"] - truth) ** 2).mean()) < truth.std() / 2
    assert truth.between(items["score_lower"], items["score_upper"]).mean() > 0.8
    assert np.isnan(mixed.workers.loc["metric", "consistency"])
    assert "on the other 210" in said(mixed)
    assert "add nothing" not in said(mixed)


def test_judges_who_add_nothing_are_named(metric_and_people, short):
    judged, people, _ = metric_and_people
    shuffled = judged.assign(label=np.random.default_rng(0).permutation(judged["label"]))
    assert "The judges add nothing" in said(short(shuffled, reference=people))


def test_predict_warns_only_of_labels_unlike_the_rated_items(mixed, metric_and_people):
    judged = metric_and_people[0][LABELS][90:]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        again = mixed.predict(judged)
    assert again["score"].corr(mixed.items["score"]) > 0.98
    with pytest.warns(UserWarning, match="judges' new labels are unlike those of the rated"):
        mixed.predict(judged.nsmallest(40, "label"))


def test_suggestions_are_unrated_items_spread_over_the_groups(mixed, panel):
    picks = mixed.suggest_gold(30)
    assert picks.min() >= 90
    assert np.bincount(picks % 3).tolist() == [10, 10, 10]
    assert panel.suggest_gold(90).nunique() == 90
    assert (mixed.plan().gold.diff().iloc[1:] < 0).all(axis=None)
    with pytest.raises(cg.InputError, match="210 lack a reference label"):
        mixed.plan(211)
    with pytest.raises(cg.InputError, match="--costs"):
        mixed.plan(costs={"ann": 1})


def test_a_saved_fit_gives_the_same_of_everything(mixed, metric_and_people, tmp_path):
    mixed.save(tmp_path / "fit.nc")
    loaded, new = cg.load(tmp_path / "fit.nc"), metric_and_people[0][LABELS]
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(mixed, name))
    pd.testing.assert_frame_equal(loaded.predict(new), mixed.predict(new))
    assert (said(loaded), loaded.methods()) == (said(mixed), mixed.methods())


def test_the_seed_decides_the_draws_and_the_cores_do_not(simulate, short):
    table = simulate(30, 4)[LABELS]
    one, two, other = (short(table, **x).items for x in ({}, {"cores": 2}, {"random_seed": 1}))
    pd.testing.assert_frame_equal(one, two)
    assert not one.equals(other)


def test_the_check_of_agreement_passes_the_model_and_fails_two_camps(panel, simulate, short):
    assert panel.check_agreement()["p_value"].between(0.02, 0.98).all()
    table = simulate(90, 6)[LABELS]
    second = np.random.default_rng(0).permuted(np.tile(np.arange(6) < 3, (90, 1)), axis=1)
    split = short(table.assign(label=1 + table["item"] % 3 + 2 * second.ravel()))
    assert split.check_agreement().loc["pairs that agree", "p_value"] < 0.02


def test_the_paragraph_follows_the_terms(panel, mixed):
    assert "rater × system" in panel.methods()
    assert "new prompts" in panel.methods()
    assert "Rubin (1981)" in panel.methods()
    assert "judge" not in panel.methods()
    assert "matching quantiles" in mixed.methods()
    assert "new items" in mixed.methods()


def test_a_fit_without_reference_says_how_to_get_the_tables(crowd):
    fit = cg.fit(crowd.ratings, model="majority")
    for name in ("variance", "reliability"):
        assert not hasattr(fit, name)
        with pytest.raises(cg.InputError, match="reference='all'"):
            getattr(fit, name)


def test_compare_refuses_and_the_estimator_takes_raters_of_the_data(simulate):
    table = simulate(30, 4)[LABELS]
    with pytest.raises(cg.InputError, match="reference raters has only one model"):
        cg.compare(table, reference="all")
    data = table.rename(columns={"item": "task"})
    data["label"] *= np.where(data["worker"] == "r3", 20, 1)
    estimator = cg.CrowdGrade(reference=["r0", "r1", "r2"], draws=20, tune=10, chains=2, cores=1)
    with pytest.warns(UserWarning, match="Do not rely"):
        labels = estimator.fit_predict(data)
    assert labels.tolist() == estimator.fit_.items["grade"].tolist()
    assert list(estimator.probas_) == [1, 2, 3, 4, 5]
    with pytest.raises(cg.InputError, match="a worker that the data lack"):
        cg.CrowdGrade(reference=table.assign(worker="outsider")).fit(data)


def test_priors_are_read_back_and_take_effect(panel_labels, panel, short):
    alike = short(panel_labels, priors=cg.Priors(reference={"severity": 0.001, "stretch": 0.001}))
    assert alike.priors.reference["severity"] == 0.001
    assert alike.priors.reference["item"] == panel.priors.reference["item"]
    with pytest.raises(cg.InputError, match="only its own priors"):
        short(panel_labels, priors="ordinal")
    with pytest.raises(cg.InputError, match="for reference raters"):
        cg.fit(panel_labels, priors=alike.priors)
    two = panel_labels[:24]
    narrow, usual = (short(two, priors=x).workers["severity"].std() for x in (alike.priors, None))
    assert narrow < usual / 10


def test_joint_criteria_borrow_from_each_other(simulate, short):
    """The second criterion has one label a subject, and the same truth as the first."""
    table = simulate(60, 6).drop(columns=["system", "prompt"])
    truth, few = table.groupby("item")["score"].first(), table.index % 6 == table["item"] % 6
    table = table.drop(columns="score").assign(aspect=np.where(few, "style", "facts"))
    jointly = short(table, criteria="aspect").items["score"][truth.index.astype(str) + ":style"]
    alone = short(table[few]).items["score"]
    errors = [np.std(scores.to_numpy() - truth) for scores in (jointly, alone)]
    assert errors[0] < 0.8 * errors[1]


def test_groups_that_are_whole_numbers_stay_so_beside_a_reference_table(mixed):
    assert [*map(str, mixed.groups.index)] == ["0", "1", "2"]
