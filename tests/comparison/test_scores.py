import numpy as np
import pytest

import crowdgrade as cg
from crowdgrade.comparison.scores import item_scores
from crowdgrade.models.decisions import GRADE_RULES, answer_shares, choose_grades


@pytest.mark.parametrize(("rule", "distance"), [("mode", 3), ("median", 1), ("mean", 2)])
def test_scores_match_a_worked_example(rule, distance):
    scores = item_scores(np.array([[0.45, 0.0, 0.3, 0.25]]), np.array([3]), rule)
    assert scores.iloc[0].to_dict() == pytest.approx(
        {
            "error": 1,
            "absolute": distance,
            "squared": distance**2,
            "brier": 0.45**2 + 0.3**2 + 0.75**2,
            "rps": 0.45**2 + 0.45**2 + 0.75**2,
        }
    )


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("mode", [1 / 2, 3 / 2, 9 / 2]), ("median", [3 / 4, 3 / 2, 7 / 2]), ("mean", [1, 1.5, 2.5])],
)
def test_ties_are_split_evenly(rule, expected):
    scores = item_scores(np.array([[0.5, 0, 0, 0.5]]), np.array([0]), rule)
    assert scores.loc[0, ["error", "absolute", "squared"]].tolist() == pytest.approx(expected)


def test_a_sure_answer_scores_its_distance():
    scores = item_scores(np.eye(4), np.ones(4, dtype=int), "mode")
    assert scores["rps"].tolist() == scores["absolute"].tolist() == [1, 0, 1, 2]
    assert scores["brier"].tolist() == [2, 0, 2, 2]


@pytest.mark.parametrize("rule", GRADE_RULES)
def test_the_reported_grade_is_among_those_scored(rule):
    votes = np.random.default_rng(0).multinomial(4, np.full(5, 0.2), size=300) / 4
    shares = answer_shares(votes, rule)
    assert (shares[np.arange(300), choose_grades(votes, rule)] > 0).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("gold", [[0, -1], [0, 2], [0]])
def test_gold_must_be_on_the_scale_for_every_item(gold):
    with pytest.raises(cg.InputError, match="one gold position"):
        item_scores(np.eye(2), np.array(gold), "mode")
