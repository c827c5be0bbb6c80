"""Runs the KPI stage over a log, and reads its running totals at the edges of tours, trips and other periods."""

from itertools import pairwise

import numpy as np

from rigstate.core.arrays import Floats, require_dense
from rigstate.core.mapped_arrays import iterate_slices
from rigstate.core.records import Records
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.kpis.stage import KpiStage
from rigstate.filters.drilling.kpis.totals import TOTALS_RECORD
from rigstate.filters.events import Events, concatenate_events, drop_superseded
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from rigstate.filters.stages import ClassifiedBatch


def compute_kpis(log: SensorLog, predictions: Predictions, *period_sets: Floats) -> tuple[Events, list[Records]]:
    """Return the KPI events of `log`, classified as `predictions`, and the totals within each of `period_sets`.

    A set of periods has shape (periods, 2), and gives a record of `TOTALS_RECORD` for each period.
    """
    # A frame's step is counted when the next frame arrives.
    stops = np.minimum(np.searchsorted(log.time, np.vstack(period_sets)) + 1, len(log))
    boundaries = sorted({*stops.ravel().tolist(), len(log)})
    stage = KpiStage()
    states = stage.initialize(1)
    chunks = [{event_type: np.empty(0, event_type.dtype) for event_type in stage.event_types}]
    running_totals = []
    for first, stop in pairwise([0, *boundaries]):
        timestamps, selected = log.time[first:stop], predictions.select_rows(slice(first, stop))
        for rows in iterate_slices(timestamps, log.values, *selected):
            values = require_dense(log.rows(slice(first + rows.start, first + rows.stop)).select(ALL_CHANNELS))
            rig_indices = np.zeros(len(values), np.int64)
            batch = ClassifiedBatch(rig_indices, require_dense(timestamps[rows]), values, selected.select_rows(rows))
            chunks.append(stage.update(states, batch))
        running_totals.append(states["totals"].copy().view(np.float64))
    before, after = np.array(running_totals)[np.searchsorted(boundaries, stops.T)]
    totals = np.ascontiguousarray(after - before).view(TOTALS_RECORD)[:, 0]
    events = {kind: drop_superseded(kind, records) for kind, records in concatenate_events(chunks).items()}
    return events, np.split(totals, np.cumsum([len(periods) for periods in period_sets])[:-1])
