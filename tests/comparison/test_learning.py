"""Boundaries learned from gold minimise the paper's objective, and are scored on other items."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import crowdgrade as cg
from crowdgrade.comparison.learning import learn_votes, learning_curve
from crowdgrade.comparison.plot import plot_learning_curve
from crowdgrade.data.level import Level
from crowdgrade.data.tallies import label_matrix
from crowdgrade.models.crowd.boundaries import full_rank, rank1, sides

CROWD = cg.simulate(60, 5, labels_per_item=3, scale=3, random_seed=1)
COUNTS, GRADES = label_matrix(CROWD.ratings), CROWD.truth.to_numpy() - 1


def objective(votes, counts, signs):
    return votes @ votes + 2 * (1 - signs * (counts @ votes)).clip(0).sum()


def least(counts, signs):
    """Return the exact minimum, by the dual: a quadratic program within a box."""
    signed = signs[:, None] * counts

    def dual(x):
        votes = x @ signed / 2
        return votes @ votes - x.sum(), signed @ votes - 1

    box = [(0, 2)] * len(signs)
    return -minimize(dual, np.ones(len(signs)), jac=True, bounds=box, tol=1e-12).fun


def test_full_rank_votes_reach_the_minimum():
    votes = learn_votes(full_rank(CROWD.ratings), COUNTS, GRADES)
    for own, signs in zip(votes.T, sides(3)[GRADES].T, strict=True):
        best = least(COUNTS.toarray(), signs)
        # Rounding the hinge's corner adds at most 0.025 for each item at the margin.
        at_margin = (abs(1 - signs * (COUNTS @ own)) < 0.1).sum()
        assert best <= objective(own, COUNTS, signs) <= best + 0.025 * at_margin


def test_rank1_votes_have_rank_one_and_neither_factor_can_be_bettered():
    votes = learn_votes(rank1(CROWD.ratings), COUNTS, GRADES)
    counts = COUNTS.toarray().reshape(-1, 5, 3)
    for own, signs in zip(votes.T, sides(3)[GRADES].T, strict=True):
        weights, sizes, scores = np.linalg.svd(own.reshape(5, 3))
        assert sizes[1] < 1e-9 < sizes[0]
        at_margin = (abs(1 - signs * (COUNTS @ own)) < 0.1).sum()
        for design in (counts @ scores[0], weights[:, 0] @ counts):
            assert objective(own, COUNTS, signs) <= least(design, signs) + 0.025 * at_margin


@pytest.mark.parametrize("form", [rank1, full_rank])
def test_a_rater_who_was_not_seen_has_no_vote(form):
    unseen = np.flatnonzero(COUNTS[:, :3].sum(axis=1) == 0)
    votes = learn_votes(form(CROWD.ratings), COUNTS[unseen], GRADES[unseen])
    assert not votes[:3].any()
    assert votes[3:].any()


def curve_of(ratings, gold):
    return learning_curve(ratings, np.asarray(gold), np.random.default_rng(0), Level())


def test_no_item_is_graded_by_boundaries_that_saw_it():
    # Each rater has one item, so the weights could learn any gold by heart.
    rng = np.random.default_rng(0)
    labels = pd.DataFrame(
        {"item": range(50), "worker": range(50), "label": rng.integers(2, size=50)}
    )
    curve = curve_of(cg.read_ratings(labels), rng.integers(2, size=50))
    assert curve.index.tolist() == [10, 20, 40]
    assert (curve["labels_per_rater"] == 1).all()
    assert (curve[["rank1", "full-rank"]] == 0.5).all(axis=None)
    assert not curve["clear"].any()


def test_full_rank_overfits_raters_who_are_alike_and_less_as_their_labels_grow():
    crowd = cg.simulate(600, 12, labels_per_item=3, scale=4, mix={"expert": 1})
    curve = curve_of(crowd.ratings, crowd.truth - 1)
    assert curve.at[30, "lower"] > curve.at[480, "upper"] > 0
    assert curve.at[480, "labels_per_rater"] == 480 * 3 / 12
    assert plot_learning_curve(curve, Level())._repr_png_().startswith(b"\x89PNG")


def test_full_rank_wins_when_each_rater_has_an_offset():
    rng = np.random.default_rng(0)
    truth, item = rng.integers(4, size=300), np.arange(300).repeat(2)
    worker = rng.integers(6, size=len(item))
    label = (truth[item] + worker % 3 - 1).clip(0, 3)
    curve = curve_of(
        cg.read_ratings(pd.DataFrame({"item": item, "worker": worker, "label": label})), truth
    )
    assert curve.at[240, "upper"] < 0
    assert curve.at[240, "clear"]


def test_only_gold_items_count():
    assert curve_of(CROWD.ratings, np.where(np.arange(60) < 24, GRADES, -1)) is None
    curve = curve_of(CROWD.ratings, np.where(np.arange(60) < 25, GRADES, -1))
    assert curve.index.tolist() == [10, 20]
