from dataclasses import replace

import numpy as np
import pytest

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import CONNECTION, DRILLING
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.confirmation import MAX_DELAY_S
from rigstate.filters.drilling.confirmed_activities import CONFIRMED_ACTIVITIES
from rigstate.filters.drilling.kpis.connections import CONNECTIONS
from rigstate.filters.drilling.kpis.stage import KpiStage
from rigstate.filters.events import concatenate_events, drop_superseded
from rigstate.filters.stages import run_stages
from rigstate.replay.readers import read_logs
from rigstate.replay.simulator import RigKind, simulate
from tests.support.confirmed_predictions import compute_agreement, run_pipeline
from tests.support.fleets import make_pipeline

MODEL = load_model()


def test_confirmed_activities_equal_hindsight_on_simulated_rigs():
    assert compute_agreement(MODEL, [simulate(seed, 12).log for seed in range(12)]) >= 0.99


@pytest.mark.slow
def test_confirmed_activities_equal_hindsight_on_real_logs(real_data):
    logs = [log for path in sorted(real_data.glob("volve/*.parquet")) for log in read_logs(path)]
    assert compute_agreement(MODEL, logs) >= 0.99


@pytest.mark.parametrize("seed", range(3))
def test_connections_equal_those_of_hindsight(seed):
    """Except a rig's very first, which `replay` sees with the block's weight already known."""
    log = simulate(seed, 8, showcase=True).log
    log = log.rows(slice(np.flatnonzero(log.labels == DRILLING)[-1]))
    actual = run_pipeline(MODEL, log)[CONNECTIONS]
    expected = run_stages([KpiStage()], log, classify(MODEL, log)).events[CONNECTIONS]
    assert len(actual) >= len(expected) - 1 > 0
    for name in ("start", "slips_set", "end", "slip_to_slip_s", "hole_depth_m"):
        np.testing.assert_allclose(actual[name][1:], expected[name][1 : len(actual)], rtol=0, atol=1e-3)


@pytest.mark.parametrize("period_s", [1.0, 4.0, 5.0, 60.0])
def test_long_wait_in_slips_is_confirmed_within_the_deadline(period_s):
    log = simulate(0, 5, RigKind(period=period_s), showcase=True).log
    in_slips = np.flatnonzero(log.labels == CONNECTION)[int(90 / period_s)]
    log.values[in_slips:] = log.values[in_slips]
    pipeline, values = make_pipeline(), log.select(ALL_CHANNELS)
    tables, delays_s = pipeline.initialize(1), []
    for rows in np.array_split(np.arange(len(log)), 300):
        pipeline.update(tables, np.zeros(len(rows), np.int64), log.time[rows], values[rows])
        delays_s.append(log.time[rows[-1]] - max(tables["confirmed_activities"]["end"][0], log.time[0]))
    assert 1800 < max(delays_s) <= MAX_DELAY_S


def test_confirmed_intervals_do_not_depend_on_batching_or_other_rigs():
    logs = [simulate(seed, 4, showcase=True).log for seed in range(3)]
    rig_indices = np.repeat(np.arange(3), [len(log) for log in logs])
    time, values = np.concatenate([log.time for log in logs]), np.vstack([log.select(ALL_CHANNELS) for log in logs])
    pipeline = make_pipeline()
    tables = pipeline.initialize(3)
    batches = np.array_split(np.argsort(time, kind="stable"), 171)
    events = concatenate_events(
        pipeline.update(tables, rig_indices[rows], time[rows], values[rows]).events for rows in batches
    )
    actual = drop_superseded(CONFIRMED_ACTIVITIES, events[CONFIRMED_ACTIVITIES])
    for rig_index, log in enumerate(logs):
        expected = run_pipeline(MODEL, log)[CONFIRMED_ACTIVITIES]
        expected["rig"] = rig_index
        assert actual[actual["rig"] == rig_index].tolist() == expected.tolist()


def test_gap_ends_the_confirmed_interval():
    log = simulate(0, 4, showcase=True).log
    log = replace(log, time=log.time + 7200 * (np.arange(len(log)) >= 1000))
    intervals = run_pipeline(MODEL, log)[CONFIRMED_ACTIVITIES]
    assert (intervals["start"][1:] - intervals["end"][:-1]).sum() == 7205
