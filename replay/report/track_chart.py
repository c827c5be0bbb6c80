"""The data of a report's tracks chart. Samples are packed, and report.js unpacks them."""

import base64
import math
import zlib
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from markupsafe import Markup

from rigstate.filters.drilling.display_styles import OPERATION_COLORS, format_label, get_channel_style
from rigstate.filters.drilling.intervals import Intervals
from rigstate.filters.drilling.operations import OPERATIONS
from rigstate.filters.drilling.warnings import WARNINGS
from rigstate.replay.analysis import Analysis
from rigstate.replay.display import DisplayOptions
from rigstate.replay.report.elements import list_time_colors, list_time_labels, render_chart
from rigstate.replay.tracks import Tracks

_GENERIC_DIGITS = 5  # significant digits kept of a generic model's column


def render_tracks(
    analysis: Analysis, display: DisplayOptions, columns: Collection[str] | None = None, **options: Any
) -> Markup:
    """Return the tracks of `analysis`, or only its `columns`, as `display` asks. tracks.js lists the `options`."""
    tracks = analysis.tracks
    assert tracks is not None
    bands = [_build_band("Activity", analysis.intervals, list_time_labels(analysis)[:-1], list_time_colors(analysis))]
    if analysis.has_kpis:
        labels, colors = [*map(format_label, OPERATIONS)], [OPERATION_COLORS[name] for name in OPERATIONS]
        bands.insert(0, _build_band("Operation", analysis.operation_intervals, labels, colors))
    warnings = analysis.events.warnings
    rows = zip(warnings, WARNINGS.to_rows(warnings, display.unit_system), strict=True)
    specification = {
        "zone": str(display.calendar.zone),
        "span": analysis.span,
        "maxStep": tracks.max_step_s,
        "times": _pack(tracks.time),
        "channels": list(_iterate_channels(tracks, analysis.has_kpis, display, columns or tracks.columns)),
        "bands": bands,
        "marks": [{"start": record["start"], "end": record["end"], "label": row["message"]} for record, row in rows],
    }
    return render_chart("tracks", specification | options)


def _build_band(name: str, intervals: Intervals, labels: list[str], colors: list[str]) -> dict[str, Any]:
    start, end, codes = intervals
    return {"name": name, "labels": labels, "colors": colors, "start": start, "end": end, "code": codes % len(labels)}


def _iterate_channels(
    tracks: Tracks, is_rig: bool, display: DisplayOptions, columns: Collection[str]
) -> Iterator[dict[str, Any]]:
    """Values are stored as whole multiples of their last displayed digit, which compress well."""
    for column, values in zip(tracks.columns, tracks.values.T, strict=True):
        finite = values[np.isfinite(values)]
        if column not in columns or not len(finite):
            continue
        if is_rig:
            style, values = get_channel_style(column, display.unit_system), display.convert(values, column)
        else:
            magnitude = math.floor(math.log10(np.quantile(np.abs(finite), 0.9) or 1.0))
            style = {"name": column, "decimals": min(max(_GENERIC_DIGITS - 1 - magnitude, 0), 20)}
        yield style | {"values": _pack(np.rint(values * 10.0 ** style["decimals"]).astype(np.float32))}


def _pack(values: np.ndarray) -> str:
    """All first bytes, then all second bytes and so on, which deflates to a fraction of the size."""
    planes = np.ascontiguousarray(values).view(np.uint8).reshape(-1, values.itemsize).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 3)).decode()
