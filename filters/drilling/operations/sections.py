"""Splits a rig's time log into wells and hole sections."""

import numpy as np

from rigstate.core.records import Record, Records
from rigstate.filters.drilling.operations.entries import MAX_HOLE_RESET_M
from rigstate.filters.drilling.operations.time_log import Operation

MIN_DEPTH_JUMP_M = 30.0  # between where drilling stopped and where it resumed
MAX_SPUD_DEPTH_M = 300.0  # drilling that resumes above this is a new well, not a sidetrack
MIN_SPUD_JUMP_M = 500.0  # drilling that resumes this much deeper, with no gap in the data, is in another well
MAX_SHOE_TRACK_M = 150.0  # of cement to drill out above the old bottom, after casing
MIN_SIDETRACK_S = 3600.0

SECTION_ORIGINS = ("start_of_data", "casing", "sidetrack", "new_well")
START_OF_DATA, CASING, SIDETRACK, NEW_WELL = range(len(SECTION_ORIGINS))

SECTION_DTYPE = np.dtype(
    [
        ("rig", np.int64),
        ("well", np.int64),  # from 1 for each rig; a sidetrack counts as a well
        ("section", np.int64),  # from 1 for each well
        ("origin", np.int64),  # index into SECTION_ORIGINS: what began the section
        ("start", np.float64),
        ("end", np.float64),
        ("start_hole_depth_m", np.float64),
        ("end_hole_depth_m", np.float64),
        ("drilled_m", np.float64),
    ]
)


def find_sections(time_log: Records) -> Records:
    """Split `time_log`, `TIME_LOG` records in order of time for each rig, into records of `SECTION_DTYPE`.

    Each rig's sections tile its entries. A section ends with its casing run. A well or a sidetrack starts with the
    last trip in before its first drilling.
    """
    rows = []
    for rig in np.unique(time_log["rig"]):
        entries = time_log[time_log["rig"] == rig]
        origins = _find_origins(entries)
        well = section = 0
        for (first, origin), stop in zip(origins.items(), [*list(origins)[1:], len(entries)], strict=True):
            well, section = (well, section + 1) if origin == CASING else (well + 1, 1)
            span = entries[first:stop]
            times = span["start"][0], span["end"][-1]
            rows.append((rig, well, section, origin, *times, *_get_depth_range(span), span["drilled_m"].sum()))
    return np.array(rows, SECTION_DTYPE)


def _find_origins(entries: Records) -> dict[int, int]:
    """Map the index of each section's first entry to its origin, in order."""
    origins = {0: START_OF_DATA}
    last_drilling = casing_end = -1
    for index, entry in enumerate(entries):
        if entry["operation"] == Operation.RUNNING_CASING:
            casing_end = _find_casing_end(entries, index)
        if entry["operation"] != Operation.DRILLING:
            continue
        between = entries[last_drilling + 1 : index]
        origin = _classify_jump(entries[last_drilling], between, entry) if last_drilling >= 0 else None
        if origin is not None:
            origins[min(max(_find_run_start(entries, last_drilling + 1, index), casing_end), index)] = origin
        elif 0 < casing_end <= index and _has_new_string(entries[casing_end - 1 : index + 1]):
            origins[casing_end] = CASING
        last_drilling, casing_end = index, casing_end if casing_end > index else -1
    if 0 < casing_end < len(entries):
        origins[casing_end] = CASING
    return origins


def _find_casing_end(entries: Records, index: int) -> int:
    """Return the index after the casing job that includes entry `index`: washing down and cementing belong to it."""
    job = (Operation.RUNNING_CASING, Operation.REAMING, Operation.CIRCULATING, Operation.STATIONARY)
    end = index + 1
    while index < len(entries) and entries[index]["operation"] in job:
        index += 1
        end = end if entries[index - 1]["operation"] == Operation.STATIONARY else index
    return end


def _classify_jump(previous: Record, between: Records, current: Record) -> int | None:
    """Return the origin that the depths of two consecutive drilling entries show, or None if the hole is the same."""
    depth_m = _get_drilled_range(current)[0]
    jump_m = depth_m - _get_drilled_range(previous)[1]
    has_casing = (between["operation"] == Operation.RUNNING_CASING).any()
    is_tally_correction = current["start"] - previous["end"] < MIN_SIDETRACK_S
    if jump_m < -(MAX_SHOE_TRACK_M if has_casing or is_tally_correction else MIN_DEPTH_JUMP_M):
        return NEW_WELL if depth_m < MAX_SPUD_DEPTH_M else SIDETRACK
    is_observed = not (between["operation"] == Operation.UNKNOWN).any()
    return NEW_WELL if is_observed and jump_m > MIN_SPUD_JUMP_M else None


def _find_run_start(entries: Records, first: int, drilling_index: int) -> int:
    """Return the index of the last entry from `first` to `drilling_index` that starts at the least bit depth."""
    depths_m = np.nan_to_num(entries["start_bit_depth_m"][first : drilling_index + 1], nan=np.inf)
    return first + int(np.flatnonzero(depths_m <= depths_m.min() + MIN_DEPTH_JUMP_M)[-1])


def _get_depth_range(entries: Records) -> tuple[float, float]:
    """A recorder's hole depth may be stale until drilling starts, and is often reset once it ends."""
    drilling = entries[entries["operation"] == Operation.DRILLING]
    if not len(drilling):
        return (entries["start_hole_depth_m"][0],) * 2
    return _get_drilled_range(drilling[0])[0], _get_drilled_range(drilling[-1])[1]


def _get_drilled_range(entry: Record) -> tuple[float, float]:
    """Return the depths that a drilling `entry` drilled from and to: the bit's, if the hole depth is stale or reset."""
    start_m, end_m, drilled_m = entry["start_bit_depth_m"], entry["end_hole_depth_m"], entry["drilled_m"]
    if end_m - entry["end_bit_depth_m"] > MAX_HOLE_RESET_M:
        return start_m, entry["end_bit_depth_m"]
    if abs(end_m - drilled_m - start_m) > MAX_HOLE_RESET_M:
        return start_m, start_m + drilled_m
    return end_m - drilled_m, end_m


def _has_new_string(entries: Records) -> bool:
    """Whether the string may have been changed during `entries`. If not, what drilled on was never casing."""
    is_tripped = np.isin(entries["operation"], (Operation.TRIPPING_IN, Operation.UNKNOWN))
    return bool(is_tripped.any() or (entries["end_bit_depth_m"] < MAX_SPUD_DEPTH_M).any())
