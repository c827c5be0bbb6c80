"""Tracks a whole log using its later frames too, and slides the window of the hindsight features along it."""

from collections.abc import Iterator

import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.core.jit import kernel
from rigstate.core.mapped_arrays import concatenate_chunks, get_column, iterate_slices
from rigstate.core.records import Records
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS, HOLE_DEPTH
from rigstate.filters.drilling.features import TRAJECTORY_FIELDS, extract_features
from rigstate.filters.drilling.footage import MAX_HOLE_STEP_M
from rigstate.filters.drilling.hindsight_features import (
    HINDSIGHT_FEATURES,
    HISTORY,
    SAMPLE,
    compute_window_features,
    drop_samples,
    write_sample,
)
from rigstate.filters.drilling.tracking.depths import MAX_STAND_M
from rigstate.filters.drilling.tracking.rig import TRACKER_SCHEMA
from rigstate.filters.feature_extractor import FeatureBatch
from rigstate.filters.sensor_log import select_columns

_CALIBRATION_FRAMES = 20_000  # searched for the block's weight before the log is tracked


def extract_hindsight_features(timestamps: Floats, values: Floats) -> FeatureBatch:
    """Return `HINDSIGHT_FEATURES` for one rig's whole log of `values` at `timestamps`. It starts with `CHANNELS`."""
    batch = _extract_log(timestamps, values, np.zeros(len(timestamps), bool))
    is_stale = _find_stale_hole_depths(values, batch)
    return _extract_log(timestamps, values, is_stale) if is_stale.any() else batch


def _extract_log(timestamps: Floats, values: Floats, is_stale: Booleans) -> FeatureBatch:
    def track_rows(states: Records, rows: slice) -> FeatureBatch:
        frames = select_columns(values[rows], CHANNELS, ALL_CHANNELS)
        frames[is_stale[rows], HOLE_DEPTH] = np.nan
        return extract_features(states, np.zeros(len(frames), np.int64), np.array(timestamps[rows]), frames)

    states = _initialize_with_block_weight(track_rows(TRACKER_SCHEMA.initialize(1), slice(_CALIBRATION_FRAMES)))
    states["stale_hole"]["is_verified"] = _is_first_hole_depth_reached(values)
    chunks = ((timestamps[rows], track_rows(states, rows)) for rows in iterate_slices(timestamps, values))
    return FeatureBatch._make(concatenate_chunks(_slide_window(chunks, len(timestamps))))


def _initialize_with_block_weight(calibration: FeatureBatch) -> Records:
    weights = calibration.trajectory[:, TRAJECTORY_FIELDS.index("block_weight")]
    weights = weights[~np.isnan(weights)][:500]
    states = TRACKER_SCHEMA.initialize(1)
    if len(weights):
        initial = states["slips"]["weights"]
        initial["block_kn"], initial["block_evidence_s"] = np.sort(weights)[len(weights) // 2], 30.0
    return states


def _is_first_hole_depth_reached(values: Floats) -> bool:
    """Whether the first recorded hole depth is later deepened, which shows that the bit above it was only reaming."""
    first_m = np.nan
    for rows in iterate_slices(values):
        depths_m = values[rows, HOLE_DEPTH]
        depths_m = depths_m[depths_m > 0]
        first_m = depths_m[0] if np.isnan(first_m) and len(depths_m) else first_m
        if len(changed_m := depths_m[depths_m != first_m]):
            return bool(abs(changed_m[0] - first_m) < MAX_HOLE_STEP_M)
    return False


def _slide_window(chunks: Iterator[tuple[Floats, FeatureBatch]], frame_count: int) -> Iterator[FeatureBatch]:
    """For each chunk, yields the chunk's own tracked columns, and the feature rows that have become final."""
    window, history, first_new = np.empty(0, SAMPLE), np.zeros(1, HISTORY), 0
    for timestamps, batch in chunks:
        frame_count -= len(timestamps)
        samples = np.zeros(len(window) + len(timestamps), SAMPLE)
        samples[: len(window)] = window
        _write_samples(samples[len(window) :], np.array(timestamps), batch)
        features = np.empty((len(samples), len(HINDSIGHT_FEATURES)))
        final_count = compute_window_features(samples, history[0], first_new, features) if len(samples) else 0
        final_count = max(final_count, first_new) if frame_count else len(samples)
        yield batch._replace(features=features[first_new:final_count], trajectory=batch.trajectory[:, :0])
        drop_count = drop_samples(samples, history[0], final_count, 1)
        window, first_new = samples[drop_count:], final_count - drop_count


@kernel
def _write_samples(samples: Records, timestamps: Floats, batch: FeatureBatch) -> None:
    for frame in range(len(samples)):
        write_sample(samples[frame], timestamps[frame], batch, frame)


def _find_stale_hole_depths(values: Floats, batch: FeatureBatch) -> Booleans:
    """A hole depth that the tracker finds stale, and never accepts again, was stale since it last changed."""
    is_stale = np.zeros(len(values), bool)
    for rows in iterate_slices(values, batch.hole_depth_m):
        is_rejected = batch.missing_channels[rows] & (1 << HOLE_DEPTH) > 0
        is_stale[rows] = is_rejected & (values[rows, HOLE_DEPTH] > batch.hole_depth_m[rows] + MAX_STAND_M)
    if is_stale.any():
        hole_depth = get_column(values, HOLE_DEPTH)
        recorded = ~np.isnan(hole_depth)
        run_numbers = np.cumsum(np.diff(hole_depth[recorded], prepend=0.0) != 0)
        ends_rejected = (batch.missing_channels[recorded] & (1 << HOLE_DEPTH) > 0) & (
            np.diff(run_numbers, append=0) != 0
        )
        stale_runs = np.intersect1d(run_numbers[is_stale[recorded]], run_numbers[ends_rejected])
        is_stale[recorded] = np.isin(run_numbers, stale_runs)
    return is_stale
