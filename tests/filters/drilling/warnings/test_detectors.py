"""Each detector, on simulated faults and on the routine work that resembles them."""

from dataclasses import replace

import numpy as np
import pytest

from rigstate.filters.drilling.channels import (
    ALL_CHANNELS,
    FLOW,
    HOOKLOAD,
    PIT_VOLUME,
    PRESSURE,
    ROTARY_SPEED,
    TORQUE,
)
from rigstate.filters.drilling.warnings import SEVERITIES, WARNING_KINDS, WARNINGS
from rigstate.replay.simulator import Fault, RigKind, simulate
from tests.support.added_faults import AddedFault, add_fault, find_steady_starts
from tests.support.warning_runs import detect_warnings, drop_channels, is_kind, list_kinds

STEADY_RIG = RigKind(penetration_m_per_h=10, pick_ups_per_h=0.001, slide_share=0, drilling_run_h=100)


def simulate_fault(kind, period=5):
    """Return a log with one fault of `kind`, and the first timestamp at which it differs from a fault-free one."""
    is_trip = kind in ("overpull", "set_down")
    rig_kind = replace(RigKind(tripped_stand_s=240, wet_trip_share=0) if is_trip else STEADY_RIG, period=period)
    faulty, normal = (
        simulate(0 if is_trip else 1, 4, rig_kind, showcase=is_trip, faults=faults, optional_channels=True).log
        for faults in ([Fault(kind)], [])
    )
    return faulty, faulty.time[np.argmax((faulty.values != normal.values).any(axis=1))]


@pytest.fixture(scope="module")
def steady_drilling():
    """A fault-free log, and a timestamp in it with 40 min of steady drilling before and 60 min after."""
    log = simulate(1, 8, STEADY_RIG, optional_channels=True).log
    return log, find_steady_starts(log, 3600, lead_s=2400)[0]


def alter_channel(log, channel, start, duration_s, scale=1.0, offset=0.0):
    values, rows = log.values.copy(), (log.time >= start) & (log.time < start + duration_s)
    values[rows, channel] = values[rows, channel] * scale + offset
    return replace(log, values=values)


@pytest.mark.parametrize("period", [1, 5, 20])
@pytest.mark.parametrize("kind", WARNING_KINDS)
def test_simulated_fault_raises_its_kind_after_it_begins(kind, period):
    log, fault_start = simulate_fault(kind, period)
    warnings = detect_warnings(log)
    delay_s = warnings["start"][is_kind(warnings, kind)].min() - fault_start
    assert 0 <= delay_s <= {"washout": 2400, "pit_gain": 1200, "pit_loss": 1200}.get(kind, 300)


@pytest.mark.parametrize("kind", ["pack_off", "stuck_pipe", "washout", "pit_gain", "pit_loss"])
def test_lasting_fault_is_found_with_a_sample_a_minute(kind):
    assert kind in list_kinds(detect_warnings(simulate_fault(kind, period=60)[0]))


@pytest.mark.parametrize(
    ("kind", "absent"),
    [
        ("pit_gain", ["flow_in_lpm", "flow_out_lpm", "flow_out_percent"]),
        ("pit_loss", ["standpipe_pressure_kpa", "flow_out_lpm", "flow_out_percent"]),
        ("overpull", ["block_position_m"]),
        ("overpull", ["bit_depth_m"]),
        ("overpull", ["rotary_speed_rpm", "torque_knm"]),
        ("pack_off", ["hookload_kn"]),
    ],
)
def test_detector_works_without_channels_that_it_does_not_need(kind, absent):
    assert kind in list_kinds(detect_warnings(drop_channels(simulate_fault(kind)[0], *absent)))


def test_pit_gain_is_found_from_pit_volume_and_flow_alone():
    unused = set(ALL_CHANNELS) - {"pit_volume_m3", "flow_in_lpm"}
    assert list_kinds(detect_warnings(drop_channels(simulate_fault("pit_gain")[0], *unused))) == ["pit_gain"]


def test_flow_out_brings_a_pit_warning_forward(steady_drilling):
    log, start = steady_drilling
    log = add_fault(log, AddedFault("pit_gain", 3.0, 1200), start)
    corroborated = alter_channel(log, ALL_CHANNELS.index("flow_out_lpm"), start, 1200, scale=1.2)
    assert detect_warnings(corroborated)["start"][0] < detect_warnings(log)["start"][0] - 120


@pytest.mark.parametrize("rate_m3_per_min", [0.25, 0.5, 1.0, 3.0])
@pytest.mark.parametrize(("kind", "sign"), [("pit_gain", 1), ("pit_loss", -1)])
def test_fast_pit_change_is_found_within_9_min(steady_drilling, kind, sign, rate_m3_per_min):
    log, start = steady_drilling
    warnings = detect_warnings(add_fault(log, AddedFault(kind, sign * rate_m3_per_min * 10, 600), start))
    assert list_kinds(warnings) == [kind]
    assert 0 < warnings["start"][0] - start <= 540


def test_brief_transfer_out_of_the_pits_does_not_mask_a_gain(steady_drilling):
    log, start = steady_drilling
    log = add_fault(log, AddedFault("pit_loss", -4.0, 120), start + 420)
    assert list_kinds(detect_warnings(log)) == []
    assert list_kinds(detect_warnings(add_fault(log, AddedFault("pit_gain", 2.0, 1200), start))) == ["pit_gain"]


def test_gain_soon_after_another_is_a_new_episode(steady_drilling):
    log, start = steady_drilling
    for delay_s in 0, 1500:
        log = add_fault(log, AddedFault("pit_gain", 3.0, 600), start + delay_s)
    assert list_kinds(detect_warnings(log)) == ["pit_gain", "pit_gain"]


def test_stuck_string_is_one_high_episode_that_ends_when_it_is_free():
    log, fault_start = simulate_fault("stuck_pipe")
    warnings = detect_warnings(log)
    [row] = WARNINGS.to_rows(warnings[is_kind(warnings, "stuck_pipe")])
    assert row["severity"] == SEVERITIES[-1]
    assert row["end"].timestamp() - fault_start == pytest.approx(900, abs=120)


def test_brief_stall_is_not_stuck_pipe():
    assert list_kinds(detect_warnings(simulate_fault("stall")[0])) == ["stall"]


def test_slow_pressure_ramp_is_a_pack_off(steady_drilling):
    log, start = steady_drilling
    assert "pack_off" in list_kinds(detect_warnings(add_fault(log, AddedFault("pack_off", 0.45, 1800), start)))


@pytest.mark.parametrize("channel", [HOOKLOAD, TORQUE, PRESSURE, FLOW, ROTARY_SPEED, PIT_VOLUME])
@pytest.mark.parametrize("value", [0.0, 190.0, 4000.0, 60_000.0, -999.25, np.inf, np.nan])
def test_single_spike_raises_nothing(steady_drilling, channel, value):
    log, start = steady_drilling
    assert not len(detect_warnings(alter_channel(log, channel, start, 5, scale=0, offset=value)))


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param([(ROTARY_SPEED, 0, 600, 0.3)], id="driller slows the rotary"),
        pytest.param([(FLOW, 0, 900, 1.2), (PRESSURE, 0, 900, 1.2**1.8)], id="pumps staged up"),
        pytest.param([(FLOW, 10, 900, 1.2), (PRESSURE, 0, 900, 1.2**1.8)], id="flow reported late"),
        pytest.param([(FLOW, 0, 120, 0.5)], id="flow sensor drops"),
        pytest.param([(PRESSURE, 0, 300, 0.8)], id="downlink through a bypass"),
        pytest.param([(PIT_VOLUME, 0, np.inf, 1.3)], id="pits switched"),
        pytest.param([(HOOKLOAD, 0, np.inf, 1.2)], id="hookload recalibrated"),
    ],
)
def test_routine_change_raises_nothing(steady_drilling, changes):
    log, start = steady_drilling
    for channel, delay_s, duration_s, scale in changes:
        log = alter_channel(log, channel, start + delay_s, duration_s, scale)
    assert list_kinds(detect_warnings(log)) == []


@pytest.mark.parametrize("seed", range(4))
def test_fault_free_showcase_raises_nothing(seed):
    assert list_kinds(detect_warnings(simulate(seed, 3, showcase=True, optional_channels=True).log)) == []
