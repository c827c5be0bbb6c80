import numpy as np
import pytest

from rigstate.filters.drilling.channels import BIT_DEPTH, HOLE_DEPTH, PRESSURE, TORQUE
from rigstate.replay.display import DisplayOptions
from rigstate.replay.quality_notes import list_quality_notes
from rigstate.replay.readers import read_logs
from tests.support.scripted_analyses import replay_log, simulate_log


@pytest.fixture
def log():
    return simulate_log()


def list_texts(log, unit_system="metric"):
    return [note.text for note in list_quality_notes(replay_log(log), DisplayOptions(unit_system))]


def find_row(log, minutes):
    """The log starts at 06:00."""
    return np.searchsorted(log.time, log.time[0] + 60 * minutes)


def test_valid_log_has_no_notes(log):
    assert list_texts(log) == []


def test_dropout_has_its_time_and_its_consequence(log):
    log.values[find_row(log, 90) :, TORQUE] = np.nan
    assert list_texts(log) == [
        "Torque is missing or frozen for 1.5 h from 2026-03-01 07:31: there, stalls cannot be detected."
    ]


def test_absent_bit_depth_is_said_to_be_estimated(log):
    log.values[:, BIT_DEPTH] = np.nan
    (text,) = list_texts(log)
    assert "bit depth is estimated" in text and "tripping speed" in text


def test_outage_of_all_sensors_is_one_note(log):
    log.values[find_row(log, 120) :] = np.nan
    (text,) = list_texts(log)
    assert text.startswith("The activity is unknown for 58.") and text.endswith("when the sensors gave no readings.")


def test_jump_and_its_reversal_are_one_spike(log):
    log.values[find_row(log, 30) : find_row(log, 31), TORQUE] = -970
    assert list_texts(log) == ["Torque spikes to -970 kN.m at 2026-03-01 06:30: check the sensor."]


def test_backward_depth_correction_is_given_in_display_units(log):
    log.values[find_row(log, 60) :, [BIT_DEPTH, HOLE_DEPTH]] -= 3.048
    (text,) = list_texts(log, "field")
    assert text.startswith("Hole depth is set back by 10.0 ft at 2026-03-01 07:00")


def test_pressure_ten_times_too_low_is_reported(log):
    log.values[:, PRESSURE] /= 10
    (text,) = list_texts(log)
    assert "ten times too low" in text


@pytest.mark.slow
def test_only_the_known_volve_log_has_low_pressure(real_data):
    logs = [log for path in real_data.glob("volve/*.parquet") for log in read_logs(path)]
    assert [log.rig for log in logs if "ten times too low" in "".join(list_texts(log))] == ["F-12_4s"]
