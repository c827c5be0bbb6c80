"""How the pages name, colour and convert what they show."""

from itertools import cycle, islice
from typing import Any

from rigstate.filters.drilling.activities import append_unknown
from rigstate.filters.drilling.display_styles import (
    ACTIVITY_COLORS,
    OPERATION_COLORS,
    UNKNOWN_COLOR,
    format_label,
    get_channel_style,
)
from rigstate.filters.drilling.units import get_system_factor
from rigstate.filters.pipeline import Pipeline


def build_display(pipeline: Pipeline, unit_system: str) -> dict[str, Any]:
    """Return the styles of the channels, activities and operations of `pipeline`, in `unit_system`.

    A channel's value is divided by its `factor` to be shown.
    """
    model = pipeline.classifier.model
    if model.tracks_rig:
        channels = {
            name: get_channel_style(name, unit_system) | {"factor": get_system_factor(name, unit_system)}
            for name in pipeline.input_columns
        }
    else:
        channels = {name: {"name": name, "unit": "", "decimals": 2, "factor": 1.0} for name in model.columns}
    colors = [*islice(cycle(ACTIVITY_COLORS[:-1]), len(model.classes)), UNKNOWN_COLOR]
    return {
        "tracks_rig": model.tracks_rig,
        "channels": [{"key": name, **style} for name, style in channels.items()],
        "activities": [
            {"key": name, "label": format_label(name) if model.tracks_rig else name, "color": color}
            for name, color in zip(append_unknown(model.classes), colors, strict=True)
        ],
        "operations": [
            {"key": name, "label": format_label(name), "color": color} for name, color in OPERATION_COLORS.items()
        ],
    }
