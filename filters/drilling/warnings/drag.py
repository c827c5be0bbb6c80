"""Detects `overpull` and `set_down`: hookload outside the pick-up and slack-off weights that this depth has shown."""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import HOOKLOAD, ROTARY_SPEED
from rigstate.filters.drilling.warnings.baselines import BASELINES, get_baseline, predict_baselines, update_baseline
from rigstate.filters.drilling.warnings.context import MIN_DEPTH_M
from rigstate.filters.drilling.warnings.hook import get_sliding_distance
from rigstate.filters.drilling.warnings.readings import get_lower_reading, get_upper_reading
from rigstate.filters.drilling.warnings.residuals import RESIDUAL, copy_residual, set_residual

_SLACK_OFF, _PICK_UP, _ROTATING_DOWN, _ROTATING_UP = range(4)

# The limit is the sum of these terms and the baseline's scatter.
_BASE_LIMIT_KN = 25.0
_WEIGHT_FRACTION = 0.03  # of the string's weight
_DRAG_FRACTIONS = (0.05, 0.2)  # of pick-up less slack-off weight, down and up: a resting string sticks on the way up
_ERROR_FACTOR = 2.0  # times the baseline's standard error
_SPEED_KN_PER_M_PER_S = 150.0  # for inertia and viscous drag, above the next speed
_QUASI_STATIC_M_PER_S = 0.25
_JITTER_FACTOR = 3.0  # the limit is at least this many times the change between samples

_NOISE_FRACTION = 0.03  # of the string's weight, as is the next
_MAX_INNOVATION_FRACTION = 0.03
_DISTANCE_PER_WEIGHT_M = 4.0
_JITTER_MEMORY_M = 60.0
_NEW_HOLE_DRIFT_FACTOR = 4.0  # since the inclination may be changing
_DRIFT_PER_S = 1e-6
_DEFAULT_DEPTH_M = 2000.0
_SURFACE_SPEED_M_PER_S_PER_RPM = 0.008  # of a tool joint
_SPIN_UP_S = 20.0
_JERK_S = 15.0  # for which lifting the string out of the slips shakes the hook
_DIP_CONFIRMATION_S = 45.0  # setting the slips takes less
_MIN_DIP_SCORE, _MIN_TIMED_DIP_SCORE = 0.25, 0.6

DRAG = make_record_dtype(
    "dip_s",  # for which the hookload has been well under the slack-off weight
    "jitter_kn",  # mean change of hookload between samples, over the last `jitter_distance_m` of sliding
    "jitter_distance_m",
    deepest_dip=RESIDUAL,  # a score of 0 if there is no dip
    baselines=BASELINES,
)


@leaf_kernel
def detect_drag(drag: Record, context: Record, readings: Record, overpull: Record, set_down: Record) -> None:
    """Set the residuals `overpull` and `set_down` from `readings` in `context`, against the baselines in `drag`."""
    hookload = readings.value[HOOKLOAD]
    if context.is_suspended or context.in_slips or math.isnan(hookload):
        drag.dip_s = drag.deepest_dip.score = 0.0
        return
    if hookload == readings.previous[HOOKLOAD] and context.speed_m_per_s > _QUASI_STATIC_M_PER_S:
        return  # the recorder is repeating an old value
    is_rotating = _is_drag_cancelled(context, readings)
    if context.is_hoisting and context.hanging_s > _JERK_S:
        expected, limit = _get_bound(drag, context, _PICK_UP, is_rotating)
        set_residual(overpull, get_lower_reading(readings, HOOKLOAD), expected, limit)
    is_lowering = not context.is_hoisting and context.stroke_m > 0
    # Weight on the bit is no set-down, and without the block's weight the slips would look like one.
    if context.is_near_bottom or not context.block_weight_kn or not (is_lowering or drag.deepest_dip.score):
        drag.dip_s = drag.deepest_dip.score = 0.0
    else:
        expected, limit = _get_bound(drag, context, _SLACK_OFF, is_rotating)
        set_residual(set_down, get_upper_reading(readings, HOOKLOAD), expected, -limit)
        _confirm_dip(drag, context.elapsed_s, set_down)


@leaf_kernel
def update_drag_baselines(drag: Record, workspace: Record, context: Record, readings: Record, is_stuck: bool) -> None:
    """Move the baselines in `drag` to the bit's depth, and update one if the string slides and `is_stuck` is false."""
    _predict_weights(drag.baselines, context)
    hookload, distance, scale = readings.value[HOOKLOAD], get_sliding_distance(context), context.string_weight_kn
    step = abs(hookload - readings.previous[HOOKLOAD])
    may_be_in_slips = (context.is_idle and not context.block_weight_kn) or not step < 0.7 * scale
    if not distance or is_stuck or may_be_in_slips or context.is_suspended:
        return
    drag.jitter_distance_m = min(drag.jitter_distance_m + distance, _JITTER_MEMORY_M)
    drag.jitter_kn += min(distance / drag.jitter_distance_m, 1.0) * (step - drag.jitter_kn)
    _widen_contradicted_baselines(drag.baselines, readings, bool(context.is_hoisting))
    is_rotating = _is_drag_cancelled(context, readings)
    may_touch_bottom = context.is_drilling or (context.is_near_bottom and not context.is_hoisting)
    if is_rotating == bool(context.may_rotate) and not may_touch_bottom:
        regime = int(context.is_hoisting) + _ROTATING_DOWN * is_rotating
        weight, noise = min(distance / _DISTANCE_PER_WEIGHT_M, 2.0), _NOISE_FRACTION * scale
        update_baseline(drag.baselines, workspace, regime, hookload, weight, noise, _MAX_INNOVATION_FRACTION * scale)


@leaf_kernel
def _is_drag_cancelled(context: Record, readings: Record) -> bool:
    """Friction opposes the pipe's surface velocity, so rotation cancels axial drag only if it is the faster motion."""
    surface_speed = _SURFACE_SPEED_M_PER_S_PER_RPM * readings.value[ROTARY_SPEED]
    return context.rotating_s > _SPIN_UP_S and surface_speed > 1.5 * context.speed_m_per_s


@leaf_kernel
def _predict_weights(baselines: Record, context: Record) -> None:
    """The weight per metre lies between 0, in a horizontal hole, and the string's average."""
    depth = context.bit_depth_m if context.bit_depth_m > MIN_DEPTH_M else _DEFAULT_DEPTH_M
    weight_per_m = context.string_weight_kn / depth
    distance = max(abs(context.depth_step_m), abs(context.travel_m))
    distance *= _NEW_HOLE_DRIFT_FACTOR if context.is_drilling else 1.0
    drift = 0.5 * weight_per_m * distance + _DRIFT_PER_S * context.string_weight_kn * context.elapsed_s
    predict_baselines(baselines, 0.6 * weight_per_m * context.depth_step_m, drift, bool(context.is_suspended))


@leaf_kernel
def _widen_contradicted_baselines(baselines: Record, readings: Record, is_hoisting: bool) -> None:
    """A lowered string cannot weigh more than its pick-up weight, nor a hoisted one less than its slack-off weight.

    If it does, the pipe has been filled or the sensor recalibrated.
    """
    for regime in range(_SLACK_OFF if is_hoisting else _PICK_UP, _ROTATING_UP + 1, 2):
        mean, error = get_baseline(baselines, regime)
        excess = (
            mean - get_upper_reading(readings, HOOKLOAD)
            if is_hoisting
            else get_lower_reading(readings, HOOKLOAD) - mean
        )
        if excess > error:
            baselines.drift[regime] += excess - error


@leaf_kernel
def _get_bound(drag: Record, context: Record, direction: int, is_rotating: bool) -> tuple[float, float]:
    """Return the expected hookload in `direction`, and the largest normal deviation from it."""
    expected, margin = _get_estimate(drag.baselines, direction)
    sign = 1.0 if direction == _PICK_UP else -1.0
    total_drag = sign * (expected - get_baseline(drag.baselines, _PICK_UP - direction)[0])
    if total_drag > 0:
        margin += _DRAG_FRACTIONS[direction] * total_drag
    if is_rotating:  # rotation only reduces drag, so the tighter of the two bounds holds
        rotating, rotating_margin = _get_estimate(drag.baselines, direction + _ROTATING_DOWN)
        if math.isnan(expected) or sign * (rotating - expected) + rotating_margin < margin:
            expected, margin = rotating, rotating_margin
    margin += _SPEED_KN_PER_M_PER_S * max(context.speed_m_per_s - _QUASI_STATIC_M_PER_S, 0.0)
    limit = _BASE_LIMIT_KN + _WEIGHT_FRACTION * context.string_weight_kn + margin
    return expected, max(limit, _JITTER_FACTOR * drag.jitter_kn)


@leaf_kernel
def _get_estimate(baselines: Record, regime: int) -> tuple[float, float]:
    mean, error = get_baseline(baselines, regime)
    return mean, _ERROR_FACTOR * error + baselines.scatter[regime]


@leaf_kernel
def _confirm_dip(drag: Record, elapsed_s: float, set_down: Record) -> None:
    """Withhold `set_down` until the dip in hookload has lasted or recovered, since it may end in the slips."""
    deepest, score = drag.deepest_dip, set_down.score
    if score > deepest.score:
        copy_residual(set_down, deepest)
    if score < max(0.5 * deepest.score, _MIN_DIP_SCORE):
        copy_residual(deepest, set_down)
        drag.dip_s = deepest.score = 0.0
    else:
        set_down.score = score if drag.dip_s > _DIP_CONFIRMATION_S else 0.0
        drag.dip_s += elapsed_s * (score > _MIN_TIMED_DIP_SCORE)
