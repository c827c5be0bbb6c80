"""The one error that asks for the units of all doubtful columns."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from rigstate.filters.drilling.units import SYSTEMS, get_unit_factor
from rigstate.replay.readers.columns import ColumnSource
from rigstate.replay.readers.options import ReadOptions


class DoubtfulColumn(NamedTuple):
    """A column whose unit the user must give."""

    source: ColumnSource
    low: float
    high: float
    units: Sequence[str]  # most probable first; "" to omit the column


def describe_doubtful_columns(columns: Sequence[DoubtfulColumn], path: str, options: ReadOptions) -> str:
    """Describe `columns` of the log at `path`, ending with the command that adds their likeliest units to `options`."""
    entries = [
        f"{source.target}={source.heading}:{units[0]}" if units[0] else f"{source.target}="
        for source, _, _, units in columns
    ]
    command = [*(options.command or ["rigstate", "inspect", path, *options.format_arguments()])]
    command += [word for entry in entries for word in ("--map", entry)]
    cause = f"the readings do not confirm --units {options.units}" if options.units else "units are in doubt"
    descriptions = "; ".join(map(_describe_column, columns))
    return f"{cause}: {descriptions}. If the first unit of each is right, run: {shlex.join(command)}"


def _describe_column(column: DoubtfulColumn) -> str:
    source, low, high, units = column
    readings = f"{source.heading!r} reads {_format_reading(low)} to {_format_reading(high)}"
    if source.unit and get_unit_factor(source.target, source.unit):
        readings += f" {source.unit}, which is beyond any rig,"
    elif source.unit:
        readings += f" {source.unit!r}, which is no definite unit for {source.target},"
    choices = [_describe_unit(source.target, unit, high) if unit else "no unit that is known" for unit in units]
    return f"{readings} and may be in {' or '.join(choices)}"


def _describe_unit(channel: str, unit: str, high: float) -> str:
    factor = get_unit_factor(channel, unit) or 1
    return unit if factor == 1 else f"{unit} (up to {_format_reading(high * factor)} {SYSTEMS['metric'][channel]})"


def _format_reading(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:z.3g}"
