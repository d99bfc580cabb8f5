import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdgrade as cg
from crowdgrade import InputError, pseudo
from crowdgrade.io.output import write_csv
from crowdgrade.pseudo import noisy_qrels

IDS = ["query_id", "doc_id"]


def flipped(qrels, share, seed=0):
    flip = np.random.default_rng(seed).random(len(qrels)) < share
    return qrels.assign(relevance=(qrels["relevance"] != flip) * 1)


def write_qrels(qrels, path):
    qrels.assign(zero=0)[["query_id", "zero", "doc_id", "relevance"]].to_csv(
        path, sep=" ", header=False, index=False
    )
    return path


@pytest.fixture(scope="module")
def trial(rank, judge):
    """Runs that fool the consensus, their qrels, and the τ that noisy qrels and people reach."""
    frames, qrels = pseudo.simulate_runs(20, 25, depth=30, original=0.2)
    runs = pseudo.read_runs(frames)
    truth = rank(runs, qrels, method="judged").topic_scores.mean(axis=1)

    def after(n_rounds, noisy, **settings):
        judged = []
        for _ in range(n_rounds):
            judged.append(judge(rank(runs, judged, noisy_qrels=noisy).suggest(5), qrels))
        ranking = rank(runs, judged, noisy_qrels=noisy, **settings)
        return ranking, pseudo.kendall_tau(ranking.topic_scores.mean(axis=1), truth)

    return frames, qrels, after


def test_a_good_judge_repairs_the_consensus_before_anyone_checks_it(trial):
    _, qrels, after = trial
    ranking, tau = after(0, flipped(qrels, 0.03))
    assert after(0, None)[1] < 0.5 < 0.85 < tau
    assert "unchecked" in ranking.notes[-1]


def test_people_tell_a_good_judge_from_a_random_and_a_reversed_one(trial):
    _, qrels, after = trial
    shares = {"good": 0.05, "random": 0.5, "reversed": 0.9}
    panel = {name: flipped(qrels, shares[name], seed) for seed, name in enumerate(shares)}
    ranking, tau = after(2, panel)
    trust = ranking.trust
    assert tau > 0.9
    assert trust["checked"].tolist() == [250] * 3
    assert trust["agreement"].tolist() == pytest.approx([0.95, 0.5, 0.1], abs=0.04)
    assert trust["weight_lower"]["good"] > 0 > trust["weight_upper"]["reversed"]
    assert trust["weight_lower"]["random"] < 0 < trust["weight_upper"]["random"]


def test_a_random_judge_is_noticed_and_costs_little(trial):
    _, qrels, after = trial
    random = flipped(qrels, 0.5, seed=1)
    ranking, tau = after(0, random)
    assert "may be random" in ranking.notes[-2]
    assert tau == pytest.approx(after(0, None)[1], abs=0.2)
    assert after(2, random)[1] > after(2, None)[1] - 0.05


def test_favour_for_a_system_is_reported_and_undone(trial):
    frames, qrels, after = trial
    fair = flipped(qrels, 0.03)
    darling = after(0, fair)[0].systems.index[-1]
    liked = frames[darling].groupby("query_id").head(10)[::2].assign(relevance=1)
    partial = pd.concat([fair, liked[fair.columns]]).drop_duplicates(IDS, keep="last")
    before, (ranking, _) = after(0, partial)[0], after(4, partial)
    assert before.systems["rank"][darling] <= 5 < 12 < ranking.systems["rank"][darling]
    most = ranking.favour.iloc[0]
    assert (most["system"], most["lower"] > 0.15) == (darling, True)
    unbiased = after(2, fair)[0].favour
    assert ((unbiased["lower"] < 0) & (unbiased["upper"] > 0)).mean() >= 0.8


def test_suggestions_go_where_judges_disagree(rank, trial):
    frames, qrels, _ = trial
    one, other = flipped(qrels, 0.05, seed=1), flipped(qrels, 0.05, seed=2)
    disputed = one[one["relevance"] != other["relevance"]][IDS]
    informed = rank(frames, noisy_qrels=[one, other]).suggest(20).merge(disputed)
    assert len(informed) > 1.5 * len(rank(frames).suggest(20).merge(disputed))


@pytest.mark.parametrize("measure", ["nDCG@2", "P@2", "RR@2"])
def test_suggestions_stay_above_the_measures_cutoff(rank, collection, measure):
    top = pd.concat(run.groupby("query_id").head(2) for run in collection.runs.values())[IDS]
    asked = rank(collection.runs, measure=measure).suggest(3)
    assert len(asked.merge(top.drop_duplicates())) == len(asked) == 18


def test_ndcg_takes_the_judges_grades_into_account(rank):
    runs = {"high": {"1": {"a": 2, "b": 1, "c": 0}}, "low": {"1": {"b": 2, "a": 1, "c": 0}}}
    ranking = rank(runs, noisy_qrels={"1": {"a": 3, "b": 1, "c": 0}}, measure="nDCG@1")
    assert ranking.systems["score"]["high"] > 1.3 * ranking.systems["score"]["low"]


def test_every_way_to_give_the_same_judges_gives_the_same_scores(rank, collection, tmp_path):
    a, b = (flipped(collection.qrels, 0.1, seed) for seed in (1, 2))
    paths = [write_qrels(a, tmp_path / "a.txt"), tmp_path / "b.csv"]
    b[::-1].to_csv(paths[1], index=False)
    (tmp_path / "README.md").write_text("Two judges.")
    nested = {q: dict(zip(t["doc_id"], t["relevance"], strict=True)) for q, t in a.groupby(IDS[0])}
    expected = rank(collection.runs, noisy_qrels=[a, b]).topic_scores
    for given in (tmp_path, paths[::-1], {"b": b, "a": nested}):
        ranking = rank(collection.runs, noisy_qrels=given)
        assert_frame_equal(ranking.topic_scores, expected)
        assert ranking.trust.index.tolist() == ["a", "b"]


@pytest.mark.parametrize("words", [False, True])
def test_a_crowd_fit_gives_its_expected_grades(rank, collection, tmp_path, words):
    scale = ["no", "yes"] if words else [0, 1]
    labels = pd.concat(flipped(collection.qrels, 0.2, w).assign(worker=w) for w in range(3))
    labels["relevance"] = labels["relevance"].map(dict(enumerate(scale)))
    ratings = cg.read_ratings(labels, item=IDS, label="relevance", scale=scale)
    items = cg.fit(ratings, model="ds-em").items
    (folder := tmp_path / "crowd").mkdir()
    write_csv(items.reset_index(), folder / "items.csv")
    (folder / "fit.nc").touch()

    probability = items[f"p_{scale[1]}"][collection.qrels[IDS].agg(":".join, axis=1)].to_numpy()
    expected = rank(collection.runs, noisy_qrels=collection.qrels.assign(relevance=probability))
    for given in (items, folder / "items.csv", folder):
        ranking = rank(collection.runs, noisy_qrels=given)
        assert_frame_equal(ranking.topic_scores, expected.topic_scores, atol=1e-6)
        assert len(ranking.notes) == len(expected.notes)
    assert ranking.trust.index.tolist() == ["crowd"]


@pytest.mark.parametrize(("low", "high"), [(0, 100), (0, 10), (1, 5), (-1, 1), (-8, 8), (-25, 0)])
def test_the_ends_of_a_scale_do_not_matter(rank, collection, low, high):
    runs, qrels = collection
    noise = np.random.default_rng(0).integers(0, 3, len(qrels)) / 5
    probability = abs(qrels["relevance"] - noise)
    expected = rank(runs, noisy_qrels=qrels.assign(relevance=probability))
    ranking = rank(runs, noisy_qrels=qrels.assign(relevance=low + (high - low) * probability))
    assert_frame_equal(ranking.topic_scores, expected.topic_scores, atol=1e-6)
    assert f"relevant from {(low + high) / 2:g}, the middle" in ranking.notes[-2]


@pytest.mark.parametrize("cut", [20, 50, 80])
def test_people_show_where_relevance_starts_on_0_to_100(trial, cut):
    _, qrels, after = trial
    rng = np.random.default_rng(0)
    no, yes = rng.integers(0, cut, len(qrels)), rng.integers(cut, 101, len(qrels))
    ranking, tau = after(1, qrels.assign(relevance=np.where(qrels["relevance"], yes, no)))
    (note,) = (note for note in ranking.notes if "relevant from" in note)
    assert float(note.split("relevant from ")[1].split(",")[0]) == pytest.approx(cut, abs=3)
    assert tau > 0.85


def test_grades_stay_grades_beside_a_stray_or_with_people_on_the_same_long_scale(rank, trial):
    frames, qrels, _ = trial
    graded = qrels["relevance"] * (1 + qrels.index % 3)
    stray = rank(frames, noisy_qrels=qrels.assign(relevance=graded.mask(qrels.index == 0, 10)))
    long = qrels.assign(relevance=graded * 30)
    shared = rank(frames, long[::5], noisy_qrels=long, relevant_from=20)
    assert not any("relevant from" in note for note in stray.notes + shared.notes)


def test_rare_relevance_keeps_the_top_of_its_scale(rank, trial):
    frames, qrels, _ = trial
    scores = np.where(qrels.index % 300 == 0, 100, qrels.index % 10)
    ranking = rank(frames, noisy_qrels=qrels.assign(relevance=scores))
    assert any("relevant from 50," in note for note in ranking.notes)


@pytest.mark.parametrize("top", [1, 100])
def test_minus_one_is_no_label(rank, collection, top):
    runs, qrels = collection
    labels = qrels.assign(relevance=qrels["relevance"] * top)
    marked = labels.assign(relevance=labels["relevance"].where(labels.index % 2 == 0, -1))
    expected = rank(runs, noisy_qrels=labels[labels.index % 2 == 0]).topic_scores
    assert_frame_equal(rank(runs, noisy_qrels=marked).topic_scores, expected)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda q: q.assign(relevance=1), "left out: every label is 1"),
        (lambda q: q.eval("relevance = 1 + 4 * relevance"), "taken to mean relevant from 3"),
        (lambda q: pd.concat([q, q[:2]]), "2 documents more than once"),
        (lambda q: q.assign(relevance=q["relevance"][1:]), "row 1: blank relevance"),
        (lambda q: q.replace({"query_id": {"q1": "q01"}}), "are in no run"),
    ],
)
def test_oddities_are_noted(rank, collection, change, note):
    known = collection.qrels.merge(pseudo.read_runs(collection.runs).identify())
    assert note in rank(collection.runs, noisy_qrels=change(known)).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no labels in"),
        ("q1 0 d1 1\nq1 0 d2\n", "line 2: expected 4 fields"),
        ("q1 0 d1 inf\n", "line 1: the relevance inf is not a grade"),
        ("7 0 x 1\n", r"No document of .* \('7:x'\) is in the runs"),
        ("item,grade,expected\nd1,1,0.9\n", "item is query_id:doc_id"),
        ("item,grade,expected\nq1:d1,1,0.9\nq1:d2,1,high\n", "3: expected an item.*'high'"),
    ],
)
def test_bad_files_are_refused(rank, collection, tmp_path, content, message):
    (tmp_path / "judge").write_text(content)
    with pytest.raises(InputError, match=message):
        rank(collection.runs, noisy_qrels=tmp_path / "judge")


def test_bad_sets_of_sources_are_refused(rank, collection, tmp_path):
    runs, qrels = collection
    with pytest.raises(InputError, match="holds no noisy qrels"):
        rank(runs, noisy_qrels=tmp_path)
    with pytest.raises(InputError, match="named 'a'"):
        rank(runs, noisy_qrels=[write_qrels(qrels, tmp_path / n) for n in ("a.txt", "a.qrels")])
    with pytest.raises(InputError, match="Combine them"):
        rank(runs, noisy_qrels=[qrels] * (noisy_qrels.MAX_SOURCES + 1))
    with pytest.raises(InputError, match="cannot weigh noisy qrels"):
        rank(runs, noisy_qrels=qrels, method="em")


def test_an_empty_table_of_items_is_called_that(rank, collection, tmp_path):
    (tmp_path / "items.csv").write_text("item,grade,expected\n")
    with pytest.raises(InputError, match="has no rows below its header"):
        rank(collection.runs, noisy_qrels=tmp_path / "items.csv")
