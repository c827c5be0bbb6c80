"""The types of the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]  # always float64, but NumPy's stubs often cannot infer that
type Integers = NDArray[np.signedinteger[Any]]
type Booleans = NDArray[np.bool_]


def require_dense(array: Floats) -> Floats:
    """Return `array` as writable, C-contiguous float64, the one array type that the kernels are compiled for."""
    array = np.asarray(array, np.float64)
    return array if array.flags.carray else array.copy()
