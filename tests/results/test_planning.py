from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main
from crowdgrade.models.truth.selection import signs_of_choice
from crowdgrade.results.grades.planning.next_label import NextLabel, next_label
from crowdgrade.results.grades.sections import planning
from crowdgrade.results.report import fill

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
NOISE = {"sharp": 0.35, "<b>keen": 0.4, "vague": 1.5, "hazy": 1.5, "lost": 3.0}


@pytest.fixture(scope="module")
def judges():
    """Five judges of 400 items, who all see each item with the same error."""
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(1, 5, 400))
    seen = truth + rng.normal(0, 0.4, 400)
    wide = pd.DataFrame({name: seen + rng.normal(0, x, 400) for name, x in NOISE.items()})
    labels = wide.round().clip(1, 4).astype(int).rename_axis("item").reset_index()
    return (
        labels.melt("item", var_name="worker", value_name="label"),
        truth,
        truth.index.to_series() % 4,
    )


@pytest.fixture(scope="module")
def panel(judges, quick_fit):
    labels, truth, groups = judges
    return quick_fit(labels, truth[:60], groups=groups, generalize=False)


def test_picks_are_new_items_spread_over_the_groups(judges, panel):
    picks = panel.suggest_gold(40)
    assert picks.is_unique
    assert not panel.items.loc[picks, "gold"].any()
    assert judges[2][picks].value_counts().tolist() == [10] * 4
    assert picks.equals(panel.suggest_gold(40))
    assert not picks.equals(panel.suggest_gold(40, 1))


def test_every_item_has_the_same_chance(judges, panel):
    picks = [panel.suggest_gold(100, seed) for seed in range(300)]
    rates, chance = np.bincount(np.concatenate(picks))[60:] / 300, 100 / 340
    assert np.abs(rates - chance).max() < 4.5 * np.sqrt(chance * (1 - chance) / 300)
    for chosen in picks[:30]:
        gold = np.where(judges[1].index.isin(chosen), judges[1] - 1, -1)
        assert signs_of_choice(panel.ratings, gold) is None


@pytest.mark.parametrize("n", [0, 2.5, "9", True, 341])
def test_impossible_amounts_are_refused(panel, n):
    for ask in (panel.suggest_gold, panel.plan):
        with pytest.raises(cg.InputError, match="gold item"):
            ask(n)


def test_forecast_widths_come_true(judges, panel, quick_fit):
    labels, truth, groups = judges
    forecast = panel.plan([150, 340]).gold
    gold = truth[[*range(60), *panel.suggest_gold(150)]]
    after = quick_fit(labels, gold, groups=groups, generalize=False)
    np.testing.assert_allclose(forecast.loc[150], after.plan().gold.loc[0], rtol=0.3)
    assert forecast.loc[0, "share"] == pytest.approx(panel.shares.eval("upper - lower").mean())
    assert forecast.loc[0, "group_mean"] == pytest.approx(panel.groups.eval("upper - lower").mean())
    assert forecast.loc[340].max() < 1e-3


def test_the_best_raters_come_first_unless_they_cost_too_much(panel):
    raters = panel.plan().raters
    assert set(raters.index[:2]) == {"sharp", "<b>keen"}
    assert raters["accuracy"].iloc[1] == pytest.approx(raters["accuracy"].iloc[-1], abs=0.03)
    priced = panel.plan(costs=dict.fromkeys(NOISE, 2) | {"sharp": 900, "<b>keen": 900}).raters
    assert priced.index[0] in ("vague", "hazy")
    assert priced["cost"].iloc[[0, -1]].tolist() == [
        2,
        1806,
    ]


@pytest.mark.parametrize(
    ("costs", "message"),
    [({"sharp": 1}, "leave out"), (dict.fromkeys(NOISE, 0), "above 0"), ([1, 2], "a mapping")],
)
def test_bad_costs_are_refused(panel, costs, message):
    with pytest.raises(cg.InputError, match=message):
        panel.plan(costs=costs)


def test_accuracy_levels_off_where_errors_are_shared(judges, panel):
    accuracy = panel.plan().labels["accuracy"]
    came = (panel.items["grade"] == judges[1])[60:].mean()
    assert accuracy[5] == pytest.approx(came, abs=0.1)
    assert accuracy[1] + 0.1 < accuracy[5] < accuracy[np.inf] < 0.92


def test_priority_is_the_expected_fall_in_the_brier_score():
    confusion, before = np.array([[0.8, 0.2], [0.3, 0.7]]), np.array([0.7, 0.3])
    fall = 0.0
    for (grade, label), chance in np.ndenumerate(before[:, None] * confusion):
        after, true = (
            before * confusion[:, label] / (before @ confusion[:, label]),
            np.eye(2)[grade],
        )
        fall += chance * (((before - true) ** 2).sum() - ((after - true) ** 2).sum())
    items, n_labels = np.array([before, before, [1, 0]]), np.array([1.0, 33, 1])
    assert NextLabel(confusion, 0).brier_fall(items, n_labels) == pytest.approx([fall, fall, 0])
    few, many, gold = NextLabel(confusion, 0.25).brier_fall(items, n_labels)
    assert few > 0.05
    assert many < 0.001
    assert gold == 0


@pytest.mark.parametrize("copied", [0.0, 0.6])
def test_sharing_is_the_correlation_of_errors(copied):
    rng, right = np.random.default_rng(0), 0.8
    truth, wrong = rng.integers(2, size=3000), rng.random((3000, 5)) > right
    errors = np.where(rng.random((3000, 4)) < copied, wrong[:, :1], wrong[:, 1:])
    wide = pd.DataFrame(truth[:, None] ^ errors, columns=list("abcd")).rename_axis("item")
    ratings = cg.read_ratings(
        wide.reset_index().melt("item", var_name="worker", value_name="label")
    )
    confusion = np.tile([[right, 1 - right], [1 - right, right]], (4, 1, 1))
    found = next_label(ratings, np.eye(2)[truth], confusion).sharing
    assert found == pytest.approx(copied**2, abs=0.04)


def test_without_gold_only_agreement_is_forecast(judges, quick_fit):
    plan = quick_fit(judges[0]).plan()
    assert list(plan.raters) == ["raters", "cost", "agreement"]
    assert "only agreement" in repr(plan)
    assert "rest on the priors" in repr(plan)


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("chosen", "new gold alone"),
        ("all gold", "Every item has gold"),
        ("anonymous", "no panel"),
        ("one label", "is assumed"),
        ("tiny", "needs 30 items"),
    ],
)
def test_unusual_fits_get_a_plan(judges, quick_fit, case, said):
    labels, truth = judges[0].query("item < 50"), judges[1][:50]
    fit = {
        "chosen": lambda: quick_fit(labels, truth[:10], gold_selection="chosen"),
        "all gold": lambda: quick_fit(labels, truth),
        "anonymous": lambda: quick_fit(labels.groupby("item")["label"].agg(list).reset_index()),
        "one label": lambda: quick_fit(labels.query("worker == 'sharp'")),
        "tiny": lambda: quick_fit(labels.query("item < 3")),
    }[case]()
    plan = fit.plan()
    assert said in repr(plan)
    assert said in planning_section(fit)
    assert not any(table.isna().any(axis=None) for table in (plan.gold, plan.labels, plan.raters))


def planning_section(fit):
    return "".join(html for _, html in fill(fit, (planning,)))


def test_uncorrected_fits_pick_gold_but_forecast_nothing(judges, quick_fit):
    raw = [quick_fit(judges[0], model=model) for model in ("majority", "dawid-skene")]
    for fit in (*raw, cg.load(FORMAT_1 / "auto.nc")):
        assert len(fit.suggest_gold(5)) == 5
        assert planning_section(fit) == ""
        with pytest.raises(cg.InputError, match="default model"):
            fit.plan()


def test_names_stay_text_in_the_report(panel):
    assert "&lt;b&gt;keen" in planning_section(panel)


def test_the_command_writes_picks_that_come_back_as_gold(judges, panel, tmp_path):
    panel.save(tmp_path / "fit.nc")
    (tmp_path / "costs.csv").write_text("Worker;Cost\n" + "".join(f"{w};0,5\n" for w in NOISE))
    command = ["plan", tmp_path / "fit.nc", "--more-gold", 20, "--costs", tmp_path / "costs.csv"]
    command = [*map(str, command), "--out", str(tmp_path)]
    result = CliRunner().invoke(main, command)
    assert repr(panel.plan(20, costs=dict.fromkeys(NOISE, 0.5))) in result.output

    sheet = pd.read_csv(tmp_path / "for-expert.csv")
    assert sheet["item"].tolist() == panel.suggest_gold(20).tolist()
    sheet.assign(label=sheet["item"].map(judges[1])).to_csv(
        tmp_path / "for-expert.csv", index=False
    )
    assert "may hold an expert's grades" in CliRunner().invoke(main, command).output
    assert cg.fit(judges[0], tmp_path / "for-expert.csv", model="mean").items["gold"].sum() == 20
