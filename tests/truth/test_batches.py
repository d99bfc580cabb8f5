"""Items with the very same raters are drawn together, and keep their own probabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crowdgrade as cg
from crowdgrade.inference import batches
from crowdgrade.inference.batches import CORRELATION, CopulaUniforms, find_batches


def ratings_by(raters_of_items):
    rows = [
        (i, rater, (i + j) % 3)
        for i, raters in enumerate(raters_of_items)
        for j, rater in enumerate(raters)
    ]
    return cg.read_ratings(pd.DataFrame(rows, columns=["item", "worker", "label"]))


def test_a_batch_has_the_very_same_raters_and_is_not_a_standing_panel():
    batch = find_batches(ratings_by(["ab", "ba", "abc", "cd", "dc", "cd", "a", *["xyz"] * 101]))
    assert {batch[0], batch[3]} == {0, 1}
    assert batch.tolist() == [*[batch[0]] * 2, -1, *[batch[3]] * 3, *[-1] * 102]


def test_anonymous_raters_make_no_batches():
    votes = cg.read_ratings(pd.DataFrame({"item": ["a", "b"], "label": [[1, 2], [2, 3]]}))
    assert find_batches(votes).tolist() == [-1, -1]


def test_the_lots_are_uniform_with_the_correlations_of_centred_effects():
    batch, n = np.array([0, 0, 0, 1, 1, 2, 2, -1]), 200_000
    uniforms = CopulaUniforms(batch, n, np.random.default_rng(0)).draw(slice(None)).astype(float)
    assert min(stats.kstest(row, "uniform").pvalue for row in uniforms) > 1e-3
    member = (batch[:, None] == np.arange(3)) * 1.0
    member[:-1] -= member[:-1].mean(axis=0)
    exact = CORRELATION * member @ member.T
    np.fill_diagonal(exact, 1)
    seen = np.corrcoef(stats.norm.ppf(uniforms.clip(1e-7, 1 - 1e-7)))
    assert seen == pytest.approx(exact, abs=4 / np.sqrt(n))


def test_a_rater_of_one_batch_is_less_sure_and_the_items_are_not(monkeypatch):
    rng = np.random.default_rng(0)
    item = np.arange(600).repeat(3)
    label = np.rint(rng.uniform(0, 4, 600)[item] + rng.normal(0, 0.7, len(item))).clip(0, 4)
    worker = item // 60 * 3 + np.tile(np.arange(3), 600)
    labels = pd.DataFrame({"item": item, "worker": worker, "label": label.astype(int)})

    def fitted():
        fit = cg.fit(labels, draws=100, tune=30, random_seed=0, progressbar=False)
        width = fit.workers.eval("relative_bias_upper - relative_bias_lower").mean()
        return fit.probabilities, width

    together = fitted()
    monkeypatch.setattr(batches, "CORRELATION", 0.0)
    apart = fitted()
    pd.testing.assert_frame_equal(together[0], apart[0])
    assert together[1] > 1.1 * apart[1]
