"""The figures that engineers compare, computed from the KPI stage's records. A figure with no data is NaN."""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.records import Records
from rigstate.filters.drilling.activities import DRILLING, TRIPPING_IN, TRIPPING_OUT
from rigstate.filters.drilling.channels import (
    BIT_DEPTH,
    BLOCK_POSITION,
    FLOW,
    HOOKLOAD,
    PRESSURE,
    ROTARY_SPEED,
    TORQUE,
)

HOUR_S = 3600.0

_ROUTINE_CIRCULATING_LIMITS_S = 15 * 60.0, 45 * 60.0  # bounds on twice the median, which few connections can distort
_MAX_STAND_PHASE_STEP_S = 35.0  # a stand's phases take about a minute each
_MAX_SLIPS_STEP_S = 90.0  # a connection's slips take a few minutes


class Quantiles(NamedTuple):
    """P10 is the low end: a tenth of the values lie below it."""

    p10: float
    median: float
    p90: float


class UnsupportedFigures(NamedTuple):
    """For each group of figures, the reason why a log cannot support it, or "" if it can."""

    connections: str = ""  # their count, weight to weight, lost time, and the ROP with connections
    connection_phases: str = ""  # weight to slip, slip to slip and slip to weight
    stands: str = ""  # their count, stands per hour and each one's gross speed
    stand_phases: str = ""  # time in slips, time moving, running speed and time lost in slips
    sliding: str = ""  # the slide fraction, and footage and ROP by rotary and slide


def find_unsupported_figures(step_s: float, missing_channels: Integers) -> UnsupportedFigures:
    """Return what a log cannot support, given its median `step_s` and each frame's mask of `missing_channels`."""
    frame_counts = np.bincount(missing_channels)

    def is_missing(*channels: int) -> bool:
        mask = sum(1 << channel for channel in channels)
        return bool(2 * frame_counts[np.arange(len(frame_counts)) & mask == mask].sum() > len(missing_channels))

    too_sparse = f"samples are {step_s:.0f} s apart"
    no_slips = too_sparse if step_s > _MAX_SLIPS_STEP_S else ""
    if is_missing(HOOKLOAD, BLOCK_POSITION, PRESSURE, FLOW):
        no_slips = "there is no hookload, block position, pressure or flow to show the slips"
    no_timing = no_slips or ("there is no hookload to time the slips" if is_missing(HOOKLOAD) else "")
    no_stands, no_stand_timing = no_slips, no_timing
    if step_s > _MAX_STAND_PHASE_STEP_S:
        no_stand_timing = no_timing or too_sparse
        if not no_slips and (is_missing(BIT_DEPTH) or is_missing(BLOCK_POSITION)):
            no_stands = f"{too_sparse}, and counting stands then needs both bit depth and block position"
    no_rotation = "there is no rotary speed or torque" if is_missing(ROTARY_SPEED, TORQUE) else ""
    return UnsupportedFigures(no_slips, no_timing, no_stands, no_stand_timing, no_rotation)


def compute_quantiles(values: Floats) -> Quantiles:
    """Return the P10, median and P90 of `values`."""
    return Quantiles(*np.quantile(values, [0.1, 0.5, 0.9]).tolist() if len(values) else [math.nan] * 3)


def get_target_seconds(seconds: Floats, target_s: float | None = None) -> float:
    """Return `target_s`, or the median of `seconds` if it is None."""
    return compute_quantiles(seconds).median if target_s is None else target_s


def compute_lost_seconds(seconds: Floats, target_s: float | None = None) -> Floats:
    """Return the invisible lost time: by how much each of `seconds` exceeds `target_s`, by default their median."""
    return np.maximum(seconds - get_target_seconds(seconds, target_s), 0.0)


def compute_extended_circulating_seconds(connections: Records) -> Floats:
    """Return the time that each of `connections` spent circulating as an operation of its own, as to clean the hole.

    It is 0 unless the circulating took over twice the median, and is then all that exceeds the routine ones' median.
    """
    seconds = connections["circulating_s"]
    is_extended = seconds > np.clip(2 * compute_quantiles(seconds).median, *_ROUTINE_CIRCULATING_LIMITS_S)
    routine_s = np.nan_to_num(compute_quantiles(seconds[~is_extended]).median)
    return np.where(is_extended, seconds - routine_s, 0.0)


def compute_net_connection_seconds(connections: Records) -> Floats:
    """Return the weight-to-weight time of `connections`, less extended circulating. Lost time is measured on this."""
    return connections["weight_to_weight_s"] - compute_extended_circulating_seconds(connections)


def compute_lost_seconds_in_slips(stands: Records) -> Floats:
    """Return the time in slips of `stands` beyond the median of their direction. The hole sets the running speed."""
    lost_s = np.zeros(len(stands))
    for direction in (TRIPPING_IN, TRIPPING_OUT):
        mask = stands["activity"] == direction
        lost_s[mask] = compute_lost_seconds(stands["in_slips_s"][mask])
    return lost_s


def compute_gross_speed(stands: Records) -> Floats:
    """Return the speed of each of `stands` in m/h, including its time in slips."""
    return stands["length_m"] / (stands["end"] - stands["start"]) * HOUR_S


def compute_running_speed(stands: Records) -> Floats:
    """Return the speed of each of `stands` in m/h, excluding its time in slips."""
    return stands["length_m"] / stands["moving_s"] * HOUR_S


def compute_stands_per_hour(stands: Records) -> float:
    """Return the number of `stands` divided by their total duration in hours."""
    return divide_or_nan(len(stands) * HOUR_S, (stands["end"] - stands["start"]).sum())


def compute_on_bottom_rop(totals: Records) -> float:
    """Return the rate of penetration over all of `totals`, in m/h of drilling time."""
    return divide_or_nan(totals["drilled_m"].sum() * HOUR_S, totals["seconds"][:, DRILLING].sum())


def compute_gross_rop(totals: Records, connections: Records) -> float:
    """Return the rate of penetration over `totals` in m/h, including the weight-to-weight time of `connections`."""
    seconds = totals["seconds"][:, DRILLING].sum() + connections["weight_to_weight_s"].sum()
    return divide_or_nan(totals["drilled_m"].sum() * HOUR_S, seconds)


def compute_slide_fraction(totals: Records) -> float:
    """Return the fraction of the drilling time in `totals` that was spent sliding."""
    return divide_or_nan(totals["sliding_s"].sum(), totals["sliding_s"].sum() + totals["rotating_s"].sum())


def divide_or_nan(numerator: float, denominator: float) -> float:
    """Return `numerator` / `denominator`, or NaN if `denominator` is 0."""
    return float(numerator / denominator) if denominator else math.nan
