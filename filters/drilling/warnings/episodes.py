"""Turns each detector's residuals into episodes, with a start, a severity and an end."""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import HOOKLOAD, PIT_VOLUME, PRESSURE, TORQUE
from rigstate.filters.drilling.warnings.kinds import HIGH, LOW, MEDIUM, STUCK_PIPE, WARNING_KINDS


class _Rule(NamedTuple):
    """How one kind's residuals become episodes."""

    channel: int
    confirmation_s: float = 0.0  # over the limit, before a warning is raised
    clearing_s: float = 300.0  # under it, before one ends
    isolated_scale: float = 1.0  # on the limit, for a single brief deviation
    repeat_scale: float = 1.0  # for one that recurs or persists, as when the crew works a tight spot
    min_repeat_interval_s: float = 30.0


_RULES_BY_KIND = {
    "overpull": _Rule(HOOKLOAD, confirmation_s=2.0, isolated_scale=1.5, repeat_scale=0.75),
    "set_down": _Rule(HOOKLOAD, isolated_scale=1.5, repeat_scale=0.75),
    "stall": _Rule(TORQUE, confirmation_s=8.0, isolated_scale=1.75),
    "pack_off": _Rule(PRESSURE, isolated_scale=1.15, repeat_scale=0.75, min_repeat_interval_s=90.0),
    "stuck_pipe": _Rule(HOOKLOAD, clearing_s=900.0),
    "washout": _Rule(PRESSURE, clearing_s=1200.0),
    "pit_gain": _Rule(PIT_VOLUME, clearing_s=600.0),
    "pit_loss": _Rule(PIT_VOLUME, clearing_s=600.0),
}
_RULES = np.array([_RULES_BY_KIND[kind] for kind in WARNING_KINDS], make_record_dtype(*_Rule._fields))
_MAX_REPEAT_INTERVAL_S = 900.0
_MIN_PERSISTENCE_M = 6.0
_MEDIUM_SCORE, _HIGH_SCORE = 1.5, 2.5

EPISODE = make_record_dtype(
    "is_open",
    "total_count",  # of warnings ever raised
    "exceeded_s",  # without a break
    "deviated_at",  # the last timestamp over the limit for a repeat
    "deviated_m",  # block travel during that deviation
    "is_repeat",
    "start",
    "exceeded_at",  # the last timestamp over the limit
    "severity",
    "bit_depth_m",  # this and the rest are of the frame with the largest deviation
    "observed",
    "expected",
    "limit",
)


@leaf_kernel
def update_episode(episode: Record, kind: int, residual: Record, sensitivity: float, context: Record) -> bool:
    """Update `episode` of `kind` with `residual`, and return whether it was raised, became more severe or ended.

    `sensitivity` divides the limit. If it is 0, an open episode ends.
    """
    rule = _RULES[kind]
    if episode.is_open and (not sensitivity or context.timestamp - episode.exceeded_at > rule.clearing_s):
        episode.is_open = False
        return True
    score = residual.score * sensitivity
    scale = _update_recurrence(episode, rule, context) if score >= rule.repeat_scale else math.inf
    episode.exceeded_s = episode.exceeded_s + context.elapsed_s if score >= scale else 0.0
    if score < scale or episode.exceeded_s < rule.confirmation_s:
        return False
    is_new = not episode.is_open
    if is_new:
        episode.is_open, episode.start = True, context.timestamp
        episode.total_count += 1
    if is_new or abs(residual.observed - residual.expected) > abs(episode.observed - episode.expected):
        episode.observed, episode.expected = residual.observed, residual.expected
        episode.limit, episode.bit_depth_m = residual.limit * scale / sensitivity, context.bit_depth_m
    episode.exceeded_at = context.timestamp
    severity = HIGH if score >= _HIGH_SCORE or kind == STUCK_PIPE else MEDIUM if score >= _MEDIUM_SCORE else LOW
    if is_new or severity > episode.severity:
        episode.severity = severity
        return True
    return False


@leaf_kernel
def write_warning(episode: Record, rig_index: int, kind: int, row: Record) -> None:
    """Fill `row`, a record of `WARNINGS`, from the `episode` of `kind` on the rig at `rig_index`."""
    row.rig, row.kind, row.severity, row.channel = rig_index, kind, int(episode.severity), int(_RULES[kind].channel)
    row.start, row.end = episode.start, math.nan if episode.is_open else episode.exceeded_at
    row.bit_depth_m, row.observed, row.expected = episode.bit_depth_m, episode.observed, episode.expected
    row.expected_low, row.expected_high = episode.expected - episode.limit, episode.expected + episode.limit


@leaf_kernel
def _update_recurrence(episode: Record, rule: Record, context: Record) -> float:
    """Record a deviation at this frame, and return the factor on its limit."""
    interval_s, episode.deviated_at = context.timestamp - episode.deviated_at, context.timestamp
    if interval_s > rule.min_repeat_interval_s:
        episode.is_repeat, episode.deviated_m = interval_s < _MAX_REPEAT_INTERVAL_S, 0.0
    else:
        episode.deviated_m += abs(context.travel_m)
    episode.is_repeat = episode.is_repeat or episode.deviated_m > _MIN_PERSISTENCE_M
    return rule.repeat_scale if episode.is_repeat else rule.isolated_scale
