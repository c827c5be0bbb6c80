"""Scores a time log against a crew's daily report. The tests and `benchmarks.time_log` share it."""

import numpy as np
import pandas as pd

from rigstate.filters.drilling.operations import OPERATIONS, TIME_LOG, OperationStage
from rigstate.filters.stages import run_stages
from rigstate.replay.readers import ReadOptions, read_logs

SECTIONS = ("F-10_17in", "F-15A_8in", "F-1A_8in")
MIN_SCORED_ENTRY_S = 3600.0
_FORGE_REPORT_HOURS = (
    (0, 1, "drilling"),
    (1, 2, "circulating"),
    (2, 6, "tripping_out"),
    (6, 7, "bha_handling"),
    (7, 12, "tripping_in"),
    (12, 18, "drilling"),
    (18.5, 19, "tripping_out"),
    (20, 24, "drilling"),
)


def compute_time_log(log, predictions):
    """Return the `TIME_LOG` records of `log`, whose frames were classified as `predictions`."""
    return run_stages([OperationStage()], log, predictions).events[TIME_LOG]


def read_report(path):
    """Read a crew's report, with `start` and `end` in epoch seconds."""
    report = pd.read_csv(path)
    for name in ("start", "end"):
        report[name] = pd.to_datetime(report[name], utc=True).map(pd.Timestamp.timestamp)
    return report


def get_dominant_operation(time_log, start, end):
    """Return the name of the operation that has the most time in `time_log` from `start` to `end`."""
    overlap_s = np.clip(time_log["end"], start, end) - np.clip(time_log["start"], start, end)
    return OPERATIONS[np.bincount(time_log["operation"], overlap_s, len(OPERATIONS)).argmax()]


def compare_with_report(time_log, report):
    """Return the entries of `report` of an hour or more that have an `operation`, with ours as `predicted`."""
    scored = report[report.operation.notna() & (report.end - report.start >= MIN_SCORED_ENTRY_S)]
    return scored.assign(
        predicted=[get_dominant_operation(time_log, row.start, row.end) for row in scored.itertuples()]
    )


def compute_entries_per_day(time_log):
    """Return the mean number of entries a day in `time_log`."""
    return len(time_log) * 86400 / time_log["duration_s"].sum()


def get_frame_operations(time_log, timestamps):
    """Return the name of the operation in `time_log` at each of `timestamps`."""
    return np.array(OPERATIONS)[time_log["operation"][np.searchsorted(time_log["start"], timestamps, "right") - 1]]


def compute_max_entries_per_day(time_log):
    """Return the most entries of `time_log` that start on one UTC day."""
    return int(np.unique(time_log["start"] // 86400, return_counts=True)[1].max())


def read_forge_day(data_directory):
    """Return the FORGE log in `data_directory`, and its crew's report, whose times are up to 30 minutes off."""
    log = read_logs(data_directory / "as-saved" / "forge-16A-2020-12-13.csv", ReadOptions(units="field"))[0]
    report = pd.DataFrame(_FORGE_REPORT_HOURS, columns=["start", "end", "operation"])
    report[["start", "end"]] = log.time[0] // 86400 * 86400 + 3600 * report[["start", "end"]]
    return log, report
