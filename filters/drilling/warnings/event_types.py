"""The rows that the warning stage emits."""

import numpy as np

from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.warnings.kinds import SEVERITIES, WARNING_KINDS
from rigstate.filters.drilling.warnings.messages import format_notice, format_warning
from rigstate.filters.events import EventType

_INTEGER_FIELDS = ("rig", "kind", "severity", "channel")


def _make_row_dtype(*names: str) -> np.dtype:
    return np.dtype([(name, np.int64 if name in _INTEGER_FIELDS else np.float64) for name in ("rig", *names)])


WARNINGS = EventType(
    "warnings",
    _make_row_dtype(
        *("start", "end", "kind", "severity", "bit_depth_m"),
        *("channel", "observed", "expected", "expected_low", "expected_high"),
    ),
    key=("start", "kind"),
    categories={"kind": WARNING_KINDS, "severity": SEVERITIES, "channel": ALL_CHANNELS},
    topic="warning",
    format_message=format_warning,
)
"""An episode, with the depth and values of its worst frame so far. `end` is NaN while it is open."""

TIGHT_SPOTS = EventType(
    "tight_spots",
    _make_row_dtype("time", "bit_depth_m", "spot_depth_m", "kind", "load_kn", "last_seen"),
    key=("time",),
    timestamps=("time", "last_seen"),
    categories={"kind": WARNING_KINDS},
    topic="notice",
    format_message=format_notice,
)
"""A notice that the bit is approaching a depth at which an earlier pass took `load_kn` of overpull or set-down."""

WEIGHTS = EventType(
    "weights",
    _make_row_dtype("time", "bit_depth_m", "pick_up_kn", "slack_off_kn", "rotating_kn", "off_bottom_torque_knm"),
    key=("time",),
    timestamps=("time",),
)
"""A stand's mean hookloads and torque off bottom. NaN for any that the stand did not show."""
