"""Chooses which of a wellbore's logs to read next, and which of its curves."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from rigstate.filters.drilling.channels import CHANNELS
from rigstate.replay.readers.names import get_role
from rigstate.replay.witsml_store.documents import get_text
from rigstate.replay.witsml_store.store import LogHeader

MIN_CHANNEL_COUNT = 3  # for a log to be the rig's, not a downhole tool's
MAX_PARALLEL_LAG_S = 300.0  # by which one of two logs of the same period may be written later


def describe_unusable_log(header: LogHeader) -> str | None:
    """Return why the log with `header` cannot be followed, or None if it can."""
    index_type = get_text(header.element, "indexType").lower()
    if index_type and index_type.replace(" ", "") != "datetime":
        return f"it is indexed by {index_type}, not by date and time"
    if get_text(header.element, "direction").lower() == "decreasing":
        return "its times decrease"
    return None


def count_channels(header: LogHeader) -> int:
    """Return the number of the classifier's channels that the curves of `header` name."""
    roles = {role for curve in header.element.findall("logCurveInfo") for role in _get_roles(curve)}
    return len(roles & set(CHANNELS))


def select_mnemonics(header: LogHeader, select_all: bool) -> list[str]:
    """Return the index curve of `header`, then those that the reader may use: every curve if `select_all`."""
    curves = header.element.findall("logCurveInfo")
    selected = [get_text(curve, "mnemonic") for curve in curves if select_all or _get_roles(curve)]
    return list(filter(None, dict.fromkeys([get_text(header.element, "indexCurve"), *selected])))


def select_log(headers: Sequence[LogHeader], cursor: float, current: LogHeader | None) -> LogHeader | None:
    """Return the one of `headers` from which to read the rows after `cursor`; `current` is the one read so far.

    That is the earliest log with such rows, and of several that cover the same time, the one with most channels.
    """
    remaining = [header for header in headers if header.end > cursor]
    if not remaining:
        return current or max(
            headers, key=lambda header: (_get_bound(header.end), count_channels(header)), default=None
        )
    position = max(cursor, min(_get_bound(header.start) for header in remaining))
    best = max(
        (header for header in remaining if _get_bound(header.start) <= position),
        key=lambda header: (count_channels(header), header.uid == (current and current.uid), header.end),
    )
    is_parallel = best.start < cursor - MAX_PARALLEL_LAG_S and best.end < cursor + MAX_PARALLEL_LAG_S
    return current if current and is_parallel and count_channels(best) <= count_channels(current) else best


def _get_bound(timestamp: float) -> float:
    return -math.inf if math.isnan(timestamp) else timestamp


def _get_roles(curve: Element) -> set[str]:
    return set(filter(None, (get_role(get_text(curve, tag)) for tag in ("mnemonic", "curveDescription"))))
