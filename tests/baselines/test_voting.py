import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgrade.methods.registry import find_method


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("majority", [0, 0, 1, 3], [0.5, 0.25, 0, 0.25]),
        ("median", [0, 1, 3], [0, 1, 0, 0]),
        ("median", [0, 1, 2, 2], [0, 0.5, 0.5, 0]),
        ("median", [0, 2], [1 / 3, 1 / 3, 1 / 3, 0]),
        ("mean", [0, 0, 3], [0, 1, 0, 0]),
        ("mean", [0, 3], [0, 0.5, 0.5, 0]),
    ],
)
def test_worked_examples(name, labels, expected, make_ratings):
    ratings = make_ratings([(0, j, label) for j, label in enumerate(labels)], 4)
    np.testing.assert_array_equal(find_method(name).apply(None, ratings, None), [expected])


@pytest.mark.parametrize(("name", "power"), [("median", 1), ("mean", 2)])
@given(labels=st.lists(st.integers(0, 5), min_size=1, max_size=8))
def test_answers_minimise_the_distance_to_the_labels(name, power, labels, make_ratings):
    ratings = make_ratings([(0, 0, label) for label in labels], 6)
    loss = (np.abs(np.subtract.outer(range(6), labels)) ** power).sum(axis=1)
    best = loss == loss.min()
    np.testing.assert_array_equal(find_method(name).apply(None, ratings, None), [best / best.sum()])
