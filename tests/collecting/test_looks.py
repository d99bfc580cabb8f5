"""The test for repeated looks, on random walks whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from crowdgrade.data.level import Level
from crowdgrade.results.looks import LATER_ERROR, Looks, critical_values
from crowdgrade.storage.layout import Round

STUDIES = 100_000
QUANTILES = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
PAIR = np.array([0]), np.array([1])


def z_of_equal_systems(batches):
    steps = np.random.default_rng(0).normal(0, np.sqrt(batches), (STUDIES, len(batches)))
    return steps.cumsum(axis=1) / np.sqrt(np.cumsum(batches))


@pytest.mark.parametrize("tail", [0.05, 0.025])
def test_each_look_spends_its_share_of_the_error(tail):
    crossed = z_of_equal_systems(np.ones(40)) > critical_values(40, tail, LATER_ERROR)
    later = np.arange(40)
    assert np.maximum.accumulate(crossed, axis=1).mean(axis=0) == pytest.approx(
        tail * (1 + 0.4 * later / (later + 4)), abs=4 * np.sqrt(1.4 * tail / STUDIES)
    )


@pytest.mark.parametrize(("growth", "looks", "most"), [(1.25, 20, 0.16), (2, 8, 0.16)])
def test_batches_that_grow_add_little_more(growth, looks, most):
    z = np.abs(z_of_equal_systems(np.diff(growth ** np.arange(looks), prepend=0)))
    assert (z > critical_values(looks, 0.05, LATER_ERROR)).any(axis=1).mean() < most
    assert (z > 1.645).any(axis=1).mean() > 0.35


def rounds(z, ratings=None, judged=None):
    ratings = [[n, n] for n in range(1, len(z) + 1)] if ratings is None else ratings
    judged = np.zeros_like(ratings) if judged is None else judged
    means = (np.c_[x + QUANTILES, 0 * QUANTILES] for x in z)
    return Looks([*map(Round, means, np.array(ratings), np.array(judged), z)], Level())


@pytest.mark.parametrize(
    ("z", "passed"),
    [([1.7], True), ([1.6], False), ([1.6, 2.2], False), ([1.6, 2.4], True), ([1.7, 2.0], True)],
)
def test_a_first_look_is_a_single_study_and_a_call_need_not_be_made_twice(z, passed):
    assert rounds(z).passed(*PAIR).tolist() == [passed]


def test_only_a_round_that_could_change_the_answer_is_a_look():
    ratings = [[5, 0], [5, 5], [5, 5], [5, 9], [5, 9]]
    judged = [[50, 50], [50, 50], [50, 50], [50, 50], [80, 50]]
    looks = rounds([3, 0, 0, 0, 0], ratings, judged)
    assert looks.counts(*PAIR).ravel().tolist() == [0, 1, 1, 2, 3]
    assert looks.counts(*PAIR, "judged").ravel().tolist() == [1, 1, 1, 1, 2]
    assert not looks.passed(*PAIR).any()  # the lead was there only before people had rated both
