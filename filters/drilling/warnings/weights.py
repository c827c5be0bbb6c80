"""Measures each stand's pick-up, slack-off and rotating weight and its off-bottom torque."""

import math

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import HOOKLOAD, ROTARY_SPEED, TORQUE
from rigstate.filters.drilling.warnings.hook import MIN_STRING_WEIGHT_KN, get_sliding_distance

_MIN_DISTANCE_M = 1.0
_MIN_ROTATION_S = 15.0
_MIN_ROTARY_SPEED_RPM = 20.0  # under this, or over the next, rotation does not cancel the axial drag
_MAX_ROTATING_SPEED_M_PER_S = 0.2
_MIN_BOTTOM_CLEARANCE_M = 0.7
_MAX_RELATIVE_STEP = 0.25  # between two samples; more is a spike, or the slips
_PICK_UP, _SLACK_OFF, _ROTATING, _TORQUE, _DEPTH = range(5)

STAND_WEIGHTS = make_record_dtype(totals=(np.float64, (5,)), weights=(np.float64, (5,)))


@leaf_kernel
def accumulate_weights(stand: Record, context: Record, readings: Record) -> None:
    """Add this frame to the weighted means in `stand`, if the string is moving or rotating freely off bottom."""
    hookload, torque = readings.value[HOOKLOAD], readings.value[TORQUE]
    is_steady = abs(hookload - readings.previous[HOOKLOAD]) < _MAX_RELATIVE_STEP * context.string_weight_kn
    clearance = context.hole_depth_m - context.bit_depth_m
    is_too_light = context.is_suspended and context.string_weight_kn <= MIN_STRING_WEIGHT_KN  # to show the slips
    if is_too_light or context.in_slips or context.is_drilling or clearance < _MIN_BOTTOM_CLEARANCE_M or not is_steady:
        return
    if not context.is_rotating:
        distance = get_sliding_distance(context)
        if distance:
            _add_sample(stand, _PICK_UP if context.is_hoisting else _SLACK_OFF, hookload, distance)
            _add_sample(stand, _DEPTH, context.bit_depth_m, distance)
    elif min(readings.value[ROTARY_SPEED], readings.previous[ROTARY_SPEED]) >= _MIN_ROTARY_SPEED_RPM:
        if context.speed_m_per_s <= _MAX_ROTATING_SPEED_M_PER_S:
            _add_sample(stand, _ROTATING, hookload, context.elapsed_s)
        if torque > 0:
            _add_sample(stand, _TORQUE, torque, context.elapsed_s)
        _add_sample(stand, _DEPTH, context.bit_depth_m, 0.1 * context.elapsed_s)


@leaf_kernel
def complete_stand(stand: Record, timestamp: float, row: Record) -> bool:
    """Move the means in `stand` to `row`, a record of `WEIGHTS`, and return whether there are any."""
    row.time, row.bit_depth_m = timestamp, _pop_mean(stand, _DEPTH, 0.0)
    row.pick_up_kn = _pop_mean(stand, _PICK_UP, _MIN_DISTANCE_M)
    row.slack_off_kn = _pop_mean(stand, _SLACK_OFF, _MIN_DISTANCE_M)
    row.rotating_kn = _pop_mean(stand, _ROTATING, _MIN_ROTATION_S)
    row.off_bottom_torque_knm = _pop_mean(stand, _TORQUE, _MIN_ROTATION_S)
    return not (math.isnan(row.pick_up_kn) and math.isnan(row.slack_off_kn) and math.isnan(row.rotating_kn))


@leaf_kernel
def _add_sample(stand: Record, index: int, value: float, weight: float) -> None:
    if not math.isnan(value):
        stand.totals[index] += weight * value
        stand.weights[index] += weight


@leaf_kernel
def _pop_mean(stand: Record, index: int, min_weight: float) -> float:
    mean = stand.totals[index] / stand.weights[index] if stand.weights[index] > min_weight else math.nan
    stand.totals[index] = stand.weights[index] = 0.0
    return mean
