"""The data of the fleet page: the rigs that match a search, with trouble first."""

import time
from typing import Any

import numpy as np

from rigstate.core.arrays import Integers
from rigstate.filters.drilling.warnings import get_active_warnings
from rigstate.monitor.console.display import build_display
from rigstate.monitor.fleet import Fleet, FleetView
from rigstate.monitor.settings import Settings
from rigstate.monitor.status.collection import collect_status

MAX_LISTED_RIGS = 100


def build_fleet_data(fleet: Fleet, settings: Settings, search: str, unit_system: str) -> dict[str, Any]:
    """Return counts for all of `fleet`, and the first rigs whose name contains `search`, in any letter case.

    Rigs with the most severe warnings come first, then those that are stale by `settings`, then the rest by name.
    """
    now, search = time.time(), search.strip().casefold()
    with fleet.open_view() as view:
        is_stale = now - view.tables["latest"]["received_at"] > settings.stale_after
        severity = _rank_warnings(view)
        matching = [row for row, name in enumerate(view.rigs) if search in name.casefold()] if search else None
        rows = np.array(sorted(range(len(view.rigs)) if matching is None else matching, key=view.rigs.__getitem__), int)
        rows = rows[np.argsort(-(2 * severity + is_stale)[rows], kind="stable")]
        return {
            "rig_count": len(view.rigs),
            "match_count": len(rows),
            "warning_count": int(np.count_nonzero(severity)),
            "stale_count": int(is_stale.sum()),
            "stale_after_s": settings.stale_after,
            "display": build_display(view.pipeline, unit_system),
            "rigs": collect_status(view, rows[:MAX_LISTED_RIGS], now, unit_system),
        }


def _rank_warnings(view: FleetView) -> Integers:
    """For each rig, 0 with no active warning, and otherwise 1 more than its highest severity."""
    ranks = np.zeros(len(view.rigs), np.int64)
    if view.pipeline.classifier.model.tracks_rig:
        warnings = get_active_warnings(view.tables)
        np.maximum.at(ranks, warnings["rig"], warnings["severity"] + 1)
    return ranks
