"""Scores warnings against the crews' reports of the real hole sections."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers import read_logs
from tests.support.warning_runs import is_kind

SECTION_NAMES = ("F-10_17in", "F-15A_8in", "F-1A_8in")
MATCH_TOLERANCE_S = 1800.0
EPISODE_GAP_S = 1800.0
QUIET_MARGIN_S = 7200.0
DAY_S = 86_400.0


class CrewReport(NamedTuple):
    """Periods as (periods, 2) arrays of epoch seconds."""

    incidents: np.ndarray
    entries: np.ndarray
    trouble_entries: np.ndarray


class WarningScore(NamedTuple):
    is_found: np.ndarray  # (incidents,)
    unexplained_starts: np.ndarray
    quiet_days: float


def read_crew_report(directory: Path, name: str) -> CrewReport:
    """Read the report and the incidents of the section `name` in `directory`."""
    entries, incidents = (pd.read_csv(directory / f"{name}.{suffix}.csv") for suffix in ("report", "incidents"))
    return CrewReport(*map(_to_periods, (incidents, entries, entries[entries.mentions_trouble])))


def is_quiet(report: CrewReport, timestamps: np.ndarray) -> np.ndarray:
    """Return which `timestamps` the report covers, over 2 h from any incident or mention of trouble."""
    trouble = np.concatenate([report.incidents, report.trouble_entries])
    return _match(timestamps, report.entries, 0.0).any(axis=1) & ~_match(timestamps, trouble, QUIET_MARGIN_S).any(
        axis=1
    )


def select_episode_starts(starts: np.ndarray) -> np.ndarray:
    """Return those of `starts` that come over 30 min after the one before."""
    starts = np.sort(starts)
    return starts[np.diff(starts, prepend=-np.inf) > EPISODE_GAP_S]


def score_warnings(report: CrewReport, log_timestamps: np.ndarray, starts: np.ndarray) -> WarningScore:
    """Score the `starts` of warnings. Quiet time counts only minutes in which the log has a frame."""
    episode_starts = select_episode_starts(starts)
    minutes = np.unique(log_timestamps // 60) * 60 + 30
    return WarningScore(
        _match(starts, report.incidents, MATCH_TOLERANCE_S).any(axis=0),
        episode_starts[is_quiet(report, episode_starts)],
        is_quiet(report, minutes).sum() * 60 / DAY_S,
    )


def _match(timestamps: np.ndarray, periods: np.ndarray, margin_s: float) -> np.ndarray:
    return (timestamps[:, None] >= periods[:, 0] - margin_s) & (timestamps[:, None] <= periods[:, 1] + margin_s)


def _to_periods(table: pd.DataFrame) -> np.ndarray:
    return np.array([[pd.Timestamp(text).timestamp() for text in row] for row in table[["start", "end"]].to_numpy()])


def read_section(directory: Path, name: str) -> SensorLog:
    """Read the log of the section `name` in `directory`, with the optional channels."""
    [log] = read_logs(directory / f"{name}.parquet", columns=ALL_CHANNELS)
    return log


def select_scored_starts(warnings: np.ndarray) -> np.ndarray:
    """Return the starts of the records in `warnings` that count, which is all but those of the pits."""
    return warnings["start"][~is_kind(warnings, "pit_gain", "pit_loss")]
