"""Times as recorders and spreadsheets write them, and the order of rows."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigstate.core.arrow import from_strings
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import BIT_DEPTH
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.ordering import sort_frames
from rigstate.replay.readers.times.timestamps import DAY, parse_timestamps
from tests.support.log_writers import START, assert_logs_equal, format_times, make_random_log, make_rows, write_rows

OSLO = ZoneInfo("Europe/Oslo")
TIME_FORMATS = (
    *("%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M:%S.%f", "%Y%m%dT%H%M%SZ", "%d-%b-%Y %H:%M:%S", "%d-%B-%y %H:%M:%S"),
    *("%b %d, %Y %I:%M:%S %p", "%H:%M:%S/%d-%b-%Y", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d_%H-%M-%S"),
    *("%d/%m/%Y-%H:%M:%S", "%d.%m.%Y %H.%M.%S", " '%d/%m/%y %H:%M:%S' "),
)
MONTH_FIRST = ("%-m/%-d/%Y %-I:%M:%S\u202f%p", "%m-%d-%y %-H:%M:%S")


def to_epoch(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


def read_rows(tmp_path, rows, **options):
    return read_logs(write_rows(tmp_path / "well.csv", rows), ReadOptions(**options))[0]


def make_depth_rows(times, values):
    return [["time", "bit_depth_m"], *([str(time), str(value)] for time, value in zip(times, values, strict=True))]


@given(st.lists(st.tuples(st.integers(0, 3_000_000_000), st.sampled_from(TIME_FORMATS + MONTH_FIRST)), max_size=20))
def test_any_mix_of_formats_is_parsed(written):
    read = parse_timestamps(
        from_strings([datetime.fromtimestamp(second, UTC).strftime(time_format) for second, time_format in written])
    )
    month_first = np.array([time_format in MONTH_FIRST for _, time_format in written])
    assert (read.seconds + month_first * read.swap * float(DAY)).tolist() == [second for second, _ in written]


@given(st.integers(0, 3_000_000_000_000), st.integers(-48, 56))
def test_offsets_and_fractions_are_parsed(milliseconds, quarters):
    timestamp = datetime.fromtimestamp(milliseconds / 1000, timezone(timedelta(minutes=15 * quarters)))
    texts = [timestamp.isoformat(), timestamp.strftime("%Y-%m-%d %H:%M:%S,%f %z")]
    assert parse_timestamps(from_strings(texts)).seconds == pytest.approx([milliseconds / 1000] * 2, abs=1e-6, rel=0)


@given(st.lists(st.text("0123456789-/:.+ TZapmjan\u00e9", max_size=30)))
def test_any_text_is_a_time_or_unreadable(texts):
    assert not np.isinf(parse_timestamps(from_strings(texts), require_date=False).seconds).any()


@pytest.mark.parametrize("text", ["2021-02-30 10:00", "2021-13-01 10:00", "2021-02-03 25:00", "10:00:00", "Total", ""])
def test_invalid_time_is_nan(text):
    assert np.isnan(parse_timestamps(from_strings([text])).seconds[0])


@pytest.mark.parametrize(
    "format_time",
    [
        lambda second: f"{second:.0f}",
        lambda second: f"{second * 1e3:.0f}",
        lambda second: f"{second * 1e9:.0f}",
        lambda second: f"{second / DAY + 25569:.6f}",
        lambda second: f"{datetime.fromtimestamp(second, UTC):%Y%m%d%H%M%S}",
    ],
    ids=["seconds", "milliseconds", "nanoseconds", "spreadsheet days", "packed"],
)
def test_numeric_times_are_parsed(tmp_path, format_time):
    log = make_random_log()
    assert_logs_equal(read_rows(tmp_path, make_rows(log, times=list(map(format_time, log.time)))), log)


@pytest.mark.parametrize(
    ("headings", "date", "clock"),
    [
        (["YYYY/MM/DD", "HH:MM:SS"], "%Y/%m/%d", "%H:%M:%S"),
        (["YYYY/MM/DD", "HH:MM:SS"], "%-m/%-d/%Y", "%-I:%M:%S %p"),
        (["YY/MM/DD", "Time"], "%y/%m/%d", "%H:%M:%S"),
        (["Date", "Time"], "%Y-%m-%d 00:00:00", "%H:%M:%S"),
        (["DATE", "TIME"], "%y%m%d", "%-H%M%S"),
        (["Dato", "Klokke"], "%d.%m.%Y", "%H:%M:%S"),
    ],
)
def test_date_and_time_in_two_columns(tmp_path, headings, date, clock):
    log = make_random_log(rows=200, period=45)
    times = [headings, *zip(format_times(log, date), format_times(log, clock), strict=True)]
    assert_logs_equal(
        read_rows(tmp_path, [[*time, *row[1:]] for time, row in zip(times, make_rows(log), strict=True)]), log
    )


def test_elapsed_time_takes_its_unit_from_the_heading(tmp_path):
    log = read_rows(tmp_path, [["Elapsed time (min)", "bit_depth_m"], ["0", "1"], ["0.5", "2"]])
    assert log.time.tolist() == [0, 30]


def test_times_of_day_run_on_through_midnight(tmp_path):
    assert np.diff(
        read_rows(tmp_path, make_depth_rows(["23:59:55", "00:00:00", "00:00:05"], [1, 2, 3])).time
    ).tolist() == [5, 5]


@pytest.mark.parametrize("time_format", ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"])
def test_day_and_month_take_the_order_that_keeps_the_log_continuous(tmp_path, time_format):
    log = make_random_log(start=to_epoch(2021, 2, 3, 23, 58))
    assert_logs_equal(read_rows(tmp_path, make_rows(log, times=format_times(log, time_format))), log)


def test_ambiguous_date_needs_date_order(tmp_path):
    rows = make_depth_rows(["03/02/2021 10:00:00", "03/02/2021 10:00:05"], [1, 2])
    with pytest.raises(RigstateError, match=r"column 'time', 03/02/2021.*--date-order"):
        read_rows(tmp_path, rows)
    assert read_rows(tmp_path, rows, date_order="dmy").time[0] == to_epoch(2021, 2, 3, 10)
    assert read_rows(tmp_path, rows, date_order="mdy").time[0] == to_epoch(2021, 3, 2, 10)


def test_contradicted_date_order_is_rejected(tmp_path):
    with pytest.raises(RigstateError, match="can only be dmy"):
        read_rows(tmp_path, make_depth_rows(["13/02/2021 10:00"], [1]), date_order="mdy")
    with pytest.raises(RigstateError, match="day first in some"):
        read_rows(tmp_path, make_depth_rows(["13/02/2021 10:00", "02/14/2021 10:00"], [1, 2]))


def test_each_time_keeps_its_own_offset(tmp_path):
    log = read_rows(
        tmp_path, make_depth_rows(["2021-02-03T10:00:00Z", "2021-02-03T11:00:05+01:00"], [1, 2]), timezone="Asia/Tokyo"
    )
    assert log.time.tolist() == [to_epoch(2021, 2, 3, 10), to_epoch(2021, 2, 3, 10, 0, 5)]


def test_a_zone_in_the_heading_is_stated(tmp_path):
    log = read_rows(
        tmp_path, [["Time (UTC-06:00)", "bit_depth_m"], ["2021-02-03 10:00:00", "1"]], timezone="Asia/Tokyo"
    )
    assert log.time[0] == to_epoch(2021, 2, 3, 16)


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("start", [(2021, 10, 30, 23), (2021, 10, 31, 0, 40), (2021, 10, 31, 1, 20), (2021, 3, 27, 23)])
def test_timezone_resolves_daylight_saving_changes(tmp_path, start, backwards):
    log = make_random_log(rows=480, period=30, start=to_epoch(*start))
    header, *rows = make_rows(log, times=format_times(log, "%Y-%m-%d %H:%M:%S", OSLO))
    assert_logs_equal(read_rows(tmp_path, [header, *rows[:: -1 if backwards else 1]], timezone="Europe/Oslo"), log)


@pytest.mark.parametrize("time_format", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"])
def test_with_no_zone_a_repeated_hour_stays_in_file_order(tmp_path, time_format):
    log = make_random_log(rows=480, period=30, start=to_epoch(2021, 10, 30, 23))
    actual = read_rows(tmp_path, make_rows(log, times=format_times(log, time_format, OSLO)))
    assert_logs_equal(actual, replace(log, time=log.time + 7200))
    assert any("1 repeated hour" in note for note in actual.notes)


def test_hour_exported_twice_is_deduplicated(tmp_path):
    log = make_random_log(rows=240, period=30)
    header, *rows = make_rows(log, times=format_times(log, "%Y-%m-%d %H:%M:%S"))
    assert_logs_equal(read_rows(tmp_path, [header, *rows[:180], *rows[60:]]), log)


def test_an_export_that_restarts_has_its_repeats_counted(tmp_path):
    log = read_rows(tmp_path, make_depth_rows([0, 5, 10] * 2, [1, 2, 3] * 2))
    assert log.time.tolist() == [0, 5, 10]
    assert "3 repeated rows dropped." in log.notes


def test_rows_in_decreasing_time_are_ordered(tmp_path):
    log = read_rows(tmp_path, make_depth_rows(START + np.array([10, 5, 0]), [102, 101, 100]))
    assert log.values[:, BIT_DEPTH].tolist() == [100, 101, 102]


def test_held_values_are_not_duplicates(tmp_path):
    held = [100, 100, 100, 103, 103, 103, 106]
    assert read_rows(tmp_path, make_depth_rows(START + np.arange(7), held)).values[:, BIT_DEPTH].tolist() == held


def test_times_truncated_to_the_minute_are_spread(tmp_path):
    log = make_random_log(rows=62, period=10, start=START + 30)
    log.values[9:15] = log.values[9]  # a rig at rest repeats its readings
    header, *rows = make_rows(log, times=format_times(log, "%Y-%m-%d %H:%M"))
    actual = read_rows(tmp_path, [header, *rows])
    assert_logs_equal(actual, log)
    assert "62 rows with times cut to the minute spread evenly." in actual.notes
    assert_logs_equal(read_rows(tmp_path, [header, *rows[:41], *rows[21:]]), log)


def test_rows_of_one_timestamp_are_merged_and_conflicts_counted(tmp_path):
    rows = [["time", "bit_depth_m", "hookload_kn"], ["0", "1", ""], ["0", "", "700"], ["0", "9", ""]]
    log = read_rows(tmp_path, rows + [[str(time), "2", ""] for time in range(5, 50, 5)])
    assert log.values[0, [0, 3]].tolist() == [1, 700] and len(log) == 10
    assert [note.split()[:3] for note in log.notes[-2:]] == [["1", "row", "merged"], ["1", "row", "dropped"]]


def test_two_unnamed_rigs_are_rejected(tmp_path):
    rows = make_rows(make_random_log(300)) + make_rows(make_random_log(300, seed=1))[1:]
    with pytest.raises(RigstateError, match="several rigs"):
        read_rows(tmp_path, rows)


@given(st.lists(st.integers(0, 29), min_size=1, max_size=90))
def test_any_shuffle_is_sorted_and_deduplicated(rows):
    log, notes = make_random_log(30), ReadNotes()
    ordered = sort_frames(log.rows(np.array(rows)), np.ones(len(rows), bool), None, notes)
    assert_logs_equal(ordered, log.rows(np.unique(rows)))
    repeats = len(rows) - len(ordered)
    assert not repeats or any(note.startswith(f"{repeats} repeated") for note in notes.format_notes())


@pytest.mark.parametrize(
    "format_time", [lambda second: f"{second * 1e3:.5E}", lambda second: str(np.datetime64(int(second), "s"))[:10]]
)
def test_rounded_times_are_rejected(tmp_path, format_time):
    log = make_random_log(3000)
    with pytest.raises(RigstateError, match="rounded the times"):
        read_rows(tmp_path, make_rows(log, times=list(map(format_time, log.time))))


def test_elapsed_time_too_fine_for_seconds_needs_a_unit(tmp_path):
    rows = make_depth_rows([0, 0.0025, 0.005], [1, 2, 3])
    with pytest.raises(RigstateError, match="--map 'time=time:h'"):
        read_rows(tmp_path, rows)
    assert read_rows(tmp_path, rows, map=["time=time:h"]).time.tolist() == [0, 9, 18]


@pytest.mark.parametrize(
    ("unit", "seconds"), [("us", 1e-6), ("ms", 1e-3), ("s", 1), ("min", 60), ("h", 3600), ("d", DAY)]
)
@pytest.mark.parametrize("start", [21_600, 86_390])
def test_time_of_day_beside_a_date_may_be_in_any_unit(tmp_path, unit, seconds, start):
    expected = to_epoch(2021, 2, 13) + start + np.arange(0, 20, 5)
    rows = [[str(np.datetime64(int(time), "s"))[:10], f"{time % DAY / seconds:.12g}", "1"] for time in expected]
    log = read_rows(tmp_path, [["Date", "Time", "bit_depth_m"], *rows], map=[f"time=Time:{unit}"])
    assert log.time == pytest.approx(expected, abs=1e-3, rel=0)


@pytest.mark.parametrize(("times", "unit"), [(["21600371", "21605371"], "ms"), (["6.001", "6.002"], "h")])
def test_time_of_day_in_an_unstated_unit_is_rejected(tmp_path, times, unit):
    with pytest.raises(RigstateError, match=f"--map 'time=Time:{unit}'"):
        read_rows(tmp_path, [["Date", "Time", "bit_depth_m"], *(["2021-02-13", time, "1"] for time in times)])
