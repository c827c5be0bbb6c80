"""Adds pit gains, pit losses, washouts and slow pack-offs to steady pumping in real logs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rigstate.filters.drilling.channels import BIT_DEPTH, FLOW, PIT_VOLUME, PRESSURE
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from tests.support.warning_runs import detect_warnings, is_kind

HISTORY_S = 4 * 3600.0  # of unaltered log before each fault
MIN_FLOW_LPM = 500.0
MIN_BIT_DEPTH_M = 400.0
FLOW_TOLERANCE = 0.05
PIT_SWITCH_M3 = 3.0
TRANSFER_M3_PER_H = 15.0


class AddedFault(NamedTuple):
    """A linear ramp of `size` over `duration_s`: in m3 for the pits, and as a fraction for the pressure."""

    kind: str
    size: float
    duration_s: float


ADDED_FAULTS = (
    AddedFault("pit_gain", 2.0, 1200.0),
    AddedFault("pit_loss", -2.0, 1200.0),
    AddedFault("washout", -0.1, 3600.0),
    AddedFault("pack_off", 0.3, 1800.0),
)


def find_steady_starts(log: SensorLog, duration_s: float, lead_s: float = 900.0) -> np.ndarray:
    """Return the starts of disjoint periods of `duration_s` that are steady from `lead_s` earlier.

    Steady means that each minute's mean flow is within 5% of the period's median. The pits play no part in the
    choice, so some periods have mud transfers in them.
    """
    minutes = (log.time - log.time[0]) // 60
    means = pd.DataFrame(log.values).groupby(minutes).mean().reindex(np.arange(minutes[-1] + 1)).to_numpy()
    lead, length = int(lead_s // 60), int(duration_s // 60)
    starts, minute = [], lead
    while minute + length <= len(means):
        window = means[minute - lead : minute + length]
        flow = np.median(window[:, FLOW])
        is_steady = flow > MIN_FLOW_LPM and np.all(np.abs(window[:, FLOW] - flow) <= FLOW_TOLERANCE * flow)
        if is_steady and not np.any(window[:, BIT_DEPTH] < MIN_BIT_DEPTH_M):
            starts.append(log.time[0] + 60 * minute)
            minute += length - 1
        minute += 1
    return np.array(starts)


def has_pit_transfer(log: SensorLog, starts: np.ndarray, duration_s: float, lead_s: float = 900.0) -> np.ndarray:
    """Return for each of `starts` whether the unaltered pits move faster than 15 m3/h over any 10 min around it.

    The time covered is from `lead_s` before the start to `duration_s` after it. Switches of pits do not count.
    """
    volume = pd.Series(log.values[:, PIT_VOLUME]).ffill().bfill().to_numpy()
    steps = np.diff(volume, prepend=volume[0])
    level = np.cumsum(np.where(np.abs(steps) < PIT_SWITCH_M3, steps, 0))
    levels = np.interp(starts[:, None] + np.arange(-lead_s, duration_s + 1, 60), log.time, level)
    return (np.abs(levels[:, 10:] - levels[:, :-10]) > TRANSFER_M3_PER_H / 6).any(axis=1)


def measure_detection_delays(
    log: SensorLog, predictions: Predictions, fault: AddedFault, starts: Sequence[float] | np.ndarray
) -> np.ndarray:
    """Add `fault` at each of `starts` in turn, and return the seconds until a warning of its kind is raised.

    NaN if none is raised before the ramp ends. A warning that was already open does not count. `predictions` are of
    the unaltered log.
    """
    delays = []
    for start in starts:
        rows = slice(*np.searchsorted(log.time, [start - HISTORY_S, start + fault.duration_s]))
        altered = add_fault(log.rows(rows), fault, start)
        warnings = detect_warnings(altered, predictions.select_rows(rows))
        raised = warnings["start"][is_kind(warnings, fault.kind) & (warnings["start"] >= start)]
        delays.append(raised[0] - start if len(raised) else np.nan)
    return np.array(delays)


def add_fault(log: SensorLog, fault: AddedFault, start: float) -> SensorLog:
    """Return a copy of `log` with `fault` from the timestamp `start`."""
    values, ramp = log.values.copy(), fault.size * np.clip((log.time - start) / fault.duration_s, 0, 1)
    if fault.kind in ("washout", "pack_off"):
        values[:, PRESSURE] *= 1 + ramp
    else:
        values[:, PIT_VOLUME] += ramp
    return replace(log, values=values)
