"""Tells a casing string from a drill string as it is run in from the surface.

Either of two signs suffices. Casing starts with one joint of about 12 m after another, where a drill string starts
with a BHA and continues in stands. And below its BHA, a drill string gains far less weight per metre than casing.
"""

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import CONNECTION, DRILLING, IN_SLIPS
from rigstate.filters.drilling.operations.frames import ClassifiedFrame
from rigstate.filters.drilling.operations.segments import MAX_STAND_M

SURFACE_DEPTH_M = 30.0
MAX_PULL_M = 100.0  # a string that comes up by more has left its casing behind, or is being recovered

MIN_STOP_S = 40.0  # with no progress, between two joints
MIN_PROGRESS_M = 0.35
MIN_JOINT_M, MAX_JOINT_M = 10.6, 14.7
MIN_RANGE_3_PIPE_M = 12.9  # a longer joint may be drill pipe, until the rig's stands show otherwise
PIPE_TOLERANCE_M = 0.7
MIN_JOINT_SCORE = 7  # joints of casing length, less those of other lengths
MAX_JOINT_DEPTH_M = 450.0

MIN_WEIGHED_DEPTH_M, MAX_WEIGHED_DEPTH_M = 450.0, 900.0  # below a BHA and its heavyweight pipe
MIN_WEIGHED_LENGTH_M = 60.0  # run with the hookload known
MAX_START_DEPTH_M = 700.0  # of a run that can still be weighed
MIN_CASING_WEIGHT_KN_PER_M = 0.5  # buoyed; drill pipe gains 0.1 to 0.4

_REGRESSION = make_record_dtype("weight", "x", "y", "xx", "xy")  # sums, of hookload y on depth x
CASING = make_record_dtype(
    "run_start",  # when the string started down
    "casing_start",  # the last interval with casing on the hook
    "casing_end",  # infinite while it lasts
    "progressed_at",
    regression=_REGRESSION,
    max_depth_m=np.float32,  # of this run
    stop_depth_m=np.float32,  # of the last stop
    connection_depth_m=np.float32,  # hole depth at the last connection
    stand_m=np.float32,  # drilled between connections; 0 if unknown
    stand_history_m=(np.float32, (2,)),  # for `_filter_median`
    hookload_history_kn=(np.float32, (2,)),
    joint_score=np.int16,
    is_undetermined=np.bool_,  # whether the string in the hole may yet prove to be casing
    exists=np.bool_,
)


@leaf_kernel
def update_casing(casing: Record, frame: ClassifiedFrame) -> None:
    """Update `casing` with `frame`."""
    depth_m = frame.bit_depth_m
    if np.isnan(depth_m):
        return
    if not casing.exists or depth_m < max(SURFACE_DEPTH_M, casing.max_depth_m - MAX_PULL_M):
        _start_run(casing, frame)
    if frame.activity == CONNECTION:
        _measure_stand(casing, frame.hole_depth_m)
    progress_m = depth_m - casing.max_depth_m
    if progress_m > MIN_PROGRESS_M:
        if casing.is_undetermined:
            _weigh_string(casing, frame, progress_m)
            _determine_string(casing, frame)
        casing.max_depth_m, casing.progressed_at = depth_m, frame.time
    elif casing.is_undetermined and frame.time - casing.progressed_at >= MIN_STOP_S:
        _measure_joint(casing)


@leaf_kernel
def is_casing_run(casing: Record, timestamp: float) -> bool:
    """Whether, by `casing`, the string in the hole at `timestamp` is known to be casing."""
    return casing.casing_start <= timestamp < casing.casing_end


@leaf_kernel
def _start_run(casing: Record, frame: ClassifiedFrame) -> None:
    casing.casing_end = min(casing.casing_end, frame.time)
    casing.run_start = casing.progressed_at = frame.time
    casing.max_depth_m = casing.stop_depth_m = frame.bit_depth_m
    sums = casing.regression
    sums.weight = sums.x = sums.y = sums.xx = sums.xy = 0.0
    casing.joint_score, casing.exists = 0, True
    casing.is_undetermined = frame.bit_depth_m < MAX_START_DEPTH_M


@leaf_kernel
def _filter_median(history: Floats, value: float) -> float:
    """Return the median of `value` and the two in `history`, which it then joins."""
    first, second = history[0], history[1]
    history[0], history[1] = second, value
    return max(min(first, second), min(max(first, second), value))


@leaf_kernel
def _measure_stand(casing: Record, hole_depth_m: float) -> None:
    length_m = hole_depth_m - casing.connection_depth_m
    if 0.5 * MIN_JOINT_M < length_m < MAX_STAND_M:
        casing.stand_m = _filter_median(casing.stand_history_m, length_m)
    casing.connection_depth_m = hole_depth_m


@leaf_kernel
def _measure_joint(casing: Record) -> None:
    """A light string does not show the slips, so a joint is the distance between two stops."""
    length_m = casing.max_depth_m - casing.stop_depth_m
    if length_m < 0.7 * MIN_JOINT_M:
        return
    casing.stop_depth_m = casing.max_depth_m
    if casing.stand_m > 0:
        is_pipe = abs(casing.stand_m / max(round(casing.stand_m / length_m), 1) - length_m) < PIPE_TOLERANCE_M
    else:
        is_pipe = length_m > MIN_RANGE_3_PIPE_M
    is_casing_joint = MIN_JOINT_M <= length_m <= MAX_JOINT_M and not is_pipe
    casing.joint_score = casing.joint_score + 1 if is_casing_joint else max(casing.joint_score - 1, 0)


@leaf_kernel
def _weigh_string(casing: Record, frame: ClassifiedFrame, progress_m: float) -> None:
    if frame.state == IN_SLIPS or not frame.hookload_kn > 0 or progress_m > MAX_STAND_M:
        return
    depth_m, load_kn = frame.bit_depth_m, _filter_median(casing.hookload_history_kn, frame.hookload_kn)
    if depth_m > MIN_WEIGHED_DEPTH_M and load_kn > 0:
        sums = casing.regression
        sums.weight += progress_m
        sums.x += progress_m * depth_m
        sums.y += progress_m * load_kn
        sums.xx += progress_m * depth_m * depth_m
        sums.xy += progress_m * depth_m * load_kn


@leaf_kernel
def _determine_string(casing: Record, frame: ClassifiedFrame) -> None:
    sums, is_weighed = casing.regression, frame.bit_depth_m > MAX_WEIGHED_DEPTH_M
    is_casing = casing.joint_score >= MIN_JOINT_SCORE and frame.bit_depth_m < MAX_JOINT_DEPTH_M
    if is_weighed and sums.weight > MIN_WEIGHED_LENGTH_M:
        slope = (sums.xy * sums.weight - sums.x * sums.y) / (sums.xx * sums.weight - sums.x * sums.x)
        is_casing = slope > MIN_CASING_WEIGHT_KN_PER_M
    if is_casing:
        casing.casing_start, casing.casing_end = casing.run_start, np.inf
    casing.is_undetermined = not (is_casing or is_weighed or frame.activity == DRILLING)
