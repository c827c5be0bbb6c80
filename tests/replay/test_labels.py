from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pytest

from rigstate.core.errors import RigstateError
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.labels import apply_labels, recode_labels
from rigstate.replay.readers import ReadOptions

TEN_O_CLOCK = datetime(2021, 2, 3, 10, tzinfo=UTC).timestamp()
LOG = SensorLog("Well 7", TEN_O_CLOCK + 30.0 * np.arange(12), np.zeros((12, 9)))
INTERVALS = [((0, 0), (1, 30), "drilling"), ((1, 30), (4, 0), "tripping_in"), ((5, 0), (5, 30), "other")]
LABELS = [0, 0, 0, 2, 2, 2, 2, 2, -1, -1, 4, -1]


def make_rows(pattern="%Y-%m-%dT%H:%M:%SZ", hour=10, format_name=str):
    return [
        [*(datetime(2021, 2, 3, hour, *clock).strftime(pattern) for clock in (start, end)), format_name(activity)]
        for start, end, activity in INTERVALS
    ]


@pytest.fixture
def label_logs(tmp_path):
    def label_logs(rows, header="start,end,activity", separator=",", logs=(LOG,), **options):
        path = tmp_path / "intervals.csv"
        path.write_text("\n".join([header, *map(separator.join, rows)]) + "\n")
        return apply_labels(logs, path, ReadOptions(**options))

    return label_logs


@pytest.mark.parametrize(
    "arguments",
    [
        {"rows": make_rows()},
        {"rows": make_rows()[::-1]},
        {"rows": make_rows("%d.%m.%Y %H:%M:%S"), "header": "Start;End;Activity", "separator": ";"},
        {"rows": make_rows("%m/%d/%Y %I:%M:%S %p")},
        {"rows": make_rows("%m/%d/%Y %H:%M:%S", format_name=lambda name: name.replace("_", " ").title())},
        {"rows": make_rows("%Y-%m-%d %H:%M:%S", hour=11), "timezone": "Europe/Oslo"},
        {"rows": make_rows(), "timezone": "America/Chicago"},
        {"rows": [*make_rows(), ["", "", ""]], "header": "Checked against the daily report\n\nstart,end,activity"},
        {"rows": [*make_rows(), [*make_rows()[0][:2], "unknown"], [*make_rows()[1][:2], ""]]},
        {"rows": [[*row, "WELL 7", "sure"] for row in make_rows()], "header": "start,end,activity,rig,comment"},
    ],
)
def test_intervals_in_any_spreadsheet_format_give_the_same_labels(label_logs, arguments):
    [log] = label_logs(**arguments)
    assert (log.labels.tolist(), log.notes) == (LABELS, ())


def test_workbook_with_real_dates_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["note", "by"])
    book.active.append(["checked", "night tour"])
    sheet = book.create_sheet("intervals")
    sheet.append(["start", "end", "activity"])
    for start, end, activity in INTERVALS:
        sheet.append([datetime(2021, 2, 3, 10, *start), datetime(2021, 2, 3, 10, *end), activity])
    book.save(tmp_path / "intervals.xlsx")
    assert apply_labels([LOG], tmp_path / "intervals.xlsx", ReadOptions())[0].labels.tolist() == LABELS


def test_times_cut_to_the_minute_give_no_frame_a_wrong_label(label_logs):
    [log] = label_logs(make_rows("%Y-%m-%d %H:%M"))
    assert log.labels.tolist() == [0, 0, -1, -1, 2, 2, 2, 2, -1, -1, -1, -1]
    assert "whole minutes" in log.notes[0]


def test_whole_minutes_are_exact_for_a_log_of_whole_minutes(label_logs):
    [log] = label_logs(make_rows("%Y-%m-%d %H:%M"), logs=[LOG.rows(slice(None, None, 2))])
    assert log.labels.tolist() == [0, 2, 2, 2, -1, -1]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (2, "triping_in", "row 3: 'triping_in' is not one of drilling, connection"),
        (0, "2021-02-03T10:01:00Z", "row 3: the interval overlaps row 2, as it starts 30 s before"),
        (1, "2021-02-03T10:05:10Z", "row 4: .* overlaps row 3"),
        (1, "2021-02-03T10:01:00Z", "row 3: the interval ends before it starts"),
        (1, "", "row 3: the interval has no end"),
        (0, "after lunch", "row 3: 'after lunch'"),
    ],
)
def test_invalid_cell_error_names_its_row(label_logs, column, cell, message):
    invalid_rows = make_rows()
    invalid_rows[1][column] = cell
    with pytest.raises(RigstateError, match=f"intervals.csv, {message}"):
        label_logs(invalid_rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"rows": make_rows(hour=15)},
            "no interval covers a frame.*from 2021-02-03T15:00:00Z.*from 2021-02-03T10:00:00Z",
        ),
        (
            {"rows": [[*row, "Well 8"] for row in make_rows()], "header": "start,end,activity,rig"},
            "of Well 8 .* of Well 7",
        ),
        ({"rows": make_rows(format_name=lambda _: "unknown")}, "no row has an activity"),
        ({"rows": make_rows(), "header": "start,until,activity"}, "no column is called 'end'"),
        ({"rows": make_rows(), "logs": [LOG, replace(LOG, rig="Well 8")]}, "row 2: .* of Well 7 or of Well 8"),
    ],
)
def test_labels_that_match_no_frame_are_rejected(label_logs, arguments, message):
    with pytest.raises(RigstateError, match=message):
        label_logs(**arguments)


def test_dates_that_fit_the_logs_both_ways_need_their_order(label_logs):
    logs = [LOG, replace(LOG, time=LOG.time + 27 * 86_400)]  # 3 February and 2 March
    with pytest.raises(RigstateError, match="--date-order"):
        label_logs(make_rows("%d/%m/%Y %H:%M:%S"), logs=logs)
    february, march = label_logs(make_rows("%d/%m/%Y %H:%M:%S"), logs=logs, date_order="dmy")
    assert (february.labels.tolist(), set(march.labels)) == (LABELS, {-1})


def test_each_rig_gets_its_own_intervals_and_unused_ones_are_noted(label_logs):
    named = [
        *([*row, "Well 7"] for row in make_rows()),
        [*make_rows()[0][:2], "other", "Well 8"],
        [*make_rows()[0], "Well 9"],
    ]
    seven, eight = label_logs(named, "start,end,activity,rig", logs=[LOG, replace(LOG, rig="Well 8")])
    assert (seven.labels.tolist(), eight.labels.tolist()) == (LABELS, [4] * 3 + [-1] * 9)
    assert "1 interval(s) cover no frame of these logs, first row 6" in seven.notes[0]


def test_users_own_classes_are_matched_to_a_models_by_name(label_logs):
    own = SensorLog("pump", LOG.time, np.zeros((12, 1)), columns=("vibration",))
    [log] = label_logs(make_rows(format_name=lambda name: "Worn" if name == "drilling" else "sound"), logs=[own])
    assert recode_labels(log, ("new", "sound", "worn")).labels.tolist() == [2, 2, 2, 1, 1, 1, 1, 1, -1, -1, 1, -1]
    with pytest.raises(RigstateError, match="'Worn' is not one of the model's: new, sound"):
        recode_labels(log, ("new", "sound"))
