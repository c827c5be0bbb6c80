"""Confirms live predictions: buffers each rig's recent samples, and classifies them again with hindsight.

A sample is confirmed once its hindsight features are final, which takes minutes while drilling or tripping, and in
any case within `MAX_DELAY_S` of frame time. The windows of all rigs in a batch go through the smoother in one call,
each padded on both sides so that it does not depend on its neighbours.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.classifier import smooth_steps
from rigstate.filters.decisions import TIMESTAMP_TOLERANCE_S, merge_short_intervals
from rigstate.filters.drilling.activities import UNKNOWN
from rigstate.filters.drilling.channels import ALL_CHANNELS, BLOCK_POSITION, FLOW, HOOKLOAD, PRESSURE, ROTARY_SPEED
from rigstate.filters.drilling.extractor import DrillingExtractor
from rigstate.filters.drilling.hindsight_features import (
    HINDSIGHT_FEATURES,
    HISTORY,
    PROGRESS_WINDOW_S,
    SAMPLE,
    compute_window_features,
    drop_samples,
    write_sample,
)
from rigstate.filters.drilling.intervals import MIN_INTERVAL_S, STEP_PERIOD_S
from rigstate.filters.feature_extractor import FeatureBatch, select_features
from rigstate.filters.model import Model
from rigstate.filters.predictions import Predictions
from rigstate.filters.stages import ClassifiedBatch
from rigstate.filters.state_tables import StateSchema

MAX_DELAY_S = 3600.0
CONFIRMED_CHANNELS = (BLOCK_POSITION, HOOKLOAD, ROTARY_SPEED, PRESSURE, FLOW)  # the others are NaN when confirmed

_ATTEMPT_PERIOD_S = 240.0
_PADDING = 10  # samples on each side of those being confirmed
_CAPACITY = 900  # samples: an hour at `STEP_PERIOD_S`
_MAX_RETAINED = _CAPACITY - int(_ATTEMPT_PERIOD_S / STEP_PERIOD_S) - 2
_MAX_CONTEXT = int(2 * PROGRESS_WINDOW_S / STEP_PERIOD_S) + 2
_MAX_WINDOW_ROWS = _CAPACITY + 2 * _PADDING + 1
_OUTPUT_ROWS = 8 * _MAX_WINDOW_ROWS

_BUFFER = make_record_dtype(
    "count",  # of the samples
    "first_new",  # index of the first that is not confirmed; those before it are context
    "attempt_time",
    history=HISTORY,
    samples=(SAMPLE, (_CAPACITY,)),
)


class _Windows(NamedTuple):
    """Padded windows, end to end, with an unsupported row after each."""

    samples: Records  # (rows,) of SAMPLE
    features: Floats  # (rows, HINDSIGHT_FEATURES)
    rig_indices: Integers  # (rows,) or -1 for padding
    scratch: Floats  # (_CAPACITY, HINDSIGHT_FEATURES)
    zero_sample: Records  # (1,) of SAMPLE


class Confirmer:
    """Turns live feature batches into confirmed ones, with the hindsight parameters of `model`."""

    schema = StateSchema("confirmation", _BUFFER)

    def __init__(self, model: Model, extractor: DrillingExtractor) -> None:
        self._model, self._extractor = model, extractor
        self._windows = _Windows(
            np.zeros(_OUTPUT_ROWS, SAMPLE),
            np.zeros((_OUTPUT_ROWS, len(HINDSIGHT_FEATURES))),
            np.zeros(_OUTPUT_ROWS, np.int64),
            np.zeros((_CAPACITY, len(HINDSIGHT_FEATURES))),
            np.zeros(1, SAMPLE),
        )

    def update(self, states: Records, live: ClassifiedBatch, features: FeatureBatch) -> Iterator[ClassifiedBatch]:
        """Buffer the frames of `live` and their `features` in `states`, and yield those now confirmed."""
        frame = 0
        while frame < len(live.timestamps):
            frame, row_count = _buffer_frames(states, *live[:3], features, frame, self._windows)
            if row_count:
                yield self._classify_windows(row_count)

    def _classify_windows(self, row_count: int) -> ClassifiedBatch:
        samples, rig_indices = self._windows.samples[:row_count], self._windows.rig_indices[:row_count]
        features = select_features(self._windows.features[:row_count], self._extractor.hindsight_indices)
        supported, class_count = samples["supported"], len(self._model.classes)
        is_smoothed = supported | (rig_indices < 0)
        probabilities = np.empty((row_count, class_count))
        probabilities[is_smoothed] = smooth_steps(self._model, features[is_smoothed])[0]
        probabilities[~supported] = 1 / class_count
        classes = np.where(supported, probabilities.argmax(axis=1), UNKNOWN).astype(np.int16)
        merge_short_intervals(classes, samples["time"].copy(), MIN_INTERVAL_S)

        rows = np.flatnonzero(rig_indices >= 0)
        samples, classes = samples.take(rows), classes[rows]
        values = np.full((len(rows), len(ALL_CHANNELS)), np.nan)
        values[:, CONFIRMED_CHANNELS] = samples["channels"]
        predictions = Predictions(
            classes,
            self._extractor.select_states(
                classes, samples["state_off_bottom"].copy(), samples["state_drilling"].copy()
            ),
            probabilities[rows],
            np.full(len(rows), np.nan),
            samples["missing_channels"].copy(),
            samples["bit_depth_m"].astype(np.float64),
            samples["hole_depth_m"].astype(np.float64),
        )
        return ClassifiedBatch(rig_indices[rows], samples["time"].copy(), values, predictions)


@kernel
def _buffer_frames(
    states: Records,
    rig_indices: Integers,
    timestamps: Floats,
    values: Floats,
    batch: FeatureBatch,
    frame: int,
    windows: _Windows,
) -> tuple[int, int]:
    """Goes on from `frame` until `windows` may be full. Returns the next frame, and the number of rows written."""
    row_count = 0
    while frame < len(timestamps) and row_count + _MAX_WINDOW_ROWS <= len(windows.samples):
        buffer, time = states[rig_indices[frame]], timestamps[frame]
        count = int(buffer["count"])
        if not count or time - buffer.samples[count - 1].time >= STEP_PERIOD_S - TIMESTAMP_TOLERANCE_S:
            write_sample(buffer.samples[count], time, batch, frame)
            for index in range(len(CONFIRMED_CHANNELS)):
                buffer.samples[count].channels[index] = values[frame, CONFIRMED_CHANNELS[index]]
            buffer["count"] = count + 1
            if time - buffer.attempt_time >= _ATTEMPT_PERIOD_S:
                buffer.attempt_time = time
                row_count = _output_window(buffer, rig_indices[frame], windows, row_count)
        frame += 1
    return frame, row_count


@kernel
def _output_window(buffer: Record, rig_index: int, windows: _Windows, row: int) -> int:
    """Appends the samples that can be confirmed to `windows` at `row`, drops them, and returns the next row."""
    samples, first_new = buffer.samples[: int(buffer["count"])], int(buffer.first_new)
    end = compute_window_features(samples, buffer.history, first_new, windows.scratch) - _PADDING
    end = max(end, _count_overdue(samples))
    if end <= first_new:
        return row
    first_supported, last_supported = first_new, end - 1
    while first_supported < last_supported and not samples[first_supported].supported:
        first_supported += 1
    while first_supported < last_supported and not samples[last_supported].supported:
        last_supported -= 1
    for padded_index in range(first_new - _PADDING, end + _PADDING + 1):
        index = min(max(padded_index, 0), len(samples) - 1)
        windows.samples[row] = samples[index]
        windows.rig_indices[row] = rig_index if first_new <= padded_index < end else -1
        if not samples[index].supported:  # as padding, it must still keep the neighbouring windows apart
            index = first_supported if padded_index < first_new else last_supported
        for column in range(windows.features.shape[1]):
            windows.features[row, column] = windows.scratch[index, column]
        row += 1
    windows.samples[row - 1].supported, windows.samples[row - 1].time = False, math.inf

    drop_count = drop_samples(samples, buffer.history, end, _PADDING)
    for index in range(len(samples) - drop_count):
        samples[index] = samples[index + drop_count]
    for index in range(len(samples) - drop_count, len(samples)):  # zeros take neither memory nor checkpoint space
        samples[index] = windows.zero_sample[0]
    buffer["count"], buffer.first_new = len(samples) - drop_count, end - drop_count
    return row


@leaf_kernel
def _count_overdue(samples: Records) -> int:
    """The samples that must be confirmed now, to meet the deadline or to leave room until the next attempt."""
    deadline = samples[-1].time - (MAX_DELAY_S - 1.25 * _ATTEMPT_PERIOD_S)
    count = max(len(samples) - _MAX_RETAINED + _MAX_CONTEXT, 0)
    while samples[count].time < deadline:
        count += 1
    return count
