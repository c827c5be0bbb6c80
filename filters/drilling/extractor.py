"""The feature extractor of rig models."""

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Records
from rigstate.filters.drilling.activities import ACTIVITIES, CONNECTION, DRILLING, IN_SLIPS
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS
from rigstate.filters.drilling.features import FEATURES, TRAJECTORY_FIELDS, extract_features
from rigstate.filters.drilling.hindsight import extract_hindsight_features
from rigstate.filters.drilling.hindsight_features import HINDSIGHT_FEATURES
from rigstate.filters.drilling.intervals import MIN_INTERVAL_S, STEP_PERIOD_S
from rigstate.filters.drilling.tracking.rig import TRACKER_SCHEMA
from rigstate.filters.feature_extractor import FeatureBatch
from rigstate.filters.model import Model


class DrillingExtractor:
    """Tracks each rig and computes every drilling feature, of which `model` reads those that it names."""

    input_columns: tuple[str, ...] = ALL_CHANNELS
    schema = TRACKER_SCHEMA
    step_period_s = STEP_PERIOD_S
    min_interval_s = MIN_INTERVAL_S

    def __init__(self, model: Model) -> None:
        if model.columns != CHANNELS or model.classes != ACTIVITIES[: len(model.classes)]:
            raise RigstateError("a model with drilling features must have the nine channels and rigstate's activities")
        self._context = ("block_weight",) if "block_weight" in model.live_features else ()
        self.live_indices = _find_features(model.live_features, FEATURES + self._context)
        self.hindsight_indices = _find_features(model.hindsight_features, HINDSIGHT_FEATURES)

    def extract(self, states: Records, rig_indices: Integers, timestamps: Floats, values: Floats) -> FeatureBatch:
        """Update the rows `rig_indices` of `states` with `values` at `timestamps`, and return the live features."""
        batch = extract_features(states, rig_indices, timestamps, values)
        if self._context:
            context = batch.trajectory[:, list(map(TRAJECTORY_FIELDS.index, self._context))]
            batch = batch._replace(features=np.hstack([batch.features, context]))
        return batch

    def extract_hindsight(self, timestamps: Floats, values: Floats) -> FeatureBatch:
        """Return the hindsight features of one whole log of `values` at `timestamps`."""
        return extract_hindsight_features(timestamps, values)

    def select_states(self, activity: Integers, state_off_bottom: Integers, state_drilling: Integers) -> Integers:
        """Return `state_drilling` or in slips where `activity` implies it, and `state_off_bottom` elsewhere."""
        states = np.empty(len(activity), np.int8)
        _select_states(activity, state_off_bottom, state_drilling, states)
        return states


@leaf_kernel
def _select_states(activity: Integers, state_off_bottom: Integers, state_drilling: Integers, states: Integers) -> None:
    for frame in range(len(states)):
        off_bottom = IN_SLIPS if activity[frame] == CONNECTION else state_off_bottom[frame]
        states[frame] = state_drilling[frame] if activity[frame] == DRILLING else off_bottom


def _find_features(names: tuple[str, ...], available: tuple[str, ...]) -> list[int] | None:
    """Returns None if `names` are all of `available`, in order, so that no copy is needed."""
    if unknown := [name for name in names if name not in available]:
        raise RigstateError(f"the model reads the feature {unknown[0]!r}, which is unknown here; upgrade rigstate")
    return None if names == available else [available.index(name) for name in names]
