from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdgrade as cg
from crowdgrade.inference.conditionals import Conditionals
from crowdgrade.inference.recorder import record_points, rounded
from crowdgrade.models.crowd.extension import origin_of
from tests.inference.tiny import RATINGS, VARIANTS, concentrations, tiny_spec


def draw_points(blocks, start, n):
    rng, points = np.random.default_rng(0), [start]
    for _ in range(n):
        point = points[-1] | blocks.sweep(rng, points[-1])
        point |= blocks.draw_confusion(rng, point)
        if blocks.spec.shared_prevalence:
            point |= blocks.draw_prevalence(rng, point)
        points.append(point)
    return points[1:]


def check_against_the_conditionals(blocks, points):
    groups = record_points(blocks, [points])
    probabilities, densities = zip(*map(blocks.grade_probabilities, points), strict=True)
    mean = np.mean(probabilities, axis=0)
    np.testing.assert_allclose(groups["chains"]["probabilities"][0], mean, atol=1e-7)
    np.testing.assert_allclose(groups["monitor"]["log_density"][0], np.sum(densities, axis=1))


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_recorder_agrees_with_the_conditionals(variant):
    blocks = Conditionals(spec := tiny_spec(variant))
    check_against_the_conditionals(
        blocks, draw_points(blocks, spec.start() | concentrations(spec), 5)
    )


def test_a_thousand_labels_on_an_item_do_not_underflow():
    crowd = cg.simulate(6, 1000, labels_per_item=1000, scale=4)
    wrong = {crowd.truth.index[0]: 1 if crowd.truth.iloc[0] > 2 else 4}
    blocks = Conditionals(spec := origin_of(cg.build_model(crowd.ratings, gold=wrong)).spec)
    check_against_the_conditionals(
        blocks, draw_points(blocks, spec.start() | spec.concentrations(), 3)
    )


@pytest.mark.parametrize("variant", ["rank1", "weighted mean"])
def test_the_likelihood_is_of_the_labels_alone(variant):
    """It has no hinge and no gold, so it sums to one over the labels that an item could get."""
    blocks = Conditionals(spec := tiny_spec(variant))
    (point,) = draw_points(blocks, spec.start() | concentrations(spec), 1)
    recorded = record_points(blocks, [[point]])["log_likelihood"]["item_labels"][0, 0]
    probabilities = point.get("prevalence", np.full(3, 1 / 3))

    def likelihood(workers, labels):
        return probabilities @ point["confusion"][workers, :, labels].prod(axis=0)

    for item, value in enumerate(recorded.to_numpy()):
        workers, labels = (
            x[RATINGS.item_codes == item] for x in (RATINGS.worker_codes, RATINGS.grade_codes)
        )
        possible = product(range(3), repeat=len(workers))
        assert sum(likelihood(workers, x) for x in possible) == pytest.approx(1)
        assert value == pytest.approx(np.log(likelihood(workers, labels)), abs=0.004)


@given(st.floats(1e-30, 1e30), st.sampled_from([-1, 1]))
def test_rounding_keeps_three_digits_and_is_done_once(size, sign):
    once = rounded(np.array([sign * size]))
    assert once[0] == pytest.approx(sign * size, rel=1 / 1000, abs=0)
    assert rounded(once) == once
