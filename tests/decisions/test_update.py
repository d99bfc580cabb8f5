import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import crowdgrade as cg
from crowdgrade.cli import main
from tests.findings import said

SHORT = {"draws": 20, "tune": 10, "chains": 2, "cores": 1, "progressbar": False}


def test_new_groups_join_the_old_and_share_their_prompts(fits, week):
    first, later = fits.first, fits.later
    assert (len(first.items), list(later.groups.index)) == (80, ["bad", "old", "same"])
    assert later.groups["gold"].tolist() == [0, 40, 0]
    constants = later.idata["constant_data"]
    prompts = constants["prompt"].to_numpy()[constants["prompt_code"]]
    assert prompts.tolist() == week.items["prompt"][later.items.index].tolist()
    assert "160 items" in said(later, "items_added_later")


def test_the_old_gold_stays_random_though_the_new_items_are_unlike_it(week):
    low = week.judges["system"] == "bad"
    gold, settings = week.gold.filter(like="old")[:60], {"scale": "1..5", **SHORT}
    at_once = cg.fit(week.judges.query("system != 'same'"), gold, **settings)
    in_turn = cg.fit(week.judges.query("system == 'old'"), gold, **settings)
    in_turn = in_turn.update(week.judges[low], **SHORT)
    assert at_once.settings["gold_selection"] == "chosen"
    assert in_turn.settings["gold_selection"] == "random"
    again = in_turn.update(gold=week.gold.filter(like="bad")[:30], **SHORT)
    assert again.settings["gold_selection"] == "random"
    assert "unsampled" not in again.idata["constant_data"]


def test_an_update_is_the_fit_of_all_the_labels_and_counts_repeats_once(week):
    settings = {"model": "ds-em", "scale": "1..5", "level": 0.8}
    first = cg.fit(week.judges.query("system == 'old'"), groups="system", **settings)
    whole, later = cg.fit(week.judges, groups="system", **settings), first.update(week.judges)
    pd.testing.assert_frame_equal(later.items, whole.items)
    pd.testing.assert_frame_equal(later.groups, whole.groups)
    assert "Counted once 160 labels" in " ".join(later.ratings.notes)


def test_a_fit_without_groups_becomes_the_earlier_group(week):
    old, bad = (week.judges.query("system == @name") for name in ("old", "bad"))
    later = cg.fit(old, model="mean", scale="1..5").update(bad, groups="system")
    assert later.groups["items"].to_dict() == {"bad": 80, "earlier": 80}


def test_what_would_pool_two_systems_or_lose_a_fact_is_refused(week):
    old, bad = (week.judges.query("system == @name") for name in ("old", "bad"))
    fit = cg.fit(old, week.gold[:5], model="mean", groups="system", scale="1..5")
    reused = bad.assign(item=old["item"].to_numpy())
    for cause, given in {
        "give them new ids": {"more_ratings": reused},
        "under other groups": {"more_ratings": pd.concat([bad, reused.assign(worker="new")[:9]])},
        "neither a file nor a column": {"more_ratings": bad.drop(columns="system")},
        "other gold grades": {"gold": week.gold[:5] % 5 + 1},
        "no reference raters": {"reference": week.people},
        "nothing to add": {},
        "cannot use model": {"more_ratings": bad, "model": "auto"},
    }.items():
        with pytest.raises(cg.InputError, match=cause):
            fit.update(**given)


def test_joint_criteria_keep_their_subjects(week):
    table = week.people.query("system == 'old'").drop(columns=["system", "prompt"])
    table = pd.concat([table.assign(aspect="facts"), table.assign(aspect="tone")])
    early = table["item"].str.len() == 4
    later = cg.fit(table[early], reference="all", criteria="aspect", scale="1..5", **SHORT)
    later = later.update(table[~early], **SHORT)
    assert later.groups["items"].to_dict() == {"facts": 80, "tone": 80}
    assert set(np.bincount(later.idata["study"]["subject_code"])) == {2}


def test_the_command_updates_a_saved_fit(fits, week, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("crowdgrade.Fit.report", lambda *_: None)
    fits.first.save("fit.nc")
    week.judges.query("system == 'bad'").to_csv("new.csv", index=False)
    fits.truth("bad", range(20))[fits.kind].to_csv("more.csv", index=fits.kind == "gold")
    line = f"update fit.nc new.csv --{fits.kind} more.csv --draws 20 --tune 10 --out out"
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert pd.read_csv("out/groups.csv")["gold"].tolist() == [20, 40]


def rescored(week, shift):
    """Return one judge's labels of the old system, and its later ones of that and the bad one."""
    table = week.judges.query("worker == 'keen'")
    old, bad = (table.query("system == @name") for name in ("old", "bad"))
    slip = np.resize([0, 0, 0, 1, 0, 0, 0, -1], len(bad) + 40)
    later = pd.concat([old[:40], bad])
    return old, later.assign(label=(later["label"] + shift + slip).clip(1, 5))


@pytest.mark.parametrize("grown", [False, True])
def test_a_judge_whose_scores_moved_is_a_new_version_linked_by_the_old_items(week, grown):
    old, later = rescored(week, 1)
    fit = cg.fit(old, model="mean", groups="system", prompts="prompt", scale="1..5")
    assert fit.update(later[40:]).gate("bad", "old", 1.3, by="judges").verdict == "no worse"
    table = pd.concat([old, later]) if grown else later
    updated = fit.update(table)
    assert updated.workers["labels"].to_dict() == {"keen": 120, "keen (version 1)": 80}
    assert updated.gate("bad", "old", 1.3, by="judges").verdict == "worse"
    shift = (later["label"][:40] - old["label"][:40]).mean()
    assert f"40 earlier items again, with a shift of {shift:+.2f}" in " ".join(updated.notes)
    if grown:
        assert updated.update(table).workers["labels"].equals(updated.workers["labels"])


def test_a_judge_whose_scores_only_vary_stays_the_same_judge(week):
    old, later = rescored(week, 0)
    updated = cg.fit(old, model="mean", groups="system", scale="1..5").update(later)
    assert updated.workers["labels"].to_dict() == {"keen": 160}
    assert "counts as the same judge" in " ".join(updated.notes)
