"""Detects `stall`: rotation collapses while torque rises. When the driller slows the string, torque does not rise."""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import ROTARY_SPEED, TORQUE
from rigstate.filters.drilling.warnings.hook import get_smoothing_gain
from rigstate.filters.drilling.warnings.readings import get_lower_reading, get_upper_reading
from rigstate.filters.drilling.warnings.residuals import set_residual

_STALLED_SPEED_FRACTION = 0.4
_LIMIT_FRACTION = 0.25  # of the normal torque
_MIN_LIMIT_KNM = 2.0
_SCATTER_FACTOR = 1.5
_MIN_ROTATION_S = 60.0
_MAX_STOP_S = 600.0  # after which the last rotation is no reference
_MEMORY_S = 120.0
_LONG_RUN_MEMORY_S = 1800.0
_MIN_LONG_RUN_SPEED_RPM = 35.0  # rocking the pipe during a slide is slower, and takes less torque

STALL_STATE = make_record_dtype(
    "rotated_s",  # since the slips were pulled
    "stopped_s",
    "rotary_speed_rpm",  # this and the next two are moving averages while rotating
    "torque_knm",
    "scatter_knm",
    "long_run_torque_knm",  # over the last `long_run_s` of full rotation
    "long_run_s",
)


@leaf_kernel
def detect_stall(state: Record, context: Record, readings: Record, stall: Record) -> None:
    """Set the residual `stall` from `readings` in `context`, and update the normal torque and speed in `state`."""
    speed, torque = readings.value[ROTARY_SPEED], readings.value[TORQUE]
    if context.is_suspended:
        state.long_run_s = state.long_run_torque_knm = 0.0
    if context.in_slips or context.is_suspended or state.stopped_s > _MAX_STOP_S or math.isnan(speed + torque):
        state.rotated_s = state.stopped_s = 0.0
        return
    stalled_speed = (
        _STALLED_SPEED_FRACTION * state.rotary_speed_rpm if state.rotated_s >= _MIN_ROTATION_S else -math.inf
    )
    limit = max(_LIMIT_FRACTION * state.torque_knm, _MIN_LIMIT_KNM) + _SCATTER_FACTOR * state.scatter_knm
    if get_upper_reading(readings, ROTARY_SPEED) < stalled_speed:
        expected = max(state.torque_knm, state.long_run_torque_knm)
        set_residual(stall, get_lower_reading(readings, TORQUE), expected, limit)
    if not context.is_rotating or (speed < stalled_speed and torque > state.torque_knm + 0.5 * limit):
        state.stopped_s += context.elapsed_s * (stall.score < 1.0)
    elif context.elapsed_s > 0:
        _update_averages(state, context, speed, torque, 3.0 * limit if state.rotated_s else math.inf)


@leaf_kernel
def _update_averages(state: Record, context: Record, speed: float, torque: float, max_innovation: float) -> None:
    gain = get_smoothing_gain(context, min(state.rotated_s, _MEMORY_S))
    innovation = min(max(torque - state.torque_knm, -max_innovation), max_innovation)
    state.rotary_speed_rpm += gain * (speed - state.rotary_speed_rpm)
    state.torque_knm += gain * innovation
    state.scatter_knm += gain * (abs(innovation) * (1.0 - gain) - state.scatter_knm)
    state.rotated_s, state.stopped_s = state.rotated_s + context.elapsed_s, 0.0
    if speed > _MIN_LONG_RUN_SPEED_RPM:
        state.long_run_s = min(state.long_run_s + context.elapsed_s, _LONG_RUN_MEMORY_S)
        gain = context.elapsed_s / state.long_run_s
        state.long_run_torque_knm += gain * (state.torque_knm - state.long_run_torque_knm)
