import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from crowdgrade.inference.mixing import ess_bulk, r_hat


@pytest.mark.parametrize("memory", [-0.7, 0.0, 0.6, 0.99])
@pytest.mark.parametrize("length", [8, 11, 14, 201])
def test_both_equal_arviz(memory, length):
    rng = np.random.default_rng(length)
    for chains in (2, 3, 4):
        smooth = lfilter([1], [1, -memory], rng.normal(size=(chains, length)))
        for draws in (smooth, smooth.round(), smooth + np.arange(chains)[:, None]):
            theirs = max(array_stats.rhat(draws, method=kind) for kind in ("z_scale", "folded"))
            assert r_hat(draws) == pytest.approx(theirs)
            assert ess_bulk(draws) == pytest.approx(array_stats.ess(draws, method="bulk"))
            assert ess_bulk(draws[:1]) == pytest.approx(array_stats.ess(draws[:1], method="bulk"))


def test_a_summary_with_two_values_has_an_r_hat():
    assert r_hat(np.tile([0.0, 1.0], (4, 50))) < 1.01
    assert r_hat(np.array([[0.0] * 100, [1.0] * 100])) > 2
