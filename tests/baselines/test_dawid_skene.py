import numpy as np
import pandas as pd
import pytest

from crowdgrade import simulate
from crowdgrade.methods.baselines import dawid_skene
from crowdgrade.methods.baselines.shared import vote_shares

pytestmark = pytest.mark.filterwarnings("ignore:::crowdkit.*")

RATINGS = simulate(600, 8, scale=4).ratings
NO_GOLD = np.full(600, -1)


def crowd_kit(n_steps):
    aggregation = pytest.importorskip("crowdkit.aggregation")
    codes = RATINGS.item_codes, RATINGS.worker_codes, RATINGS.grade_codes
    frame = pd.DataFrame(dict(zip(["task", "worker", "label"], codes, strict=True)))
    peer = aggregation.DawidSkene(n_iter=n_steps, tol=-np.inf)
    return peer.fit_predict_proba(frame).sort_index().sort_index(axis=1).to_numpy()


def test_steps_without_a_prior_equal_crowd_kit():
    answers, probabilities = dawid_skene.label_matrix(RATINGS), vote_shares(RATINGS)
    for _ in range(5):
        confusion = dawid_skene.estimate_confusion(answers.T @ probabilities, np.array(1e-10))
        probabilities = dawid_skene.posterior(answers, confusion, probabilities.mean(axis=0))
    np.testing.assert_allclose(probabilities, crowd_kit(5), atol=1e-7)


def test_the_prior_hardly_matters_with_many_labels():
    estimate = dawid_skene.fit(RATINGS, NO_GOLD, np.random.default_rng(0))
    assert (estimate.probabilities.argmax(axis=1) == crowd_kit(8).argmax(axis=1)).mean() > 0.97


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr(dawid_skene, "_MAX_STEPS", 1)
    assert not dawid_skene.fit(RATINGS, NO_GOLD, np.random.default_rng(0)).converged
