"""Depth channels that hold the other depth, or an older hole's."""

import numpy as np
import pytest

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.channels import BIT_DEPTH, CHANNELS, HOLE_DEPTH, TORQUE, WEIGHT_ON_BIT, get_channel_names
from rigstate.learners.drilling import drop_channel
from tests.support.scripted_rigs import Script, classify_to_names, compute_kpis, script_full_day, select_period


def get_missing_channels(log, rows):
    return {
        tuple(get_channel_names(int(mask))) for mask in classify(load_model(), log, live=True).missing_channels[rows]
    }


def drill_stands(script, stands):
    for _ in range(stands):
        script.drill().connect()
    return script


@pytest.mark.parametrize("period", [0.5, 5, 30])
@pytest.mark.parametrize("alone", [False, True])
def test_hole_depth_that_travels_is_used_as_bit_depth(alone, period):
    script = script_full_day()
    reference, log = script.log(period), script.log(period)
    log.values[:, HOLE_DEPTH] = log.values[:, BIT_DEPTH]
    log = drop_channel(log, "bit_depth_m") if alone else log
    later = log.time > script.marks["out"] + 600
    predictions = classify(load_model(), log, live=True)
    assert np.mean(classify_to_names(log)[0] == classify_to_names(reference)[0]) > 0.95
    assert predictions.bit_depth_m[later] == pytest.approx(reference.values[later, BIT_DEPTH], abs=0.5)
    assert all("hole_depth_m" in names for names in get_missing_channels(log, later))


def test_bit_depth_that_copies_hole_depth_does_not_hide_lift():
    script = script_full_day().mark("lifted").hoist(2, 10, pumps=1, rpm=120).hoist(0, 100, pumps=1, rpm=120)
    log = script.log()
    log.values[:, BIT_DEPTH] = log.values[:, HOLE_DEPTH]
    assert set(classify_to_names(log)[0][log.time > script.marks["lifted"] + 30]) == {"other"}


@pytest.mark.parametrize(("copy", "original"), [(HOLE_DEPTH, BIT_DEPTH), (BIT_DEPTH, HOLE_DEPTH)])
def test_repaired_depth_channel_is_used_again(copy, original):
    script = script_full_day()
    log, waiting = script.log(), script.marks["waiting"]
    log.values[log.time < waiting, copy] = log.values[log.time < waiting, original]
    assert get_missing_channels(log, select_period(log, waiting - 300, waiting)) == {(CHANNELS[copy],)}
    assert not any(CHANNELS[copy] in names for names in get_missing_channels(log, log.time > waiting + 60))


def test_stepwise_depth_correction_masks_no_channel():
    log = Script().drill(20).log()
    log.values[:, [BIT_DEPTH, HOLE_DEPTH]] -= np.interp(log.time, [1000, 1060], [0, 8])[:, None]
    assert not any(get_missing_channels(log, slice(None)))


def test_drilling_is_detected_above_stale_hole_depth():
    script = Script().drill(10).mark("noticed").drill(18).connect()
    reference, log = drill_stands(script, 3).log(), script.log()
    log.values[:, HOLE_DEPTH] = 3500
    later = log.time > script.marks["noticed"]
    assert np.mean((classify_to_names(log)[0] == classify_to_names(reference)[0])[later]) > 0.98
    assert np.mean(classify_to_names(log, live=False)[0] == classify_to_names(reference, live=False)[0]) > 0.98


@pytest.mark.parametrize("live", [True, False])
def test_drilling_out_cement_is_not_drilling(live):
    log = drill_stands(Script(), 2).log()
    log.values[:, HOLE_DEPTH] = 2085
    assert "drilling" not in classify_to_names(log, live)[0]


@pytest.mark.parametrize("period", [0.5, 2, 10])
@pytest.mark.parametrize("missing_channel", ["hole_depth_m", "torque_knm"])
def test_washing_down_with_bad_tare_adds_no_hole(missing_channel, period):
    script = Script().drill(5).mark("out").trip(12)
    for _ in range(10):
        script.hoist(-28, 300, pumps=1, rpm=60).slips(28, 90)
    log = drop_channel(script.log(period), missing_channel)
    log.values[:, WEIGHT_ON_BIT] += 100
    hole = classify(load_model(), log, live=True).hole_depth_m
    assert hole[log.time > script.marks["out"]] == pytest.approx(2005, abs=0.5)


@pytest.mark.parametrize("period", [1, 60])
@pytest.mark.parametrize("missing_channel", ["torque_knm", "weight_on_bit_kn"])
def test_sidetrack_is_detected_within_ten_metres(missing_channel, period):
    script = Script().drill(5).hoist(28, 400, pumps=1, rpm=120).slips(-28, 90).trip(9).mark("kick_off")
    log = drill_stands(script.drill(10).mark("noticed").drill(18).mark("stand_down").connect(), 2).log(period)
    log.values[:, TORQUE] += log.values[:, WEIGHT_ON_BIT] / 10
    log = drop_channel(log, missing_channel)
    activity = classify_to_names(log)[0]
    assert set(activity[select_period(log, script.marks["noticed"], script.marks["stand_down"])]) == {"drilling"}
    assert compute_kpis(log)[2]["drilled_m"] == pytest.approx(5 + 84, abs=10)


@pytest.mark.parametrize("live", [True, False])
def test_slow_reaming_with_noisy_weight_on_bit_is_not_drilling(live):
    script = Script()
    for _ in range(4):
        script.hoist(-28, 4000, pumps=1, rpm=80).slips(28, 200)
    log = script.log()
    log.values[:, HOLE_DEPTH] = 2500
    log.values[:, WEIGHT_ON_BIT] += np.random.default_rng(0).normal(0, 2, len(log))
    assert set(classify_to_names(log, live)[0]) == {"other"}


def test_hole_depth_is_restored_when_bit_runs_free_below_bridge():
    script = Script().drill(1).trip(20).drill(12).mark("free").hoist(-16, 60).slips(28, 90).trip(-5)
    log = script.log()
    hole = classify(load_model(), log, live=True).hole_depth_m
    assert hole[log.time < script.marks["free"]][-1] < 1500
    assert hole[-1] == 2001
