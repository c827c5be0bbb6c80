"""Compares reported connections with labelled ones."""

from typing import NamedTuple

import numpy as np

from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import CONNECTION
from rigstate.filters.drilling.intervals import compute_median_step, find_intervals
from rigstate.replay.analyzer import analyze_log


class Agreement(NamedTuple):
    labelled: int
    reported: int
    found: float  # fraction of the labelled intervals that a reported connection overlaps
    false: float  # fraction of the reported connections that overlap no labelled interval
    error_samples: float  # median, of slip to slip


def compute_connection_agreement(model, logs, live):
    found, false, errors = [], [], []
    for log in logs:
        reported = analyze_log(model, log, classify(model, log, live), with_tracks=False).events.connections
        intervals = find_intervals(log.time, log.labels)
        start, end = intervals.start[intervals.activity == CONNECTION], intervals.end[intervals.activity == CONNECTION]
        overlaps = (reported["slips_set"][:, None] < end) & (reported["end"][:, None] > start)
        found += [*overlaps.any(axis=0)]
        false += [*~overlaps.any(axis=1)]
        connection, interval = np.nonzero(overlaps)
        errors += [
            *np.abs(reported["slip_to_slip_s"][connection] - (end - start)[interval]) / compute_median_step(log.time)
        ]
    return Agreement(len(found), len(false), np.mean(found), np.mean(false), np.median(errors))
