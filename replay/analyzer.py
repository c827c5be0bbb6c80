"""Computes the `Analysis` of a classified log, with the same stages as the daemon."""

import math

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.mapped_arrays import iterate_slices
from rigstate.core.records import Records, make_record_dtype
from rigstate.filters.drilling.activities import STATES, TRIPPING_IN, TRIPPING_OUT
from rigstate.filters.drilling.intervals import (
    MAX_STEP_S,
    Intervals,
    compute_median_step,
    find_intervals,
    sum_seconds_by_activity,
)
from rigstate.filters.drilling.kpis.connections import CONNECTIONS
from rigstate.filters.drilling.kpis.stands import STANDS
from rigstate.filters.drilling.kpis.statistics import UnsupportedFigures, find_unsupported_figures
from rigstate.filters.drilling.operations import OPERATIONS, TIME_LOG, OperationStage
from rigstate.filters.drilling.operations.time_log import Operation
from rigstate.filters.drilling.tours import Calendar
from rigstate.filters.drilling.warnings import TIGHT_SPOTS, WARNINGS, WEIGHTS, list_inactive_detectors
from rigstate.filters.model import Model
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from rigstate.filters.stages import StageResults, run_stages
from rigstate.replay.analysis import Analysis, RigEvents, TimeWindow, Tours
from rigstate.replay.data_quality import find_faults
from rigstate.replay.period_totals import compute_kpis
from rigstate.replay.tracks import extract_tracks

TRIP_DTYPE = make_record_dtype("start", "end", "from_depth_m", "to_depth_m", "travel_m", "moving_s", activity=np.int64)

_GENERIC_MAX_STEPS = 10  # median steps between two frames of a generic model's log, beyond which there is a gap
_ALL_TIME, _UTC_CALENDAR = TimeWindow(), Calendar()


def analyze_log(
    model: Model,
    log: SensorLog,
    predictions: Predictions,
    window: TimeWindow = _ALL_TIME,
    calendar: Calendar = _UTC_CALENDAR,
    with_tracks: bool = True,
    detections: StageResults | None = None,
) -> Analysis:
    """Analyze `log`, which `model` classified as `predictions`, in the tours of `calendar`.

    `window` must hold a frame. It is applied last, so a connection or a stand across its edge stays whole.
    `detections` are the results of the warning stages. Tracks are extracted only `with_tracks`.
    """
    has_kpis, rows = model.tracks_rig, window.find_rows(log.time)
    window_log, window_predictions = log.rows(rows), predictions.select_rows(rows)
    step_s = compute_median_step(log.time)
    max_step_s = MAX_STEP_S if has_kpis else _GENERIC_MAX_STEPS * step_s
    intervals, states = (
        find_intervals(log.time, codes, max_step_s).clip(*window) for codes in (predictions.activity, predictions.state)
    )
    tours = calendar.find_tours(intervals.start, intervals.end)
    events, totals = _find_events(log, predictions, has_kpis, window, intervals, tours)
    unsupported = UnsupportedFigures()
    if has_kpis:
        unsupported = find_unsupported_figures(step_s, window_predictions.missing_channels)
        _remove_unsupported(events, totals, unsupported)
    events |= _select_detections(detections, window)
    return Analysis(
        rig=log.rig,
        classes=model.classes,
        has_kpis=has_kpis,
        unit_system=log.unit_system,
        frame_count=len(window_log),
        last_timestamp=float(window_log.time[-1]),
        time_unit=_find_time_unit(window_log.time),
        intervals=intervals,
        tours=Tours(
            start=tours[:, 0],
            end=tours[:, 1],
            seconds=sum_seconds_by_activity(intervals, len(model.classes), tours),
            state_seconds=sum_seconds_by_activity(states, len(STATES), tours),
            totals=totals,
        ),
        events=RigEvents(**events, faults=find_faults(window_log, window_predictions, has_kpis)),
        notes=log.notes,
        unsupported=unsupported,
        inactive_detectors=list_inactive_detectors(detections.states, 0, math.inf) if detections else {},
        tracks=extract_tracks(model, window_log, window_predictions, max_step_s) if with_tracks else None,
    )


def _find_events(
    log: SensorLog, predictions: Predictions, has_kpis: bool, window: TimeWindow, intervals: Intervals, tours: Floats
) -> tuple[dict[str, Records], Records]:
    """Return the fields of `RigEvents` that follow from the predictions, and the totals of each of `tours`."""
    if not has_kpis:
        log, predictions = log.rows(slice(0)), predictions.select_rows(slice(0))
    time_log = run_stages([OperationStage()], log, predictions).events[TIME_LOG]
    entries = time_log[(time_log["end"] > window.start) & (time_log["start"] < window.end)]
    tripping = intervals.select(has_kpis & np.isin(intervals.activity, (TRIPPING_IN, TRIPPING_OUT)))
    period_sets = tours, np.column_stack(tripping[:2]), np.column_stack([entries["start"], entries["end"]])
    kpis, (tour_totals, trip_totals, entry_totals) = compute_kpis(
        log, predictions, *(periods.clip(*window) for periods in period_sets)
    )
    trips = _build_trips(tripping, trip_totals, log.time, predictions.bit_depth_m)
    events = {
        "time_log": _clip_entries(entries, entry_totals, window, log.time, predictions),
        "connections": window.select(kpis[CONNECTIONS], "slips_set"),
        "stands": _drop_casing(window.select(kpis[STANDS]), time_log),
        "trips": _drop_casing(trips, time_log),
    }
    return events, tour_totals


def _remove_unsupported(events: dict[str, Records], totals: Records, unsupported: UnsupportedFigures) -> None:
    """Drop the records, and blank the fields, of `events` and `totals` that are `unsupported`."""
    for name in ("connections", "stands"):
        if getattr(unsupported, name):
            events[name] = events[name][:0]
    if unsupported.connection_phases:
        events["connections"][["weight_to_slip_s", "slip_to_slip_s", "slip_to_weight_s"]] = np.nan
    if unsupported.stand_phases:
        events["stands"][["in_slips_s", "moving_s"]] = events["trips"]["moving_s"] = np.nan
    if unsupported.sliding:
        totals[["sliding_s", "rotating_s", "slide_m", "rotary_m"]] = 0.0


def _select_detections(detections: StageResults | None, window: TimeWindow) -> dict[str, Records]:
    """A warning that was raised before `window` is included if it lasts into it."""
    warnings, tight_spots, weights = (
        detections.events[event_type] if detections else np.empty(0, event_type.dtype)
        for event_type in (WARNINGS, TIGHT_SPOTS, WEIGHTS)
    )
    return {
        "warnings": warnings[(warnings["start"] < window.end) & ~(warnings["end"] < window.start)],
        "tight_spots": window.select(tight_spots, "time"),
        "weights": window.select(weights, "time"),
    }


def _drop_casing(records: Records, time_log: Records) -> Records:
    """Drop those of `records` that lie mostly where `time_log` says that casing was run."""
    entries = Intervals(time_log["start"], time_log["end"], time_log["operation"])
    seconds = sum_seconds_by_activity(entries, len(OPERATIONS), np.column_stack([records["start"], records["end"]]))
    return records[2 * seconds[:, Operation.RUNNING_CASING] <= records["end"] - records["start"]]


def _clip_entries(
    entries: Records, totals: Records, window: TimeWindow, timestamps: Floats, predictions: Predictions
) -> Records:
    """An entry across an edge of `window` gets the depths at that edge, and the hole that was drilled within."""
    clipped = entries.copy()
    for edge in ("start", "end"):
        clipped[edge] = entries[edge].clip(*window)
        is_cut = clipped[edge] != entries[edge]
        frames = np.searchsorted(timestamps, clipped[edge][is_cut], "right") - 1
        clipped[f"{edge}_bit_depth_m"][is_cut] = predictions.bit_depth_m[frames]
        clipped[f"{edge}_hole_depth_m"][is_cut] = predictions.hole_depth_m[frames]
        clipped["drilled_m"][is_cut] = totals["drilled_m"][is_cut]
    clipped["duration_s"] = clipped["end"] - clipped["start"]
    return clipped


def _build_trips(intervals: Intervals, totals: Records, timestamps: Floats, bit_depth_m: Floats) -> Records:
    """Travel comes from `totals`, which exclude the jumps of a corrected depth."""
    trips = np.empty(len(totals), TRIP_DTYPE)
    trips["start"], trips["end"], trips["activity"] = intervals
    trips["from_depth_m"] = bit_depth_m[np.searchsorted(timestamps, intervals.start, "right") - 1]
    trips["to_depth_m"] = bit_depth_m[np.searchsorted(timestamps, intervals.end, "right") - 1]
    trips["travel_m"] = totals["tripped_in_m"] + totals["tripped_out_m"]
    trips["moving_s"] = totals["moving_in_s"] + totals["moving_out_s"]
    return trips


def _find_time_unit(timestamps: Floats) -> str:
    unit = "s"
    for rows in iterate_slices(timestamps):
        fractions = timestamps[rows] - np.floor(timestamps[rows])
        if fractions.any():
            if (np.rint(fractions * 1e6).astype(np.int32) % 1000).any():
                return "us"
            unit = "ms"
    return unit
