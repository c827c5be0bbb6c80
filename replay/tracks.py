"""The channels that a report draws, downsampled so that the page stays small."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rigstate.core.arrays import Floats, Integers
from rigstate.core.mapped_arrays import iterate_slices
from rigstate.filters.drilling.channels import ALL_CHANNELS, BIT_DEPTH, HOLE_DEPTH, HOOKLOAD
from rigstate.filters.model import Model
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog

MAX_TRACK_POINTS = 600_000  # a month of 5 s frames
MAX_GENERIC_COLUMNS = 6

_BUCKETS_PER_SLICE = 1 << 12


class Tracks(NamedTuple):
    """Some or all of a log's frames."""

    time: Floats  # (points,)
    values: NDArray[np.float32]  # (points, columns)
    columns: tuple[str, ...]
    max_step_s: float  # points further apart have a gap between them


def extract_tracks(model: Model, log: SensorLog, predictions: Predictions, max_step_s: float) -> Tracks:
    """Return the columns of `log` that `model` reads, with the tracked depths of `predictions` for a rig model.

    Frames more than `max_step_s` apart have a gap between them.
    """
    columns = ALL_CHANNELS if model.tracks_rig else model.columns[:MAX_GENERIC_COLUMNS]
    bucket_size = _compute_bucket_size(len(log), MAX_TRACK_POINTS)
    depths = predictions.bit_depth_m, predictions.hole_depth_m
    chunks = []
    for rows in iterate_slices(log.time, log.values, *depths, rows=bucket_size * _BUCKETS_PER_SLICE):
        values = log.rows(rows).select(columns).astype(np.float32)
        if model.tracks_rig:
            values[:, BIT_DEPTH], values[:, HOLE_DEPTH] = (depth[rows] for depth in depths)
        chunks.append(_keep_extremes(Tracks(log.time[rows], values, columns, max_step_s), bucket_size))
    return _concatenate(chunks)


def concatenate_tracks(chunks: list[Tracks]) -> Tracks:
    """Join the consecutive `chunks`, and downsample them to `MAX_TRACK_POINTS`."""
    return downsample_tracks(_concatenate(chunks), MAX_TRACK_POINTS)


def downsample_tracks(tracks: Tracks, max_points: int) -> Tracks:
    """Reduce `tracks` to about `max_points`. The extremes of hookload are kept, so that the slips still show."""
    return _keep_extremes(tracks, _compute_bucket_size(len(tracks.time), max_points))


def _compute_bucket_size(point_count: int, max_points: int) -> int:
    return 1 if point_count <= max_points else -(-2 * point_count // max_points)


def _keep_extremes(tracks: Tracks, bucket_size: int) -> Tracks:
    if bucket_size == 1:
        return tracks
    key = np.nan_to_num(tracks.values[:, HOOKLOAD if tracks.columns == ALL_CHANNELS else -1])
    buckets = np.pad(key, (0, -len(key) % bucket_size), mode="edge").reshape(-1, bucket_size)
    offsets = np.arange(0, len(key), bucket_size)
    indices: Integers = np.union1d(offsets + buckets.argmin(axis=1), offsets + buckets.argmax(axis=1))
    steps = np.diff(tracks.time)
    # Two kept points are at most two buckets apart.
    max_step_s = 2 * bucket_size * float(np.quantile(steps, 0.9)) if len(steps) else 0.0
    return Tracks(tracks.time[indices], tracks.values[indices], tracks.columns, max(tracks.max_step_s, max_step_s))


def _concatenate(chunks: list[Tracks]) -> Tracks:
    timestamps, values, columns, max_steps = zip(*chunks, strict=True)
    return Tracks(np.concatenate(timestamps), np.concatenate(values), columns[0], max(max_steps))
