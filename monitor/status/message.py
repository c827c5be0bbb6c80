"""The message on `status/RIG/`: a rig's present state in one JSON object."""

from datetime import datetime

import msgspec

STATUS_TOPIC = b"status/"


class ActiveWarning(msgspec.Struct, gc=False):
    """A warning that has not ended."""

    start: datetime
    kind: str
    severity: str
    message: str


class RigStatus(msgspec.Struct):
    """The latest prediction, operation, depths and warnings of one rig."""

    rig: str
    time: datetime  # of the last frame
    age_s: float  # wall time since it arrived
    activity: str
    activity_s: float  # frame time for which the activity has lasted
    probability: float | None
    state: str
    operation: str
    bit_depth_m: float | None
    hole_depth_m: float | None
    lacking: list[str]
    warnings: list[ActiveWarning]
