import numpy as np
import pytest

from rigstate.filters.drilling.warnings.baselines import (
    BASELINES,
    WORKSPACE,
    get_baseline,
    predict_baselines,
    update_baseline,
)


def test_baselines_equal_a_scalar_kalman_filter_for_each_regime():
    rng = np.random.default_rng(0)
    baselines, workspace, reference = np.zeros(1, BASELINES)[0], np.zeros(1, WORKSPACE)[0], {}
    noise, max_innovation = 2.0, 3.0
    for _ in range(300):
        shift, drift, regime = rng.normal(0, 0.1), rng.uniform(0, 0.1), int(rng.integers(4))
        value, weight = 100 * regime + rng.standard_cauchy(), rng.uniform(0.1, 2)
        predict_baselines(baselines, shift, drift, False)
        update_baseline(baselines, workspace, regime, value, weight, noise, max_innovation)

        reference = {key: (mean + shift, error + drift) for key, (mean, error) in reference.items()}
        mean, error = reference.get(regime, (value, 10 * noise))
        gain, bound = error**2 / (error**2 + noise**2 / weight), max_innovation + 2 * error
        reference[regime] = mean + gain * np.clip(value - mean, -bound, bound), error * np.sqrt(1 - gain)
    for regime, expected in reference.items():
        assert get_baseline(baselines, regime) == pytest.approx(expected)
