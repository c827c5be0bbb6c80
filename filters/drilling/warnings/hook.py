"""Follows what the hook carries and how it moves, in the `HOOK_FIELDS` of a rig's context."""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record
from rigstate.filters.drilling.channels import BIT_DEPTH, BLOCK_POSITION, HOOKLOAD
from rigstate.filters.drilling.warnings.readings import get_upper_reading

_SURFACE_DEPTH_M = 30.0  # above which the hook carries little but the block
MIN_STRING_WEIGHT_KN = 150.0
_DEFAULT_BLOCK_FRACTION = 0.3  # of the hookload, until the block has been weighed
_LOAD_MEMORY_S = 60.0
_MIN_FREE_TRAVEL_M = 10.0  # of the block with the bit still, which shows that it carries no string
_MIN_STROKE_M = 1.5
_STRETCH_PER_M = 7e-4  # of string, as the drag reverses
_REVERSAL_M = 0.25
_MAX_SPEED_M_PER_S = 2.5
_SPEED_MEMORY_S = 10.0

HOOK_FIELDS = (
    "in_slips",
    "hanging_s",  # since the slips were last pulled
    "block_weight_kn",  # 0 until seen
    "hanging_load_kn",  # recent hookload with the string free
    "string_weight_kn",
    "height_m",  # of the block, or minus the bit depth without one
    "free_travel_m",  # of the block since the bit depth last changed
    "travel_m",  # upwards since the last frame, with the string on the hook
    "speed_m_per_s",  # of that travel, smoothed and unsigned
    "is_hoisting",  # whether the last stroke was up
    "stroke_m",  # since the last reversal
    "backlash_m",  # against the direction of the stroke, while too little for a reversal
)


@leaf_kernel
def update_hook(context: Record, readings: Record, is_classified_in_slips: bool) -> None:
    """Update the `HOOK_FIELDS` of `context` from `readings`. The other fields must be up to date."""
    height = readings.value[BLOCK_POSITION]
    height = -context.bit_depth_m if math.isnan(height) else height
    block_step, context.height_m = height - context.height_m, height
    is_bit_still = readings.value[BIT_DEPTH] == readings.previous[BIT_DEPTH] and not math.isnan(block_step)
    context.free_travel_m = context.free_travel_m + block_step if is_bit_still else 0.0
    _update_slips(context, readings.value[HOOKLOAD], is_classified_in_slips)
    _update_stroke(context, block_step)
    if not math.isnan(readings.value[HOOKLOAD]):
        is_block_alone = abs(context.free_travel_m) > _MIN_FREE_TRAVEL_M and block_step != 0
        _update_block_weight(context, get_upper_reading(readings, HOOKLOAD), is_classified_in_slips, is_block_alone)
        _update_string_weight(context, readings.value[HOOKLOAD], is_classified_in_slips)


@leaf_kernel
def get_sliding_distance(context: Record) -> float:
    """Return the travel at this frame of `context` if the stroke has taken up the string's stretch, or else 0."""
    distance = context.travel_m if context.is_hoisting else -context.travel_m
    is_sliding = context.stroke_m > _MIN_STROKE_M and not context.stroke_m < _STRETCH_PER_M * context.bit_depth_m
    return distance if is_sliding and distance > 0 and not context.backlash_m else 0.0


@leaf_kernel
def get_smoothing_gain(context: Record, time_constant_s: float) -> float:
    """Return the gain, at this frame of `context`, of a moving average with `time_constant_s`."""
    return context.elapsed_s / (context.elapsed_s + time_constant_s)


@leaf_kernel
def _update_slips(context: Record, hookload: float, is_classified_in_slips: bool) -> None:
    """Hookload overrules the classifier where the block's weight is known, since a missed slip corrupts a baseline."""
    context.in_slips = is_classified_in_slips
    if context.block_weight_kn and not context.is_drilling and not math.isnan(hookload):
        max_carried = (0.7 if is_classified_in_slips else 0.4) * context.string_weight_kn
        context.in_slips = hookload - context.block_weight_kn < max_carried
    context.hanging_s = 0.0 if context.in_slips else context.hanging_s + context.elapsed_s


@leaf_kernel
def _update_stroke(context: Record, block_step: float) -> None:
    is_valid = context.hanging_s > context.elapsed_s and abs(block_step) <= _MAX_SPEED_M_PER_S * context.elapsed_s
    context.travel_m = block_step if is_valid else 0.0
    recent_distance = context.speed_m_per_s * _SPEED_MEMORY_S + abs(context.travel_m)
    context.speed_m_per_s = recent_distance / (_SPEED_MEMORY_S + context.elapsed_s)
    if context.in_slips:
        context.stroke_m = context.backlash_m = 0.0
    backlash = context.backlash_m + (-context.travel_m if context.is_hoisting else context.travel_m)
    context.stroke_m += max(-backlash, 0.0)
    context.backlash_m = max(backlash, 0.0)
    if backlash > _REVERSAL_M:
        context.is_hoisting, context.stroke_m, context.backlash_m = not context.is_hoisting, backlash, 0.0


@leaf_kernel
def _update_block_weight(context: Record, hookload: float, is_classified_in_slips: bool, is_block_alone: bool) -> None:
    error, max_rise = hookload - context.block_weight_kn, 0.2 * context.string_weight_kn
    has_shed_load = hookload < context.hanging_load_kn - MIN_STRING_WEIGHT_KN
    is_empty = is_classified_in_slips and (not context.block_weight_kn or error < max_rise or has_shed_load)
    if not context.is_idle or not (is_block_alone or is_empty or context.bit_depth_m < _SURFACE_DEPTH_M):
        return
    if context.block_weight_kn:
        error = get_smoothing_gain(context, _LOAD_MEMORY_S) * (error if is_block_alone else min(error, max_rise))
    context.block_weight_kn += error


@leaf_kernel
def _update_string_weight(context: Record, hookload: float, is_classified_in_slips: bool) -> None:
    """Only a string that rotates or travels is weighed, so a pull on a stuck one is not."""
    is_travelling = context.depth_step_m != 0 and context.stroke_m > _MIN_STROKE_M
    is_free = (context.is_rotating or context.is_drilling or is_travelling) and not is_classified_in_slips
    if not context.hanging_load_kn:
        context.hanging_load_kn = hookload
    elif is_free or context.is_suspended:
        error = min(hookload - context.hanging_load_kn, 0.4 * context.string_weight_kn)
        context.hanging_load_kn += get_smoothing_gain(context, _LOAD_MEMORY_S) * error
    block_weight = context.block_weight_kn or _DEFAULT_BLOCK_FRACTION * context.hanging_load_kn
    context.string_weight_kn = max(context.hanging_load_kn - block_weight, MIN_STRING_WEIGHT_KN)
