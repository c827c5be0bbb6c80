"""Measures a rig in the unknown units of its own columns."""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats

MIN_OBSERVATIONS = 10
_MAX_SLIPS_LOAD_RATIO = 0.8  # of the lowest hookload to the hanging load, for the string to count as set in the slips


class RigEvidence(NamedTuple):
    """Robust statistics, each in the unit of its column. NaN where the log does not show one."""

    has_bit_depth: bool
    depth: float  # the deepest bit depth, or hole depth if there is none
    bit_to_hole: float  # ratio of the deepest bit depth to the deepest hole depth
    block_travel: float
    depth_to_block: float  # ratio of their simultaneous movements
    stand_length: float  # in the unit of `depth`
    hanging_load: float  # hookload near `depth`
    block_weight: float  # hookload in the slips
    weight_on_bit: float
    weight_to_hookload: float  # ratio of their simultaneous changes
    rotary_speed: float
    torque: float
    pressure: float
    flow: float
    idle_probability: float  # that the pumps, the rotary or the bit never work, and their sensors show only noise


def measure_rig(sample: Floats) -> RigEvidence:
    """Measure `sample`: rows of one rig in time order, with a column for each of `CHANNELS`."""
    bit, hole, block, hookload, weight, rotary, torque, pressure, flow = sample.T
    has_bit_depth = bool(np.any(bit > 0))
    depth = bit if has_bit_depth else hole
    is_drilling = np.append(False, np.diff(hole) > 0)
    has_drilled = np.count_nonzero(is_drilling) >= 2 * MIN_OBSERVATIONS
    working = is_drilling if has_drilled else np.ones(len(sample), bool)
    max_depth = _compute_quantile(depth, 0.98)
    is_deep = ~(depth < 0.8 * max_depth)
    hanging_load = _compute_quantile(hookload[is_deep], 0.9)
    block_weight = _compute_quantile(hookload, 0.01)
    if not block_weight < _MAX_SLIPS_LOAD_RATIO * hanging_load:
        block_weight = math.nan
    pumps_off = np.any(flow == 0) and not np.any(flow > 0)
    return RigEvidence(
        has_bit_depth=has_bit_depth,
        depth=max_depth,
        bit_to_hole=_compute_quantile(bit, 0.98) / _compute_quantile(hole, 0.98),
        block_travel=_measure_range(block),
        depth_to_block=_measure_change_ratio(depth, block),
        stand_length=_measure_stand_length(depth, hookload < block_weight + 0.25 * (hanging_load - block_weight)),
        hanging_load=hanging_load,
        block_weight=block_weight,
        weight_on_bit=_compute_quantile(weight[working], 0.75),
        weight_to_hookload=_measure_change_ratio(weight, hookload),
        rotary_speed=_measure_working_level(rotary, working),
        torque=_measure_working_level(np.abs(torque), working),
        pressure=_measure_working_level(pressure, working),
        flow=_measure_working_level(flow, working),
        idle_probability=0.95 if pumps_off else 0.002 if has_drilled else 0.05,
    )


def measure_high_reading(readings: Floats) -> float:
    """Return the magnitude that a tenth of the non-zero `readings` exceed, which spikes do not change; else 0."""
    for sample in (readings[:: len(readings) // 20_000 + 1], readings):
        magnitudes = np.abs(sample[np.abs(sample) > 0])
        if len(magnitudes):
            return float(np.sort(magnitudes)[(len(magnitudes) - 1) * 9 // 10])
    return 0.0


def _compute_quantile(readings: Floats, probability: float) -> float:
    """Of the positive readings."""
    positive = readings[readings > 0]
    return float(np.sort(positive)[round(probability * (len(positive) - 1))]) if len(positive) else math.nan


def _measure_range(readings: Floats) -> float:
    ordered = np.sort(readings[~np.isnan(readings)])
    if len(ordered) < MIN_OBSERVATIONS:
        return math.nan
    margin = len(ordered) // 200
    return float(ordered[-1 - margin] - ordered[margin]) or math.nan


def _measure_working_level(readings: Floats, working: Booleans) -> float:
    """Return a typical reading while the machine runs, however long it is stopped."""
    for sample in (readings[working], readings):
        if (peak := _compute_quantile(sample, 0.99)) > 0:
            return _compute_quantile(sample[sample > 0.2 * peak], 0.75)
    return math.nan


def _measure_change_ratio(first: Floats, second: Floats) -> float:
    """Return how far `first` rises when `second` falls, if their large opposite changes keep one ratio."""
    first_changes, second_changes = np.diff(first), np.diff(second)
    selected = first_changes * second_changes < 0
    selected &= np.abs(first_changes) >= _compute_quantile(np.abs(first_changes[selected]), 0.75)
    return _find_consensus(-first_changes[selected] / second_changes[selected], 0.15, MIN_OBSERVATIONS)


def _measure_stand_length(depth: Floats, in_slips: Booleans) -> float:
    """Return the typical distance between the depths at which the string is set in the slips."""
    stops = depth[1:][in_slips[1:] & in_slips[:-1] & (depth[1:] > 0.5 * _compute_quantile(depth, 0.98))]
    distances = np.abs(np.diff(stops))
    return _find_consensus(distances[distances > 7], 0.06, 3)  # the shortest joint is 7 long, in m or in ft


def _find_consensus(values: Floats, tolerance: float, min_count: int) -> float:
    """Return the median of `values` if most, and at least `min_count`, are within a relative `tolerance` of it."""
    median = _compute_quantile(values, 0.5)
    close_count = np.count_nonzero(np.abs(values - median) <= tolerance * median)
    return median if close_count >= max(min_count, len(values) / 2) else math.nan
