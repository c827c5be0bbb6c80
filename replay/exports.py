"""The tables that `replay` writes. A column's name ends in its unit."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from rigstate.core.arrays import Floats
from rigstate.core.arrow import from_codes, from_seconds, from_strings
from rigstate.core.records import Records
from rigstate.filters.drilling.activities import STATES, append_unknown
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.kpis import statistics
from rigstate.filters.drilling.kpis.connections import CONNECTIONS
from rigstate.filters.drilling.kpis.stands import STANDS
from rigstate.filters.drilling.kpis.statistics import HOUR_S
from rigstate.filters.drilling.operations import OPERATIONS, SECTION_ORIGINS, TIME_LOG
from rigstate.filters.drilling.units import get_system_factor
from rigstate.filters.drilling.warnings import WARNINGS, WEIGHTS
from rigstate.filters.events import EventType
from rigstate.replay.analysis import Analysis, find_finest_time_unit
from rigstate.replay.display import DisplayOptions
from rigstate.replay.figures import compare_sections, compute_connection_losses
from rigstate.replay.frame_table import Columns, FramePredictions, iterate_frame_chunks, repeat_text, round_column
from rigstate.replay.tables import write_chunks

type _Fields = dict[str, pa.Array | np.ndarray]
"""A NumPy array holds numbers in metric units, which are still to be converted and rounded."""

_FIELD_SUFFIXES = {  # by metric suffix: the suffix in field units, and a channel of that unit
    "_m": ("_ft", "bit_depth_m"),
    "_m_per_h": ("_ft_per_h", "bit_depth_m"),
    "_kn": ("_klbf", "hookload_kn"),
    "_knm": ("_kft_lbf", "torque_knm"),
    "_kpa": ("_psi", "standpipe_pressure_kpa"),
    "_lpm": ("_gpm", "flow_in_lpm"),
    "_m3": ("_bbl", "pit_volume_m3"),
}
_HOUR_DECIMALS = 4


def write_frames(path: Path, analyses: Sequence[Analysis], logs: Iterable[FramePredictions]) -> None:
    """Write a row for each frame of `logs`, whose results are `analyses`, to `path`."""
    chunks = (chunk for frames in logs for chunk in iterate_frame_chunks(frames, analyses[0].classes))
    _write_columns(path, chunks, pa.timestamp(find_finest_time_unit(analyses), "UTC"))


def write_export(path: Path, table_name: str, analyses: Sequence[Analysis], display: DisplayOptions) -> None:
    """Write the table `table_name`, a key of `TABLES`, of `analyses` to `path`, in the units and zone of `display`."""
    chunks = (_convert_fields(TABLES[table_name](analysis, display), display.unit_system) for analysis in analyses)
    _write_columns(path, chunks, pa.timestamp(find_finest_time_unit(analyses), str(display.calendar.zone)))


def _build_intervals(analysis: Analysis, _: DisplayOptions) -> _Fields:
    start, end, activity = analysis.intervals
    return {
        "start": from_seconds(start),
        "end": from_seconds(end),
        "activity": from_codes(activity, append_unknown(analysis.classes)),
        "rig": repeat_text(analysis.rig, len(start)),
    }


def _build_connections(analysis: Analysis, display: DisplayOptions) -> _Fields:
    connections = analysis.events.connections
    fields = _build_event_fields(analysis.rig, CONNECTIONS, connections, display)
    fields["lost_s"] = compute_connection_losses(analysis, display)
    fields["circulating_s"] = fields.pop("circulating_s")  # after the columns of release 0.1.0
    return _insert_calendar(fields, CONNECTIONS.timestamps, connections["slips_set"], display)


def _build_stands(analysis: Analysis, display: DisplayOptions) -> _Fields:
    stands = analysis.events.stands
    fields = _build_event_fields(analysis.rig, STANDS, stands, display)
    return _insert_calendar(fields, STANDS.timestamps, stands["start"], display) | {
        "gross_speed_m_per_h": statistics.compute_gross_speed(stands),
        "running_speed_m_per_h": statistics.compute_running_speed(stands),
        "lost_s": statistics.compute_lost_seconds_in_slips(stands),
    }


def _build_tours(analysis: Analysis, display: DisplayOptions) -> _Fields:
    tours, names = analysis.tours, (*append_unknown(analysis.classes), "no_data")
    fields: _Fields = {
        "rig": repeat_text(analysis.rig, len(tours.start)),
        "start": from_seconds(tours.start),
        "end": from_seconds(tours.end),
        **{f"{name}_s": seconds for name, seconds in zip(names, analysis.tour_seconds.T, strict=True)},
    }
    if analysis.has_kpis:
        rows = tours.totals[:, None]
        fields |= {name: tours.totals[name] for name in ("drilled_m", "tripped_in_m", "tripped_out_m")}
        fields["on_bottom_m_per_h"] = np.array([*map(statistics.compute_on_bottom_rop, rows)])
        fields["sliding_share"] = round_column(np.array([*map(statistics.compute_slide_fraction, rows)]), 3)
        fields |= _build_hour_columns("operation", OPERATIONS, analysis.tour_operation_seconds)
        fields |= _build_hour_columns("state", append_unknown(STATES), tours.state_seconds)
    return _insert_calendar(fields, ("start", "end"), tours.start, display)


def _build_sections(analysis: Analysis, _: DisplayOptions) -> _Fields:
    sections = compare_sections(analysis)
    encoded = _encode_fields(sections, ("start", "end"), {"origin": SECTION_ORIGINS})
    return {"rig": repeat_text(analysis.rig, len(sections["start"])), **encoded}


def _build_warnings(analysis: Analysis, display: DisplayOptions) -> _Fields:
    """The observed and expected values are in the unit of each row's `channel`."""
    warnings = analysis.events.warnings
    fields = _build_event_fields(analysis.rig, WARNINGS, warnings, display)
    names, factors = zip(*(_convert_name(name, display.unit_system) for name in ALL_CHANNELS), strict=True)
    row_factors = np.array(factors)[warnings["channel"]]
    values = {name: warnings[name] / row_factors for name in fields if name.startswith(("observed", "expected"))}
    return fields | values | {"channel": from_codes(warnings["channel"], names)}


def _make_event_builder(event_type: EventType) -> Callable[[Analysis, DisplayOptions], _Fields]:
    return lambda analysis, display: _build_event_fields(
        analysis.rig, event_type, getattr(analysis.events, event_type.name), display
    )


TABLES: dict[str, Callable[[Analysis, DisplayOptions], _Fields]] = {
    "spells": _build_intervals,
    "connections": _build_connections,
    "stands": _build_stands,
    "tours": _build_tours,
    "time_log": _make_event_builder(TIME_LOG),
    "sections": _build_sections,
    "warnings": _build_warnings,
    "weights": _make_event_builder(WEIGHTS),
}


def _build_event_fields(rig: str, event_type: EventType, records: Records, display: DisplayOptions) -> _Fields:
    """The columns are those of `event_type`, as on the daemon's topics and in its archive."""
    columns = {name: records[name] for name in event_type.dtype.names or () if name != "rig"}
    fields = _encode_fields(columns, event_type.timestamps, event_type.categories)
    if format_message := event_type.format_message:
        fields["message"] = from_strings([format_message(record, display.unit_system) for record in records])
    return {"rig": repeat_text(rig, len(records)), **fields}


def _encode_fields(
    columns: Mapping[str, np.ndarray], timestamp_names: Sequence[str], categories: Mapping[str, Sequence[str]]
) -> _Fields:
    timestamps = {name: from_seconds(columns[name]) for name in timestamp_names}
    return {**columns, **timestamps, **{name: from_codes(columns[name], names) for name, names in categories.items()}}


def _build_hour_columns(prefix: str, names: Sequence[str], seconds: Floats) -> _Fields:
    columns = zip(names, seconds.T / HOUR_S, strict=True)
    return {f"{prefix}_{name}_h": round_column(hours, _HOUR_DECIMALS) for name, hours in columns}


def _insert_calendar(fields: _Fields, after: Sequence[str], timestamps: Floats, display: DisplayOptions) -> _Fields:
    """Order `fields` as the rig, the columns `after`, the day and the tour of `timestamps`, and then the rest."""
    pairs = [display.calendar.get_day_and_tour(timestamp) for timestamp in timestamps.tolist()]
    calendar = {"day": from_strings([str(day) for day, _ in pairs]), "tour": from_strings([tour for _, tour in pairs])}
    return {name: fields[name] for name in ("rig", *after)} | calendar | fields


def _convert_name(name: str, unit_system: str) -> tuple[str, float]:
    """Return the name of the column `name` in `unit_system`, and the factor that its values are divided by."""
    for suffix, (field_suffix, channel) in _FIELD_SUFFIXES.items():
        if unit_system == "field" and name.endswith(suffix):
            return name.removesuffix(suffix) + field_suffix, get_system_factor(channel, unit_system)
    return name, 1


def _convert_fields(fields: _Fields, unit_system: str) -> Columns:
    columns = {}
    for name, values in fields.items():
        if isinstance(values, np.ndarray):
            name, factor = _convert_name(name, unit_system)
            values = round_column(values if factor == 1 else values / factor)
        columns[name] = values
    return columns


def _write_columns(path: Path, chunks: Iterator[Columns], timestamp_type: pa.DataType) -> None:
    def cast_timestamps(column: pa.Array) -> pa.Array:
        return column.cast(timestamp_type, safe=False) if pa.types.is_timestamp(column.type) else column

    batches = (pa.RecordBatch.from_arrays([*map(cast_timestamps, each.values())], names=list(each)) for each in chunks)
    first = next(batches)
    write_chunks(path, first.schema, chain([first], batches))
