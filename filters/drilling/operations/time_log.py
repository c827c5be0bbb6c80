"""The operations, and the row type of the time log."""

from enum import IntEnum

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.filters.events import EventType


class Operation(IntEnum):
    """The codes in the `operation` column of `TIME_LOG`."""

    DRILLING = 0
    REAMING = 1
    CIRCULATING = 2
    TRIPPING_IN = 3
    TRIPPING_OUT = 4
    RUNNING_CASING = 5
    BHA_HANDLING = 6
    OUT_OF_HOLE = 7
    STATIONARY = 8
    UNKNOWN = 9


OPERATIONS = tuple(operation.name.lower() for operation in Operation)


@leaf_kernel
def is_idle(operation: int) -> bool:
    """Whether `operation` is a known one in which the bit makes no progress."""
    return operation == Operation.CIRCULATING or Operation.BHA_HANDLING <= operation <= Operation.STATIONARY


TIME_LOG = EventType(
    "time_log",
    np.dtype(
        [
            ("rig", np.int64),
            ("start", np.float64),
            ("end", np.float64),
            ("operation", np.int64),
            ("duration_s", np.float64),
            ("start_bit_depth_m", np.float64),
            ("end_bit_depth_m", np.float64),
            ("drilled_m", np.float64),
            ("start_hole_depth_m", np.float64),
            ("end_hole_depth_m", np.float64),
        ]
    ),
    categories={"operation": OPERATIONS},
    topic="operation",
)
