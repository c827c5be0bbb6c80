"""The input of the couple models. A couple may be any small group: a triad has three members."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError


class RatingColumns(msgspec.Struct, frozen=True):
    """The column names of a table of ratings. With no `partner` it is wide, and each of `values` is one member."""

    couple: str
    time: str
    values: tuple[str, ...]
    partner: str | None = None
    moderators: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Couple:
    """One couple's ratings and moderators."""

    name: str
    time: Floats  # (rows,) strictly increasing
    values: Floats  # (rows, series): each member's first measure, then each one's second; NaN where missing
    moderators: Mapping[str, tuple[float | str, ...]] = field(default_factory=dict)  # one value for each member

    @property
    def fit_row_count(self) -> int:
        """The number of rows in the first 80%, from which the paper forecasts the rest."""
        return len(self.time) * 4 // 5

    def truncate_rows(self, row_count: int) -> Couple:
        """Return a copy with only the first `row_count` rows."""
        return replace(self, time=self.time[:row_count], values=self.values[:row_count])

    def append_times(self, time: Floats) -> Couple:
        """Return a copy with a row of missing ratings for each later `time`."""
        missing = np.full((len(time), self.values.shape[1]), np.nan)
        return replace(self, time=np.concatenate([self.time, time]), values=np.concatenate([self.values, missing]))

    def append_horizon(self, step_count: int, time_step: float) -> Couple:
        """Return a copy with `step_count` more rows of missing ratings, `time_step` apart."""
        return self.append_times(self.time[-1] + time_step * np.arange(1, step_count + 1))


@dataclass(frozen=True, eq=False)
class Ratings:
    """The couples of one study."""

    couples: tuple[Couple, ...]
    members: tuple[str, ...] = ("a", "b")
    measures: tuple[str, ...] = ("rating",)
    moderators: tuple[str, ...] = ()  # NAME, NAME:mean or NAME:diff
    columns: RatingColumns | None = None
    notes: tuple[str, ...] = ()  # which couples and rows were excluded, and why

    def __post_init__(self) -> None:
        for couple in self.couples:
            if not (np.isfinite(couple.time).all() and (np.diff(couple.time) > 0).all()):
                raise RigstateError(f"couple {couple.name}: time must be finite and strictly increasing")
            expected_shape = len(couple.time), len(self.members) * len(self.measures)
            if np.shape(couple.values) != expected_shape:
                raise RigstateError(
                    f"couple {couple.name}: values must have shape {expected_shape}, a row for each time and a column "
                    f"for each member's measure, got {np.shape(couple.values)}"
                )


def create_member_names(count: int) -> tuple[str, ...]:
    """Return `count` placeholder names, for tables that identify people by their own ids and not by roles."""
    return tuple(f"partner {member + 1}" for member in range(count))


def get_series_names(members: tuple[str, ...], measures: tuple[str, ...]) -> list[str]:
    """Return the name of each column of `Couple.values`, for these `members` and `measures`."""
    return [f"{member} {measure}" if len(measures) > 1 else member for measure in measures for member in members]
