"""Recorders with a systematic fault. Each must give the same predictions as a correct one."""

from dataclasses import replace

import numpy as np
import pytest

from rigstate.filters.drilling.channels import BIT_DEPTH, BLOCK_POSITION, HOLE_DEPTH, HOOKLOAD, WEIGHT_ON_BIT
from rigstate.learners.drilling import drop_channel
from tests.support.scripted_rigs import Script, classify_to_names, script_full_day, select_period


def compute_agreement(log, reference, live=True):
    return np.mean(classify_to_names(log, live)[0] == classify_to_names(reference, live)[0])


def add_hookload_noise(log):
    log.values[:, HOOKLOAD] += np.random.default_rng(0).normal(0, 1, len(log))
    return log


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("missing_channel", ["torque_knm", "block_position_m"])
def test_bit_depth_that_follows_empty_block_is_ignored(missing_channel, live):
    reference, log = script_full_day().log(), script_full_day().log()
    empty = reference.values[:, HOOKLOAD] == 300
    block = reference.values[:, BLOCK_POSITION]
    set_at = block[np.maximum.accumulate(np.where(empty, 0, np.arange(len(log))))]
    log.values[:, BIT_DEPTH] -= block - set_at
    assert np.abs(log.values - reference.values).max() > 25
    assert compute_agreement(drop_channel(log, missing_channel), drop_channel(reference, missing_channel), live) > 0.98


def test_bit_depth_frozen_on_bottom_is_replaced_by_block():
    script = script_full_day()
    log = add_hookload_noise(script.log())
    log.values[:, BIT_DEPTH] = log.values[:, HOLE_DEPTH]
    activity, marks = classify_to_names(log)[0], script.marks
    assert set(activity[select_period(log, marks["out"] + 600, marks["waiting"] - 120)]) == {"tripping_out"}
    assert set(activity[select_period(log, marks["in"] + 450, marks["in"] + 1700)]) == {"tripping_in"}


def test_frozen_hookload_is_replaced_by_block():
    script = script_full_day()
    log = add_hookload_noise(script.log())
    second = script.marks["second"]
    log.values[select_period(log, second - 200, second + 400), HOOKLOAD] = 920
    assert set(classify_to_names(log)[0][select_period(log, second + 150, second + 300)]) == {"connection"}


@pytest.mark.parametrize("missing_channel", ["block_position_m", "bit_depth_m"])
def test_slips_are_detected_with_light_string(missing_channel):
    script = script_full_day(block_weight=400, string_weight=170)
    log, second = drop_channel(script.log(), missing_channel), script.marks["second"]
    assert set(classify_to_names(log)[0][select_period(log, second + 30, second + 300)]) == {"connection"}


def test_block_weight_is_learned_at_one_frame_a_minute():
    script = script_full_day(block_weight=650, string_weight=330)
    log, second = script.log(60), script.marks["second"]
    assert set(classify_to_names(log)[0][select_period(log, second + 60, second + 300)]) == {"connection"}


def test_slow_drilling_with_depths_in_whole_feet_is_steady():
    log = Script().drill(8, rop_m_per_h=2.5).log()
    log.values[:, [BIT_DEPTH, HOLE_DEPTH]] = np.round(log.values[:, [BIT_DEPTH, HOLE_DEPTH]] / 0.3048) * 0.3048
    assert set(classify_to_names(log)[0][log.time > 1800]) == {"drilling"}


def test_bit_depth_jitter_does_not_delay_end_of_drilling():
    script = Script().drill(3).mark("lifted").hoist(2, 10, pumps=1, rpm=120).hoist(0, 300, pumps=1, rpm=120)
    log = script.log(0.5)
    log.values[:, BIT_DEPTH] += np.random.default_rng(0).normal(0, 0.01, len(log))
    assert set(classify_to_names(log)[0][log.time > script.marks["lifted"] + 20]) == {"other"}


def test_bad_tare_does_not_hide_drilling_without_hole_depth():
    reference = drop_channel(script_full_day().log(), "hole_depth_m")
    log = replace(reference, values=reference.values.copy())
    log.values[:, WEIGHT_ON_BIT] -= 200
    assert compute_agreement(log, reference) > 0.99


def test_hole_depth_correction_is_not_drilling():
    script = Script().drill(10).mark("reaming")
    for _ in range(20):
        script.hoist(4, 40, pumps=1, rpm=100).hoist(-3.99, 40, pumps=1, rpm=100)
    log = script.log()
    corrected = script.marks["reaming"] + 310
    log.values[log.time > corrected, HOLE_DEPTH] += 1
    assert set(classify_to_names(log)[0][log.time > corrected + 30]) == {"other"}


def test_drilling_state_is_unknown_without_rotation_sensor():
    log = drop_channel(drop_channel(Script().drill().log(), "rotary_speed_rpm"), "torque_knm")
    assert [set(names[log.time > 100]) for names in classify_to_names(log)] == [{"drilling"}, {"unknown"}]
