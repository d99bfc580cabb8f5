from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdgrade as cg
from crowdgrade.models.truth.selection import judge_gold, selection_by_labels, signs_of_choice
from tests.findings import said

CASES = Path(__file__).parents[1] / "cases" / "crowds"
CROWD = cg.simulate(900, 20, random_seed=2)
LABELS = CROWD.ratings.to_frame().groupby("item", sort=False)["label"]
CHOSEN = {
    "less disputed": LABELS.nunique().nsmallest(60).index,
    "nearer the ends": CROWD.truth[CROWD.truth.isin([1, 5])].index[:60],
    "nearer the middle": CROWD.truth[CROWD.truth == 3].index[:30],
    "higher": CROWD.truth[CROWD.truth > 3].index[:40],
}


@pytest.fixture(scope="module")
def blind(quick_fit):
    return quick_fit(CROWD.ratings)


@pytest.mark.parametrize("sign", CHOSEN)
def test_chosen_gold_is_noticed_and_does_no_harm(sign, blind, quick_fit):
    fit, rest = quick_fit(CROWD.ratings, CROWD.truth[CHOSEN[sign]]), CROWD.truth.drop(CHOSEN[sign])
    assert sign in said(fit, "chosen_gold")
    assert not said(fit, "held_out_gold")
    error, before = ((f.items["grade"] - rest).abs().mean() for f in (fit, blind))
    assert error < before + 0.02
    assert fit.workers["gold_labels"].sum() == 5 * len(CHOSEN[sign])


@pytest.mark.parametrize("n", [10, 30, 100])
def test_random_gold_is_seldom_taken_for_chosen(n):
    rng, truth, alarms = np.random.default_rng(0), CROWD.truth.to_numpy() - 1, 0
    for _ in range(200):
        gold = np.where(rng.permutation(len(truth)) < n, truth, -1)
        alarms += signs_of_choice(CROWD.ratings, gold) is not None
    assert alarms <= 4


def crowd_of(shares, noise, bias=0.0, shared=0.0):
    """Three labels on each of 600 items. ``shared`` is the SD of an error common to all three."""
    rng, top = np.random.default_rng(0), len(shares) - 1
    truth, item = rng.choice(top + 1, 600, p=shares), np.arange(600).repeat(3)
    seen = rng.normal(truth[item] + bias, noise) + rng.normal(0, shared, 600)[item]
    label = np.rint(seen).clip(0, top).astype(int)
    labels = pd.DataFrame({"item": item, "worker": np.arange(len(item)) % 10, "label": label})
    return cg.read_ratings(labels, range(top + 1)), truth


def only(truth, items):
    return np.where(np.isin(np.arange(len(truth)), items), truth, -1)


@pytest.mark.parametrize(
    ("shares", "noise", "bias", "n"),
    [
        ([0.2] * 5, 0.2, 0, 20),
        ([0.5] * 2, 0.4, 0, 6),
        ([0.12, 0.88], 0.1, 0, 6),
        ([0.0125] * 4 + [0.95], 0.5, 0, 30),
        ([0.005] * 10 + [0.95], 1.5, -2, 10),
        ([0.5, 0, 0, 0, 0.5], 0.8, 0, 60),
        ([0.02, 0.08, 0.2, 0.4, 0.3], 0.8, -1.5, 60),
    ],
)
def test_at_most_one_in_fifty_random_or_suggested_samples_is_taken_for_chosen(
    shares, noise, bias, n
):
    (ratings, truth), rng = crowd_of(shares, noise, bias), np.random.default_rng(1)
    fit = cg.fit(ratings, model="majority")
    simple = [rng.choice(600, n, replace=False) for _ in range(600)]
    for samples in (simple, [fit.suggest_gold(n, seed) for seed in range(100)]):
        verdicts = [judge_gold(ratings, only(truth, items), "auto")[0] for items in samples]
        assert verdicts.count("chosen") <= 0.02 * len(samples)


def verdicts(ratings, truth, pick, group=None):
    rng = np.random.default_rng(0)
    return [judge_gold(ratings, only(truth, pick(rng)), "auto", group)[0] for _ in range(20)]


def groups_of(truth, starts):
    """Groups that differ much in their true grades, from the worst to the best."""
    ranks = np.random.default_rng(0).normal(truth, 1).argsort().argsort()
    return np.digitize(ranks, starts)


@pytest.mark.parametrize("sizes", [(0, 0, 0, 40), (40, 0, 0, 0), (0, 0, 45, 15), (30, 30, 30, 30)])
def test_gold_that_is_random_within_groups_is_taken_as_random(sizes):
    ratings, truth = crowd_of([0.2] * 5, 0.7)
    group = groups_of(truth, [420, 480, 540])

    def pick(rng):
        return np.concatenate(
            [rng.permutation(np.flatnonzero(group == g))[:n] for g, n in enumerate(sizes)]
        )

    assert verdicts(ratings, truth, pick, group).count("chosen") <= 1
    assert verdicts(ratings, truth, pick).count("chosen") >= 4  # it takes the groups to know


@pytest.mark.parametrize(("n_groups", "among"), [(3, [1]), (3, [0, 1, 2]), (60, range(60))])
@pytest.mark.parametrize("grades", [[0, 4], [3, 4], [1]])
def test_groups_do_not_hide_a_choice_by_grade(n_groups, among, grades):
    ratings, truth = crowd_of([0.2] * 5, 0.7)
    group = groups_of(truth, np.arange(1, n_groups) * 600 // n_groups)
    pool = np.flatnonzero(np.isin(truth, grades) & np.isin(group, among))
    assert set(verdicts(ratings, truth, lambda rng: rng.permutation(pool)[:40], group)) == {
        "chosen"
    }


def test_the_grades_show_gold_from_the_ends_where_the_labels_alone_do_not():
    ratings, truth = crowd_of([0.04, 0.06, 0.09, 0.81], 0.5, shared=0.5)
    rng, ends = np.random.default_rng(0), np.flatnonzero(truth % 3 == 0)
    golds = [only(truth, rng.permutation(ends)[:60]) for _ in range(40)]
    assert sum(selection_by_labels(ratings, gold >= 0) is not None for gold in golds) < 20
    assert sum(signs_of_choice(ratings, gold) is not None for gold in golds) >= 34
    assert verdicts(ratings, truth, lambda rng: rng.permutation(600)[:60]).count("chosen") <= 1


def test_a_sample_can_be_judged_by_its_labels_alone():
    ratings, truth = crowd_of([0.2] * 5, 0.5)
    group = (truth > 2) * 7
    high = np.isin(np.arange(600), np.flatnonzero(group)[:40])
    assert "higher" in selection_by_labels(ratings, high)
    assert selection_by_labels(ratings, high, group) is None
    for mask in (np.zeros(600, bool), np.ones(600, bool), group > 0):
        assert selection_by_labels(ratings, mask, group) is None


def test_gold_for_every_item_is_not_a_choice():
    ratings, truth = crowd_of([0.5, 0, 0, 0, 0.5], 3)
    assert signs_of_choice(ratings, truth) is None


def test_a_fit_corrects_a_bias_from_gold_in_its_best_group(quick_fit):
    ratings, truth = crowd_of([0.02, 0.18, 0.3, 0.3, 0.2], 0.6, -1)
    group, truth = pd.Series(groups_of(truth, [200, 400])), pd.Series(truth)
    fit = quick_fit(ratings, truth[group == 2][:50], groups=group)
    assert fit.settings["gold_selection"] == "random"
    assert abs((fit.items["expected"] - truth)[group < 2].mean()) < 0.4


def test_a_quota_of_each_grade_is_noticed_only_where_the_grades_are_uneven():
    for shares, verdict in (([0.2] * 5, "random"), ([0.05, 0.2, 0.5, 0.2, 0.05], "chosen")):
        ratings, truth = crowd_of(shares, 0.4)
        quota = pd.Series(truth).groupby(truth).head(10).index
        assert judge_gold(ratings, only(truth, quota), "auto")[0] == verdict


def test_gold_of_one_grade_that_the_labels_cannot_judge_is_pointed_out():
    ratings, truth = crowd_of([0.0125] * 4 + [0.95], 1, -1)
    gold = only(truth, np.flatnonzero(truth == 4)[:30])
    verdict, [note] = judge_gold(ratings, gold, "auto")
    assert verdict == "random"
    assert "one grade" in note
    assert "chosen" in note
    assert judge_gold(ratings, gold, "random") == ("random", ())


def test_gold_that_leaves_out_rare_grades_is_noticed_but_biased_raters_are_not_blamed():
    crowd = cg.simulate(3000, 20, random_seed=1)
    truth = crowd.truth.to_numpy() - 1
    lenient = np.where(np.arange(3000) < 100, truth.clip(1), -1)
    assert signs_of_choice(crowd.ratings, lenient) is None
    without_lowest = np.where((truth > 0) & (np.arange(3000) < 100), truth, -1)
    assert "higher" in signs_of_choice(crowd.ratings, without_lowest)


def test_chosen_gold_leaves_the_raters_weights_alone(blind, quick_fit):
    fit = quick_fit(CROWD.ratings, CROWD.truth[CHOSEN["nearer the middle"]])
    np.testing.assert_array_equal(*(f.idata["consensus"]["precision"] for f in (fit, blind)))


def test_the_user_can_say_how_gold_was_picked(quick_fit):
    even = quick_fit(
        CROWD.ratings, CROWD.truth[CHOSEN["nearer the middle"]], gold_selection="random"
    )
    assert "as you said, although" in even.notes[-1]
    assert "held-out" in said(even, "held_out_gold")
    chosen = quick_fit(CROWD.ratings, CROWD.truth[:30], gold_selection="chosen")
    assert not said(chosen, "held_out_gold")
    with pytest.raises(cg.InputError, match="gold_selection must be"):
        cg.fit(CROWD.ratings, gold_selection="easy")


def test_unanimous_grades_survive_gold_of_one_grade(quick_fit):
    fit = quick_fit(CASES / "unanimous.csv", CASES / "unanimous-gold.csv")
    said = fit.ratings.to_frame().groupby("item")["label"].first()
    assert fit.items["grade"].to_dict() == said.to_dict()


def test_gold_shows_that_the_majority_has_the_scale_reversed(quick_fit):
    fit = quick_fit(CASES / "reversed-majority.csv", CASES / "reversed-majority-gold.csv")
    assert fit.workers["reversed"].tolist() == [True] * 12 + [False] * 8
    assert not fit.workers["spammer"].any()
    assert (fit.items["grade"] == fit.items.index.astype(int) % 5).mean() > 0.9
    assert "Label switching" not in str(fit.diagnose())


def test_a_dominant_grade_keeps_its_share_and_like_raters_are_not_spammers(quick_fit):
    fit = quick_fit(CASES / "rare-grades.csv", draws=200)
    assert fit.shares.loc[0, "lower"] < 0.939 < fit.shares.loc[0, "upper"]
    assert fit.shares.loc[0, "share"] > 0.75
    assert not fit.workers["spammer"].any()
