"""Stores the depths of overpull and set-down, and gives notice when a later pass approaches one."""

import math

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype

MAX_SPOT_COUNT = 24  # the one with the smallest load is evicted
NOTICE_DISTANCE_M = 60.0  # two stands
_DEPARTURE_DISTANCE_M = 90.0  # from a spot, after which a return is a later pass
_MERGE_DISTANCE_M = 15.0
_SCAN_DISTANCE_M = 2.0
_MAX_SCAN_STEP_M = 60.0  # more between two frames is a depth correction

_SPOT = make_record_dtype("depth_m", "load_kn", "kind", "last_seen", "is_armed")  # unused if `load_kn` is 0
TIGHT_SPOT_STATE = make_record_dtype("scanned_depth_m", spots=np.dtype((_SPOT, (MAX_SPOT_COUNT,))))


@leaf_kernel
def record_tight_spot(state: Record, context: Record, kind: int, residual: Record) -> None:
    """Store the deviation in `residual`, of `kind`, at the bit's depth."""
    if math.isnan(context.bit_depth_m):
        return
    load, target = abs(residual.observed - residual.expected), 0
    for index in range(MAX_SPOT_COUNT):
        spot = state.spots[index]
        if spot.load_kn and abs(spot.depth_m - context.bit_depth_m) < _MERGE_DISTANCE_M:
            target, spot.last_seen, spot.is_armed = index, context.timestamp, False
            break
        if spot.load_kn < state.spots[target].load_kn:
            target = index
    spot = state.spots[target]
    if load > spot.load_kn:
        spot.depth_m, spot.load_kn, spot.kind = context.bit_depth_m, load, kind
        spot.last_seen, spot.is_armed = context.timestamp, False


@leaf_kernel
def scan_tight_spots(state: Record, context: Record, row: Record) -> bool:
    """Fill `row`, a record of `TIGHT_SPOTS`, and return True, if the bit has just come near a stored spot."""
    depth = context.bit_depth_m
    step = depth - state.scanned_depth_m
    if not abs(step) >= _SCAN_DISTANCE_M:
        return False
    state.scanned_depth_m = depth
    nearest, min_distance = -1, NOTICE_DISTANCE_M
    for index in range(MAX_SPOT_COUNT):
        spot = state.spots[index]
        distance = abs(spot.depth_m - depth)
        if context.is_drilling and spot.depth_m > context.hole_depth_m + _MERGE_DISTANCE_M:
            spot.load_kn = 0.0  # of another well, or of the hole below a sidetrack
        if distance > _DEPARTURE_DISTANCE_M:
            spot.is_armed = True
        elif spot.load_kn and spot.is_armed and distance <= min_distance and (spot.depth_m - depth) * step > 0:
            nearest, min_distance = index, distance
    if nearest < 0 or abs(step) > _MAX_SCAN_STEP_M or context.is_drilling:
        return False
    spot = state.spots[nearest]
    spot.is_armed = False
    row.time, row.bit_depth_m, row.spot_depth_m = context.timestamp, depth, spot.depth_m
    row.kind, row.load_kn, row.last_seen = int(spot.kind), spot.load_kn, spot.last_seen
    return True
