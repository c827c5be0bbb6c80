"""A rig's recorded frames, as every reader and the simulator return them."""

from dataclasses import dataclass, field, replace

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.filters.drilling.activities import ACTIVITIES
from rigstate.filters.drilling.channels import CHANNELS


@dataclass(frozen=True)
class SensorLog:
    """One rig's frames, in strictly increasing time."""

    rig: str
    time: Floats  # (frames,) epoch seconds
    values: Floats  # (frames, columns), C order, in the channels' own units; NaN where missing
    columns: tuple[str, ...] = CHANNELS
    labels: Integers | None = None  # (frames,) index into `classes`, or UNKNOWN
    classes: tuple[str, ...] = ACTIVITIES
    notes: tuple[str, ...] = field(default=(), compare=False)  # faults found in the data, a sentence each
    unit_system: str = field(default="metric", compare=False)  # "metric" or "field", as the file's depths were

    def __len__(self) -> int:
        return len(self.time)

    def rows(self, selection: slice | Booleans | Integers) -> SensorLog:
        """Return the same log with only the frames in `selection`."""
        labels = None if self.labels is None else self.labels[selection]
        values = np.ascontiguousarray(self.values[selection])
        return replace(self, time=self.time[selection], values=values, labels=labels)

    def select(self, columns: tuple[str, ...]) -> Floats:
        """Return the values of `columns`, in that order; all NaN for a column that the log does not have."""
        return self.values if columns == self.columns else select_columns(self.values, self.columns, columns)


def select_columns(values: Floats, columns: tuple[str, ...], requested: tuple[str, ...]) -> Floats:
    """Copy the `requested` columns out of `values`, whose names are `columns`. Absent ones are all NaN."""
    selected = np.full((len(values), len(requested)), np.nan)
    common_count = min(len(columns), len(requested))
    if columns[:common_count] == requested[:common_count]:  # the usual case, and a faster copy
        selected[:, :common_count] = values[:, :common_count]
        return selected
    for index, name in enumerate(requested):
        if name in columns:
            selected[:, index] = values[:, columns.index(name)]
    return selected
