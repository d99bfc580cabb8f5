import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from crowdgrade.inference.random import inverse_mixing


def draws(x, size=4000, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([inverse_mixing(rng, x) for _ in range(size)])


@pytest.mark.parametrize("x", [-3.0, 0.01, 0.7, 1e4])
def test_draws_are_inverse_gaussian(x):
    assert stats.kstest(draws(x), stats.invgauss(1 / abs(x)).cdf).pvalue > 1e-3


@pytest.mark.parametrize("x", [0.0, 5e-324, -1e-200, 1e-12])
def test_draws_reach_the_limit_at_zero(x):
    assert stats.kstest(1 / draws(x), stats.chi2(1).cdf).pvalue > 1e-3


@given(st.floats(-1e300, 1e300), st.integers(0, 2**32))
def test_draws_are_positive_finite_and_seeded(x, seed):
    values = draws(x, 10, seed)
    assert np.isfinite(values).all()
    assert (values > 0).all()
    np.testing.assert_array_equal(values, draws(x, 10, seed))
