"""Converts accumulated tables to times and to values in the channels' own units, and joins the tables of a log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.core.mapped_arrays import ArrayBuilder, get_column, iterate_slices, set_column
from rigstate.filters.drilling.activities import UNKNOWN
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS, HOLE_DEPTH
from rigstate.filters.drilling.units import get_unit_factor
from rigstate.replay.readers.accumulator import TableAccumulator
from rigstate.replay.readers.channels import select_channel_columns
from rigstate.replay.readers.columns import ColumnSource, ReadPlan
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.gap_filling import fill_gaps
from rigstate.replay.readers.options import ReadOptions
from rigstate.replay.readers.sheet import make_depth_index_error, prefix_errors
from rigstate.replay.readers.times.columns import AmbiguousDateError, TimeColumn, resolve_times
from rigstate.replay.readers.times.timestamps import ZONED, Timestamps
from rigstate.replay.readers.units.assignment import UnitAssignment
from rigstate.replay.readers.units.evidence import measure_high_reading
from rigstate.replay.readers.units.messages import DoubtfulColumn, describe_doubtful_columns

SAMPLE_WINDOWS, WINDOW_ROWS = 20, 3000  # the most rows of a table that units are inferred from


class ConvertedTable(NamedTuple):
    """Rows in file order, in the channels' own units."""

    time: Floats
    zoned: Booleans  # the other times are wall-clock times
    owners: Integers
    labels: Integers | None
    values: Floats
    indices: dict[str, int]  # of each of the log's columns in `values`
    sources: list[ColumnSource]


class _RawTable(NamedTuple):
    plan: ReadPlan
    rows: ConvertedTable  # not converted yet: `indices` has only the channels, and `sources` only the times


def convert_tables(
    tables: Sequence[TableAccumulator], location: str, options: ReadOptions, notes: ReadNotes, use_readings: bool
) -> list[ConvertedTable]:
    """Convert the `tables` of the log at `location`, with `options`. Assumptions are added to `notes`.

    Units are checked against the readings, and inferred from them, only if `use_readings`. One error asks for all that
    is in doubt.
    """
    questions: list[str] = []
    first_steps = np.cumsum([0, *(table.row_count for table in tables)])
    raw_tables = [
        _resolve_table(table, options, notes, first, questions)
        for table, first in zip(tables, first_steps, strict=False)
    ]
    groups: dict[tuple[ColumnSource, ...], list[ConvertedTable]] = {}  # fragments with the same columns share units
    for table in raw_tables:
        groups.setdefault(_get_selected_sources(table), []).append(table.rows)
    with prefix_errors(location):
        assignments = {
            sources: _assign_units(sources, group, options, notes, use_readings) for sources, group in groups.items()
        }
        doubtful: dict[ColumnSource, DoubtfulColumn] = {
            column.source: column for assignment in assignments.values() for column in assignment.doubtful
        }
        if doubtful:
            questions.append(describe_doubtful_columns(list(doubtful.values()), location, options))
        if questions:
            raise RigstateError(". Also, ".join(dict.fromkeys(questions)))
    return [_convert_table(table, assignments[_get_selected_sources(table)].units, notes) for table in raw_tables]


def join_tables(tables: list[ConvertedTable], columns: Sequence[str] | None) -> ConvertedTable:
    """Concatenate `tables`, with `columns` in order; with None, a rig's channels and then the other columns found."""
    if columns is None:
        found = dict.fromkeys(name for table in tables for name in table.indices)
        columns = list(dict.fromkeys(CHANNELS) | found if found.keys() & CHANNELS else found)
    indices = {name: index for index, name in enumerate(columns)}
    if len(tables) == 1 and tables[0].indices == indices and tables[0].values.shape[1] == len(columns):
        return tables[0]
    values = ArrayBuilder()
    for table in tables:
        targets, origins = [indices[name] for name in table.indices], list(table.indices.values())
        for rows in iterate_slices(table.values, rows=1 << 12):
            block = np.full((rows.stop - rows.start, len(columns)), np.nan)
            block[:, targets] = table.values[rows, origins]
            values.append(block)
    labels = None
    if any(table.labels is not None for table in tables):
        labels = np.concatenate(
            [np.full(len(table.time), UNKNOWN, np.int32) if table.labels is None else table.labels for table in tables]
        )
    arrays = zip(*((table.time, table.zoned, table.owners) for table in tables), strict=True)
    time, zoned, owners = (np.concatenate(chunks) if len(chunks) > 1 else chunks[0] for chunks in arrays)
    sources = list(dict.fromkeys(source for table in tables for source in table.sources))
    return ConvertedTable(time, zoned, owners, labels, values.finish(), indices, sources)


def _resolve_table(
    table: TableAccumulator, options: ReadOptions, notes: ReadNotes, first_step: int, questions: list[str]
) -> _RawTable:
    """Resolve the times and select the columns. Rows with no times are steps, numbered from `first_step`."""
    plan, values = table.plan, table.take_values()
    timestamps = None
    with prefix_errors(table.location):
        if plan.times:
            columns = table.take_timestamps()
            try:
                timestamps = resolve_times(list(plan.times), columns, options.date_order, plan.start, notes)
            except AmbiguousDateError as error:
                questions.append(str(error))
                timestamps = resolve_times(list(plan.times), columns, "dmy", plan.start, notes)
        seconds, _, flags = timestamps or Timestamps.from_seconds(np.arange(table.row_count) + float(first_step), ZONED)
    for source, readings in zip(plan.sources, values.T, strict=True):
        if source.target == CHANNELS[HOLE_DEPTH] and _is_depth_indexed(readings, seconds):
            raise make_depth_index_error(table.location)
    if plan.is_rig_log:
        with prefix_errors(table.location):
            _check_time_unit(plan.times[-1], seconds)
    labels = table.take_codes("labels") if plan.has_label else None
    times = [ColumnSource("time", column.name, column.unit) for column in plan.times]
    indices = select_channel_columns(plan, values, notes)
    return _RawTable(
        plan, ConvertedTable(seconds, flags & ZONED > 0, table.take_codes("owners"), labels, values, indices, times)
    )


def _get_selected_sources(table: _RawTable) -> tuple[ColumnSource, ...]:
    return tuple(table.plan.sources[index] for index in table.rows.indices.values())


def _assign_units(
    sources: Sequence[ColumnSource],
    tables: list[ConvertedTable],
    options: ReadOptions,
    notes: ReadNotes,
    use_readings: bool,
) -> UnitAssignment:
    def measure_column(source: ColumnSource) -> float:
        if source.trusted:
            return 1.0
        high = max(measure_high_reading(get_column(table.values, table.indices[source.target])) for table in tables)
        return high if use_readings else np.nan

    by_channel = {source.target: source for source in sources}
    assignment = UnitAssignment(
        by_channel, {source.target: measure_column(source) for source in sources}, options, notes
    )
    pending = assignment.accept_stated_units()
    if not use_readings:
        assignment.assume_units(pending)
    elif pending:
        assignment.infer_units(pending, _sample_channels(tables))
    return assignment


def _sample_channels(tables: list[ConvertedTable]) -> Floats:
    """Return windows of one rig's rows in time order, with a column for each of `ALL_CHANNELS`."""
    samples, window_count = [], -(-SAMPLE_WINDOWS // len(tables))
    for table in tables:
        starts = np.linspace(0, max(len(table.time) - WINDOW_ROWS, 0), window_count).astype(int)
        rows = np.unique(np.add.outer(starts, np.arange(min(WINDOW_ROWS, len(table.time)))))
        rows = rows[table.owners[rows] == np.bincount(table.owners[rows]).argmax()]
        rows = rows[np.argsort(table.time[rows], kind="stable")]
        sample = np.full((len(rows), len(ALL_CHANNELS)), np.nan)
        sample[:, list(map(ALL_CHANNELS.index, table.indices))] = table.values[rows][:, list(table.indices.values())]
        samples.append(sample)
    return np.concatenate(samples)


def _convert_table(raw: _RawTable, units: dict[str, str], notes: ReadNotes) -> ConvertedTable:
    """Convert the selected columns in place, from `units`, and fill their gaps from the other candidates."""
    (plan, table), values = raw, raw.rows.values
    selected = {
        index: plan.sources[index]._replace(unit=units[channel])
        for channel, index in table.indices.items()
        if channel in units
    }
    factors = np.ones(len(plan.sources))
    factors[list(selected)] = [get_unit_factor(source.target, source.unit) for source in selected.values()]
    if np.any(factors != 1):
        for rows in iterate_slices(values):
            values[rows] *= factors
    fallbacks = []
    for index, source in enumerate(plan.sources):
        if source.target not in table.indices:
            if not np.isnan(get_column(values, index)).all():
                selected[index] = source
        elif (preferred := table.indices[source.target]) in selected and preferred != index:
            readings = get_column(values, preferred)
            if used := fill_gaps(
                readings, selected[preferred], get_column(values, index), source, table.time, table.owners, notes
            ):
                set_column(values, preferred, readings)
                fallbacks.append(used)
    indices = {source.target: index for index, source in selected.items()}
    return table._replace(indices=indices, sources=[*table.sources, *selected.values(), *fallbacks])


def _check_time_unit(column: TimeColumn, time: Floats) -> None:
    """Elapsed time is in seconds unless it says otherwise, but rigs are not sampled over five times a second."""
    steps = np.abs(np.diff(time[:1000]))
    if not column.unit and abs(time[0]) < 1e6 and np.any(steps > 0) and np.all(steps < 0.2):
        raise RigstateError(f"column {column.name!r} states no unit; give it as in --map 'time={column.name}:h'")


def _is_depth_indexed(depth: Floats, time: Floats) -> bool:
    """A depth-indexed export may have times too: its depth then moves by one step a row, and its time does not."""
    steps = np.diff([depth[:1000], time[:1000]])
    if steps.shape[1] < 20 or not np.all(steps[0] > 0):
        return False
    even_depth, even_time = np.isclose(steps, steps[:, :1], rtol=0.02).mean(axis=1)
    return bool(even_depth > 0.95 and even_time < 0.3 and np.std(steps[1]) > 0.2 * np.mean(steps[1]))
