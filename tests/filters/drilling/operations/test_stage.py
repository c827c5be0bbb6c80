"""The stage's contract: tiling, footage, independence of batching, and the live views."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigstate.filters.drilling import activities
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.intervals import MAX_STEP_S
from rigstate.filters.drilling.operations import (
    OPERATIONS,
    TIME_LOG,
    OperationStage,
    get_current_operations,
    get_open_entries,
)
from rigstate.filters.events import drop_superseded
from rigstate.filters.stages import ClassifiedBatch
from tests.support.crew_reports import compute_time_log
from tests.support.operation_scripts import START, OperationScript, script_two_sections

STAGE = OperationStage()


def update_rig(states, log, predictions, rows=slice(None), rig_index=0):
    """Give the frames `rows` to one rig of `states`, and return the confirmed entries."""
    chunk = log.rows(rows)
    rig_indices = np.full(len(chunk), rig_index)
    batch = ClassifiedBatch(rig_indices, chunk.time, chunk.select(ALL_CHANNELS), predictions.select_rows(rows))
    return STAGE.update(states, batch)[TIME_LOG]


def get_operation_seconds(states):
    family = next(item for item in STAGE.collect_metrics(states) if item.name == "rigstate_operation_seconds_total")
    return np.array([values[0] for _, values in family.series])


def script_random_steps(seed):
    rng, script = np.random.default_rng(seed), OperationScript(1500).drill(1)
    for _ in range(25):
        match rng.integers(6):
            case 0:
                script.trip(script.hole_depth_m).drill(rng.integers(1, 3), rng.uniform(0.5, 30))
            case 1:
                script.trip(rng.uniform(0, script.hole_depth_m), rng.choice([12.2, 28.5]), pumps=rng.random() < 0.3)
            case 2:
                script.move(0, rng.exponential(1500) + 1, pumps=True)
            case 3:
                script.wait(rng.exponential(1500) + 1)
            case 4:
                script.move(0, rng.exponential(600) + 1, activities.UNKNOWN)
            case 5:
                script.skip(rng.exponential(900))
    return script.wait(60)


@given(seed=st.integers(0, 10_000))
def test_entries_tile_time_and_sum_to_footage(seed):
    log, predictions = script_random_steps(seed).sample(20)
    time_log = compute_time_log(log, predictions)
    assert (time_log["start"][0], time_log["end"][-1]) == (log.time[0], log.time[-1] + 20)
    np.testing.assert_array_equal(time_log["start"][1:], time_log["end"][:-1])
    np.testing.assert_array_equal(time_log["start_bit_depth_m"][1:], time_log["end_bit_depth_m"][:-1])
    assert (time_log["duration_s"] > 0).all()
    assert np.diff(time_log["operation"]).all()
    gains_m = np.diff(predictions.hole_depth_m)[np.diff(log.time) <= MAX_STEP_S]
    assert time_log["drilled_m"].sum() == pytest.approx(gains_m.sum(), abs=0.01)


@given(seed=st.integers(0, 10_000))
def test_entries_and_counters_do_not_depend_on_batching(seed):
    log, predictions = script_random_steps(seed).sample(20)
    expected = compute_time_log(log, predictions)
    cuts = [0, *np.sort(np.random.default_rng(seed).integers(len(log), size=30)), len(log)]
    states, chunks, seconds = STAGE.initialize(1), [], []
    for first, stop in pairwise(cuts):
        chunks.append(update_rig(states, log, predictions, slice(first, stop)))
        seconds.append(get_operation_seconds(states))
    np.testing.assert_array_equal(np.concatenate([*chunks, get_open_entries(states)]), expected)
    assert (np.diff(seconds, axis=0) >= 0).all()
    STAGE.finish(states)
    expected_seconds = np.bincount(expected["operation"], expected["duration_s"], len(OPERATIONS))
    np.testing.assert_allclose(get_operation_seconds(states), expected_seconds, atol=0.01)


def test_rigs_are_independent():
    samples = [script_two_sections().sample(), OperationScript().drill(2).trip(1000).sample()]
    states = STAGE.initialize(3)
    chunks = [
        update_rig(states, *sample, slice(first, first + 500), rig_index)
        for first in range(0, len(samples[0][0]), 500)
        for rig_index, sample in enumerate(samples)
    ]
    entries = drop_superseded(TIME_LOG, np.concatenate([*chunks, get_open_entries(states)]))
    expected = [compute_time_log(*sample) for sample in samples]
    expected[1]["rig"] = 1
    np.testing.assert_array_equal(entries, np.concatenate(expected))


def test_gap_is_unknown():
    time_log = OperationScript().drill(1).skip(1800).drill(1).compute_time_log()
    assert [OPERATIONS[code] for code in time_log["operation"]] == ["drilling", "unknown", "drilling"]
    assert time_log[["start", "end"]][1].tolist() == (START + 3420, START + 5220)


def test_clock_that_is_set_back_ends_entry_and_loses_no_time():
    states, sample = STAGE.initialize(1), OperationScript().drill(1).sample()
    entries = [update_rig(states, *sample), update_rig(states, *sample), get_open_entries(states)]
    assert np.concatenate(entries)["duration_s"].tolist() == [3420, 3420]


def test_batch_may_confirm_more_entries_than_row_buffer_holds():
    script = OperationScript()
    for _ in range(400):
        script.wait(60).skip(600)
    assert len(script.compute_time_log()) == 799


def test_hole_depth_reset_is_no_footage():
    script = OperationScript().drill(1).reset_depths(2078.5, 2078.5).drill(1)
    assert script.compute_time_log()["drilled_m"].sum() == pytest.approx(57, abs=0.3)


def test_counter_advances_during_long_entry():
    log, predictions = OperationScript().drill(20).sample()
    states = STAGE.initialize(1)
    assert len(update_rig(states, log, predictions)) == 0
    assert get_operation_seconds(states)[OPERATIONS.index("drilling")] == pytest.approx(np.ptp(log.time), abs=300)


def test_live_views_do_not_modify_state():
    states = STAGE.initialize(2)
    update_rig(states, *OperationScript().drill(2).trip(1500).sample())
    expected = states.copy()
    assert [OPERATIONS[code] for code in get_current_operations(states)] == ["tripping_out", "unknown"]
    np.testing.assert_array_equal(states, expected)


def test_current_operation_is_drilling_during_connection():
    states = STAGE.initialize(1)
    update_rig(states, *OperationScript().drill(1).wait(600, activities.CONNECTION).sample())
    assert OPERATIONS[get_current_operations(states)[0]] == "drilling"
