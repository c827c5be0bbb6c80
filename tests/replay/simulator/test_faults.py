import numpy as np
import pytest

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import (
    ALL_CHANNELS,
    BIT_DEPTH,
    CHANNELS,
    FLOW,
    PIT_VOLUME,
    PRESSURE,
    ROTARY_SPEED,
)
from rigstate.replay.simulator import SHOWCASE_FAULTS, Fault, RigKind, simulate

KIND = RigKind(noise=0, penetration_m_per_h=10, pick_ups_per_h=0.001, slide_share=0, drilling_run_h=100)


def simulate_values(*faults):
    return simulate(1, 6, KIND, faults=faults, optional_channels=True).log.values


def test_optional_channels_leave_the_others_unchanged():
    plain, extended = (simulate(5, 2, optional_channels=flag).log for flag in (False, True))
    assert (plain.columns, extended.columns) == (CHANNELS, ALL_CHANNELS)
    np.testing.assert_array_equal(extended.select(CHANNELS), plain.values)


def test_pits_rise_when_the_pumps_stop():
    values = simulate_values()
    is_pumping = values[:, FLOW] > 0
    assert np.median(values[~is_pumping, PIT_VOLUME]) > np.median(values[is_pumping, PIT_VOLUME]) + 3


@pytest.mark.parametrize(("kind", "expected_m3"), [("pit_gain", 3), ("pit_loss", -3)])
def test_pit_fault_changes_the_volume_after_the_requested_time(kind, expected_m3):
    change = (simulate_values(Fault(kind, 7200)) - simulate_values())[:, PIT_VOLUME]
    assert not change[: 7200 // 5].any()
    assert change[-1] == pytest.approx(expected_m3, abs=0.02)


def test_pit_fault_implies_the_optional_channels():
    assert simulate(1, 6, KIND, faults=[Fault("pit_gain")]).log.columns == ALL_CHANNELS


def test_washout_lowers_only_the_pressure():
    faulty, normal = simulate_values(Fault("washout")), simulate_values()
    np.testing.assert_array_equal(np.delete(faulty, PRESSURE, axis=1), np.delete(normal, PRESSURE, axis=1))
    assert faulty[-1, PRESSURE] == pytest.approx(0.85 * normal[-1, PRESSURE], abs=1)


def test_stuck_string_neither_moves_nor_rotates():
    faulty = simulate_values(Fault("stuck_pipe", 3600))
    first = np.argmax(faulty[:, ROTARY_SPEED] != simulate_values()[:, ROTARY_SPEED])
    held = faulty[first + 2 : first + 170]
    assert not held[:, ROTARY_SPEED].any()
    assert not np.ptp(held[:, BIT_DEPTH])


@pytest.mark.parametrize("seed", range(10))
def test_showcase_faults_fit_a_showcase(seed):
    faulty, normal = (simulate(seed, 3, showcase=True, faults=faults).log for faults in (SHOWCASE_FAULTS, ()))
    assert not np.array_equal(faulty.values, normal.values)


@pytest.mark.parametrize(("fault", "message"), [(Fault("kick"), "one of"), (Fault("stall", 1e6), "no suitable time")])
def test_impossible_fault_is_rejected(fault, message):
    with pytest.raises(RigstateError, match=message):
        simulate_values(fault)
