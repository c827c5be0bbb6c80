"""The conditions that decide what is normal: the depth, the rotation, the pumps, and what the hook is doing."""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import IN_SLIPS, ROTARY_DRILLING, SLIDE_DRILLING
from rigstate.filters.drilling.channels import FLOW, ROTARY_SPEED, TORQUE
from rigstate.filters.drilling.intervals import MAX_STEP_S
from rigstate.filters.drilling.scaling import update_average
from rigstate.filters.drilling.warnings.hook import HOOK_FIELDS, update_hook
from rigstate.filters.drilling.warnings.readings import is_channel_live

MIN_DEPTH_M = 400.0  # a shorter string is too light to weigh, and is being made up or laid down
MIN_FLOW_LPM = 100.0
_MAX_GAP_S = 3600.0  # after which the string or the mud may be another
_BOTTOM_MARGIN_M = 2.0
_MIN_ROTARY_SPEED_RPM = 5.0
_MIN_TORQUE_KNM = 1.0
_FLOW_LAG_S = 15.0
_FLOW_TOLERANCE, _FLOW_TOLERANCE_LPM = 0.04, 10.0

CONTEXT = make_record_dtype(
    "timestamp",
    "elapsed_s",  # since the last frame; 0 after a gap
    "bit_depth_m",
    "hole_depth_m",
    "depth_step_m",  # of the bit since the last frame
    "is_suspended",  # by a short string or a long gap: detectors test nothing, and discard their baselines
    "is_drilling",
    "has_drilled",
    "is_near_bottom",
    "is_rotating",
    "may_rotate",  # as `is_rotating`, but by the torque or the pumps where no sensor gives the rotary speed
    "rotating_s",  # without a break
    "is_idle",  # neither rotating nor pumping
    "lagged_flow_lpm",
    "steady_flow_s",
    *HOOK_FIELDS,
)


@leaf_kernel
def update_context(
    context: Record, readings: Record, timestamp: float, state: int, bit_depth_m: float, hole_depth_m: float
) -> None:
    """Advance `context` to `timestamp`, from `readings` and from the classifier's `state` and tracked depths."""
    elapsed_s, depth_step = timestamp - context.timestamp, bit_depth_m - context.bit_depth_m
    context.timestamp, context.elapsed_s = timestamp, elapsed_s if 0 < elapsed_s <= MAX_STEP_S else 0.0
    context.depth_step_m = 0.0 if math.isnan(depth_step) else depth_step
    context.bit_depth_m, context.hole_depth_m = bit_depth_m, hole_depth_m
    context.is_suspended = bit_depth_m < MIN_DEPTH_M or elapsed_s > _MAX_GAP_S
    context.is_drilling = state in (ROTARY_DRILLING, SLIDE_DRILLING)
    context.has_drilled = max(context.has_drilled, context.is_drilling)
    context.is_near_bottom = context.is_drilling or hole_depth_m - bit_depth_m < _BOTTOM_MARGIN_M
    _update_rotation(context, readings)
    _update_flow(context, readings.value[FLOW])
    update_hook(context, readings, state == IN_SLIPS)


@leaf_kernel
def _update_rotation(context: Record, readings: Record) -> None:
    """A rotary speed with no torque is an offset or a frozen sensor."""
    has_torque_sensor = is_channel_live(readings, TORQUE)
    has_no_torque = has_torque_sensor and abs(readings.value[TORQUE]) < _MIN_TORQUE_KNM
    context.is_rotating = readings.value[ROTARY_SPEED] > _MIN_ROTARY_SPEED_RPM and not has_no_torque
    context.rotating_s = context.rotating_s + context.elapsed_s if context.is_rotating else 0.0
    context.is_idle = not (context.is_rotating or readings.value[FLOW] > MIN_FLOW_LPM)
    if is_channel_live(readings, ROTARY_SPEED):
        context.may_rotate = context.is_rotating
    else:
        context.may_rotate = not has_no_torque if has_torque_sensor else not context.is_idle


@leaf_kernel
def _update_flow(context: Record, flow: float) -> None:
    error = flow - context.lagged_flow_lpm
    is_steady = flow > MIN_FLOW_LPM and abs(error) < _FLOW_TOLERANCE * flow + _FLOW_TOLERANCE_LPM
    context.steady_flow_s = context.steady_flow_s + context.elapsed_s if is_steady and context.elapsed_s else 0.0
    if not math.isnan(flow):
        context.lagged_flow_lpm = update_average(context.lagged_flow_lpm, flow, context.elapsed_s, _FLOW_LAG_S)
