from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from crowdgrade import simulate
from crowdgrade.data.ratings import keep_labels
from crowdgrade.methods.baselines.minimax_entropy import choose_strength, penalties
from crowdgrade.methods.baselines.minimax_objective import expected_loss, label_log_likelihood


def problem(n_grades, seed):
    ratings = simulate(4, 3, labels_per_item=3, scale=n_grades, random_seed=seed).ratings
    rng = np.random.default_rng(seed)
    return ratings, rng.normal(size=(7, 4 * (n_grades - 1))), rng.dirichlet(np.ones(n_grades), 4)


@given(st.integers(2, 5), st.integers(0, 1000))
def test_likelihood_follows_its_definition(n_grades, seed):
    ratings, effects, probabilities = problem(n_grades, seed)
    by_side = effects.reshape(7, -1, 2, 2)
    tables = np.zeros((7, n_grades, n_grades))
    for boundary, grade, label in product(range(n_grades - 1), range(n_grades), range(n_grades)):
        tables[:, grade, label] += by_side[
            :, boundary, int(grade > boundary), int(label > boundary)
        ]
    rows = log_softmax(tables[ratings.worker_codes] + tables[3 + ratings.item_codes], axis=-1)
    expected = rows[np.arange(len(ratings)), :, ratings.grade_codes]

    np.testing.assert_allclose(label_log_likelihood(effects, ratings), expected, atol=1e-12)
    loss, _ = expected_loss(effects, ratings, probabilities)
    np.testing.assert_allclose(loss, -(probabilities[ratings.item_codes] * expected).sum())


@given(st.integers(2, 5), st.integers(0, 1000))
def test_gradient_matches_finite_differences(n_grades, seed):
    ratings, effects, probabilities = problem(n_grades, seed)
    probabilities[0] = np.eye(n_grades)[0]
    steps = 1e-6 * np.eye(effects.size).reshape(-1, *effects.shape)
    up, down = (
        np.array([expected_loss(point, ratings, probabilities)[0] for point in points])
        for points in (effects + steps, effects - steps)
    )
    _, gradient = expected_loss(effects, ratings, probabilities)
    np.testing.assert_allclose(gradient.ravel(), (up - down) / 2e-6, atol=1e-6)


def test_penalties_count_only_items_and_workers_with_labels():
    ratings = simulate(12, 4, labels_per_item=4, scale=4).ratings
    assert penalties(ratings, 0.5) == (8, 8 * 12 / 4)
    assert penalties(keep_labels(ratings, ratings.item_codes < 6), 0.5) == (8, 8 * 6 / 4)


def test_cross_validation_penalises_noise_more_than_skill(make_ratings):
    rng = np.random.default_rng(0)
    noise = make_ratings([(i, j, rng.integers(3)) for i in range(60) for j in range(8)], 3)
    skill = simulate(60, 8, scale=3, mix={"expert": 1}).ratings
    no_gold = np.full(60, -1)
    assert choose_strength(noise, no_gold, rng) > choose_strength(skill, no_gold, rng)
