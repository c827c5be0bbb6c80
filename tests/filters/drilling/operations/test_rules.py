"""Which operation each kind of work is, and where its entry starts and ends."""

import numpy as np
import pytest

from rigstate.filters.drilling import activities, channels
from rigstate.filters.drilling.operations import OPERATIONS
from tests.support.crew_reports import compute_time_log
from tests.support.operation_scripts import OperationScript


@pytest.mark.parametrize("period_s", [1, 10, 60])
def test_round_trip_has_one_entry_for_each_operation(period_s):
    script = OperationScript().drill(3).circulate(6).trip(0).wait(5 * 3600).trip(2085.5).drill(2)
    expected = ["drilling", "circulating", "tripping_out", "bha_handling", "out_of_hole", "tripping_in", "drilling"]
    assert script.list_operations(period_s) == expected


def test_drilling_includes_connections_and_short_stops():
    time_log = OperationScript().drill(3).circulate(2).drill(2).compute_time_log()
    assert time_log["operation"].tolist() == [OPERATIONS.index("drilling")]
    assert time_log["drilled_m"][0] == pytest.approx(5 * 28.5, abs=0.1)


def test_hours_of_circulating_within_connection_are_own_entry():
    script = OperationScript().drill(2).circulate(6).wait(360, activities.CONNECTION).drill(2)
    assert script.list_operations() == ["drilling", "circulating", "drilling"]
    assert script.compute_time_log()["duration_s"][1] == pytest.approx(7560, abs=60)


def test_short_wiper_trip_splits_drilling():
    script = OperationScript().drill(1).trip(1886).trip(2028.5).drill(1)
    assert script.list_operations() == ["drilling", "tripping_out", "tripping_in", "drilling"]


def test_resting_on_bottom_starts_no_drilling():
    script = OperationScript().circulate(3).move(0.1, 300, activities.DRILLING, pumps=True).circulate(4)
    assert script.list_operations() == ["circulating"]


def test_racking_back_a_stand_each_bottoms_up_is_circulating():
    script = OperationScript()
    for _ in range(5):
        script.circulate(3).move(-28.5, 300, pumps=True, rpm=120).wait(180)
    assert script.list_operations() == ["circulating"]


@pytest.mark.parametrize("speed_m_per_h", [8, 24, 100])
@pytest.mark.parametrize("rpm", [0, 60])
def test_washing_or_reaming_down_is_one_entry(speed_m_per_h, rpm):
    script = OperationScript(2000, 2600).trip(2120, 30, 30 * 3600 / speed_m_per_h, 240, pumps=True, rpm=rpm)
    (entry,) = script.compute_time_log()
    assert OPERATIONS[entry["operation"]] == "reaming"
    assert (entry["start_bit_depth_m"], entry["end_bit_depth_m"], entry["drilled_m"]) == (2000, 2120, 0)


@pytest.mark.parametrize(("rpm", "expected"), [(80, "reaming"), (0, "tripping_out")])
def test_pulling_out_with_pumps_is_reaming_only_with_rotation(rpm, expected):
    assert OperationScript().trip(1700, moving_s=900, pumps=True, rpm=rpm).list_operations() == [expected]


def test_slow_backreaming_is_one_entry():
    assert OperationScript().trip(1880, 30, 3600, 240, pumps=True, rpm=80).list_operations() == ["reaming"]


def test_running_in_fast_with_pumps_is_trip():
    assert OperationScript(1000, 2600).trip(2000, pumps=True).list_operations() == ["tripping_in"]


@pytest.mark.parametrize("pause_min", [10, 20, 30])
def test_slow_run_in_with_pauses_is_one_entry(pause_min):
    script = OperationScript(1000, 2600).trip(1399, slips_s=60 * pause_min).trip(1456)
    assert script.list_operations() == ["tripping_in"]


def test_run_in_with_singles_at_15_m_per_hour_is_one_entry():
    assert OperationScript(1000, 2600).trip(1095, 9.5, 1080, 1200).list_operations() == ["tripping_in"]


def test_long_stop_splits_trip():
    assert OperationScript().trip(1500).wait(7200).trip(1000).list_operations() == [
        "tripping_out",
        "stationary",
        "tripping_out",
    ]


def test_bit_depth_reset_is_no_trip():
    script = OperationScript().wait(3600).reset_depths(1000, 2000).wait(3600)
    assert script.list_operations() == ["stationary"]


def test_brief_pump_stops_do_not_split_circulating():
    script = OperationScript()
    for _ in range(5):
        script.move(0, 1800, pumps=True).wait(600)
    assert script.list_operations() == ["circulating"]


@pytest.mark.parametrize("channel", [channels.FLOW, channels.PRESSURE])
@pytest.mark.parametrize("value", [np.nan, 0.0])
def test_circulating_in_slips_needs_only_one_pump_sensor(channel, value):
    log, predictions = OperationScript().move(0, 3600, pumps=True, in_slips=True).sample()
    log.values[:, channel] = value
    assert compute_time_log(log, predictions)["operation"].tolist() == [OPERATIONS.index("circulating")]


def test_unsupported_frames_are_unknown():
    script = OperationScript().drill(1).move(0, 7200, activities.UNKNOWN).drill(1)
    assert script.list_operations() == ["drilling", "unknown", "drilling"]
