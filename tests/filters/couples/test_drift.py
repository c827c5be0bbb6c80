import numpy as np
import pytest

from rigstate.filters.couples.drift import FactorTable, compute_correlation, extrapolate_mean
from rigstate.filters.kalman.simd import LANES

LENGTH_SCALE = np.linspace(1.1, 6.0, LANES)[None]


def test_factors_reproduce_correlation_for_each_knot_count():
    matrices = FactorTable(np.array([9, 4])).interpolate_factors(LENGTH_SCALE).get_matrices()
    for factors, size in zip(matrices, (4, 9), strict=True):
        assert (factors @ factors.mT)[..., :size, :size] == pytest.approx(
            compute_correlation(LENGTH_SCALE, size), abs=1e-3
        )


@pytest.mark.parametrize("transpose", [False, True])
def test_multiplication_equals_dense_product(transpose):
    factors = FactorTable(np.array([9, 4])).interpolate_factors(LENGTH_SCALE)
    vectors = np.random.default_rng(0).normal(size=(2, 1, 9, LANES))
    vectors[1, :, 4:] = 0.0
    matrices = factors.get_matrices()[[1, 0]]
    expected = np.einsum("cplij,cpjl->cpil", matrices.mT if transpose else matrices, vectors)
    assert factors.multiply(vectors, transpose) == pytest.approx(expected)


def test_extrapolation_equals_conditional_mean():
    factors = FactorTable(np.array([9])).interpolate_factors(LENGTH_SCALE)
    deviations = np.random.default_rng(0).normal(size=(1, 1, 9, LANES))
    rated = factors.multiply(deviations)[0, 0, :5, 1]
    actual = factors.multiply(extrapolate_mean(factors, deviations, np.array([5])))[0, 0, :, 1]
    covariance = (factors.get_matrices() @ factors.get_matrices().mT)[0, 0, 1]
    assert actual == pytest.approx(covariance[:, :5] @ np.linalg.solve(covariance[:5, :5], rated))
