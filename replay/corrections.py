"""Replaces predictions with a user's corrected labels, so that every figure follows from those."""

from collections.abc import Iterator

import numpy as np

from rigstate.core.arrays import Integers, require_dense
from rigstate.core.mapped_arrays import concatenate_chunks, iterate_slices
from rigstate.filters.classifier import make_extractor
from rigstate.filters.drilling.activities import CONNECTION, DRILLING, IN_SLIPS, OTHER, STATIC, UNKNOWN
from rigstate.filters.model import Model
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog


def correct_predictions(model: Model, log: SensorLog, labels: Integers, predictions: Predictions) -> Predictions:
    """Return `model`'s `predictions` of `log`, with each activity that `labels` gives, at probability 1 if it differs.

    A frame whose label is `UNKNOWN` keeps its prediction.
    """
    return Predictions._make(concatenate_chunks(_iterate_corrected(model, log, labels, predictions)))


def _iterate_corrected(
    model: Model, log: SensorLog, labels: Integers, predictions: Predictions
) -> Iterator[Predictions]:
    extractor = make_extractor(model)
    tracker_states = extractor.schema.initialize(1)
    for rows in iterate_slices(log.time, log.values, *predictions):
        chunk, original = log.rows(rows), predictions.select_rows(rows)
        is_changed = (labels[rows] != UNKNOWN) & (labels[rows] != original.activity)
        activity = np.where(is_changed, labels[rows], original.activity).astype(original.activity.dtype)
        values = require_dense(chunk.select(extractor.input_columns))
        batch = extractor.extract(tracker_states, np.zeros(len(chunk), np.int64), require_dense(chunk.time), values)
        states = extractor.select_states(activity, batch.state_off_bottom, batch.state_drilling)
        if model.tracks_rig:
            # Time in slips between two drilling intervals would still count as the connection that the user removed.
            is_removed = (original.activity == CONNECTION) & np.isin(activity, (DRILLING, OTHER))
            states[is_removed & (states == IN_SLIPS)] = STATIC
        certain = np.eye(len(model.classes))[activity]
        yield original._replace(
            activity=activity,
            state=np.where(is_changed, states, original.state).astype(original.state.dtype),
            probabilities=np.where(is_changed[:, None], certain, original.probabilities),
        )
