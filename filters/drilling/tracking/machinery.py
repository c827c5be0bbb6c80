"""Pumps and rotation, each from whichever of its two sensors works, relative to the rig's own operating levels."""

import math

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import FLOW, PRESSURE, ROTARY_SPEED, TORQUE
from rigstate.filters.drilling.scaling import ramp, update_average

MACHINERY = make_record_dtype(
    "pumping",  # 0 to 1; NaN with neither sensor
    "rotating",  # likewise
    "is_sliding",  # whether the string is stationary or only oscillated, if it is drilling
    "peak_flow",  # each the highest sustained value of the last hours
    "peak_pressure",
    "peak_rotary_speed",
    "peak_torque",
    "mean_rotary_speed",
)


@leaf_kernel
def update_machinery(machinery: Record, reading: Floats, elapsed_s: float) -> None:
    """Update `machinery` from each channel's `reading`."""
    flow, pressure = reading[FLOW], reading[PRESSURE]
    rotary_speed, torque = abs(reading[ROTARY_SPEED]), abs(reading[TORQUE])
    machinery.peak_flow = _update_peak(machinery.peak_flow, flow, elapsed_s)
    machinery.peak_pressure = _update_peak(machinery.peak_pressure, pressure, elapsed_s)
    machinery.peak_rotary_speed = _update_peak(machinery.peak_rotary_speed, rotary_speed, elapsed_s)
    machinery.peak_torque = _update_peak(machinery.peak_torque, torque, elapsed_s)

    # An idle standpipe reads up to a few hundred kPa, and an idle top drive some torque.
    idle_pressure = max(0.08 * machinery.peak_pressure, min(700.0, 1400.0 - 1.3 * machinery.peak_pressure), 250.0)
    by_pressure = ramp(pressure, idle_pressure, 2 * idle_pressure)
    by_flow = ramp(flow, 30.0, max(300.0, 0.25 * machinery.peak_flow))
    machinery.pumping = _combine_sensors(by_flow, machinery.peak_flow > 100, by_pressure)
    if pressure > max(0.4 * machinery.peak_pressure, 3000.0):  # a pump whose strokes are not counted
        machinery.pumping = 1.0
    elif by_pressure == 0 and machinery.peak_pressure > 3000 and flow < 0.25 * machinery.peak_flow:
        machinery.pumping = 0.0  # a pump that only keeps the hole full
    idle_torque = max(0.15 * machinery.peak_torque, 0.7)
    by_torque = ramp(torque, idle_torque, 2 * idle_torque)
    machinery.rotating = _combine_sensors(ramp(rotary_speed, 1.0, 8.0), machinery.peak_rotary_speed > 3, by_torque)

    if rotary_speed >= 0:
        machinery.mean_rotary_speed = update_average(machinery.mean_rotary_speed, rotary_speed, elapsed_s, 15.0)
    is_oscillating = rotary_speed >= 0 and machinery.mean_rotary_speed < min(30.0, 0.5 * machinery.peak_rotary_speed)
    machinery.is_sliding = machinery.rotating < 0.5 or is_oscillating


@leaf_kernel
def _update_peak(peak: float, value: float, elapsed_s: float) -> float:
    if math.isnan(value):
        return peak
    time_constant_s = 120.0 if value > peak else 6 * 3600.0
    return peak + (value - peak) * elapsed_s / (elapsed_s + time_constant_s)


@leaf_kernel
def _combine_sensors(primary: float, primary_works: bool, secondary: float) -> float:
    """Returns `primary` if `primary_works`. Until then it may be dead, so the larger of the two counts."""
    if math.isnan(primary):
        return secondary
    return primary if primary_works or not secondary > primary else secondary
