"""Formats warnings and notices in a driller's terms."""

import math

from rigstate.core.records import Record
from rigstate.filters.drilling.channels import ALL_CHANNELS, BIT_DEPTH, HOOKLOAD, PIT_VOLUME, PRESSURE, TORQUE
from rigstate.filters.drilling.units import get_unit_factor
from rigstate.filters.drilling.warnings.kinds import WARNING_KINDS

_UNITS = {  # by channel: the unit and its decimal places
    "metric": {
        BIT_DEPTH: ("m", 0),
        HOOKLOAD: ("t", 0),
        TORQUE: ("kN.m", 1),
        PRESSURE: ("bar", 0),
        PIT_VOLUME: ("m3", 1),
    },
    "field": {
        BIT_DEPTH: ("ft", 0),
        HOOKLOAD: ("klbf", 0),
        TORQUE: ("kft.lbf", 1),
        PRESSURE: ("psi", 0),
        PIT_VOLUME: ("bbl", 0),
    },
}
_TEMPLATES = {
    "overpull": "Overpull {excess}{at}, against an expected pick-up weight of {expected}",
    "set_down": "Took {excess} of weight{at}, against an expected slack-off weight of {expected}",
    "stall": "String stalled{at} with {observed} of torque, against an expected {expected}",
    "pack_off": "Pack-off{at}: standpipe pressure up {excess}, against an expected {expected} at this flow",
    "stuck_pipe": "Stuck pipe{at}: not free with a pull of {excess} over its free weight of {expected}",
    "washout": "Possible washout{at}: standpipe pressure down {excess} from {expected} at steady flow",
    "pit_gain": "Pit gain of {excess} within 20 min{at}, at steady pumping",
    "pit_loss": "Pit loss of {excess} within 20 min{at}, at steady pumping",
}
_NOTICE_CAUSES = {"overpull": "overpull", "set_down": "set-down"}


def format_warning(warning: Record, unit_system: str) -> str:
    """Format the message of `warning`, a record of `WARNINGS`, in "metric" or "field" units."""
    channel, observed, expected = int(warning["channel"]), warning["observed"], warning["expected"]
    depth = warning["bit_depth_m"]
    return _TEMPLATES[WARNING_KINDS[warning["kind"]]].format(
        at="" if math.isnan(depth) else f" at {_format_value(depth, BIT_DEPTH, unit_system)}",
        excess=_format_value(abs(observed - expected), channel, unit_system),
        observed=_format_value(observed, channel, unit_system),
        expected=_format_value(expected, channel, unit_system),
    )


def format_notice(notice: Record, unit_system: str) -> str:
    """Format the message of `notice`, a record of `TIGHT_SPOTS`, in "metric" or "field" units."""
    depth = _format_value(notice["spot_depth_m"], BIT_DEPTH, unit_system)
    offset = notice["spot_depth_m"] - notice["bit_depth_m"]
    distance = _format_value(abs(offset), BIT_DEPTH, unit_system)
    load = _format_value(notice["load_kn"], HOOKLOAD, unit_system)
    return (
        f"Tight spot at {depth}, {distance} {'below' if offset > 0 else 'above'} the bit: "
        f"{load} of {_NOTICE_CAUSES[WARNING_KINDS[notice['kind']]]} on an earlier pass"
    )


def _format_value(value: float, channel: int, unit_system: str) -> str:
    unit, decimals = _UNITS[unit_system][channel]
    factor = get_unit_factor(ALL_CHANNELS[channel], unit) or math.nan
    return f"{value / factor:z,.{decimals}f} {unit}"
