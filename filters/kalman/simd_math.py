"""The exponential and the logarithm of `Lanes`, to within a few units in the last place. LLVM has only scalar ones."""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.filters.kalman.simd import Lanes, add_to_exponent, broadcast, select_greater, split_exponent

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # an integer times the first is exact
_ROUNDING_OFFSET = 1.5 * 2.0**52  # adding this leaves the nearest integer in the last mantissa bits
_MIN_EXPONENT = -707.0  # of a normal result

# Taylor coefficients, highest first: of exp(r) for |r| < 0.35, and of 2 atanh(s) / s in s ** 2 < 0.03.
_EXP_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LOG_COEFFICIENTS = tuple(2 / (2 * power + 1) for power in range(9, -1, -1))


@leaf_kernel
def exp(value: Lanes) -> Lanes:
    """Return e to the power of `value`, which must be under 709. Where that would underflow, or for NaN, 0."""
    rounded = value * (1 / math.log(2)) + _ROUNDING_OFFSET
    power = rounded - _ROUNDING_OFFSET
    remainder = value - power * _LN2_HIGH - power * _LN2_LOW
    result = add_to_exponent(_evaluate_polynomial(_EXP_COEFFICIENTS, remainder), rounded)
    return select_greater(value, _MIN_EXPONENT, result, 0.0)


@leaf_kernel
def log(value: Lanes) -> Lanes:
    """Return the natural logarithm of `value`, or NaN where it is not positive and finite. It must not be subnormal."""
    mantissa, exponent = split_exponent(value)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    result = exponent * math.log(2) + ratio * _evaluate_polynomial(_LOG_COEFFICIENTS, ratio * ratio)
    return select_greater(value, 0.0, result + (value - value), math.nan)


@leaf_kernel
def _evaluate_polynomial(coefficients: tuple[float, ...], value: Lanes) -> Lanes:
    """Odd and even powers are two independent Horner chains, which halves the latency."""
    odd = even = broadcast(0.0)
    square = value * value
    for index in range(0, len(coefficients), 2):
        odd = odd * square + coefficients[index]
        even = even * square + coefficients[index + 1]
    return odd * value + even
