"""Each rig's latest prediction and sensor values, and its time in each live activity, as the metrics show them."""

from typing import Any, NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.activities import UNKNOWN, append_unknown
from rigstate.filters.drilling.frozen_sensors import HOISTING_CHANNELS, weigh_unchanged_time
from rigstate.filters.drilling.intervals import MAX_STEP_S, STEP_PERIOD_S
from rigstate.filters.predictions import Predictions
from rigstate.filters.state_tables import Fields, StateSchema, StateTables, rename_fields

_LIKELIHOOD_TIME_CONSTANT_S = 600.0

_LATEST = make_record_dtype("received_at", "state", "bit_depth_m", "hole_depth_m", "log_likelihood", "has_stepped")
_ACTIVITY = make_record_dtype("current", "interval_s", "seconds", "probability")
_SENSOR = make_record_dtype(
    "value",  # the last that was not missing
    "missing",
    "frozen_s",
    "valid_for_s",  # frame time for which `value` still counts as current
)


class Counters(NamedTuple):
    """Views of the three state tables."""

    latest: Records  # (rigs,)
    activities: Records  # (rigs, classes + 1), the last for unknown
    sensors: Records  # (rigs, columns)


def make_counter_schemas(classes: tuple[str, ...], columns: tuple[str, ...]) -> list[StateSchema]:
    """Return the schemas of the tables for a model with these `classes` and input `columns`."""
    activities = np.dtype([(name, _ACTIVITY) for name in append_unknown(classes)])
    return [
        StateSchema("latest", _LATEST, (rename_fields({"heard": "received_at"}),)),
        StateSchema("activities", activities, (_rename_spell_fields,), has_model_fields=True),
        StateSchema("sensors", np.dtype([(name, _SENSOR) for name in columns]), has_model_fields=True),
    ]


def get_counters(tables: StateTables) -> Counters:
    """Return the counters in `tables`, with classes and columns as an axis."""
    activities, sensors = tables["activities"][:, None], tables["sensors"][:, None]
    return Counters(tables["latest"], activities.view(_ACTIVITY), sensors.view(_SENSOR))


def update_counters(
    counters: Counters,
    rig_indices: Integers,
    steps_s: Floats,
    values: Floats,
    predictions: Predictions,
    received_at: float,
    tracks_rig: bool,
) -> None:
    """Count frames of `values` and `predictions` in the rows `rig_indices` of `counters`.

    `steps_s` is the frame time since each rig's previous frame, and `received_at` the wall time of arrival.
    """
    _update(*counters, rig_indices, steps_s, values, tuple(predictions), received_at, tracks_rig)


def _rename_spell_fields(fields: Fields) -> Fields:
    renamed = {path: path.removesuffix("spell_s") + "interval_s" for path in fields if path.endswith(".spell_s")}
    return rename_fields(renamed)(fields)


@kernel
def _update(
    latest: Records,
    activities: Records,
    sensors: Records,
    rig_indices: Integers,
    steps_s: Floats,
    values: Floats,
    predictions: tuple[Any, ...],
    received_at: float,
    tracks_rig: bool,
) -> None:
    activity, state, probabilities, log_likelihood, missing_channels, bit_depth, hole_depth = predictions
    for frame in range(len(rig_indices)):
        row, step_s = rig_indices[frame], steps_s[frame]
        rig: Record = latest[row]
        rig.received_at, rig.state = received_at, state[frame]
        rig.bit_depth_m, rig.hole_depth_m = bit_depth[frame], hole_depth[frame]
        _smooth_likelihood(rig, log_likelihood[frame], max(step_s, STEP_PERIOD_S) if tracks_rig else step_s)
        _count_activity(activities[row], activity[frame], probabilities[frame], step_s)
        _update_sensors(
            sensors[row], values[frame], missing_channels[frame], activity[frame], state[frame], step_s, tracks_rig
        )


@leaf_kernel
def _smooth_likelihood(rig: Record, log_likelihood: float, step_s: float) -> None:
    if np.isfinite(log_likelihood):
        weight = min(step_s / _LIKELIHOOD_TIME_CONSTANT_S, 1.0) if rig.has_stepped else 1.0
        rig.log_likelihood += weight * (log_likelihood - rig.log_likelihood)
        rig.has_stepped = 1.0


@leaf_kernel
def _count_activity(table: Any, activity: int, probabilities: Floats, step_s: float) -> None:
    """A prediction holds until the next frame, unless the step to it is a gap, which counts as unknown."""
    is_gap = step_s > MAX_STEP_S
    if is_gap:
        table[UNKNOWN].seconds += step_s
    for code in range(len(table)):
        entry = table[code]
        elapsed_s = step_s if entry.current and not is_gap else 0.0
        entry.seconds += elapsed_s
        entry.current = code == activity % len(table)
        entry.interval_s = entry.interval_s + elapsed_s if entry.current and not is_gap else 0.0
        entry.probability = probabilities[code] if code < len(probabilities) else np.nan


@leaf_kernel
def _update_sensors(
    table: Any, values: Floats, missing_channels: int, activity: int, state: int, step_s: float, tracks_rig: bool
) -> None:
    """A rig's sensors report at different rates, so one is missing only once the classifier says so."""
    hoisting_changes = 0
    if tracks_rig:
        for channel in HOISTING_CHANNELS:
            hoisting_changes += abs(values[channel] - table[channel].value) > 0
    for channel in range(len(values)):
        sensor, value = table[channel], values[channel]
        sensor.missing = missing_channels >> channel & 1 == 1 if tracks_rig else np.isnan(value)
        sensor.valid_for_s = max(sensor.valid_for_s - step_s, 0.0) if np.isnan(value) else MAX_STEP_S
        if value == sensor.value and step_s <= MAX_STEP_S:
            weight = weigh_unchanged_time(channel, value, activity, state, hoisting_changes) if tracks_rig else 1.0
            sensor.frozen_s += weight * step_s
        elif value != sensor.value and not np.isnan(value):
            sensor.value, sensor.frozen_s = value, 0.0
