"""What each rig is doing now, for a person: a table on a terminal, and a line at each change anywhere else."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from rigstate.core.formatting import format_number, make_printable
from rigstate.filters.drilling.units import SYSTEMS, get_system_factor
from rigstate.monitor.status.message import ActiveWarning, RigStatus
from rigstate.monitor.wire import ActivityMessage

_COLORS = {
    "drilling": "green",
    "connection": "yellow",
    "tripping_in": "cyan",
    "tripping_out": "magenta",
    "unknown": "red",
}
_TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_TABLE_OVERHEAD_LINES = 7  # heading, caption and borders
_MAX_WARNING_LINES = 8


@dataclass
class _RigRow:
    prediction: ActivityMessage
    activity_start: datetime  # in frame time
    received_at: float  # by the monotonic clock
    is_stale: bool = False
    status: RigStatus | None = None

    @property
    def activity(self) -> str:
        return "unknown" if self.is_stale else self.prediction.activity

    @property
    def warnings(self) -> list[ActiveWarning]:
        return self.status.warnings if self.status else []

    @property
    def detail(self) -> str:
        if self.is_stale:
            return f"silent for {timedelta(seconds=round(time.monotonic() - self.received_at))}"
        missing = self.prediction.lacking
        return f"lacks {len(missing)}: {', '.join(missing)}" if missing else self.prediction.state


class StatusTable:
    """The latest of each rig, with depths in `unit_system`. One silent for `stale_after` seconds is unknown."""

    def __init__(self, stale_after: float, unit_system: str = "metric") -> None:
        self._stale_after, self._unit_system = stale_after, unit_system
        self._rigs: dict[str, _RigRow] = {}

    def add_prediction(self, name: str, prediction: ActivityMessage) -> list[str]:
        """Record the `prediction` of the rig `name`. Returns a line if its activity has changed."""
        row = self._rigs.get(name)
        if row and row.activity == prediction.activity and row.activity_start <= prediction.time:
            row.prediction, row.received_at, row.is_stale = prediction, time.monotonic(), False
            return []
        self._rigs[name] = _RigRow(prediction, prediction.time, time.monotonic(), status=row.status if row else None)
        return [self._format_line(name)]

    def add_status(self, status: RigStatus) -> list[str]:
        """Record `status`. Returns a line for the rig, and for each of its warnings, if it was not known yet."""
        lines = []
        if status.rig not in self._rigs:
            probabilities, missing = {status.activity: status.probability}, status.lacking
            prediction = ActivityMessage(status.time, status.activity, status.state, probabilities)
            prediction.lacking = missing if status.activity == "unknown" else None
            received_at, is_stale = time.monotonic() - status.age_s, status.age_s > self._stale_after
            self._rigs[status.rig] = _RigRow(prediction, status.time, received_at, is_stale)
            lines = [self._format_line(status.rig), *(format_warning(status.rig, each) for each in status.warnings)]
        row = self._rigs[status.rig]
        row.status = status
        if status.activity == row.prediction.activity and status.time >= row.activity_start:
            row.activity_start = status.time - timedelta(seconds=status.activity_s)
        return lines

    def mark_stale(self) -> list[str]:
        """Return a line for each rig that has newly become stale."""
        threshold = time.monotonic() - self._stale_after
        names = [name for name, row in self._rigs.items() if row.received_at < threshold and not row.is_stale]
        for name in names:
            self._rigs[name].is_stale = True
        return list(map(self._format_line, names))

    def render(self, height: int) -> Group:
        """Return the table and the active warnings, in at most `height` lines. Rigs with warnings come first."""
        names = sorted(self._rigs, key=lambda name: (not self._rigs[name].warnings, name))
        warnings = [format_warning(name, each) for name in names for each in self._rigs[name].warnings]
        warnings = warnings[:_MAX_WARNING_LINES]
        names = names[: max(height - _TABLE_OVERHEAD_LINES - len(warnings), 1)]
        table = Table(
            Column("Rig", max_width=24, min_width=5, overflow="ellipsis"),
            Column("Activity", min_width=8),
            Column("For", justify="right", min_width=7),
            Column("Operation", min_width=9),
            Column(f"Bit/hole {SYSTEMS[self._unit_system]['bit_depth_m']}", justify="right", min_width=11),
            Column("State", max_width=26),
            Column("UTC", min_width=5),
            box=box.SIMPLE_HEAD,
            padding=(0, 1, 0, 0),
            collapse_padding=True,
            pad_edge=False,
            caption=self._format_caption(len(names)),
            caption_justify="left",
        )
        for name in names:
            table.add_row(*self._format_cells(name))
        return Group(table, *(Text(line, style="bold red", no_wrap=True, overflow="ellipsis") for line in warnings))

    def _format_line(self, name: str) -> str:
        row = self._rigs[name]
        return make_printable(f"{row.prediction.time:{_TIME_FORMAT}}  {name:<12}  {row.activity:<12}  {row.detail}")

    def _format_caption(self, shown_count: int) -> Text:
        if not self._rigs:
            return Text("Waiting for a rig")
        counts = Counter(row.activity for row in self._rigs.values()).most_common()
        hidden_count = len(self._rigs) - shown_count
        hidden = f"; {hidden_count:,} more rigs, which --rig shows" if hidden_count else ""
        return Text(make_printable(", ".join(f"{count:,} {activity}" for activity, count in counts) + hidden))

    def _format_cells(self, name: str) -> list[Text]:
        row, factor = self._rigs[name], get_system_factor("bit_depth_m", self._unit_system)
        duration = timedelta(seconds=round((row.prediction.time - row.activity_start).total_seconds()))
        depths = (row.status.bit_depth_m, row.status.hole_depth_m) if row.status else ()
        cells = [
            (name, "bold red" if row.warnings else ""),
            (row.activity, f"bold {_COLORS.get(row.activity, '')}"),
            ("" if row.is_stale else str(duration), ""),
            (row.status.operation if row.status else "", ""),
            ("/".join("-" if depth is None else format_number(depth / factor, 0) for depth in depths), ""),
            (row.detail, ""),
            (f"{row.prediction.time:%H:%M}", ""),
        ]
        return [Text(make_printable(text), style, no_wrap=True, overflow="ellipsis") for text, style in cells]


def format_warning(name: str, warning: ActiveWarning) -> str:
    """Format an active `warning` of the rig `name` as one line."""
    return make_printable(f"{warning.start:{_TIME_FORMAT}}  {name:<12}  {warning.severity} warning: {warning.message}")
