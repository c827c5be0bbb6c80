"""The numbers that recorders write in place of a missing value."""

import numpy as np

from rigstate.core.arrays import Booleans, Floats

NULL_VALUES = (-999.25, -999.0, -999.99, -9999.0, -9999.25, -9999.99, -8888.0, -99999.0, -999999.0)
MIN_OVERFLOW_MAGNITUDE = 1e30  # recorders write the largest float for a failed sensor


def is_null_code(values: Floats) -> Booleans:
    """Return a mask of the `values` that round to one of `NULL_VALUES`, or reach `MIN_OVERFLOW_MAGNITUDE`."""
    mask = (values <= max(NULL_VALUES) + 0.005) | (values >= MIN_OVERFLOW_MAGNITUDE)
    if mask.any():
        suspects = values[mask]
        is_code = np.isin(suspects.clip(-1e9, 0).round(2), NULL_VALUES)
        mask[mask.copy()] = is_code | (np.abs(suspects) >= MIN_OVERFLOW_MAGNITUDE)
    return mask
