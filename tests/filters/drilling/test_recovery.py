"""A rig is tracked for months, so every learned value must recover from a fault."""

from dataclasses import replace

import numpy as np
import pytest

from rigstate.filters.drilling.channels import BIT_DEPTH, HOLE_DEPTH, HOOKLOAD
from rigstate.learners.drilling import drop_channel
from tests.support.scripted_rigs import Script, classify_to_names, select_period


def make_six_stand_log(**rig):
    script = Script(**rig)
    for _ in range(6):
        script.drill().connect()
    return script.drill(5).log()


def assert_last_hours_match(reference, log):
    last = np.count_nonzero(reference.time > reference.time[-1] - 7200)
    for predictions, expected in zip(classify_to_names(log), classify_to_names(reference), strict=True):
        assert np.mean(predictions[-last:] == expected[-last:]) > 0.98


@pytest.mark.parametrize("missing_channel", ["torque_knm", "bit_depth_m"])
def test_string_weight_is_relearned_in_next_well(missing_channel):
    old, new = (
        make_six_stand_log(depth=4000, string_weight=1800),
        drop_channel(make_six_stand_log(depth=500, string_weight=200), missing_channel),
    )
    time, values = (
        np.r_[old.time - 2 * old.time[-1], new.time],
        np.r_[drop_channel(old, missing_channel).values, new.values],
    )
    assert_last_hours_match(new, replace(new, time=time, values=values))


@pytest.mark.parametrize("missing_channel", ["torque_knm", "bit_depth_m"])
def test_recovers_from_saturated_hookload(missing_channel):
    reference, log = (drop_channel(make_six_stand_log(), missing_channel) for _ in range(2))
    log.values[select_period(log, 4000, 7600), HOOKLOAD] = 9999
    assert_last_hours_match(reference, log)


@pytest.mark.parametrize("missing_channel", ["block_position_m", "bit_depth_m"])
def test_recovers_from_recalibrated_hookload(missing_channel):
    reference, log = (drop_channel(make_six_stand_log(), missing_channel) for _ in range(2))
    log.values[log.time > 4000, HOOKLOAD] += 400
    assert_last_hours_match(reference, log)


@pytest.mark.parametrize("metres", [-10, 2])
def test_bit_depth_offset_is_learned(metres):
    log = make_six_stand_log()
    log.values[:, BIT_DEPTH] += metres
    assert_last_hours_match(make_six_stand_log(), log)


def test_frozen_hole_depth_is_masked_within_one_stand():
    log = make_six_stand_log()
    log.values[:, HOLE_DEPTH] = np.minimum(log.values[:, HOLE_DEPTH], 2100)
    assert set(classify_to_names(log)[0][select_period(log, 15_300, 17_000)]) == {"drilling"}
