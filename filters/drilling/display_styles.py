"""How channels, activities and operations are named and coloured, alike in reports and in the console."""

from typing import Any

from rigstate.filters.drilling.units import SYSTEMS

UNKNOWN_COLOR = "#3d4752"
ACTIVITY_COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#aab3bc", UNKNOWN_COLOR)
"""One for each of `ACTIVITIES`, then for unknown."""

OPERATION_COLORS = {
    "drilling": "#0072b2",
    "reaming": "#cc79a7",
    "circulating": "#56b4e9",
    "tripping_in": "#009e73",
    "tripping_out": "#d55e00",
    "running_casing": "#6a4c9c",
    "bha_handling": "#d9c42b",
    "out_of_hole": "#8c7b6b",
    "stationary": "#aab3bc",
    "unknown": UNKNOWN_COLOR,
}

_CHANNEL_STYLES = {  # the name, and the decimal places in metric and in field units
    "bit_depth_m": ("Bit depth", 2, 1),
    "hole_depth_m": ("Hole depth", 2, 1),
    "block_position_m": ("Block position", 2, 1),
    "hookload_kn": ("Hookload", 0, 1),
    "weight_on_bit_kn": ("Weight on bit", 0, 1),
    "rotary_speed_rpm": ("Rotary speed", 0, 0),
    "torque_knm": ("Torque", 1, 1),
    "standpipe_pressure_kpa": ("Standpipe pressure", 0, 0),
    "flow_in_lpm": ("Flow in", 0, 0),
    "pit_volume_m3": ("Pit volume", 1, 0),
    "flow_out_lpm": ("Flow out", 0, 0),
    "flow_out_percent": ("Return flow", 0, 0),
}


def get_channel_label(channel: str) -> str:
    """Return the name that a driller uses for `channel`."""
    return _CHANNEL_STYLES[channel][0]


def get_channel_style(channel: str, unit_system: str) -> dict[str, Any]:
    """Return `channel` as the tracks chart takes it in `unit_system`, without its `values`."""
    name, metric_decimals, field_decimals = _CHANNEL_STYLES[channel]
    decimals = field_decimals if unit_system == "field" else metric_decimals
    style = {"name": name, "unit": SYSTEMS[unit_system][channel], "decimals": decimals}
    if channel.endswith("depth_m"):
        return style | {"panel": "Depth", "inverted": True}
    return style if channel in ("block_position_m", "weight_on_bit_kn") else style | {"axisMin": 0}


def format_label(name: str) -> str:
    """Format the `name` of an activity, a state, an operation or a kind of warning as a heading."""
    return name.replace("_", " ").capitalize().replace("Bha", "BHA").replace("Pack off", "Pack-off")
