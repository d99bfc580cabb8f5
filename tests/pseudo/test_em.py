import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from crowdgrade import InputError
from crowdgrade.pseudo import run_em

seeds = st.integers(0, 10_000)


def random_scores(seed, n_documents=60, n_systems=6, density=0.4):
    rng = np.random.default_rng(seed)
    shape = (n_documents, n_systems)
    scores = rng.random(shape) * (rng.random(shape) < density)
    scores[0] = 1
    return scores / np.linalg.norm(scores, axis=0)


def losses(scores, weights):
    return ((scores - (scores @ weights)[:, None]) ** 2).sum(axis=0)  # eq. 4


@given(seeds, st.integers(2, 9))
def test_the_loss_form_equals_power_iteration_step_for_step(seed, n_systems):
    scores = random_scores(seed, n_systems=n_systems)
    result = run_em(scores)
    weights = np.full(n_systems, 1 / n_systems)
    for step in result.history:
        assert_allclose(step, weights, atol=1e-12)
        ceiling = np.sum((scores @ weights) ** 2) + 1  # eq. 7
        weights = ceiling - losses(scores, weights)
        weights /= weights.sum()  # eq. 6
    assert_allclose(result.judgments, scores @ result.weights)
    assert_allclose(result.losses, losses(scores, result.weights))


@pytest.mark.parametrize("density", [0.01, 0.4])
@given(seed=seeds)
def test_the_limit_is_the_dominant_eigenvector(seed, density):
    scores = random_scores(seed, n_documents=300, density=density)
    values, vectors = np.linalg.eigh(scores.T @ scores)
    result = run_em(scores)
    assert result.converged
    assert_allclose(result.weights, vectors[:, -1] / vectors[:, -1].sum(), atol=1e-10)
    assert result.predicted_rate == pytest.approx(values[-2] / values[-1])


@given(seeds)
def test_the_observed_rate_matches_the_prediction(seed):
    scores = random_scores(seed)
    scores[30:, :4] = scores[1:30, 4:] = 0  # two camps, so that λ2 stands clear of λ3
    result = run_em(scores)
    assert result.observed_rate == pytest.approx(result.predicted_rate, rel=0.01)


def test_containers_and_column_scales_do_not_matter():
    scores = random_scores(0)
    stored = sparse.csr_array(scores * 3)
    for same in (stored, pd.DataFrame(scores), scores.tolist(), scores * np.logspace(-200, 200, 6)):
        assert_allclose(run_em(same).weights, run_em(scores).weights)
    assert_allclose(stored.toarray(), scores * 3)


def test_an_empty_system_has_no_weight_and_no_effect():
    scores = random_scores(0)
    padded = run_em(np.column_stack([scores, np.zeros(len(scores))]))
    assert_allclose(padded.weights, [*run_em(scores).weights, 0])


def test_a_single_system_agrees_with_itself():
    result = run_em([[3.0], [4.0]])
    assert_allclose(result.judgments, [0.6, 0.8])
    assert (result.weights.tolist(), result.predicted_rate, result.observed_rate) == ([1], 0, 0)
    assert "single system" in result.notes[0]


def test_a_tied_dominant_eigenvalue_is_reported():
    result = run_em(np.eye(3))
    assert_allclose(result.weights, 1 / 3)
    assert "tied" in result.notes[0]


def test_stopping_early_is_reported():
    result = run_em(random_scores(0), max_steps=2)
    assert not result.converged
    assert "not converged after 2 steps" in result.notes[0]


def test_judgments_replace_pseudo_judgments_and_move_weight_to_who_was_right():
    scores = np.array([[1, 1, 0], [1, 1, 0], [1, 1, 1], [0, 0, 1], [0, 0, 1]])
    steered = run_em(scores, [0, np.nan, np.nan, 1, np.nan])
    assert run_em(scores).weights.argmin() == steered.weights.argmax() == 2
    assert (steered.judgments[0], steered.judgments[3]) == (0, pytest.approx(3**-0.5))
    assert steered.observed_rate == pytest.approx(steered.predicted_rate, rel=0.01)


def test_nothing_relevant_leaves_equal_weights():
    assert_allclose(run_em(random_scores(0), np.zeros(60)).weights, 1 / 6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [3, -1]],), r"\[1, 1\] is -1.*none negative"),
        (([[1, np.nan]],), "finite"),
        (([[0, 0]],), "Every score is 0"),
        (([1, 2],), "row for each document"),
        (([["a"]],), "cannot be read"),
        ((np.ones((1, 2001)),), "At most 2,000"),
        (([[1], [2]], [2, 0]), "each 1, 0, or NaN"),
    ],
)
def test_unusable_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        run_em(*arguments)


def test_the_plot_shows_the_steps_and_the_predicted_slope():
    result = run_em(random_scores(0))
    observed, predicted = (line.get_ydata() for line in result.plot().axes[0].lines)
    assert_allclose(observed, result.step_sizes)
    assert_allclose(predicted[1:] / predicted[:-1], result.predicted_rate)
    assert "already" in run_em(np.eye(2)).plot().axes[0].texts[0].get_text()
