import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, softmax

import crowdgrade as cg
from crowdgrade.inference.collapsed import redraw_grades
from crowdgrade.inference.evidence import Evidence
from crowdgrade.inference.prediction import simulate_labels


@pytest.mark.parametrize("n_labels", [1, 10, 11, 400])
def test_a_grades_conditional_is_exact_however_many_labels_it_has(n_labels):
    rng = np.random.default_rng(n_labels)
    columns = {"worker": rng.integers(8, size=50 + n_labels), "item": [0] * 50 + [1] * n_labels}
    table = pd.DataFrame(columns).assign(label=rng.integers(3, size=50 + n_labels))
    evidence, grades = Evidence(cg.read_ratings(table)), np.array([1, 2])
    start = evidence.counts(grades) + 0.3
    counts, totals = start.transpose(0, 2, 1).reshape(-1, 3).copy(), start.sum(axis=2)
    state = (grades, evidence.labels, counts, np.ascontiguousarray(totals), np.ones((2, 3)))
    weights = redraw_grades(rng, *state, (0, 1, 2), 0.0, 1)

    given = np.array([evidence.counts(np.array([grades[0], k])) + 0.3 for k in range(3)])
    exact = gammaln(given).sum(axis=(1, 2, 3)) - gammaln(given.sum(axis=3)).sum(axis=(1, 2))
    np.testing.assert_allclose(weights / weights.sum(), softmax(exact), rtol=1e-8)


def test_simulated_labels_follow_each_workers_row_for_the_grade():
    rng, ratings = (
        np.random.default_rng(0),
        cg.simulate(6000, 4, labels_per_item=3, scale=3).ratings,
    )
    grades, confusion = rng.integers(3, size=6000), rng.dirichlet([3, 3, 3], (4, 3))
    counts = np.zeros(confusion.shape)
    cells = ratings.worker_codes, grades[ratings.item_codes]
    np.add.at(counts, (*cells, simulate_labels(rng, ratings, grades, confusion)), 1)
    expected = counts.sum(axis=2, keepdims=True) * confusion
    assert np.abs((counts - expected) / np.sqrt(expected * (1 - confusion))).max() < 4
