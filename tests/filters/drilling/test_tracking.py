from dataclasses import replace

import numpy as np
import pytest

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.channels import BIT_DEPTH, CHANNELS, HOLE_DEPTH, HOOKLOAD, get_channel_names
from rigstate.learners.drilling import drop_channel
from tests.support.scripted_rigs import Script, classify_to_names, script_full_day, select_period


def assert_day_is_classified(script, log, live=True):
    activity, marks = classify_to_names(log, live)[0], script.marks
    for name, start, end in [
        ("drilling", 300, 3000),
        ("connection", marks["second"] + 70, marks["second"] + 280),
        ("drilling", marks["drilling"] + 200, marks["out"] - 60),
        ("tripping_out", marks["out"] + 450, marks["waiting"] - 120),
        ("other", marks["waiting"] + 1000, marks["in"] - 60),
        ("tripping_in", marks["in"] + 450, marks["in"] + 1700),
    ]:
        assert set(activity[select_period(log, start, end)]) == {name}


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("block_weight", [0, 100, 700, 1000])
def test_block_weight_is_learned(block_weight, live):
    script = script_full_day(block_weight=block_weight)
    log = script.log()
    assert_day_is_classified(script, log, live)
    first = script.marks["first"]
    assert set(classify_to_names(log, live)[1][select_period(log, first + 20, first + 300)]) == {"in_slips"}


@pytest.mark.parametrize("period", [0.5, 1, 10, 30, 60])
def test_activity_is_independent_of_sample_period(period):
    script = script_full_day()
    log, reference = script.log(period), script.log(5)
    assert_day_is_classified(script, log)
    expected_activity = classify_to_names(reference)[0][np.searchsorted(reference.time, log.time, "right") - 1]
    assert np.mean(classify_to_names(log)[0] == expected_activity) > 0.97


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("channel", CHANNELS)
def test_any_one_channel_may_be_missing(channel, live):
    script = script_full_day()
    assert_day_is_classified(script, drop_channel(script.log(), channel), live)


@pytest.mark.parametrize("channel", CHANNELS)
def test_any_one_channel_may_be_constant_zero(channel):
    script = script_full_day()
    log = script.log()
    log.values[:, CHANNELS.index(channel)] = 0
    later = log.time > 3000
    assert np.mean((classify_to_names(log)[0] == classify_to_names(script.log())[0])[later]) > 0.93


def test_bit_follows_block_without_bit_depth():
    log = script_full_day().log()
    predictions = classify(load_model(), drop_channel(log, "bit_depth_m"), live=True)
    assert np.abs(predictions.bit_depth_m - log.values[:, BIT_DEPTH]).max() < 5


def test_hole_depth_is_deepest_point_without_sensor():
    log = script_full_day().log()
    predictions = classify(load_model(), drop_channel(log, "hole_depth_m"), live=True)
    np.testing.assert_allclose(predictions.hole_depth_m, log.values[:, HOLE_DEPTH], atol=0.1)


@pytest.mark.parametrize("live", [True, False])
def test_insufficient_channels_give_unknown_and_are_reported(live):
    log = drop_channel(drop_channel(script_full_day().log(), "bit_depth_m"), "hookload_kn")
    assert {*np.concatenate(classify_to_names(log, live))} == {"unknown"}
    assert get_channel_names(classify(load_model(), log, live).missing_channels[-1]) == ["bit_depth_m", "hookload_kn"]


def test_dropout_is_unknown():
    log = Script().drill().log()
    log.values[select_period(log, 1000, 2000)] = np.nan
    activity = classify_to_names(log)[0]
    assert set(activity[select_period(log, 1200, 2000)]) == {"unknown"}
    assert set(activity[log.time > 2100]) == {"drilling"}


@pytest.mark.parametrize("spike", [0.0, 9000.0, -999.25, np.inf, 1e300])
@pytest.mark.parametrize("channel", range(len(CHANNELS)))
def test_spikes_change_few_predictions(channel, spike):
    script = script_full_day()
    log = script.log()
    log.values[37::151, channel] = spike
    assert np.mean(classify_to_names(log)[0] == classify_to_names(script.log())[0]) > 0.975


@pytest.mark.parametrize("jump", [-300.0, -12.0, 40.0])
def test_depth_reset_is_not_travel(jump):
    log = Script().drill().log()
    log.values[log.time > 1500, BIT_DEPTH : HOLE_DEPTH + 1] += jump
    predictions = classify(load_model(), log, live=True)
    assert set(classify_to_names(log)[0][log.time > 100]) == {"drilling"}
    assert predictions.bit_depth_m[-1] == log.values[-1, BIT_DEPTH]


def test_new_well_is_tracked_from_its_own_depths():
    script = script_full_day(depth=600.0, string_weight=350.0)
    old, new = Script(depth=4000.0).drill().log(), script.log()
    both = replace(
        new, time=np.append(old.time - old.time[-1] - 5, new.time), values=np.vstack([old.values, new.values])
    )
    assert_day_is_classified(script, both)


def test_forward_filled_bit_depth_gives_continuous_trip():
    script = Script().drill(1).mark("out").trip(15)
    log = script.log(1)
    log.values[:, BIT_DEPTH] = log.values[(log.time // 30 * 30).astype(int), BIT_DEPTH]
    assert set(classify_to_names(log)[0][log.time > script.marks["out"] + 450]) == {"tripping_out"}


def test_gap_is_not_travel():
    script = script_full_day()
    log = script.log()
    log = log.rows(~select_period(log, script.marks["out"], script.marks["waiting"] + 100))
    assert set(classify_to_names(log)[0][select_period(log, script.marks["waiting"], script.marks["in"])]) == {"other"}


def test_log_may_start_in_slips_during_trip():
    script = Script().trip(3).mark("start").trip(12)
    log = script.log()
    log = log.rows(log.time > script.marks["start"] - 80)
    activity, state = classify_to_names(log)
    later = log.time > log.time[0] + 500
    assert set(activity[later]) == {"tripping_out"}
    assert np.mean(((state == "in_slips") == (log.values[:, HOOKLOAD] < 600))[later]) > 0.95


@pytest.mark.parametrize("rop_m_per_h", [1.5, 40, 150])
def test_drilling_is_detected_at_any_rop(rop_m_per_h):
    log = Script().drill(min(rop_m_per_h, 28), rop_m_per_h).log()
    assert set(classify_to_names(log)[1][log.time > 200]) == {"rotary_drilling"}


def test_each_machine_state_is_detected():
    script = Script().drill(5).mark("slide_drilling").drill(5, rpm=0).mark("reaming").hoist(9, 300, pumps=1, rpm=80)
    script.mark("circulating").hoist(0, 300, pumps=1).mark("pulling_out").hoist(9, 300).mark("static").hoist(0, 300)
    log = script.mark("running_in").hoist(-9, 300).mark("in_slips").slips(0, 300).log()
    state = classify_to_names(log)[1]
    for name, start in script.marks.items():
        assert set(state[select_period(log, start + 60, start + 290)]) == {name}


def test_hindsight_finds_start_and_end_of_trip():
    script = script_full_day()
    log = script.log()
    trip = log.time[classify_to_names(log, live=False)[0] == "tripping_out"]
    assert 0 <= trip[0] - script.marks["out"] < 60  # while the first stand is being pulled
    assert abs(trip[-1] - (script.marks["waiting"] - 105)) <= 30


def test_trip_ends_when_pause_far_exceeds_mean():
    script = Script().drill(1).trip(20).mark("stopped").slips(0, 1200)
    log, stopped = script.log(), script.marks["stopped"]
    activity = classify_to_names(log)[0]
    assert set(activity[select_period(log, stopped - 1500, stopped)]) == {"tripping_out"}
    assert set(activity[log.time > stopped + 480]) == {"other"}


def test_slips_mid_stand_after_long_circulating_are_not_connection():
    script = Script().drill().connect().drill().connect().drill(12).hoist(2, pumps=1).hoist(0, 4000, pumps=1)
    log = script.mark("slips").slips(0, 600).log()
    assert set(classify_to_names(log)[0][log.time > script.marks["slips"]]) == {"other"}


@pytest.mark.parametrize("pumps", [0, 1])
def test_trip_ends_when_string_hangs_at_bottom(pumps):
    script = Script().drill(10).hoist(4).trip(12).slips(0, 2400).mark("in").trip(-12).mark("arrived")
    log = script.hoist(0, 900, pumps=pumps).log()
    activity, arrived = classify_to_names(log)[0], script.marks["arrived"]
    assert set(activity[select_period(log, script.marks["in"] + 450, arrived - 150)]) == {"tripping_in"}
    assert set(activity[log.time > arrived + 60]) == {"other"}
