"""Footage and stand counts at a long sample period, or with a bit depth that is updated less often than the rest."""

import numpy as np
import pytest

from rigstate.filters.drilling.channels import BIT_DEPTH, HOLE_DEPTH, HOOKLOAD
from rigstate.filters.sensor_log import SensorLog
from rigstate.learners.drilling import drop_channel
from tests.support.scripted_rigs import Script, compute_kpis


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("rop_m_per_h", [150, 350, 550])
@pytest.mark.parametrize("missing_channel", ["torque_knm", "bit_depth_m"])
def test_footage_equals_gain_in_hole_depth_at_one_frame_a_minute(missing_channel, rop_m_per_h, live):
    script = Script(depth=300, string_weight=250)
    for _ in range(10):
        script.drill(28, rop_m_per_h).connect()
    log = drop_channel(script.log(60), missing_channel)
    assert compute_kpis(log, live)[2]["drilled_m"] == pytest.approx(280, abs=1)


@pytest.mark.parametrize("is_averaged", [False, True])
@pytest.mark.parametrize(("moving_s", "in_slips_s"), [(25, 50), (40, 35), (90, 40)])
def test_stands_are_counted_at_one_frame_a_minute(moving_s, in_slips_s, is_averaged):
    rng, script = np.random.default_rng(0), Script(depth=3500).drill(10).connect().drill(3)
    for _ in range(60):
        script.hoist(28, moving_s * rng.uniform(0.8, 1.2)).slips(-28, in_slips_s * rng.uniform(0.8, 1.2))
    log = script.log(1)
    minutes = log.values[: len(log) // 60 * 60].reshape(-1, 60, log.values.shape[1])
    values = minutes.mean(axis=1) if is_averaged else minutes[:, 0].copy()
    stands = compute_kpis(SensorLog("rig", 60.0 * np.arange(len(values)), values))[1]
    assert len(stands) == pytest.approx(59, abs=5 if is_averaged else 2)
    assert np.median(stands["length_m"]) == pytest.approx(28, abs=3 if is_averaged else 1)


@pytest.mark.parametrize("is_forward_filled", [False, True])
def test_sparse_bit_depth_does_not_split_stands_of_light_string(is_forward_filled):
    log = Script(depth=100, block_weight=60, string_weight=22).trip(-20).log()
    log.values[:, HOOKLOAD] += np.random.default_rng(0).normal(0, 1, len(log))
    log.values[:, HOLE_DEPTH] = 900
    rows = np.arange(len(log))
    held_m = log.values[rows // 4 * 4, BIT_DEPTH]
    log.values[:, BIT_DEPTH] = held_m if is_forward_filled else np.where(rows % 4, np.nan, held_m)
    assert len(compute_kpis(log)[1]) == pytest.approx(19, abs=1)
