"""Fit, suggest, rate, update and stop, as a user would."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of the findings under test

QUICK = {"cores": 1, "progressbar": False}
MERIT = {"top": 0.7, "close": 0.3, "poor": -1.2, "bad": -1.5}


class Team:
    """Systems answer the same prompts before one judge. People rate what they are asked to."""

    def __init__(self, merit=MERIT, prompts=150, bias=None, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        levels = pd.MultiIndex.from_product([merit, range(prompts)], names=["system", "prompt"])
        self.items = items = levels.to_frame(index=False).rename_axis("item")
        self.latent = items["system"].map(merit) + rng.normal(0, 0.4, prompts)[items["prompt"]]
        self.latent += rng.normal(0, 0.5, len(items))
        seen = self.latent + items["system"].map(bias or {}).fillna(0)
        self.judged = items.assign(worker="llm", label=self.grade(seen, 0.4)).reset_index()

    def grade(self, latent, noise):
        return np.rint(3 + self.rng.normal(latent, noise)).clip(1, 5).astype(int)

    def rate(self, batch, kind="reference"):
        return batch.assign(label=self.grade(self.latent[batch["item"]], 0.5 * (kind != "gold")))

    def fit(self, kind="reference", each=3, **given):
        first = self.judged.groupby("system").sample(each, random_state=self.rng)[["item"]]
        given = {"groups": "system", "prompts": "prompt", "scale": "1..5", **QUICK} | given
        return cg.fit(self.judged, **{kind: self.rate(first, kind)}, **given)

    def systems(self, batch):
        return self.items.loc[batch["item"], "system"].value_counts()


def settle(fit, rate):
    fits = [fit]
    while fits[-1].best().verdict != "settled" and len(fits) < 10:
        fits.append(fits[-1].update(rate(fits[-1].suggest()), **QUICK))
    return fits


@pytest.fixture(scope="module", params=["reference", "gold"])
def study(request):
    team = Team()
    return team, settle(team.fit(request.param), lambda batch: team.rate(batch, request.param))


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output


def test_the_loop_settles_on_the_best_and_spends_little_on_the_rest(study):
    first, *_, last = study[1]
    assert (first.best().verdict, first.best().rivals != ()) == ("cannot tell", True)
    assert sum(first.best().more_ratings.values()) > 0
    best = last.best()
    assert (best.group, best.verdict, best.margin, best.more_ratings) == ("top", "settled", 0.2, {})
    assert best.probability >= 0.95
    assert (last.groups["p_best"].idxmax(), last.groups["p_best"].sum()) == (
        "top",
        pytest.approx(1),
    )
    spent = last.history.groupby("group")["ratings"].last() - 3
    assert spent[["poor", "bad"]].sum() < 0.3 * spent.sum()
    assert list(last.ratings.workers.difference(["anonymous"])) == ["llm"]  # no person is a judge


def test_the_history_holds_what_each_round_showed_and_is_saved(study, tmp_path):
    fits = study[1]
    fits[-1].save(tmp_path / "fit.nc")
    history = cg.load(tmp_path / "fit.nc").history
    for fit, (_, rows) in zip(fits, history.groupby("round"), strict=True):
        shown, rows = ["mean", "lower", "upper", "p_best"], rows.set_index("group")
        pd.testing.assert_frame_equal(rows[shown], fit.groups[shown], check_index_type=False)
        assert rows["more_ratings"].sum() == sum(fit.best().more_ratings.values())
    assert history.groupby("round")["ratings"].sum().tolist()[:2] == [12, 37]
    wider = cg.load(tmp_path / "fit.nc", level=0.95).history
    assert (wider["lower"] <= history["lower"]).all()
    assert (wider["lower"] < history["lower"]).mean() > 0.9


def test_a_later_look_holds_the_gate_to_a_wider_interval(study):
    last = study[1][-1]
    gate, row = last.gate("top", "close"), last.contrasts.iloc[0]
    assert gate.looks == row["looks"] == last.round > 1
    assert gate.upper - gate.difference > 1.35 * (row["upper"] - row["difference"])
    assert f"{last.round} looks" in str(gate)


def test_a_gates_batch_is_of_its_two_systems_on_the_same_prompts(study):
    team, (first, *_) = study
    batch, gate = first.suggest(40, ("close", "poor")), first.gate("close", "top", 0.3)
    assert list(batch) == ["item", "worker", "label", "for_round"]
    assert set(team.systems(batch).index) == {"close", "poor"}
    assert team.items.loc[batch["item"], "prompt"].nunique() <= team.systems(batch).max() + 3
    assert team.systems(gate.batch).to_dict() == gate.more_ratings
    assert team.systems(first.suggest(80, "all")).min() >= 10
    assert batch.equals(first.suggest(40, ("close", "poor")))
    assert not batch.equals(first.suggest(40, ("close", "poor"), random_seed=1))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"n": 0}, "1 or more"),
        ({"n": 10**7}, "the limit"),
        ({"goal": "top"}, "must be 'best'"),
        ({"goal": ("top", "other")}, "two different groups"),
        ({"margin": -1}, "must be from 0"),
    ],
)
def test_bad_requests_are_refused(study, given, cause):
    with pytest.raises(cg.InputError, match=cause):
        study[1][0].suggest(**given)


def test_the_commands_make_the_same_loop(tmp_path):
    team, sheet = Team(), tmp_path / "batch.csv"
    (fit := team.fit()).save(tmp_path / "fit.nc")
    status, printed = run("best", tmp_path, "--format", "json")
    assert (status, json.loads(printed)["probability"]) == (4, fit.best().probability)
    status, printed = run("gate", tmp_path, "--new", "poor", "--old", "bad", "--out", sheet)
    assert (status, len(pd.read_csv(sheet))) == (4, len(fit.gate("poor", "bad").batch))
    assert run("suggest", tmp_path, "--per-topic", 3, "--out", sheet)[0] == 2
    assert run("suggest", tmp_path, "-n", 150, "--out", sheet)[0] == 0
    team.rate(pd.read_csv(sheet)).assign(worker="ann").to_csv(sheet, index=False, sep=";")
    assert "may hold an expert's grades" in run("suggest", tmp_path, "--out", sheet)[1]

    status, printed = run("update", tmp_path, sheet, "--cores", 1, "--out", out := tmp_path / "2")
    assert (status, "Settled: 'top'" in printed, run("best", out)[0]) == (0, True, 0)
    assert pd.read_csv(out / "history.csv")["ratings"].sum() == 12 + 162
    assert len(run("history", out)[1].splitlines()) == 1 + 2 * 4
    page = (out / "report.html").read_text("utf-8")
    assert page.index("Settled: ") < page.index("Round by round") < page.index("in full")


def test_a_lower_number_may_be_better():
    team = Team({"top": 1.0, "close": 0.0})
    fit = team.fit(each=60, scale=[5, 4, 3, 2, 1])
    assert (fit.best().group, fit.best().verdict) == ("close", "settled")
    assert fit.history.set_index("group").loc["close", "p_best"] > 0.99


def test_nothing_is_settled_while_a_system_has_no_human_rating():
    team = Team({"top": 2.0, "bad": -2.0})
    rated = team.rate(team.judged.query("system == 'top'").sample(30, random_state=0)[["item"]])
    fit = cg.fit(team.judged, reference=rated, groups="system", scale="1..5", **QUICK)
    assert (fit.best().probability > 0.95, fit.best().verdict) == (True, "cannot tell")
    assert "No person rated 'bad'" in str(fit.best())
    assert team.systems(fit.suggest(10))["bad"] >= 3


def test_a_best_system_that_the_judge_runs_down_is_found():
    merit = {"top": 0.7, "close": 0.2} | {f"s{n}": -0.2 * n for n in range(6)}
    team = Team(merit, bias={"top": -1.2}, seed=1)
    assert settle(team.fit(generalize=False), team.rate)[-1].best().group == "top"


def test_it_says_when_only_new_prompts_would_do():
    fit = Team({"a": 0, "b": 0}, prompts=12).fit(each=12)
    with pytest.warns(UserWarning, match="No number of ratings.*New prompts would do more"):
        fit.suggest(10, margin=0.05)


def test_it_says_when_new_raters_would_do_more():
    team = Team({"a": 0, "b": 0}, prompts=200)
    lean = 0.5 * np.where(team.items["system"] == "a", 1, -1)
    labels = pd.concat(
        team.judged.assign(worker=name, label=team.grade(team.latent + sign * lean, 0.5))
        for name, sign in {"ann": 1, "bob": -1, "cat": 0}.items()
    )
    fit = cg.fit(labels, reference="all", groups="system", prompts="prompt", **QUICK)
    assert "Give them to new raters" in fit.best().advice
    assert "second ratings" in fit.best().advice


def test_second_ratings_without_ids_count_even_if_they_agree_but_not_twice():
    team = Team({"a": 0, "b": 0}, prompts=10)
    first = team.judged[["item", "label"]]
    fit = cg.fit(team.judged, reference=first, groups="system", scale="1..5", **QUICK)
    batch = fit.suggest(20, "all").assign(label=lambda x: x["item"].map(first["label"]))
    once = fit.update(batch, **QUICK)
    assert once.history["ratings"].iloc[-2:].sum() == 40
    with pytest.raises(cg.InputError, match="labels that the fit has already"):
        once.update(batch)


def test_a_batch_of_joint_criteria_comes_back():
    team = Team({"a": 0, "b": 0.5}, prompts=15)
    table = pd.concat(team.judged.assign(aspect=x, worker=w) for x in "xy" for w in ("u", "v"))
    table["label"] = team.grade(team.latent[table["item"]], 0.6)
    fit = cg.fit(table, reference="all", criteria="aspect", groups="system", scale="1..5", **QUICK)
    later = fit.update(fit.suggest(9).assign(label=3, worker="w"), **QUICK)
    assert (len(later.items), len(later.ratings)) == (60, 129)


def test_a_weekly_system_joins_the_history_at_its_own_first_look():
    team = Team({"v1": 0, "v2": 0.5, "v3": 1}, prompts=40)
    weeks = [rows for _, rows in team.judged.groupby("system")]
    fit = cg.fit(weeks[0], reference="all", groups="system", scale="1..5", **QUICK)
    for week in weeks[1:]:
        fit = fit.update(week, **QUICK)
    assert fit.history.groupby("group")["round"].min().tolist() == [1, 2, 3]
    assert fit.contrasts["looks"].tolist() == [1, 1, 1]
    assert len(fit.plot("history").axes[0].lines) == 3


def test_one_human_rating_of_a_system_passes_no_gate():
    team = Team({"new": 2.0, "old": -2.0})
    rated = team.rate(team.judged[["item"]][149:190])
    fit = cg.fit(team.judged, reference=rated, groups="system", scale="1..5", **QUICK)
    gate = fit.gate("new", "old")
    assert (gate.p_worse < 0.01, gate.verdict) == (True, "cannot tell")
    assert gate.more_ratings["new"] >= 20


def test_gold_on_every_item_leaves_nothing_to_ask_for(quick_fit):
    team = Team({"a": 0, "b": 0}, prompts=15)
    fit = quick_fit(team.judged, team.judged["label"], groups="system", draws=None)
    with pytest.warns(UserWarning, match="No number of ratings"):
        assert fit.suggest(margin=0.01).empty


@pytest.mark.parametrize("truth", ["--reference ann", "--model mean"])
def test_a_batch_comes_back_to_a_fit_that_named_its_columns(truth, tmp_path):
    table = Team({"a": 0, "b": 1}, prompts=20).judged.drop(columns="item")
    table = table.rename(columns={"label": "tone"}).assign(facts=1, split="test")
    people = table[::4].assign(worker="ann")
    pd.concat([table, people]).to_csv(tmp_path / "all.csv", index=False)
    reading = "--item system --item prompt --label tone --where split=test --scale 1..5"
    command = f"fit {tmp_path}/all.csv {reading} {truth} --groups system --draws 10"
    assert run(*command.split(), "--out", tmp_path / "1")[0] == 0
    fit = cg.load(tmp_path / "1" / "fit.nc")
    fit.suggest(7).assign(label=2).rename(columns=str.title).to_excel(
        tmp_path / "batch.xlsx", index=False
    )
    later = fit.update(tmp_path / "batch.xlsx", draws=10, **QUICK)
    assert (len(later.items), later.n_ratings - fit.n_ratings) == (40, 7)
