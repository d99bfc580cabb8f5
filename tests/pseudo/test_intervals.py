from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from crowdgrade import InputError, pseudo


def test_intervals_hold_the_scores_over_all_topics_from_a_few_judgments_on_some(rank, judge):
    held = []
    for seed in range(8):
        frames, qrels = pseudo.simulate_runs(8, 120, depth=20, original=0.25, random_seed=seed)
        truth = rank(frames, qrels, method="judged").topic_scores.mean(axis=1)
        topics = qrels["query_id"].unique()[:20]
        runs = pseudo.read_runs({n: run[run["query_id"].isin(topics)] for n, run in frames.items()})
        ranking = rank(runs, judge(rank(runs).suggest(10), qrels))
        systems, pairs = ranking.systems.loc[truth.index], ranking.differences
        gap = pd.Series(truth[pairs["system"]].to_numpy() - truth[pairs["other"]].to_numpy())
        called = pairs["clear"]
        ranks = truth.rank(ascending=False).between(systems["rank_lower"], systems["rank_upper"])
        gaps = gap.between(pairs["lower"], pairs["upper"])
        held.append([ranks.mean(), gaps.mean(), called.mean(), (called & (gap < 0)).mean()])
    ranks, gaps, called, wrong = np.mean(held, axis=0)
    assert ranks >= 0.85
    assert 0.8 <= gaps <= 0.97
    assert called >= 0.3
    assert wrong <= 0.05 * called


def test_unjudged_documents_leave_doubt_even_on_a_single_topic(rank):
    runs, qrels = pseudo.simulate_runs(4, 1, depth=40)
    few, full = (rank(runs, given).systems for given in (qrels[::10], qrels))
    assert (few["score_upper"] - few["score_lower"]).min() > 0.05
    assert_allclose(full["score_upper"], full["score_lower"])


def test_with_everything_judged_only_the_topics_are_in_doubt(rank, collection):
    ours, plain = rank(*collection), rank(*collection, method="judged")
    assert_frame_equal(ours.systems, plain.systems)
    assert_frame_equal(ours.differences, plain.differences)
    outlook = ours.outlook()
    assert outlook[["expected_tau", "next_swapped", "next_moved"]].tolist() == [1, 0, 0]
    assert outlook["called_if_all_judged"] == plain.differences["clear"].mean() > 0
    with pytest.raises(InputError, match="no outlook"):
        plain.outlook()


def test_differences_follow_the_ranking_and_split_a_tie(rank, collection):
    ranking = rank(collection.runs | {"twin": collection.runs["system-01"]}, collection.qrels[::9])
    pairs, score = ranking.differences.set_index(["system", "other"]), ranking.systems["score"]
    assert len(pairs) == 9 * 8 / 2
    assert_allclose(pairs["difference"], [score[a] - score[b] for a, b in pairs.index], atol=1e-12)
    assert pairs["difference"].between(pairs["lower"], pairs["upper"]).all()
    assert pairs.loc["system-01", "twin"].tolist() == [
        0,
        0,
        0,
        0.5,
        False,
        "interval includes zero",
    ]
    assert ((pairs["lower"] > 0) == (pairs["p_better"] > 0.95))[pairs["p_better"] != 0.95].all()


@pytest.mark.parametrize("method", ["auto", "em"])
def test_the_consensus_alone_has_no_intervals_and_calls_nothing(rank, collection, method):
    ranking = rank(collection.runs, method=method)
    assert ranking.systems[["score_lower", "score_upper"]].isna().all(axis=None)
    assert ranking.differences[["lower", "upper"]].isna().all(axis=None)
    assert set(ranking.differences["reason"]) == {"no human ratings"}


def test_nothing_is_called_on_unchecked_labels_or_on_the_papers_point_estimates(rank, collection):
    unchecked = rank(collection.runs, noisy_qrels={"judge": collection.qrels}).differences
    assert (unchecked["lower"] > 0).any()
    assert set(unchecked["reason"]) == {"no human ratings"}
    by_em = rank(collection.runs, collection.qrels[::9], method="em").differences
    assert set(by_em["reason"]) == {"overconfident model"}


def test_a_single_system_has_no_pairs(rank, collection):
    ranking = rank({"only": collection.runs["system-01"]})
    assert ranking.differences.empty
    assert ranking.outlook().tolist() == [1, 0, 0, 0, 0]


def test_the_seed_moves_the_intervals_and_not_the_scores(rank, collection):
    first, second = (rank(collection.runs, collection.qrels[::9], random_seed=s) for s in (0, 1))
    assert first.systems["score"].equals(second.systems["score"])
    assert not first.systems["score_lower"].equals(second.systems["score_lower"])


def test_the_outlook_foresees_the_next_round_and_settles(rank, judge):
    frames, qrels = pseudo.simulate_runs(20, 10, depth=30, original=0.2)
    runs, judged, outlooks, scores = pseudo.read_runs(frames), [], [], []
    for _ in range(3):
        judged.append(judge(rank(runs, judged).suggest(5), qrels))
        ranking = rank(runs, judged)
        outlooks.append(ranking.outlook(5))
        scores.append(ranking.topic_scores.mean(axis=1))
    table, truth = pd.DataFrame(outlooks), rank(runs, qrels).topic_scores.mean(axis=1)
    taus = [pseudo.kendall_tau(score, truth) for score in scores]
    swaps = [(1 - pseudo.kendall_tau(a, b)) / 2 for a, b in pairwise(scores)]
    assert table["expected_tau"].mean() == pytest.approx(np.mean(taus), abs=0.1)
    assert table["next_swapped"][:-1].mean() == pytest.approx(np.mean(swaps), rel=0.6)
    assert table["expected_tau"].iloc[-1] > table["expected_tau"].iloc[0]
    assert table["next_moved"].iloc[-1] < table["next_moved"].iloc[0]
