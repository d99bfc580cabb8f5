from itertools import islice, product

import numpy as np
import pytest
from scipy.special import gammaln

from crowdgrade.methods.baselines import crowdsvm
from crowdgrade.methods.baselines.crowdsvm_kernels import Hinge

# Three items and two workers. Worker 0 gives item 1 two grades, and item 2 one grade twice.
LABELS = [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 0, 2), (1, 1, 2), (2, 0, 0), (2, 0, 0), (2, 1, 0)]


def exact_means(gold, hinge):
    """Sum over the grades, with the confusions integrated out and the weights on a grid."""
    axis = np.linspace(-6, 6, 161)
    weights = np.stack(np.meshgrid(axis, axis, indexing="ij")).reshape(2, -1)
    scores = np.zeros((3, 3, weights.shape[1]))
    for item, worker, label in LABELS:
        scores[item, label] += weights[worker]

    total, sums = 0.0, 0.0
    for truth in product(*(range(3) if grade < 0 else [grade] for grade in gold)):
        counts = np.tile(crowdsvm.confusion_prior(3), (2, 1, 1))
        for item, worker, label in LABELS:
            counts[worker, truth[item], label] += 1
        log_density = gammaln(counts).sum() - gammaln(counts.sum(axis=-1)).sum()
        log_density -= 0.5 * (weights**2).sum(axis=0)
        for item, grade in enumerate(truth):
            lead = scores[item, grade] - np.delete(scores[item], grade, axis=0).max(axis=0)
            log_density -= 2 * hinge.cost * np.maximum(0, hinge.margin - lead)
        density = np.exp(log_density)
        total += density.sum()
        grades = np.eye(3)[list(truth)].ravel() * density.sum()
        sums += np.concatenate([grades, weights @ density, weights**2 @ density])
    return sums / total


@pytest.mark.parametrize(
    ("gold", "hinge"), [([-1, -1, -1], Hinge(0.125, 3.0)), ([2, -1, -1], Hinge(0.5, 1.0))]
)
def test_sampler_matches_the_exact_posterior(gold, hinge, make_ratings):
    chain = crowdsvm.sweeps(
        make_ratings(LABELS, 3), np.array(gold), hinge, np.random.default_rng(0)
    )
    draws = [np.concatenate([p.ravel(), w, w**2]) for p, w in islice(chain, 100, 8100)]
    batches = np.reshape(draws, (40, 200, -1)).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    assert error.max() < 0.06
    difference = np.abs(batches.mean(axis=0) - exact_means(gold, hinge))
    np.testing.assert_array_less(difference, 4 * error + 1e-3)  # the last term is for the grid


@pytest.mark.parametrize(("n_items", "expected"), [(50, 1 / 4), (3000, 1 / 8), (10**6, 1 / 16)])
def test_the_cost_leaves_the_middle_only_on_evidence(n_items, expected):
    stability = np.array([0.85, 0.87, 0.86, 0.83, 0.82, 0.80])
    assert crowdsvm.steadiest_cost(stability, n_items) == expected
