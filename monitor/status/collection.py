"""Reads the status of rigs out of the fleet's state tables."""

import math
from collections import defaultdict
from datetime import UTC, datetime
from itertools import compress

import msgspec
import numpy as np

from rigstate.core.arrays import Integers
from rigstate.filters.drilling.activities import STATES, append_unknown
from rigstate.filters.drilling.operations import OPERATIONS, OperationStage, get_current_operations
from rigstate.filters.drilling.warnings import WARNINGS, get_active_warnings
from rigstate.monitor.counters import get_counters
from rigstate.monitor.fleet import FleetView
from rigstate.monitor.frame_ordering import convert_to_rig_time
from rigstate.monitor.status.message import ActiveWarning, RigStatus


def collect_status(view: FleetView, rows: Integers, now: float, unit_system: str = "metric") -> list[RigStatus]:
    """Return the status of the rigs in `rows` of `view` at wall time `now`, with messages in `unit_system`."""
    model, clocks = view.pipeline.classifier.model, view.tables["clocks"]
    latest, activities, sensors = (table[rows] for table in get_counters(view.tables))
    codes = activities["current"].argmax(axis=1)
    current = activities[np.arange(len(rows)), codes]
    operations = np.full(len(rows), OPERATIONS.index("unknown"))
    warnings: dict[int, list[ActiveWarning]] = defaultdict(list)
    if model.tracks_rig:
        operations = get_current_operations(view.tables[OperationStage.schema.name][rows])
        records = get_active_warnings({"warnings": view.tables["warnings"][rows]})
        records["start"] = convert_to_rig_time(clocks, rows[records["rig"]], records["start"])
        for row in WARNINGS.to_rows(records[np.argsort(-records["severity"], kind="stable")], unit_system):
            warnings[row["rig"]].append(msgspec.convert(row, ActiveWarning))
    return [
        RigStatus(
            rig=view.rigs[row],
            time=datetime.fromtimestamp(clocks["time"][row], UTC),
            age_s=round(max(now - float(latest["received_at"][index]), 0.0), 3),
            activity=append_unknown(model.classes)[codes[index]],
            activity_s=float(current["interval_s"][index]),
            probability=_to_optional(current["probability"][index]),
            state=append_unknown(STATES)[int(latest["state"][index])],
            operation=OPERATIONS[operations[index]],
            bit_depth_m=_to_optional(latest["bit_depth_m"][index]),
            hole_depth_m=_to_optional(latest["hole_depth_m"][index]),
            lacking=list(compress(model.columns, sensors["missing"][index])),
            warnings=warnings[index],
        )
        for index, row in enumerate(rows.tolist())
    ]


def _to_optional(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 3)
