"""Scalar functions that smooth and rescale sensor values, for compiled code."""

import math

from rigstate.core.jit import leaf_kernel


@leaf_kernel
def update_average(average: float, value: float, elapsed_s: float, time_constant_s: float) -> float:
    """Advance an exponential moving `average` with `time_constant_s` by `elapsed_s` seconds of `value`."""
    return value + (average - value) * math.exp(-elapsed_s / time_constant_s)


@leaf_kernel
def ramp(value: float, low: float, high: float) -> float:
    """Map `value` linearly from 0 at `low` to 1 at `high`, clipped to that range. NaN stays NaN."""
    fraction = (value - low) / (high - low)
    return 0.0 if fraction < 0 else 1.0 if fraction > 1 else fraction


@leaf_kernel
def softsign(value: float, half_point: float) -> float:
    """Map `value` into (-1, 1), reaching 0.5 at `half_point`."""
    return value / (abs(value) + half_point)
