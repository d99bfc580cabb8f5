import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import crowdgrade as cg
from crowdgrade.cli import main
from crowdgrade.data.level import Level
from crowdgrade.results.gate import Difference, decide

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of the findings under test


@pytest.fixture(scope="module")
def rated(fits):
    """The same, once people have rated 30 items of the worse system and 10 of the equal one."""
    (name, bad), (_, same) = (
        fits.truth(x, range(n)).popitem() for x, n in [("bad", 30), ("same", 10)]
    )
    return fits.later.update(**{name: pd.concat([bad, same])}, cores=1, progressbar=False)


def gate_command(fit, folder, *arguments):
    fit.save(folder / "fit.nc")
    result = CliRunner().invoke(main, ["gate", str(folder), *arguments])
    return result.exit_code, result.stdout


@pytest.mark.parametrize(
    ("new", "old", "verdict", "status"),
    [("bad", "old", "Worse", 3), ("old", "bad", "No worse", 0)],
)
def test_each_verdict_has_its_own_exit_status(rated, new, old, verdict, status, tmp_path):
    found, printed = gate_command(rated, tmp_path, "--new", new, "--old", old)
    assert (found, printed.split(".")[0]) == (status, verdict)


def test_an_equal_system_that_trails_by_chance_cannot_tell(rated, tmp_path):
    new, old = sorted(["same", "old"], key=rated.groups["mean"].get)
    found, printed = gate_command(rated, tmp_path, "--new", new, "--old", old, "--level", "0.99")
    assert (found, printed.split(".")[0]) == (4, "Cannot tell")


def test_people_decide_nothing_of_a_system_that_they_have_not_rated(fits):
    gate = fits.later.gate("old", "bad")
    assert (gate.lower > -gate.margin, gate.verdict) == (True, "cannot tell")
    assert "No person rated 'bad'" in str(gate)
    assert gate.more_ratings["bad"] >= 20
    assert set(fits.later.contrasts["reason"]) == {"no human ratings"}
    by_judges = [fits.later.gate(*x, by="judges").verdict for x in [("bad", "old"), ("old", "bad")]]
    assert by_judges == ["worse", "no worse"]


def test_the_judges_gate_is_the_paired_t_test_and_a_copy_passes(week):
    old = week.judges.query("system == 'old'")
    labels = pd.concat([week.judges, old.assign(system="copy", item="copy" + old["item"])])
    fit = cg.fit(labels, groups="system", prompts="prompt", model="mean")
    means = labels.groupby(["prompt", "system"])["label"].mean().unstack()
    gate = fit.gate("same", "old", by="judges")
    ends = stats.ttest_rel(means["same"], means["old"]).confidence_interval(0.9)
    assert (gate.lower, gate.upper) == pytest.approx(ends, abs=1e-3)
    assert "only whether the judges' own scores fell" in str(gate)
    assert fit.gate("copy", "old", margin=0, by="judges").verdict == "no worse"

    unpaired = cg.fit(labels, groups="system", model="mean").gate("same", "old", by="judges")
    ends = stats.ttest_ind(means["same"], means["old"], equal_var=False).confidence_interval(0.9)
    assert (unpaired.lower, unpaired.upper) == pytest.approx(ends, abs=1e-3)
    assert "not paired" in str(unpaired)


@pytest.mark.parametrize("by", ["people", "judges"])
def test_a_new_judge_with_no_link_decides_nothing_until_it_scores_old_items(week, by, quick_fit):
    table = week.judges.query("worker == 'keen'")
    table = table.assign(worker=np.where(table["system"] == "bad", "v2", "v1"))
    given = {"gold": week.gold[::4], "groups": "system", "prompts": "prompt"}
    gate = quick_fit(table, **given).gate("bad", "old", by=by)
    assert gate.verdict == "cannot tell"
    assert "no_judge_in_common" in [finding.code for finding in gate.findings]
    assert len(gate.score_again) == 50
    again = table[table["item"].isin(gate.score_again)].assign(worker="v2")
    assert set(again["system"]) == {"old"}
    linked = quick_fit(pd.concat([table, again]), **given)
    assert "no_judge_in_common" not in [finding.code for finding in linked.findings]
    assert linked.gate("bad", "old", by="judges").verdict == "worse"


def criteria_table():
    """The system 'new' is a grade lower than 'old' in tone, and higher still in facts."""
    levels = {"system": ["old", "new"], "aspect": ["tone", "facts"], "prompt": range(30)}
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    rng, shift = np.random.default_rng(0), np.repeat([0, 0, -1, 1.5], 30)
    latent = rng.normal(3 + shift + rng.normal(0, 0.4, 30)[table["prompt"]], 0.5)
    table["item"] = table["system"] + table["prompt"].astype(str)
    return pd.concat(
        table.assign(worker=rater, label=np.rint(rng.normal(latent, 0.6)).clip(1, 5))
        for rater in "abcde"
    )


@pytest.mark.parametrize("how", ["criteria", "per", "slices"])
def test_a_drop_on_one_criterion_is_named_although_another_rises(how):
    table = criteria_table()
    if how == "slices":
        table["item"] += table["aspect"]
    given = {"groups": "system", "prompts": "prompt", "reference": "all", how: "aspect"}
    fit = cg.fit(table, **given, scale="1..5", cores=1, progressbar=False)
    for by in ("people", "judges"):
        gate = fit.gate("new", "old", by=by)
        assert gate.verdict == "worse"
        failed = gate.parts.query("verdict == 'worse'").index
        assert [name.split()[-1] for name in failed] == ["'tone'"]
        assert f"It is worse on {failed[0]}" in str(gate)


def test_many_equal_slices_are_seldom_called_worse():
    """Without Bonferroni's correction, one of twenty would be in 64% of the studies."""
    rng, quantiles, level = (
        np.random.default_rng(0),
        stats.norm.ppf(np.arange(1, 400) / 400),
        Level(),
    )
    studies = (
        {str(n): Difference(seen + quantiles, 0.1, exact=True) for n, seen in enumerate(row)}
        for row in rng.normal(size=(200, 20))
    )
    worse = [decide(x, (), "ab", "people", level).verdict == "worse" for x in studies]
    assert np.mean(worse) <= 0.05 + 3 * 0.0154


def test_the_result_comes_as_json_and_as_markdown_in_which_names_stay_text(week, tmp_path):
    new = "[x](y) @all <b>|"
    table = criteria_table().replace({"new": new}).assign(item=lambda x: x["item"] + x["aspect"])
    fit = cg.fit(table, groups="system", prompts="prompt", slices="aspect", model="mean")
    question = ["--new", new, "--old", "old", "--by", "judges", "--format"]
    status, printed = gate_command(fit, tmp_path, *question, "json")
    result = json.loads(printed, parse_constant=pytest.fail)
    assert (status, result["verdict"], result["new"], result["by"]) == (3, "worse", new, "judges")
    means = table.pivot_table("label", "aspect", "system")
    gaps = means[new] - means["old"]
    assert [part["difference"] for part in result["parts"]] == pytest.approx([gaps.mean(), *gaps])
    status, printed = gate_command(fit, tmp_path, *question, "markdown")
    assert (status, printed.splitlines()[0]) == (3, "### crowdgrade: worse")
    assert not re.search(r"[\[@<]", printed)
    assert new in html.unescape(printed)


def test_the_ratings_that_it_asks_for_settle_it(fits, week):
    gate = fits.later.gate("same", "old", margin=0.4)
    assert (gate.verdict, gate.p_settled >= 0.8) == ("cannot tell", True)
    assert gate.more_ratings.get("old", 0) <= gate.more_ratings["same"] <= 80  # one an item
    people = week.people.query("worker == 'ann'").set_index("item")["label"]
    said = gate.batch["item"].map(week.gold if fits.kind == "gold" else people)
    batch = gate.batch.assign(worker="ann", label=said)
    after = fits.later.update(batch, cores=1, progressbar=False).gate("same", "old", margin=0.4)
    assert (after.verdict, after.more_ratings, after.batch) == ("no worse", {}, None)


def test_a_fit_that_failed_its_diagnosis_passes_nothing(week, quick_fit):
    fit = quick_fit(week.judges, groups="system", draws=10)
    gate = fit.gate("old", "bad")
    assert gate.lower > 0
    assert gate.verdict == "cannot tell"
    assert "Do not rely" in str(gate)


def test_bad_questions_are_refused(fits):
    for cause, question in {"two different": ("new", "old"), "margin": ("bad", "old", -1)}.items():
        with pytest.raises(cg.InputError, match=cause):
            fits.later.gate(*question)


def test_a_baseline_decides_nothing(week):
    with pytest.warns(UserWarning, match="too narrow"):
        fit = cg.fit(week.judges, groups="system", model="mean")
    gate = fit.gate("bad", "old")
    assert (gate.upper < -1, gate.verdict, "too narrow" in str(gate)) == (True, "cannot tell", True)
    assert set(fit.contrasts["reason"]) == {"overconfident model"}
