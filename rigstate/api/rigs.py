"""What a rig was doing, from its log, and what it is doing, frame by frame. See docs/python.md."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rigstate.api.model_files import load_model
from rigstate.api.read_logs import read_path
from rigstate.api.validation import convert_frame
from rigstate.core.errors import RigstateError
from rigstate.core.records import Records
from rigstate.core.timestamps import parse_timestamp, to_epoch_seconds
from rigstate.filters.classifier import Classifier, classify
from rigstate.filters.drilling.activities import STATES, append_unknown
from rigstate.filters.drilling.warnings import TIGHT_SPOTS, WARNINGS, get_active_warnings, parse_warning_settings
from rigstate.filters.events import EventType
from rigstate.filters.pipeline import Pipeline
from rigstate.replay.frame_table import FramePredictions, iterate_frame_chunks
from rigstate.replay.readers import ReadOptions

_STATE_NAMES = append_unknown(STATES)


def activities(
    log: str | Path,
    *,
    live: bool = False,
    model: str | Path | None = None,
    method: str = "collapse",
    particles: int = 200,
    **reading: Any,
) -> pa.Table:
    """Return the table that `replay --out` writes for the file or directory `log`.

    `live`, `model`, `method` and `particles` are as the options of those names, and `reading` takes `map`, `timezone`,
    `date_order`, `units` and `encoding`.
    """
    loaded_model = load_model(model)
    tables: list[pa.Table] = []
    for rig_log in read_path(Path(log), ReadOptions(**reading), loaded_model.columns).logs:
        predictions = classify(loaded_model, rig_log, live, method, particles)
        frames = FramePredictions(rig_log.rig, rig_log.time, *predictions[:3])
        tables += map(pa.table, iterate_frame_chunks(frames, loaded_model.classes))
    return pa.concat_tables(tables)


class _FramePrediction(NamedTuple):
    activity: str
    state: str
    probabilities: dict[str, float]


class Answer(_FramePrediction):
    """The result of one frame. It unpacks as `activity`, `state` and `probabilities`."""

    warnings: Sequence[dict[str, Any]] = ()  # those that the frame raised, changed in severity or ended
    notices: Sequence[dict[str, Any]] = ()  # of tight spots ahead of the bit


class RigStream:
    """Classifies one rig's frames as they come, with the same predictions and warnings as the daemon.

    `model`, `method`, `particles` and `warn` are as the daemon's options of those names; `warn` is a list.
    """

    def __init__(
        self, model: str | Path | None = None, method: str = "collapse", particles: int = 200, warn: Sequence[str] = ()
    ) -> None:
        classifier = Classifier(load_model(model), method, particles)
        settings = parse_warning_settings([warn] if isinstance(warn, str) else warn)
        self._pipeline = Pipeline(classifier, settings, confirms=False)
        self._tables, self._rig_indices = self._pipeline.initialize(1), np.zeros(1, np.int64)
        self._classes, self._activity_names = classifier.model.classes, append_unknown(classifier.model.classes)
        self._last_timestamp = -math.inf

    def update(self, frame: Mapping[str, Any]) -> Answer:
        """Process `frame`, which has channels by name and a `time`: epoch seconds, ISO 8601 text or a datetime."""
        timestamp = _convert_time(frame.get("time"))
        if not self._last_timestamp < timestamp < math.inf:
            raise RigstateError(f"the frame's time, {frame['time']}, is not after the last one's")
        values = convert_frame(frame, self._pipeline.input_columns)
        predictions, events = self._pipeline.update(self._tables, self._rig_indices, np.array([timestamp]), values)
        self._last_timestamp = timestamp
        answer = Answer(
            self._activity_names[predictions.activity.item()],
            _STATE_NAMES[predictions.state.item()],
            dict(zip(self._classes, predictions.probabilities[0].tolist(), strict=True)),
        )
        if WARNINGS in events:
            answer.warnings = _to_rows(WARNINGS, events[WARNINGS])
        if TIGHT_SPOTS in events:
            answer.notices = _to_rows(TIGHT_SPOTS, events[TIGHT_SPOTS])
        return answer

    @property
    def active_warnings(self) -> list[dict[str, Any]]:
        """The warnings that have not ended, with their latest values."""
        tracks_rig = self._pipeline.classifier.model.tracks_rig
        return _to_rows(WARNINGS, get_active_warnings(self._tables)) if tracks_rig else []


def _to_rows(event_type: EventType, records: Records) -> list[dict[str, Any]]:
    return [{name: value for name, value in row.items() if name != "rig"} for row in event_type.to_rows(records)]


def _convert_time(time: Any) -> float:
    if isinstance(time, np.datetime64):  # as a float it would count in its own unit, often nanoseconds
        return float((time - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    try:
        if isinstance(time, str):
            return parse_timestamp(time)
        return to_epoch_seconds(time) if isinstance(time, datetime) else float(time)
    except TypeError, ValueError:
        raise RigstateError(f"a frame needs a time in epoch seconds or ISO 8601, not {time!r}") from None
