import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crowdgrade.models.decisions import choose_grades, grade_ranges

distributions = (
    st.lists(st.integers(0, 9), min_size=2, max_size=8)
    .filter(any)
    .map(lambda counts: np.array([counts]) / sum(counts))
)


@given(distributions)
def test_each_rule_minimises_its_loss(probabilities):
    grades = np.arange(probabilities.size)
    distance = np.abs(grades[:, None] - grades)
    for by, loss in {"mode": distance > 0, "median": distance, "mean": distance**2}.items():
        expected = loss @ probabilities[0]
        assert expected[choose_grades(probabilities, by)[0]] <= expected.min() + 1e-9


@given(distributions, st.floats(0.5, 0.99))
def test_a_range_holds_its_level_and_the_median(probabilities, level):
    (lower,), (upper,) = grade_ranges(probabilities, level)
    assert probabilities[0, lower : upper + 1].sum() >= level - 1e-8
    assert lower <= choose_grades(probabilities, "median")[0] <= upper


def test_a_range_stops_once_it_holds_enough():
    probabilities = np.array([[0.02, 0.03, 0.6, 0.3, 0.05], [0.0, 0.95, 0.05, 0.0, 0.0]])
    assert np.transpose(grade_ranges(probabilities, 0.9)).tolist() == [[2, 3], [1, 1]]
