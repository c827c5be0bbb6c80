"""Reads a file, a directory of fragments or a WITSML reply as one log for each rig in it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rigstate.core.arrays import Booleans
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.activities import ACTIVITIES, UNKNOWN
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers.accumulator import Codebook, TableAccumulator
from rigstate.replay.readers.channels import describe_missing_channels, get_unit_system
from rigstate.replay.readers.columns import ColumnSource, ReadPlan, plan_reading
from rigstate.replay.readers.conversion import ConvertedTable, convert_tables, join_tables
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.formats import get_log_name, iterate_sheets, list_log_files
from rigstate.replay.readers.formats.streams import InputFile
from rigstate.replay.readers.names import get_role
from rigstate.replay.readers.options import NO_OPTIONS, ReadOptions
from rigstate.replay.readers.ordering import sort_frames, take_rows_in_place
from rigstate.replay.readers.rig_names import name_rigs
from rigstate.replay.readers.roles import find_unmatched_entries
from rigstate.replay.readers.sheet import NotALogError, Sheet, prefix_errors


class ReadResult(NamedTuple):
    """The logs in a file, and where their columns came from."""

    logs: list[SensorLog]
    sources: list[ColumnSource]  # the heading and unit behind each of the logs' columns, and behind "time"


def read_logs(
    path: str | Path,
    options: ReadOptions = NO_OPTIONS,
    columns: Sequence[str] | None = CHANNELS,
    label: str | None = None,
) -> list[SensorLog]:
    """Read the file or directory at `path` with `options`, and return one log for each rig, sorted by name.

    Channels among `columns` are found by any vendor's name and converted; other columns are read unchanged. With None,
    a rig's log gives the channels and then its other numeric columns, and any other table all its numeric columns.
    `label` names a column of classes, which in a log of all the channels must be activities.
    """
    return read_fragments(Path(path), options, columns, label).logs


def read_fragments(
    path: Path, options: ReadOptions, columns: Sequence[str] | None, label: str | None, more_files: Sequence[Path] = ()
) -> ReadResult:
    """As `read_logs`, with the sources. `more_files` are further fragments of the directory at `path`."""
    reader = _LogReader(str(path), options, columns, label)
    files = (InputFile(file, options.encoding, reader.notes) for file in list_log_files(path, more_files))
    tables = reader.accumulate(chain.from_iterable(map(iterate_sheets, files)))
    pa.default_memory_pool().release_unused()
    if not tables:
        raise RigstateError(f"{path}: there are no rows with a time")
    return reader.build_logs(tables, get_log_name(path), use_readings=True)


def read_witsml_document(document: bytes, where: str, options: ReadOptions = NO_OPTIONS) -> ReadResult:
    """Read `ALL_CHANNELS` from a WITSML `logs` document with `options`. `where` names it in errors, and is the rig.

    The document may be one page of a growing log, so its readings neither infer nor contradict a unit: each is the one
    stated, or else that of `options`. A document with no rows gives no logs.
    """
    from rigstate.replay.readers.formats.witsml import read_document_sheets

    reader = _LogReader(where, options, ALL_CHANNELS, None)
    tables = reader.accumulate(read_document_sheets(document, where))
    return reader.build_logs(tables, where, use_readings=False) if tables else ReadResult([], [])


def has_sensor_columns(file: Path) -> bool:
    """Return whether the header of `file` names several channels, as a rig's log does and no table of results."""
    with suppress(RigstateError):
        for sheet in iterate_sheets(InputFile(file, notes=ReadNotes())):
            if isinstance(sheet, Sheet) and len(set(map(get_role, sheet.names)) & set(CHANNELS)) > 1:
                return True
    return False


@dataclass
class _LogReader:
    location: str
    options: ReadOptions
    columns: Sequence[str] | None
    label: str | None
    notes: ReadNotes = field(default_factory=ReadNotes)
    codebook: Codebook = field(default_factory=Codebook)

    def accumulate(self, sheets: Iterable[Sheet | NotALogError]) -> list[TableAccumulator]:
        """Read the rows of `sheets`, and return the tables that have any."""
        tables: dict[ReadPlan, TableAccumulator] = {}
        skipped: list[NotALogError] = []
        unmatched: list[dict[str, str]] = []
        for sheet in sheets:
            try:
                if isinstance(sheet, NotALogError):
                    raise sheet
                unmatched.append(find_unmatched_entries(sheet, self.options.map))
                plan, indices = plan_reading(sheet, self.options.map, self.columns, self.label)
            except NotALogError as error:
                skipped.append(error)
            else:
                table = tables.setdefault(plan, TableAccumulator(plan, sheet.location, self.codebook, self.notes))
                table.read_sheet(sheet, indices)
        for entry in self.options.map:
            if unmatched and all(entry in messages for messages in unmatched):
                raise RigstateError(unmatched[-1][entry])
        for table in tables.values():
            with prefix_errors(table.location):
                table.check_readable()
        if skipped and not any(table.row_count for table in tables.values()):
            raise RigstateError("; ".join(dict.fromkeys(map(str, skipped[:3]))))
        if skipped:
            self.notes.add_count(len(skipped), "table(s) skipped", str(skipped[0]))
        return [table for table in tables.values() if table.row_count]

    def build_logs(self, tables: list[TableAccumulator], default_rig: str, use_readings: bool) -> ReadResult:
        """Convert, join, split by rig and sort `tables`. `use_readings` is as in `convert_tables`."""
        table = join_tables(convert_tables(tables, self.location, self.options, self.notes, use_readings), self.columns)
        names, supplied = tuple(table.indices), {source.target for source in table.sources}
        channels = ALL_CHANNELS if set(CHANNELS) <= set(names) else CHANNELS
        if absent := [name for name in names if name not in supplied and name not in channels]:
            raise RigstateError(f"{self.location}: no column called {absent[0]!r} holds numbers")
        if missing := [name for name in names if name not in supplied and name in CHANNELS]:
            self.notes.add_note(describe_missing_channels(missing))
        logs = []
        for log, zoned in self._split_by_rig(self._make_log(table), table, default_rig):
            rig_notes = ReadNotes()
            rig_notes.merge(self.notes)
            with prefix_errors(self.location):
                log = sort_frames(log, zoned, self.options.get_zone(), rig_notes)
            logs.append(replace(log, notes=rig_notes.format_notes()))
        return ReadResult(logs, table.sources)

    def _make_log(self, table: ConvertedTable) -> SensorLog:
        """User-defined classes are sorted, so that their codes do not depend on the order of rows."""
        classes = tuple(sorted(self.codebook.classes)) or ACTIVITIES
        codes = {name: index for index, name in enumerate(classes)}
        recode = np.array([*(codes[name] for name in self.codebook.classes or classes), UNKNOWN], np.int64)
        labels = None if table.labels is None else recode[table.labels]
        unit_system = get_unit_system(table.sources)
        return SensorLog("", table.time, table.values, tuple(table.indices), labels, classes, unit_system=unit_system)

    def _split_by_rig(
        self, log: SensorLog, table: ConvertedTable, default: str
    ) -> Iterator[tuple[SensorLog, Booleans]]:
        is_present = np.zeros(len(self.codebook.owners), bool)
        is_present[table.owners] = True
        names = name_rigs([owner for owner, code in self.codebook.owners.items() if is_present[code]], default)
        rigs = {name: index for index, name in enumerate(sorted(set(names)))}
        if len(rigs) == 1:
            yield replace(log, rig=names[0]), table.zoned
            return
        rig_of_owner = np.zeros(len(is_present), np.min_scalar_type(len(rigs)))
        rig_of_owner[is_present] = [rigs[name] for name in names]
        codes = rig_of_owner[table.owners]
        order = np.argsort(codes, kind="stable")
        log, zoned = take_rows_in_place(log, order), table.zoned[order]
        del order
        for name, (first, last) in zip(rigs, pairwise([0, *np.cumsum(np.bincount(codes))]), strict=True):
            yield replace(log.rows(slice(first, last)), rig=name), zoned[first:last]
