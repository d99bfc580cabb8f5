from itertools import permutations, product

import ir_measures
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from crowdgrade import InputError, pseudo
from crowdgrade.pseudo.measures import Judgments, Measure, WholeGradeScorer, score_topics
from crowdgrade.pseudo.qrels import read_qrels
from crowdgrade.pseudo.selection import leverage

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ir_measures")

documents = st.sampled_from(["7", "007", "10", "a", "B", "d#1", "é", "z"])
# The last two scores tie in single precision, as they do in trec_eval.
scores = st.sampled_from([-2.5, 0.0, 1e-3, 4.0, 1.00000001, 1.00000002])
results = st.dictionaries(documents, scores, min_size=1)
grades = st.dictionaries(documents, st.integers(-1, 3), min_size=1).filter(
    lambda judged: max(judged.values()) >= 0
)


def by_topic(strategy):
    return st.fixed_dictionaries({"1": strategy, "2": strategy})


@pytest.mark.parametrize(
    ("ours", "theirs", "relevant_from"),
    [
        *[(name, name, 1) for name in ("AP", "AP@3", "nDCG", "nDCG@3", "P@5", "RR")],
        ("map", "AP(rel=2)", 2),
        ("p@2", "P(rel=2)@2", 2),
        ("ndcg@4", "nDCG@4", 2),
    ],
)
@given(run=by_topic(results), qrels=by_topic(grades))
def test_ordinary_qrels_give_trec_evals_values(rank, ours, theirs, relevant_from, run, qrels):
    settings = {"measure": ours, "method": "judged", "relevant_from": relevant_from}
    table = rank({"run": run}, qrels, **settings).topic_scores
    metrics = list(
        ir_measures.pytrec_eval.iter_calc([ir_measures.parse_measure(theirs)], qrels, run)
    )
    assert table.loc["run"].to_dict() == pytest.approx({m.query_id: m.value for m in metrics})


@pytest.mark.parametrize("method", ["auto", "em"])
def test_every_method_gives_the_true_score_once_all_is_judged(rank, collection, method):
    expected = {
        name: ir_measures.calc_aggregate([ir_measures.AP], collection.qrels, run)[ir_measures.AP]
        for name, run in collection.runs.items()
    }
    assert rank(*collection, method=method).systems["score"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["AP", "P@3", "RR", "RR@2"])
@given(marginals=st.lists(st.floats(0.01, 1), min_size=4, max_size=4))
def test_fractional_measures_are_expectations_over_every_outcome(name, marginals):
    runs = pseudo.read_runs({"run": {"1": {"a": 2, "b": 4, "c": 1, "d": 3}}})

    def numerator(relevance):
        judgments = Judgments(runs.candidate_topic, relevance, relevance)
        value = score_topics(runs, judgments, Measure.parse(name)).item()
        return value * relevance.sum() if name == "AP" else value

    marginals = np.array(marginals)
    outcomes = np.array(list(product([0.0, 1.0], repeat=4)))
    probability = np.where(outcomes, marginals, 1 - marginals).prod(axis=1)
    assert numerator(marginals) == pytest.approx(probability @ [numerator(o) for o in outcomes])


@pytest.mark.parametrize("name", ["AP", "AP@2", "P@2", "RR", "RR@2", "nDCG@2"])
def test_leverage_is_the_variance_of_the_measures_numerical_derivative(name):
    runs, measure = pseudo.read_runs(pseudo.simulate_runs(4, 2, depth=3).runs), Measure.parse(name)
    relevance = np.random.default_rng(0).random(runs.n_candidates)

    def judgments(values):  # with nDCG's ideal ranking held fixed
        return Judgments(runs.candidate_topic, values, values, {1.0: np.array([1.5, 3])})

    def total(values):
        return score_topics(runs, judgments(values), measure).sum(axis=1)

    steps = 1e-6 * np.eye(runs.n_candidates)
    slopes = [(total(relevance + step) - total(relevance - step)) / 2e-6 for step in steps]
    assert_allclose(
        leverage(runs, judgments(relevance), measure), np.var(slopes, axis=1), rtol=1e-5, atol=1e-9
    )


@pytest.mark.parametrize("name", ["AP", "AP@3", "nDCG", "nDCG@3", "P@5", "RR"])
def test_the_scorer_of_draws_agrees_with_the_judged_method(rank, collection, name):
    runs, rng = pseudo.read_runs(collection.runs), np.random.default_rng(0)
    graded = collection.qrels.assign(relevance=rng.choice([-2, 0, 1, 2, 3], len(collection.qrels)))
    qrels = read_qrels(graded, runs, 2, [])
    assert len(qrels.unretrieved)
    expected = rank(runs, graded, measure=name, method="judged", relevant_from=2).topic_scores
    assert_allclose(WholeGradeScorer(runs, qrels, Measure.parse(name))(qrels.grade), expected)
    modelled = rank(runs, graded, measure=name, relevant_from=2).topic_scores
    assert_allclose(modelled, expected)


@pytest.mark.parametrize("name", ["P", "P@0", "bpref", "nDCG@ten", None])
def test_unknown_measures_are_refused(name):
    with pytest.raises(InputError, match="Unknown measure"):
        Measure.parse(name)


def test_tau_ap_counts_a_swap_at_the_top_for_more():
    truth, top_swap, bottom_swap = [4, 3, 2, 1], [3, 4, 2, 1], [4, 3, 1, 2]
    assert pseudo.kendall_tau(top_swap, truth) == pytest.approx(2 / 3)
    assert pseudo.kendall_tau(bottom_swap, truth) == pytest.approx(2 / 3)
    assert pseudo.tau_ap(top_swap, truth) == pytest.approx(2 / 3 * (0 + 1 + 1) - 1)
    assert pseudo.tau_ap(bottom_swap, truth) == pytest.approx(2 / 3 * (1 + 1 + 2 / 3) - 1)
    assert (pseudo.tau_ap(truth, truth), pseudo.tau_ap(truth[::-1], truth)) == (1, -1)


@given(st.lists(st.integers(0, 2), min_size=4, max_size=4), st.permutations(range(4)))
def test_tau_ap_averages_over_the_ways_to_break_ties(tied, strict):
    broken = [tied + np.array(nudge) / 10 for nudge in permutations(range(4))]
    assert pseudo.tau_ap(tied, strict) == pytest.approx(
        np.mean([pseudo.tau_ap(scores, strict) for scores in broken])
    )
    assert pseudo.tau_ap(strict, tied) == pytest.approx(
        np.mean([pseudo.tau_ap(strict, scores) for scores in broken])
    )


def test_named_scores_are_matched_by_name():
    scores = pd.Series({"a": 1.0, "b": 2.0, "c": 3.0})
    assert pseudo.kendall_tau(scores, scores[::-1]) == pytest.approx(1)
    with pytest.raises(InputError, match="Only one ranking has 'c'"):
        pseudo.tau_ap(scores, scores[:2])
    with pytest.raises(InputError, match="same two or more systems"):
        pseudo.tau_ap([1, 2], [1, 2, 3])
