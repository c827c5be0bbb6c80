import numpy as np
from numba import njit

from rigstate.filters.kalman.simd import LANES, load, store
from rigstate.filters.kalman.simd_math import exp, log


@njit
def apply_both(values):
    exponentials, logarithms = np.empty_like(values), np.empty_like(values)
    for row in range(len(values) // LANES):
        store(exponentials, row, exp(load(values, row)))
        store(logarithms, row, log(load(values, row)))
    return exponentials, logarithms


def test_exp_equals_numpy():
    values = np.linspace(-706, 708, 100_000)
    np.testing.assert_allclose(apply_both(values)[0], np.exp(values), rtol=1e-15)


def test_log_equals_numpy():
    values = np.append(np.geomspace(1e-300, 1e300, 50_000), np.linspace(0.5, 2, 50_000))
    np.testing.assert_allclose(apply_both(values)[1], np.log(values), rtol=1e-15)


def test_exp_is_zero_where_it_would_underflow():
    assert apply_both(np.array([-np.inf, -1e300, -800, np.nan]))[0].tolist() == [0] * 4


def test_log_is_nan_outside_its_domain():
    assert np.isnan(apply_both(np.array([0, -1, np.inf, np.nan]))[1]).all()
