"""A sample of each rig's past frames in constant memory, by which frames that are sent again are recognised.

Each level is a ring buffer of every Nth frame, so the sample is dense for recent frames and sparse for old ones.
"""

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record

_STRIDES = (16, 128, 1024, 8192)  # frames
_LEVEL_LENGTH = 64
_LENGTH = len(_STRIDES) * _LEVEL_LENGTH
_RELATIVE_TOLERANCE = 1e-4  # two exports of one log may round differently
_TIME_TOLERANCE_S = 1e-3
_DECAY = 0.5**0.3  # irrational, so that round changes in two channels cannot cancel

FINGERPRINTS = np.dtype([("time", np.float64, _LENGTH), ("value", np.float32, _LENGTH)])


@leaf_kernel
def compute_fingerprint(values: Floats) -> float:
    """Reduce a frame's `values` to one number, which is close for frames whose values are close."""
    total = 0.0
    for value in values:
        total = _DECAY * (total + (0.0 if np.isnan(value) else value))
    return total


@leaf_kernel
def store_fingerprint(fingerprints: Record, frame_index: int, time: float, values: Floats) -> None:
    """Add the rig's frame number `frame_index` to each level of `fingerprints` that samples it."""
    for level in range(len(_STRIDES)):
        count, remainder = divmod(frame_index, _STRIDES[level])
        if remainder:
            return
        slot = level * _LEVEL_LENGTH + count % _LEVEL_LENGTH
        fingerprints.time[slot], fingerprints.value[slot] = time, compute_fingerprint(values)


@leaf_kernel
def compare_fingerprints(fingerprints: Record, previous_time: float, time: float, fingerprint: float) -> int:
    """Compare a frame at `time` with the stored frames from just after `previous_time` up to `time`.

    Returns 1 if one of them is that frame, -1 if all differ from it, and 0 if there is none.
    """
    result = 0
    for slot in range(_LENGTH):
        stored_time = fingerprints.time[slot]
        if abs(stored_time - time) <= _TIME_TOLERANCE_S:
            if abs(fingerprints.value[slot] - fingerprint) <= _RELATIVE_TOLERANCE * abs(fingerprint):
                return 1
            result = -1
        elif previous_time + _TIME_TOLERANCE_S < stored_time < time:
            result = -1
    return result
