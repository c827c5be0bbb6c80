"""The metrics that have a `rig` label: the daemon's own, and those of each stage."""

from collections.abc import Iterator

import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.core.metric_families import MetricFamily, make_category_metric, make_labelled_metric, make_metric
from rigstate.core.records import Records
from rigstate.filters.drilling.activities import STATES, UNKNOWN, append_unknown
from rigstate.filters.drilling.frozen_sensors import FROZEN_AFTER_S
from rigstate.monitor.counters import Counters, get_counters
from rigstate.monitor.fleet import Fleet, FleetView


def collect_rig_metrics(fleet: Fleet, now: float, stale_after: float) -> tuple[list[str], list[MetricFamily]]:
    """Return the names of the rigs in `fleet`, and a copy of their metrics at wall time `now`.

    A rig that has been silent for `stale_after` seconds is unknown.
    """
    with fleet.open_view() as view:
        return view.rigs, [
            family._replace(series=[(labels, values.astype(np.float64)) for labels, values in family.series])
            for family in _collect_families(view, now, stale_after)
        ]


def _collect_families(view: FleetView, now: float, stale_after: float) -> Iterator[MetricFamily]:
    model, counters = view.pipeline.classifier.model, get_counters(view.tables)
    age_s = np.maximum(now - counters.latest["received_at"], 0.0)
    is_stale = age_s > stale_after
    yield from _collect_activity(counters.activities, model.classes, is_stale)
    yield from _collect_feed(view.tables["clocks"], age_s)
    yield from _collect_sensors(counters, model.columns, view.pipeline.input_columns, is_stale)
    if model.tracks_rig:
        yield from _collect_machinery(counters.latest, is_stale)
    for stage in view.pipeline.stages:
        yield from stage.collect_metrics(view.tables[stage.schema.name])


def _collect_activity(table: Records, classes: tuple[str, ...], is_stale: Booleans) -> Iterator[MetricFamily]:
    names = append_unknown(classes)
    current = np.where(is_stale[:, None], np.arange(len(names)) == len(classes), table["current"])
    probability = np.where(is_stale[:, None], np.nan, table["probability"][:, :UNKNOWN])
    interval_s = np.where(is_stale, np.nan, table["interval_s"].sum(axis=1))
    for label_values, name, description, values in (
        (names, "activity", "1 for what the rig is doing; unknown if it is silent.", current),
        (names, "activity_seconds_total", "Frame time spent in each live activity.", table["seconds"]),
        (classes, "activity_probability", "The filter's probability of each activity.", probability),
    ):
        yield make_labelled_metric("activity", label_values, name, description, values)
    yield make_metric("activity_duration_seconds", "Frame time for which the current activity has lasted.", interval_s)


def _collect_feed(clocks: Records, age_s: Floats) -> Iterator[MetricFamily]:
    yield make_metric("frames_total", "Frames classified.", clocks["frames"])
    yield make_metric("feed_age_seconds", "Wall time since the last frame was accepted.", age_s.round(3))
    yield make_metric("frame_timestamp_seconds", "The timestamp of the last frame.", clocks["time"])
    yield make_metric("gaps_total", "Breaks in the frames, by sequence number or else by time.", clocks["gaps"])
    yield make_metric("frames_missed_total", "Sequence numbers that were skipped.", clocks["missed"])
    yield make_metric("clock_resets_total", "Times that the rig's clock was set back.", clocks["clock_resets"])


def _collect_sensors(
    counters: Counters, required_columns: tuple[str, ...], input_columns: tuple[str, ...], is_stale: Booleans
) -> Iterator[MetricFamily]:
    latest, _, sensors = counters
    current_values = np.where((sensors["valid_for_s"] > 0) & ~is_stale[:, None], sensors["value"], np.nan)
    is_frozen = sensors["frozen_s"] >= FROZEN_AFTER_S
    for columns, name, description, values in (
        (input_columns, "sensor_value", "The channel's latest value, in the unit that ends its name.", current_values),
        (required_columns, "sensor_missing", "1 if the channel is absent or dead.", sensors["missing"]),
        (required_columns, "sensor_stuck", "1 if the channel is frozen when it should change.", is_frozen),
    ):
        yield make_labelled_metric("channel", columns, name, description, values)
    likelihood = np.where(latest["has_stepped"], latest["log_likelihood"], np.nan)
    yield make_metric("predictive_log_likelihood", "Recent mean for a step; lower is more surprising.", likelihood)


def _collect_machinery(latest: Records, is_stale: Booleans) -> Iterator[MetricFamily]:
    state = np.where(is_stale, UNKNOWN, latest["state"])
    yield make_category_metric("state", append_unknown(STATES), "state", "1 for the current machine state.", state)
    yield make_metric("bit_depth_meters", "Measured depth of the bit.", latest["bit_depth_m"])
    yield make_metric("hole_depth_meters", "Measured depth of the hole.", latest["hole_depth_m"])
