"""The protocol between a model's input columns and the features that its dLCM observes."""

from typing import NamedTuple, Protocol

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.records import Records, make_record_dtype
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.drilling.activities import UNKNOWN
from rigstate.filters.state_tables import StateSchema

_OUTLIER_DISTANCE = 1e5  # standard deviations from anything that a model expects


class FeatureBatch(NamedTuple):
    """What an extractor derives from frames, with one row for each."""

    features: Floats  # (frames, features); NaN where the sensors cannot give one
    supported: Booleans  # whether the data can support a prediction
    missing_channels: Integers  # bit mask
    state_off_bottom: Integers  # the machine state, if the rig is not drilling
    state_drilling: Integers  # the machine state, if it is
    bit_depth_m: Floats
    hole_depth_m: Floats
    trajectory: Floats  # (frames, fields) that hindsight features are computed from; may have no columns


class FeatureExtractor(Protocol):
    """Computes the features of one model, live and with hindsight."""

    input_columns: tuple[str, ...]  # what to read from frames and files: the model's columns, then optional ones
    schema: StateSchema
    live_indices: list[int] | None  # of the model's features among those extracted; None if it has them all
    hindsight_indices: list[int] | None
    step_period_s: float  # the filter steps at most once in this much frame time
    min_interval_s: float  # in hindsight, a shorter interval of one class is merged into the previous one

    def extract(self, states: Records, rig_indices: Integers, timestamps: Floats, values: Floats) -> FeatureBatch:
        """Update the rows `rig_indices` of `states` with `values` at `timestamps`, and return the live features."""

    def extract_hindsight(self, timestamps: Floats, values: Floats) -> FeatureBatch:
        """Return the hindsight features of one whole log of `values`, which starts with the model's columns."""

    def select_states(self, activity: Integers, state_off_bottom: Integers, state_drilling: Integers) -> Integers:
        """Return each frame's machine state, given its predicted `activity` and the two candidate states."""


class IdentityExtractor:
    """For a generic model, whose `columns` are already features. `live` and `hindsight` bound the valid values."""

    schema = StateSchema("identity", make_record_dtype("unused"))
    live_indices: list[int] | None = None
    hindsight_indices: list[int] | None = None
    step_period_s = -np.inf
    min_interval_s = 0.0

    def __init__(self, columns: tuple[str, ...], live: Parameters, hindsight: Parameters) -> None:
        self.input_columns = columns
        self._live_range, self._hindsight_range = compute_valid_range(live), compute_valid_range(hindsight)

    def extract(self, states: Records, rig_indices: Integers, timestamps: Floats, values: Floats) -> FeatureBatch:
        """Return `values` without outliers. The other arguments are not used."""
        return _wrap_features(mask_outliers(values, self._live_range))

    def extract_hindsight(self, timestamps: Floats, values: Floats) -> FeatureBatch:
        """Return `values` without outliers. `timestamps` is not used."""
        return _wrap_features(mask_outliers(values, self._hindsight_range))

    def select_states(self, activity: Integers, state_off_bottom: Integers, state_drilling: Integers) -> Integers:
        """Return `state_off_bottom`, which is always unknown."""
        return state_off_bottom


def select_features(features: Floats, indices: list[int] | None) -> Floats:
    """Return the columns `indices` of `features`, or all of them for None."""
    return features if indices is None else features.take(indices, axis=1)


def compute_valid_range(parameters: Parameters) -> tuple[Floats, Floats]:
    """Return each channel's lower and upper bound, beyond which a value would overflow the filter of `parameters`."""
    latents = (np.sqrt(parameters.latent_variance) + np.abs(parameters.latent_offset)).max(axis=0)
    half_width = _OUTLIER_DISTANCE * (np.abs(parameters.loadings) @ latents + np.sqrt(parameters.noise))
    return (parameters.offsets - half_width).min(axis=0), (parameters.offsets + half_width).max(axis=0)


def mask_outliers(values: Floats, valid_range: tuple[Floats, Floats]) -> Floats:
    """Return a copy of `values` with NaN for each one outside `valid_range`."""
    return np.where((values >= valid_range[0]) & (values <= valid_range[1]), values, np.nan)


def _wrap_features(features: Floats) -> FeatureBatch:
    frame_count = len(features)
    states, depths = np.full(frame_count, UNKNOWN, np.int8), np.full(frame_count, np.nan)
    supported, missing_channels = ~np.isnan(features).all(axis=1), np.zeros(frame_count, np.int16)
    trajectory = np.empty((frame_count, 0))
    return FeatureBatch(features, supported, missing_channels, states, states, depths, depths, trajectory)
