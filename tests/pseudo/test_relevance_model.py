from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from crowdgrade.pseudo.levels import GradeLevels
from crowdgrade.pseudo.logistic import Observations, fit_logistic, spread_by_topic


def simulate(sizes, n_scaled, scale, offset=0.0, seed=0):
    """Rows from the declared model, with 2 fixed shared features and 3 local ones."""
    rng = np.random.default_rng(seed)
    topic = np.repeat(np.arange(len(sizes)), sizes)
    shared = sparse.csr_array(rng.normal(0, 0.5, (len(topic), 2 + n_scaled)))
    local = sparse.csr_array(rng.normal(0, 0.5, (len(topic), 3)))
    design = sparse.hstack([shared, spread_by_topic(local, topic, len(sizes))]).toarray()
    truth = rng.normal(size=design.shape[1])
    truth[2 : 2 + n_scaled] *= scale
    outcome = rng.random(len(topic)) < expit(design @ truth)
    offsets = np.full(len(topic), offset)
    return Observations(outcome, offsets, topic, shared, local, len(sizes), n_scaled), design


def flat(coefficients):
    return np.concatenate([coefficients.shared, coefficients.local.ravel()])


@pytest.mark.parametrize("offset", [0.0, -14.0])
def test_the_posterior_is_the_dense_laplace_approximation(offset):
    rows, design = simulate([2, 0, 30, 7], 3, 1, offset)  # one topic is empty, and one is narrow
    posterior = fit_logistic(rows)
    mode, prior = flat(posterior.mode), np.ones(design.shape[1])
    prior[2:5] = posterior.scale**-2
    probability = expit(offset + design @ mode)
    assert_allclose(design.T @ (rows.outcome - probability), prior * mode, atol=1e-3)

    n = 4000
    draws = np.array([flat(c) for c in islice(posterior.draws(np.random.default_rng(0)), n)])
    precision = np.diag(prior) + (design.T * probability * (1 - probability)) @ design
    white = (draws - mode) @ np.linalg.cholesky(precision)
    assert_allclose(white.mean(axis=0), 0, atol=4 / np.sqrt(n))
    assert_allclose(np.cov(white.T), np.eye(len(mode)), atol=4 * np.sqrt(2 / n))


@pytest.mark.parametrize("scale", [0.3, 1.5])
def test_the_scale_is_learned(scale):
    rows, _ = simulate([150] * 20, 40, scale)
    assert fit_logistic(rows).scale == pytest.approx(scale, rel=0.3)


@pytest.mark.parametrize("relevant_from", [1, 2, 3, 4])
def test_the_ladders_questions_and_its_chances_describe_one_distribution(relevant_from):
    grades = np.arange(5.0)
    levels = GradeLevels.of(grades, relevant_from)
    yes = np.random.default_rng(0).random(5)  # by step, from 1
    which, step, answer = levels.outcomes(grades)
    likelihood = np.exp(np.bincount(which, np.log(np.where(answer, yes[step], 1 - yes[step]))))
    at_least = levels.at_least(yes[[levels.cut]], [yes[[s]] for s in levels.side_steps])
    assert_allclose(likelihood, -np.diff([1, *at_least.ravel(), 0]))
    assert likelihood[relevant_from:].sum() == pytest.approx(yes[levels.cut])


def test_a_fine_scale_is_binned_and_a_missing_side_is_supplied():
    assert GradeLevels.of(np.arange(101.0), 1).gains.tolist() == [0, 12.5, 37, 62, 87.5]
    assert GradeLevels.of(np.array([-1.0]), 2).gains.tolist() == [0, 2]
    assert GradeLevels.of(np.array([3.0]), 2).gains.tolist() == [0, 3]
