"""The stage that runs the detectors, and the queries on its state."""

from collections.abc import Iterator, Mapping

import numpy as np

from rigstate.core.metric_families import MetricFamily, make_labelled_metric
from rigstate.core.records import Records
from rigstate.filters.drilling.warnings.availability import (
    CHANNEL_TIMEOUT_S,
    explain_inactive_detectors,
    find_inactive_detectors,
)
from rigstate.filters.drilling.warnings.detectors import BUFFERS, DETECTOR_STATE, run_detectors, write_open_warnings
from rigstate.filters.drilling.warnings.event_types import TIGHT_SPOTS, WARNINGS, WEIGHTS
from rigstate.filters.drilling.warnings.kinds import WARNING_KINDS
from rigstate.filters.drilling.warnings.settings import WarningSettings
from rigstate.filters.events import Events, concatenate_events
from rigstate.filters.stages import ClassifiedBatch, Stage
from rigstate.filters.state_tables import StateSchema

_SCHEMA = StateSchema("warnings", DETECTOR_STATE)


class WarningStage(Stage):
    """Emits warnings, tight-spot notices and per-stand weights. `settings` gives the detectors' sensitivities."""

    schema = _SCHEMA
    event_types = (WARNINGS, TIGHT_SPOTS, WEIGHTS)

    def __init__(self, settings: WarningSettings) -> None:
        self._sensitivities = np.array(settings.sensitivities, np.float64)

    def update(self, states: Records, batch: ClassifiedBatch) -> Events:
        """Update `states` in place with `batch`, and return the events that it causes."""
        predictions = batch.predictions
        frames = (
            *(batch.rig_indices, batch.timestamps, batch.values, predictions.state, predictions.missing_channels),
            *(predictions.bit_depth_m, predictions.hole_depth_m),
        )
        chunks, frame = [], 0
        while frame < len(batch.timestamps):
            buffers = np.zeros(1, BUFFERS)
            frame, *counts = run_detectors(states, frames, frame, self._sensitivities, buffers)
            if any(counts):
                outputs = zip(self.event_types, ("warnings", "notices", "weights"), counts, strict=True)
                chunks.append({event_type: buffers[name][0, :count] for event_type, name, count in outputs if count})
        return concatenate_events(chunks) if chunks else {}

    def finish(self, states: Records) -> Events:
        """Return the warnings that are still open in `states`, with their latest values."""
        return {WARNINGS: get_active_warnings({_SCHEMA.name: states})}

    def collect_metrics(self, states: Records) -> Iterator[MetricFamily]:
        """Yield the metrics of each row of `states`. An inactive detector that never warned has one series only."""
        episodes, is_inactive = states["episodes"], find_inactive_detectors(states)
        is_omitted = is_inactive & (episodes["total_count"] == 0)
        for name, description, values, mask in (
            ("warning_active", "1 while a warning of this kind is open.", episodes["is_open"], is_omitted),
            ("warnings_total", "Warnings raised.", episodes["total_count"], is_omitted),
            ("detector_inactive", "1 if the detector is turned off or misses a channel.", 1.0, ~is_inactive),
        ):
            yield make_labelled_metric("kind", WARNING_KINDS, name, description, np.where(mask, np.nan, values))


def make_warning_stages(settings: WarningSettings | None = None) -> list[Stage]:
    """Return the stages that emit `WARNINGS`, `TIGHT_SPOTS` and `WEIGHTS` under `settings`, or the defaults."""
    return [WarningStage(settings or WarningSettings())]


def list_inactive_detectors(
    states_by_schema_name: Mapping[str, Records], rig_index: int, max_age_s: float = CHANNEL_TIMEOUT_S
) -> dict[str, str]:
    """Return a reason for each kind of warning that the rig at `rig_index` cannot raise.

    A channel is missing if its last value in `states_by_schema_name` is over `max_age_s` older than the last frame.
    """
    return explain_inactive_detectors(states_by_schema_name[_SCHEMA.name], rig_index, max_age_s)


def get_active_warnings(states_by_schema_name: Mapping[str, Records]) -> Records:
    """Return a record of `WARNINGS` for each open warning in `states_by_schema_name`."""
    states = states_by_schema_name[_SCHEMA.name]
    rows = np.empty(np.count_nonzero(states["episodes"]["is_open"]), WARNINGS.dtype)
    write_open_warnings(states, rows)  # also with no rows, so that warm-up compiles it
    return rows
