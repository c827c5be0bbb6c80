"""The data of a rig's page, other than its tracks: its status, and its recent warnings, time log and connections."""

import time
from typing import Any

import numpy as np

from rigstate.core.errors import RigstateError
from rigstate.core.records import Records
from rigstate.filters.drilling.kpis.connections import CONNECTIONS
from rigstate.filters.drilling.operations import TIME_LOG, OperationStage, get_open_entries
from rigstate.filters.drilling.warnings import TIGHT_SPOTS, WARNINGS, get_active_warnings, list_inactive_detectors
from rigstate.filters.events import EventType, drop_superseded
from rigstate.monitor.console.display import build_display
from rigstate.monitor.counters import get_counters
from rigstate.monitor.fleet import Fleet, FleetView
from rigstate.monitor.frame_ordering import convert_to_rig_time
from rigstate.monitor.settings import Settings
from rigstate.monitor.status.collection import collect_status
from rigstate.monitor.storage.event_store import read_events

RECENT_S = 86400.0  # of frame time


def build_rig_data(fleet: Fleet, settings: Settings, rig: str, unit_system: str) -> dict[str, Any]:
    """Return the state of `rig` in `fleet`, and its last day of events in the archive that `settings` names.

    Values are in the channels' own units; messages and display styles are in `unit_system`.
    """
    with fleet.open_view() as view:
        if rig not in view.rigs:
            raise RigstateError("the daemon has no such rig")
        row = view.rigs.index(rig)
        [status] = collect_status(view, np.array([row]), time.time(), unit_system)
        data = {
            "status": status,
            "stale_after_s": settings.stale_after,
            "display": build_display(view.pipeline, unit_system),
            "values": _read_current_values(view, row),
        }
        if not view.pipeline.classifier.model.tracks_rig:
            return data
        tables = {name: view.tables[name][row : row + 1].copy() for name in ("warnings", OperationStage.schema.name)}
        clocks = view.tables["clocks"][row : row + 1].copy()

    def list_events(event_type: EventType, open_records: Records | None = None) -> list[dict[str, Any]]:
        end = status.time.timestamp()
        records = read_events(settings.data, event_type, rig, end - RECENT_S, end + 1)
        if open_records is not None:
            for name in event_type.timestamps:
                open_records[name] = convert_to_rig_time(clocks, 0, open_records[name])
            records = drop_superseded(event_type, np.concatenate([records, open_records]))
        return event_type.to_rows(records, unit_system)

    open_entries = get_open_entries(tables[OperationStage.schema.name])
    return data | {
        "warnings": list_events(WARNINGS, get_active_warnings(tables)),
        "notices": list_events(TIGHT_SPOTS),
        "time_log": list_events(TIME_LOG, open_entries),
        "provisional_entry_count": len(open_entries),
        "connections": list_events(CONNECTIONS),
        "inactive_detectors": list_inactive_detectors(tables, 0),
    }


def _read_current_values(view: FleetView, row: int) -> dict[str, float | None]:
    sensors = zip(view.pipeline.input_columns, get_counters(view.tables).sensors[row], strict=True)
    return {name: float(sensor["value"]) if sensor["valid_for_s"] > 0 else None for name, sensor in sensors}
