"""Reads couples' ratings from a long table (a row per person and time) or a wide one (per couple and time)."""

import re
from pathlib import Path

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.moderators import parse_moderator
from rigstate.filters.couples.ratings import Couple, RatingColumns, Ratings, create_member_names
from rigstate.filters.couples.structure import MAX_SERIES
from rigstate.replay.couples.labels import CategoricalColumn, read_categorical_column
from rigstate.replay.readers import Table, read_table
from rigstate.replay.readers.nulls import is_null_code


class _ExcludedCoupleError(Exception):
    """A couple cannot be used. The message gives the reason."""


def read_ratings(path: Path, columns: RatingColumns, encoding: str | None = None) -> Ratings:
    """Read `columns` of the table at `path`, whose text is in `encoding`, or else in the detected one."""
    ratings_table = _RatingsTable(read_table(path, (columns.couple, columns.time, *columns.values), encoding), columns)
    couples, notes = [], list(ratings_table.notes)
    for name, rows in ratings_table.group_rows_by_couple().items():
        try:
            couples.append(ratings_table.build_couple(name, rows))
        except _ExcludedCoupleError as reason:
            notes.append(f"couple {name} is left out: {reason}")
    if not couples:
        raise RigstateError(
            f"{ratings_table.table.location}: no couple can be used" + (f"; {notes[-1]}" if notes else "")
        )
    measures = columns.values if columns.partner else ("rating",)
    return Ratings(tuple(couples), ratings_table.members, measures, columns.moderators, columns, tuple(notes))


class _RatingsTable:
    def __init__(self, table: Table, columns: RatingColumns) -> None:
        if len(set(columns.values)) < max(len(columns.values), 1 if columns.partner else 2):
            raise RigstateError("give --partner for a long table, or a --value for each partner of a wide one, once")
        self.table, self.columns = table, columns
        self.couples = read_categorical_column(table, columns.couple)
        self.partners = read_categorical_column(table, columns.partner) if columns.partner else None
        self.time = (
            table.parse_numbers(columns.time)
            if table.holds_numbers(columns.time)
            else table.parse_times(columns.time)[0]
        )
        self.values = np.column_stack([table.parse_numbers(name) for name in columns.values])
        is_coded = is_null_code(self.values)
        self.values[is_coded] = np.nan
        names = dict.fromkeys(parse_moderator(specification)[0] for specification in columns.moderators)
        self.moderators = {name: self._read_moderator_columns(name) for name in names}

        self.is_identified = (self.couples.codes >= 0) & np.isfinite(self.time)
        self.is_identified &= self.partners.codes >= 0 if self.partners else True
        unidentified_rows = table.rows[~self.is_identified & np.isfinite(self.values).any(axis=1)]
        self.notes = [
            f"{len(unidentified_rows)} row(s) with no couple, partner or time are left out, from row {row}"
            for row in unidentified_rows[:1]
        ]
        self.notes += [
            f"{is_coded.sum()} rating(s) with a code such as -999 are taken as missing, from row {row}"
            for row in table.rows[is_coded.any(axis=1)][:1]
        ]
        first_time = table.select(np.flatnonzero(np.isfinite(self.time))[:1]).get_texts(columns.time)
        self.notes += [
            f"times such as {time} are read as hours:minutes; if they are minutes:seconds, write them as 0:{time:0>5}"
            for time in first_time
            if re.fullmatch(r"\d\d?:\d\d", time)
        ]
        self.members = self._find_members(self.partners) if self.partners else columns.values

    def group_rows_by_couple(self) -> dict[str, Integers]:
        """Return the row indices of each couple, by its name."""
        rows = np.flatnonzero(self.is_identified)
        rows = rows[np.argsort(self.couples.codes[rows], kind="stable")]
        codes, starts = np.unique(self.couples.codes[rows], return_index=True)
        return {self.couples.names[code]: group for code, group in zip(codes, np.split(rows, starts[1:]), strict=False)}

    def build_couple(self, name: str, rows: Integers) -> Couple:
        """Return the couple `name` from its `rows`."""
        member_rows = self._split_rows_by_member(rows)
        time = np.unique(self.time[rows])
        values = np.full((len(time), len(self.columns.values) if self.partners else 1, len(member_rows)), np.nan)
        for member, group in enumerate(member_rows):
            for measure in range(values.shape[1]):
                self._fill_series(values[:, measure, member], time, group, measure if self.partners else member, name)
        moderators = {
            moderator: tuple(
                self._get_moderator_value(moderator, member, group, name) for member, group in enumerate(member_rows)
            )
            for moderator in self.moderators
        }
        for member in np.flatnonzero(np.isnan(values).all(axis=0).any(axis=0)).tolist():
            raise _ExcludedCoupleError(f"partner {self.members[member]} has no ratings")
        return Couple(name, time, values.reshape(len(time), -1), moderators)

    def _find_members(self, partners: CategoricalColumn) -> tuple[str, ...]:
        """Return the roles, such as f and m. If each person has their own id, the ids' order gives the roles."""
        pairs = np.unique(np.column_stack([self.couples.codes, partners.codes])[self.is_identified], axis=0).reshape(
            -1, 2
        )
        sizes = np.unique(pairs[:, 0], return_counts=True)[1]
        size = int(np.bincount(sizes[sizes > 1], minlength=3)[2:].argmax()) + 2
        if size > MAX_SERIES:
            raise RigstateError(f"{self.table.location}: {self.columns.partner!r} gives most couples {size} partners")
        codes, counts = np.unique(pairs[:, 1], return_counts=True)
        if len(codes) == size:
            return tuple(partners.names[code] for code in codes)
        if np.sort(counts)[-size:].sum() > len(pairs) / 2 and len(sizes) > 3:
            raise RigstateError(
                f"{self.table.location}: column {self.columns.partner!r} should hold {size} roles, but has "
                f"{', '.join(partners.names[code] for code in codes[:8])}; use one code for each role"
            )
        return create_member_names(size)

    def _split_rows_by_member(self, rows: Integers) -> list[Integers]:
        if not self.partners:
            return [rows] * len(self.members)
        codes = self.partners.codes[rows]
        present = np.unique(codes)
        names = " and ".join(self.partners.names[code] for code in present)
        if len(present) == 1:
            raise _ExcludedCoupleError(f"person {names} has no partner")
        if len(present) != len(self.members):
            raise _ExcludedCoupleError(f"it has {names}, where others have {len(self.members)} members")
        return [rows[codes == code] for code in present]

    def _fill_series(self, series: Floats, time: Floats, rows: Integers, column: int, couple: str) -> None:
        rated_rows = rows[np.isfinite(self.values[rows, column])]
        indices = np.searchsorted(time, self.time[rated_rows])
        series[indices] = self.values[rated_rows, column]
        for row in rated_rows[series[indices] != self.values[rated_rows, column]][:1]:
            raise RigstateError(
                f"{self.table.location}, row {self.table.rows[row]}: a person in couple {couple} has two different "
                f"ratings at this time; {self.columns.couple!r} and {self.columns.time!r} must identify each rating"
                + (f", with {self.columns.partner!r}" if self.partners else "; for a long table, give --partner")
            )

    def _read_moderator_columns(self, name: str) -> list[np.ndarray]:
        """Return one column; or in a wide table one for each member, if `name` has commas. Missing cells are None."""
        column_names = [name] if name in self.table.names or self.partners else name.split(",")
        if len(column_names) not in (1, len(self.columns.values)):
            raise RigstateError(f"moderator {name} must name one column, or one for each --value")
        return [self._read_moderator_cells(column.strip()) for column in column_names]

    def _read_moderator_cells(self, column: str) -> np.ndarray:
        if self.table.holds_numbers(column):
            numbers = self.table.parse_numbers(column)
            return np.where(np.isnan(numbers) | is_null_code(numbers), np.array(None), numbers)
        labels = read_categorical_column(self.table, column)
        return np.array([*(name.casefold() for name in labels.names), None], dtype=object)[labels.codes]

    def _get_moderator_value(self, name: str, member: int, rows: Integers, couple: str) -> float | str:
        columns = self.moderators[name]
        cells = columns[member % len(columns)][rows]
        first_rows = {cell: row for cell, row in zip(cells[::-1], rows[::-1], strict=True) if cell is not None}
        if not first_rows:
            raise _ExcludedCoupleError(f"moderator {name} is missing for partner {self.members[member]}")
        if len(first_rows) > 1:
            first, second = sorted(first_rows, key=first_rows.__getitem__)[:2]
            raise RigstateError(
                f"{self.table.location}, row {self.table.rows[first_rows[second]]}: moderator {name} varies for one "
                f"person of couple {couple} ({first}, then {second}); give each person one value, such as their mean"
            )
        return next(iter(first_rows))
