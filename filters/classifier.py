"""From frames to predictions: features, then the dLCM, then a decision. The daemon and `replay` both run this."""

import hashlib
from collections.abc import Iterator

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers, require_dense
from rigstate.core.errors import RigstateError
from rigstate.core.jit import leaf_kernel
from rigstate.core.mapped_arrays import concatenate_chunks, iterate_slices
from rigstate.filters.decisions import (
    decide_classes,
    get_decision_width,
    merge_short_intervals,
    select_log_steps,
    select_steps,
)
from rigstate.filters.dlcm.methods import make_filter, smooth_sequence
from rigstate.filters.drilling.extractor import DrillingExtractor
from rigstate.filters.feature_extractor import FeatureBatch, FeatureExtractor, IdentityExtractor, select_features
from rigstate.filters.model import Model
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from rigstate.filters.state_tables import StateSchema, StateTables

# A long log is smoothed in chunks, which overlap by far more than any model's latents or classes remember.
_SMOOTHING_ROWS, _SMOOTHING_OVERLAP = 1 << 18, 1 << 12


def make_extractor(model: Model) -> FeatureExtractor:
    """Return the feature extractor that `model` names."""
    if model.tracks_rig:
        return DrillingExtractor(model)
    return IdentityExtractor(model.columns, model.live, model.hindsight)


class Classifier:
    """Classifies any number of rigs from their past alone, with `model` and the inference `method`.

    The caller keeps the state: a table for each of `schemas`. `particles` and `seed` apply to the particle method.
    """

    def __init__(self, model: Model, method: str = "collapse", particles: int = 200, seed: int = 0) -> None:
        self.model, self.method = model, method
        self.extractor = make_extractor(model)
        self._filter = make_filter(model.live, method, particles, seed)
        widths = {"filter": self._filter.width, "decision": get_decision_width(len(model.classes))}
        fingerprint = self.compute_fingerprint(self._filter.width)
        self.schemas = [self.extractor.schema] + [
            StateSchema(name, np.dtype([("values", np.float64, (width,))]), fingerprint=fingerprint)
            for name, width in widths.items()
        ]

    def compute_fingerprint(self, width: int) -> str:
        """Hash what the filter's state depends on: the method, the live parameters, and the state's `width`."""
        parameter_bytes = b"".join(array.tobytes() for array in self.model.live)
        return hashlib.sha256(f"{self.method} {width}".encode() + parameter_bytes).hexdigest()[:16]

    def initialize(self, rig_count: int) -> StateTables:
        """Return the state of `rig_count` new rigs."""
        return {schema.name: schema.initialize(rig_count) for schema in self.schemas}

    def update(
        self, tables: StateTables, rig_indices: Integers, timestamps: Floats, values: Floats
    ) -> tuple[Predictions, FeatureBatch]:
        """Classify frames in order, and update the rows `rig_indices` of `tables`.

        `timestamps` must increase for each rig. `values` has the extractor's input columns, NaN where missing.
        """
        beliefs, decisions = tables["filter"]["values"], tables["decision"]["values"]
        expected_shape = (len(timestamps), len(self.extractor.input_columns))
        if values.shape != expected_shape:
            raise RigstateError(f"values must have shape {expected_shape}, got {values.shape}")
        if len(rig_indices) != len(timestamps) or not _are_in_range(rig_indices, len(beliefs)):
            raise RigstateError(f"rig_indices must have one int64 from 0 to {len(beliefs) - 1} for each frame")

        batch = self.extractor.extract(tables[self.extractor.schema.name], rig_indices, timestamps, values)
        is_step = select_steps(decisions, rig_indices, timestamps, batch.supported, self.extractor.step_period_s)
        steps = _to_index(is_step)
        features = select_features(batch.features[steps], self.extractor.live_indices)
        observed = require_dense(features[:, : self.model.live.channels])
        probabilities, log_likelihood = self._filter.advance(beliefs, rig_indices[steps], observed)
        filtered = self.model.adjust_probabilities(probabilities, features, live=True), log_likelihood
        decided = decide_classes(decisions, rig_indices, batch.supported, is_step, *filtered, self.model.margin)
        return _build_predictions(self.extractor, batch, *decided), batch


def classify(
    model: Model, log: SensorLog, live: bool = False, method: str = "collapse", particles: int = 200
) -> Predictions:
    """Classify the whole of `log` with `model`: with hindsight, or `live` exactly as the daemon would have.

    `method` and `particles` select the inference method.
    """
    if live or not len(log):
        return Predictions._make(concatenate_chunks(_filter_log(Classifier(model, method, particles), log)))
    extractor, timestamps = make_extractor(model), require_dense(log.time)
    has_columns = model.tracks_rig and log.columns[: len(model.columns)] == model.columns
    batch = extractor.extract_hindsight(timestamps, log.values if has_columns else log.select(model.columns))
    is_step = select_log_steps(timestamps, batch.supported, extractor.step_period_s)
    classes, *decided = concatenate_chunks(_smooth_log(model, extractor, batch, is_step, method, particles))
    merge_short_intervals(classes, timestamps, extractor.min_interval_s)
    return _build_predictions(extractor, batch, classes, *decided)


def smooth_steps(
    model: Model, features: Floats, method: str = "collapse", particles: int = 200
) -> tuple[Floats, Floats]:
    """Return the class probabilities and log-likelihoods of a sequence of hindsight `features`, by `method`."""
    if not len(features):
        return np.empty((0, len(model.classes))), np.empty(0)
    smoothed = smooth_sequence(
        model.hindsight, require_dense(features[:, : model.hindsight.channels]), method, particles, 0
    )
    probabilities = model.adjust_probabilities(smoothed.probabilities, features, live=False)
    return require_dense(probabilities), require_dense(smoothed.log_likelihood)


def _filter_log(classifier: Classifier, log: SensorLog) -> Iterator[Predictions]:
    tables = classifier.initialize(1)
    for rows in iterate_slices(log.time, log.values):
        chunk = log.rows(rows)
        values = require_dense(chunk.select(classifier.extractor.input_columns))
        yield classifier.update(tables, np.zeros(len(chunk), np.int64), require_dense(chunk.time), values)[0]


def _smooth_log(
    model: Model, extractor: FeatureExtractor, batch: FeatureBatch, is_step: Booleans, method: str, particles: int
) -> Iterator[tuple[Integers, Floats, Floats]]:
    decisions = np.zeros((1, get_decision_width(len(model.classes))))
    for rows in iterate_slices(batch.features, rows=_SMOOTHING_ROWS):
        padded = slice(max(rows.start - _SMOOTHING_OVERLAP, 0), rows.stop + _SMOOTHING_OVERLAP)
        features = select_features(batch.features[padded][_to_index(is_step[padded])], extractor.hindsight_indices)
        smoothed = smooth_steps(model, features, method, particles)
        first_step = np.count_nonzero(is_step[padded.start : rows.start])
        probabilities, log_likelihood = (array[first_step:] for array in smoothed)
        rig_indices = np.zeros(rows.stop - rows.start, np.int64)
        supported = batch.supported[rows]
        yield decide_classes(decisions, rig_indices, supported, is_step[rows], probabilities, log_likelihood, 0.0)


@leaf_kernel
def _are_in_range(indices: Integers, count: int) -> bool:
    """The kernels do not check bounds."""
    is_valid = True
    for index in indices:
        is_valid &= 0 <= index < count
    return is_valid


def _to_index(mask: Booleans) -> Booleans | slice:
    """A slice selects every row without a copy."""
    return slice(None) if np.count_nonzero(mask) == len(mask) else mask


def _build_predictions(
    extractor: FeatureExtractor, batch: FeatureBatch, classes: Integers, probabilities: Floats, log_likelihood: Floats
) -> Predictions:
    states = extractor.select_states(classes, batch.state_off_bottom, batch.state_drilling)
    depths = batch.bit_depth_m, batch.hole_depth_m
    return Predictions(classes, states, probabilities, log_likelihood, batch.missing_channels, *depths)
