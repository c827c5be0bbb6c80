"""The figures in docs/warnings.md."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.warnings import WEIGHTS
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers import ReadOptions, read_logs
from tests.support.added_faults import ADDED_FAULTS, find_steady_starts, measure_detection_delays
from tests.support.warning_runs import classify_live, detect_warnings, is_kind, run_warning_stages
from tests.support.warning_scoring import (
    DAY_S,
    SECTION_NAMES,
    CrewReport,
    is_quiet,
    read_crew_report,
    read_section,
    score_warnings,
    select_scored_starts,
)

pytestmark = pytest.mark.slow
FAULTS_BY_KIND = {fault.kind: fault for fault in ADDED_FAULTS}


class Section(NamedTuple):
    log: SensorLog
    predictions: Predictions
    report: CrewReport
    warnings: np.ndarray


@pytest.fixture(scope="module")
def sections(real_data):
    sections = {}
    for name in SECTION_NAMES:
        log = read_section(real_data / "sections", name)
        predictions, report = classify_live(log), read_crew_report(real_data / "sections", name)
        sections[name] = Section(log, predictions, report, detect_warnings(log, predictions))
    return sections


def to_epoch_seconds(text):
    return pd.Timestamp(text, tz="UTC").timestamp()


def test_defaults_find_19_incidents_at_half_an_unexplained_episode_a_day(sections):
    scores = [score_warnings(s.report, s.log.time, select_scored_starts(s.warnings)) for s in sections.values()]
    assert sum(score.is_found.sum() for score in scores) >= 19
    assert sum(len(score.unexplained_starts) for score in scores) <= 0.5 * sum(score.quiet_days for score in scores)


def test_stuck_pipe_is_preceded_by_a_warning_and_named_within_minutes(sections):
    warnings = sections["F-1A_8in"].warnings
    warnings = warnings[warnings["start"] >= to_epoch_seconds("2013-08-22 19:55")]
    assert select_scored_starts(warnings).min() <= to_epoch_seconds("2013-08-22 20:03")
    assert warnings["start"][is_kind(warnings, "stuck_pipe")].min() <= to_epoch_seconds("2013-08-22 20:10")


def test_stuck_pipe_is_never_raised_in_quiet_time(sections):
    for section in sections.values():
        assert not is_quiet(section.report, section.warnings["start"][is_kind(section.warnings, "stuck_pipe")]).any()


@pytest.mark.parametrize("name", ["F-4_4s", "F-9A_4s"])
def test_top_drive_fault_and_end_of_section_are_not_stuck_pipe(real_data, name):
    [log] = read_logs(real_data / "volve" / f"{name}.parquet")
    assert not is_kind(detect_warnings(log), "stuck_pipe").any()


def test_land_rig_day_raises_at_most_one_warning(real_data):
    path = real_data / "as-saved" / "forge-16A-2020-12-13.csv"
    [log] = read_logs(path, ReadOptions(units="field"), columns=ALL_CHANNELS)
    assert len(detect_warnings(log)) <= 1


def test_unaltered_logs_give_at_most_two_pit_warnings_a_day(sections):
    count = sum(is_kind(section.warnings, "pit_gain", "pit_loss").sum() for section in sections.values())
    assert count <= 2 * sum(np.ptp(section.log.time) for section in sections.values()) / DAY_S


@pytest.mark.parametrize("kind", ["pit_gain", "pit_loss", "washout"])
def test_nine_in_ten_added_faults_are_found_before_they_end(sections, kind):
    fault, delays = FAULTS_BY_KIND[kind], []
    for log, predictions, _, _ in sections.values():
        starts = find_steady_starts(log, fault.duration_s)
        delays.extend(measure_detection_delays(log, predictions, fault, starts))
    assert len(delays) > 150
    assert np.isfinite(delays).mean() >= 0.9


def test_real_weights_are_ordered_by_drag(sections):
    log, predictions, _, _ = sections["F-15A_8in"]
    weights = pd.DataFrame(run_warning_stages(log, predictions).events[WEIGHTS])
    medians = weights[weights.bit_depth_m.between(2600, 3200)].median()
    assert medians.slack_off_kn < medians.rotating_kn < medians.pick_up_kn
