"""Replays one source: reads it, classifies it, and keeps what was requested. This is all that a worker runs."""

import unicodedata
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from rigstate.core.arrays import Floats
from rigstate.filters.classifier import classify, make_extractor
from rigstate.filters.drilling.tours import Calendar
from rigstate.filters.drilling.warnings import WarningSettings, make_warning_stages
from rigstate.filters.model import Model
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from rigstate.filters.stages import StageResults, run_stages
from rigstate.replay.analysis import Analysis, TimeWindow
from rigstate.replay.analyzer import analyze_log
from rigstate.replay.corrections import correct_predictions
from rigstate.replay.frame_table import FramePredictions
from rigstate.replay.readers import ReadOptions, read_logs

type LogSource = Path | SensorLog

_DAY_END_TOLERANCE_S = 3600.0  # a day whose data stop this close to its end counts as complete


class ReplaySettings(NamedTuple):
    """Everything but the log that a result depends on."""

    model: Model
    read_options: ReadOptions = ReadOptions()
    live: bool = False
    method: str = "collapse"
    particles: int = 200
    rigs: tuple[str, ...] = ()  # empty for all
    window: TimeWindow = TimeWindow()
    calendar: Calendar = Calendar()
    warning_settings: WarningSettings = WarningSettings()
    uses_labels: bool = False  # whether a log's labels replace its predictions
    day: date | None = None  # of the morning report; None for each log's last complete day
    with_day: bool = False
    with_frames: bool = False
    with_tracks: bool = False

    @property
    def input_columns(self) -> tuple[str, ...]:
        """The columns to read from a log."""
        return make_extractor(self.model).input_columns

    def includes_rig(self, rig: str) -> bool:
        """Return whether `rig` is selected."""
        return not self.rigs or normalize_rig_name(rig) in map(normalize_rig_name, self.rigs)


class ReplayResult(NamedTuple):
    """What one source gave."""

    spans: list[tuple[str, TimeWindow]]  # of every rig in the source, selected or not
    analyses: list[Analysis]
    day_analyses: list[Analysis]  # for the morning report
    frames: list[FramePredictions]


def normalize_rig_name(name: str) -> str:
    """Return `name` without padding and with composed accents, as a user types it."""
    return unicodedata.normalize("NFC", name).strip()


def replay_source(source: LogSource, settings: ReplaySettings) -> ReplayResult:
    """Replay each selected rig of `source` with `settings`."""
    model, calendar = settings.model, settings.calendar
    result = ReplayResult([], [], [], [])
    read_options, columns = settings.read_options, settings.input_columns
    for log in [source] if isinstance(source, SensorLog) else read_logs(source, read_options, columns):
        result.spans.append((log.rig, TimeWindow(log.time[0], log.time[-1])))
        rows = settings.window.find_rows(log.time)
        if rows.start >= rows.stop or not settings.includes_rig(log.rig):
            continue
        predictions, detections = classify_and_detect(log, settings)
        analysis = analyze_log(model, log, predictions, settings.window, calendar, settings.with_tracks, detections)
        result.analyses.append(analysis)
        if settings.with_day and (day_window := find_day_window(log.time[rows], settings.day, calendar)):
            result.day_analyses.append(analyze_log(model, log, predictions, day_window, calendar, True, detections))
        if settings.with_frames:
            frames = FramePredictions(log.rig, log.time, *predictions[:3])
            result.frames.append(frames.select_rows(rows))
    return result


def classify_and_detect(log: SensorLog, settings: ReplaySettings) -> tuple[Predictions, StageResults | None]:
    """Return the predictions of `log` under `settings`, and for a rig model the results of the warning stages.

    Warnings always come from live predictions, so that they equal the daemon's.
    """
    model, inference = settings.model, (settings.method, settings.particles)
    predictions = detections = None
    if model.tracks_rig:
        predictions = classify(model, log, True, *inference)
        detections = run_stages(make_warning_stages(settings.warning_settings), log, predictions)
    if predictions is None or not settings.live:
        del predictions  # so that the two sets are never in memory together
        predictions = classify(model, log, settings.live, *inference)
    if settings.uses_labels and log.labels is not None:
        predictions = correct_predictions(model, log, log.labels, predictions)
    return predictions, detections


def find_day_window(timestamps: Floats, day: date | None, calendar: Calendar) -> TimeWindow | None:
    """Return the window of `day` in `calendar`, or None if it holds none of `timestamps`.

    Without a `day`, it is the last one that the data reach the end of, or else their only day.
    """
    if day is None:
        last_day = calendar.get_day_and_tour(timestamps[-1] + _DAY_END_TOLERANCE_S)[0]
        earlier = timestamps[TimeWindow(end=_compute_day_start(last_day, calendar)).find_rows(timestamps)]
        day = calendar.get_day_and_tour(earlier[-1] if len(earlier) else timestamps[-1])[0]
    window = TimeWindow(_compute_day_start(day, calendar), _compute_day_start(day + timedelta(1), calendar))
    return window if len(timestamps[window.find_rows(timestamps)]) else None


def _compute_day_start(day: date, calendar: Calendar) -> float:
    return datetime.combine(day, calendar.tour_start, calendar.zone).timestamp()
