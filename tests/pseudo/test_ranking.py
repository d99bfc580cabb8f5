import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from crowdgrade import InputError, pseudo
from crowdgrade.pseudo.intervals import resample_topics, summarise_systems
from crowdgrade.pseudo.transforms import TRANSFORMS, score_matrix

results = st.dictionaries(st.sampled_from("abcde"), st.sampled_from([-1, 0, 2, np.inf]), min_size=1)
tiny_runs = st.dictionaries(
    st.sampled_from("xyz"), st.dictionaries(st.sampled_from("12"), results), max_size=2
)


def test_only_a_ranking_without_judgments_warns_of_consensus(rank, collection):
    with pytest.warns(UserWarning, match="consensus.*underrate an original system"):
        pseudo.rank_systems(collection.runs)
    assert rank(collection.runs, collection.qrels.query("relevance > 0").head(1)).notes == ()


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ("vote", [1, 1, 1, 1]),
        ("borda", [1, 2 / 3, 1 / 3, 1]),
        ("reciprocal-rank", [1, 1 / 2, 1 / 3, 1]),
        ("log-rank", [1, 1 / 2, np.log(4 / 3) / np.log(4), 1]),
        ("score", [1, 3 / 4, 0, 1]),
    ],
)
def test_transforms(transform, expected):
    runs = pseudo.read_runs({"s": {"1": {"a": -1, "b": -2, "c": -5}, "2": {"a": -3}}})
    assert_allclose(score_matrix(runs, transform).toarray().ravel(), expected)


def test_the_em_method_scores_by_the_papers_pseudo_judgments(rank, collection):
    ranking = rank(collection.runs, method="em", transform="vote")
    rows = pd.concat(collection.runs, names=["system"]).reset_index()
    plain = pseudo.run_em(pd.crosstab([rows["query_id"], rows["doc_id"]], rows["system"]))
    relevance = ranking.judgments.sort_values(["query_id", "doc_id"])["relevance"]
    assert_allclose(ranking.weights, plain.weights)
    assert_allclose(relevance, plain.judgments / plain.judgments.max())


@given(
    tiny_runs,
    st.dictionaries(st.sampled_from("abcf"), st.integers(-1, 2)),
    st.sampled_from(list(TRANSFORMS)),
    st.sampled_from(["auto", "em"]),
    st.sampled_from(["AP", "nDCG@2", "P@2", "RR"]),
)
def test_tiny_collections_give_sound_results(rank, runs, grades, transform, method, measure):
    runs = runs | {"base": {"1": {"a": 1}}}
    ranking = rank(runs, {"1": grades}, transform=transform, method=method, measure=measure)
    assert ranking.topic_scores.stack().between(0, 1 + 1e-12).all()
    assert ranking.judgments["relevance"].between(0, 1).all()
    assert ranking.weights.sum() == pytest.approx(1)
    unjudged = ranking.judgments.query("not judged")[["query_id", "doc_id"]]
    assert sorted(ranking.suggest(99).to_numpy().tolist()) == sorted(unjudged.to_numpy().tolist())


def test_the_order_of_the_input_does_not_matter(rank, collection):
    qrels = collection.qrels.sample(60, random_state=0)
    shuffled = {
        n: run.sample(frac=1, random_state=0) for n, run in reversed(collection.runs.items())
    }
    first, second = rank(collection.runs, qrels), rank(shuffled, qrels[::-1])
    assert_frame_equal(first.systems, second.systems, check_exact=True)
    assert_frame_equal(first.suggest(), second.suggest())
    assert not first.suggest().equals(first.suggest(random_seed=1))


def test_copies_of_a_run_sway_the_default_less_than_the_papers_em(rank, collection):
    copies = {f"copy-{n}": collection.runs["system-08"] for n in range(4)}

    def gain(method):
        scores = [
            rank(runs, method=method).topic_scores.mean(axis=1)
            for runs in (collection.runs, collection.runs | copies)
        ]
        before, after = (s["system-08"] / s[list(collection.runs)].mean() for s in scores)
        return after / before

    assert gain("auto") < gain("em")


def test_suggestions_never_repeat_a_judgment_but_may_repeat_a_skipped_one(rank, collection, judge):
    asked = rank(collection.runs).suggest(3)
    assert asked.groupby("query_id").size().tolist() == [3] * 6
    ranking = rank(collection.runs, judge(asked[1:], collection.qrels))
    assert ranking.judgments["judged"].sum() == 17
    assert_frame_equal(ranking.suggest(10_000).merge(asked), asked[:1])


@pytest.mark.parametrize("method", ["em", "judged"])
def test_suggestions_do_not_depend_on_the_method(rank, collection, method):
    qrels = collection.qrels.sample(60, random_state=0)
    expected = rank(collection.runs, qrels).suggest()
    assert_frame_equal(rank(collection.runs, qrels, method=method).suggest(), expected)


@pytest.mark.parametrize("n_systems", [15, 60])
def test_a_few_judgments_find_the_systems_that_consensus_underrates(rank, judge, n_systems):
    frames, qrels = pseudo.simulate_runs(n_systems, 20, depth=50, original=0.2)
    runs = pseudo.read_runs(frames)
    truth = rank(runs, qrels, method="judged").topic_scores.mean(axis=1)
    judged, taus = [], []
    for _ in range(4):
        ranking = rank(runs, judged)
        taus.append(pseudo.kendall_tau(ranking.topic_scores.mean(axis=1), truth))
        judged.append(judge(ranking.suggest(5), qrels))
    assert taus[0] < 0.5
    assert taus[-1] > 0.85
    assert ranking.systems.index[0].startswith("original")


def test_pseudo_qrels_keep_human_grades_and_the_expected_number_relevant(rank, collection):
    qrels = collection.qrels.sample(40, random_state=0).eval("relevance = 3 * relevance")
    ranking = rank(collection.runs, qrels, relevant_from=2)
    assert len(ranking.pseudo_qrels.merge(qrels)) == 40
    estimated = ranking.judgments.assign(grade=ranking.pseudo_qrels["relevance"]).query("~judged")
    for _, topic in estimated.groupby("query_id"):
        assert topic["grade"].is_monotonic_decreasing
        assert topic["grade"].sum() == 2 * round(topic["relevance"].sum())


def test_bootstrap_intervals_match_the_standard_error_and_pair_the_topics():
    base = np.random.default_rng(0).random(200)
    table = pd.DataFrame([base + 1e-3, base, base], index=list("abc"))
    summary = summarise_systems(
        resample_topics(table.to_numpy(), np.random.default_rng(0)), table.index
    )
    width = summary["score_upper"] - summary["score_lower"]
    assert_allclose(width, 2 * 1.645 * base.std() / np.sqrt(200), rtol=0.1)
    for column in ("rank", "rank_lower", "rank_upper"):
        assert summary[column].tolist() == [1, 2, 2]


def test_the_judged_method_leaves_out_unjudged_topics(rank, collection):
    ranking = rank(collection.runs, collection.qrels.query("query_id == 'q2'"), method="judged")
    assert ranking.topic_scores.columns.tolist() == ["q2"]
    assert "left out: 'q1', 'q3'" in ranking.notes[-1]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"method": "best"}, "Choose from auto, em, judged"),
        ({"method": "judged"}, "needs judgments"),
        ({"transform": "log"}, "Unknown transform"),
        ({"relevant_from": 0}, "1 or more"),
        ({"random_seed": 0.5}, "whole number"),
        ({"qrels": 3}, "Cannot read qrels"),
    ],
)
def test_bad_settings_are_refused(rank, collection, setting, message):
    with pytest.raises(InputError, match=message):
        rank(collection.runs, **setting)


def test_names_stay_text_in_the_plot(rank, collection):
    figure = rank({r"$\oops$": collection.runs["system-01"]}).plot()
    figure.draw_without_rendering()
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [r"$\oops$"]
    assert "underrated" in figure.get_suptitle()


def test_ranking_imports_neither_pymc_nor_numba():
    code = (
        "import sys, crowdgrade as cg; runs, qrels = cg.pseudo.simulate_runs(3, 2);"
        "cg.pseudo.rank_systems(runs, qrels[::9], noisy_qrels=qrels).outlook();"
        "print({'pymc', 'pytensor', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert output.strip() == b"set()"
