"""Writes tables of per-row and per-couple results, and reads per-couple scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from rigstate.core.arrow import from_codes, from_numpy, from_strings
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.results import CoupleEstimate, CoupleScore
from rigstate.filters.couples.setup import Setup
from rigstate.filters.couples.streaming import StreamingEstimates
from rigstate.replay.readers import read_table
from rigstate.replay.tables import write_table


def write_streaming_estimates(
    path: Path, setup: Setup, couples: Sequence[Couple], estimates: StreamingEstimates
) -> None:
    """Write `estimates` to `path`, with a row for each time and series of `couples`, in the units of `setup`."""
    series_count, member_count = len(setup.centre), len(setup.members)
    couple_indices = np.repeat(np.arange(len(couples)), [len(couple.time) * series_count for couple in couples])
    series_indices = np.arange(len(couple_indices)) % series_count
    numbers = {
        "time": np.concatenate([couple.time for couple in couples]).repeat(series_count),
        "rating": np.concatenate([couple.values for couple in couples]),
        "forecast": estimates.forecast.mean,
        "forecast_lower": estimates.forecast.lower,
        "forecast_upper": estimates.forecast.upper,
        "state": estimates.signal.mean,
        "state_sd": estimates.signal.deviation,
        "velocity": estimates.states.mean[:, series_count:] * setup.scale / setup.time_step,  # after the positions
    }
    columns = {
        "couple": from_codes(couple_indices, [couple.name for couple in couples]),
        "partner": from_codes(series_indices % member_count, setup.members),
        "measure": from_codes(series_indices // member_count, setup.measures),
        **{name: from_numpy(values.ravel(), np.isnan(values.ravel())) for name, values in numbers.items()},
    }
    write_table(path, pa.Table.from_arrays(list(columns.values()), names=list(columns)))


def write_couple_records(path: Path, records: Sequence[CoupleEstimate] | Sequence[CoupleScore]) -> None:
    """Write `records` to `path`, with a column for each field."""
    names = records[0].__struct_fields__
    columns = ([getattr(record, name) for record in records] for name in names)
    arrays = [from_strings(cells) if isinstance(cells[0], str) else from_numpy(np.array(cells)) for cells in columns]
    write_table(path, pa.Table.from_arrays(arrays, names=list(names)))


def read_couple_scores(path: Path) -> list[CoupleScore]:
    """Read the table that `couples evaluate --per-couple` wrote to `path`."""
    names = CoupleScore.__struct_fields__
    table = read_table(path, names)
    if missing := [name for name in names if name not in table]:
        raise RigstateError(f"{path}: there is no column {missing[0]}; `couples evaluate --per-couple` writes it")
    numbers = np.column_stack([table.parse_numbers(name) for name in names[1:]])
    for row in table.rows[np.isnan(numbers).any(axis=1)][:1]:
        raise RigstateError(f"{path}, row {row}: a score is missing")
    rows = zip(table.get_rig_names("couple"), numbers.tolist(), strict=True)
    return [CoupleScore(couple, int(count), *scores) for couple, (count, *scores) in rows]
