"""Episodes, notices, weights, settings and state."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rigstate.core.errors import RigstateError
from rigstate.core.records import flatten_fields
from rigstate.filters.drilling.channels import ALL_CHANNELS, BIT_DEPTH, FLOW, HOLE_DEPTH
from rigstate.filters.drilling.warnings import (
    TIGHT_SPOTS,
    WARNING_KINDS,
    WARNINGS,
    WEIGHTS,
    WarningSettings,
    get_active_warnings,
    list_inactive_detectors,
    make_warning_stages,
    parse_warning_settings,
)
from rigstate.filters.events import concatenate_events
from rigstate.filters.sensor_log import SensorLog
from rigstate.filters.stages import ClassifiedBatch
from rigstate.filters.state_tables import StoredTable, restore_rows
from rigstate.replay.simulator import SHOWCASE_FAULTS, RigKind, simulate
from rigstate.replay.simulator.physics import compute_drag_depth_factor, compute_string_weight
from tests.support.warning_runs import (
    classify_live,
    detect_warnings,
    drop_channels,
    is_kind,
    list_kinds,
    run_warning_stages,
)

[STAGE] = make_warning_stages()


@pytest.fixture(scope="module")
def log():
    return simulate(0, 3, showcase=True, faults=SHOWCASE_FAULTS, optional_channels=True).log


def make_batch(log, predictions, rows, rig_indices=None):
    timestamps = log.time[rows]
    rig_indices = np.zeros(len(timestamps), np.int64) if rig_indices is None else rig_indices
    return ClassifiedBatch(rig_indices, timestamps, log.values[rows], predictions.select_rows(rows))


def emit_events(log):
    return STAGE.update(STAGE.initialize(1), make_batch(log, classify_live(log), slice(None)))


def get_metric_values(states):
    return {(f.name, labels["kind"]): values[0] for f in STAGE.collect_metrics(states) for labels, values in f.series}


@pytest.mark.parametrize("batch_size", [1, 7, 500])
def test_batching_and_restarts_change_no_event(log, batch_size):
    predictions, states, chunks = classify_live(log), STAGE.initialize(1), []
    for index, first in enumerate(range(0, len(log), batch_size)):
        chunks.append(STAGE.update(states, make_batch(log, predictions, slice(first, first + batch_size))))
        if index % 50 == 0:
            stored, states = StoredTable(STAGE.schema.version, "", flatten_fields(states)), STAGE.initialize(1)
            restore_rows(STAGE.schema, stored, states, slice(None))
    expected = {kind: records.tobytes() for kind, records in emit_events(log).items()}
    assert len(expected) == 3
    assert {kind: records.tobytes() for kind, records in concatenate_events(chunks).items()} == expected


def test_interleaved_rigs_do_not_affect_each_other(log):
    rig_count = 40  # enough simultaneous events to fill the output buffer
    rows, rig_indices = np.repeat(np.arange(len(log)), rig_count), np.tile(np.arange(rig_count), len(log))
    events = STAGE.update(STAGE.initialize(rig_count), make_batch(log, classify_live(log), rows, rig_indices))
    for kind, expected in emit_events(log).items():
        actual = events[kind][events[kind]["rig"] == rig_count - 1]
        actual["rig"] = 0
        assert actual.tobytes() == expected.tobytes()


def test_episode_is_emitted_when_raised_escalated_and_ended(log):
    warnings = emit_events(log)[WARNINGS]
    rows = warnings[is_kind(warnings, "pack_off")]
    assert len(set(rows["start"])) == 1
    assert np.isnan(rows["end"][:-1]).all()
    assert rows["end"][-1] > rows["start"][-1]
    assert len(rows) >= 3
    assert (np.diff(rows["severity"][:-1]) > 0).all()
    assert (rows["observed"] >= rows["expected_high"]).all()


def test_start_is_the_frame_that_raises_the_warning(log):
    start = detect_warnings(log)["start"][0]
    assert not len(detect_warnings(log.rows(log.time < start)))
    assert detect_warnings(log.rows(log.time <= start))["start"].tolist() == [start]


def test_open_warning_is_active_in_queries_and_metrics(log):
    start = detect_warnings(log)["start"][0]
    states = run_warning_stages(log.rows(log.time <= start + 60)).states
    [row] = WARNINGS.to_rows(get_active_warnings(states))
    assert (row["kind"], row["end"]) == ("pack_off", None)
    metrics = get_metric_values(states["warnings"])
    assert metrics["rigstate_warning_active", "pack_off"] == metrics["rigstate_warnings_total", "pack_off"] == 1
    assert metrics["rigstate_warning_active", "stall"] == 0


def test_notice_precedes_a_later_pass_of_a_tight_spot(log):
    events = run_warning_stages(log).events
    first, second = events[WARNINGS][is_kind(events[WARNINGS], "overpull")]
    notices = events[TIGHT_SPOTS]
    assert ((notices["time"] > first["end"]) & (notices["time"] < second["start"])).any()
    np.testing.assert_allclose(notices["spot_depth_m"], first["bit_depth_m"], atol=10)
    assert (np.abs(notices["spot_depth_m"] - notices["bit_depth_m"]) > 25).all()


def test_tight_spots_of_a_deeper_well_are_discarded(log):
    shallower = log.values.copy()
    shallower[:, [BIT_DEPTH, HOLE_DEPTH]] -= 800
    times = np.concatenate([log.time, log.time + 86_400])
    states = run_warning_stages(SensorLog("rig", times, np.vstack([log.values, shallower]), ALL_CHANNELS)).states
    spots = states["warnings"]["tight_spots"]["spots"][0]
    assert spots["depth_m"][spots["load_kn"] > 0].max() < shallower[:, HOLE_DEPTH].max()


def test_weights_match_the_simulated_string():
    kind = RigKind(sheave_friction=0, wet_trip_share=0, penetration_m_per_h=60)
    weights = pd.DataFrame(run_warning_stages(simulate(0, 4, kind, showcase=True).log).events[WEIGHTS])
    string_weight = compute_string_weight(kind, weights.bit_depth_m)
    drag = kind.drag * compute_drag_depth_factor(weights.bit_depth_m)
    for name, sign in ("pick_up_kn", 1), ("slack_off_kn", -1), ("rotating_kn", 0):
        errors = (weights[name] - kind.block_weight_kn - string_weight * (1 + sign * drag)).dropna()
        assert len(errors) >= 3
        assert errors.abs().median() < 0.02 * string_weight.mean()
    wall_torque = 1 + weights.bit_depth_m / 1000 * (1.5 + 15 * kind.drag)
    assert (weights.off_bottom_torque_knm / wall_torque).median() == pytest.approx(1, abs=0.05)


def test_messages_use_the_requested_units():
    row = np.zeros(1, WARNINGS.dtype)
    row[["bit_depth_m", "channel", "observed", "expected"]] = 2889, ALL_CHANNELS.index("hookload_kn"), 1961, 1687
    assert [WARNINGS.format_message(row[0], system) for system in ("metric", "field")] == [
        "Overpull 28 t at 2,889 m, against an expected pick-up weight of 172 t",
        "Overpull 62 klbf at 9,478 ft, against an expected pick-up weight of 379 klbf",
    ]


@pytest.mark.parametrize("unit_system", ["metric", "field"])
def test_every_kind_has_a_message_without_a_depth(unit_system):
    states = STAGE.initialize(1)
    for name, value in ("is_open", 1), ("bit_depth_m", np.nan), ("observed", 200), ("expected", 100):
        states["episodes"][name] = value
    messages = {row["message"] for row in WARNINGS.to_rows(get_active_warnings({"warnings": states}), unit_system)}
    assert len(messages) == len(WARNING_KINDS)
    assert not any("nan" in message for message in messages)


def test_inactive_detectors_name_their_missing_channels(log):
    states = run_warning_stages(drop_channels(log, "torque_knm", "pit_volume_m3"), settings=["washout=off"]).states
    assert list_inactive_detectors(states, 0) == {
        "stall": "no torque_knm",
        "washout": "turned off",
        "pit_gain": "no pit_volume_m3",
        "pit_loss": "no pit_volume_m3",
    }
    metrics = get_metric_values(states["warnings"])
    assert metrics["rigstate_detector_inactive", "stall"] == 1
    assert np.isnan(
        [metrics["rigstate_detector_inactive", "overpull"], metrics["rigstate_warning_active", "stall"]]
    ).all()


def test_channel_that_reads_only_zero_while_drilling_is_missing(log):
    values = log.values.copy()
    values[:, FLOW] = 0
    states = run_warning_stages(replace(log, values=values)).states
    assert list_inactive_detectors(states, 0) == dict.fromkeys(["pack_off", "washout"], "no flow_in_lpm")


def test_channel_is_missing_only_after_max_age(log):
    values = log.values.copy()
    values[-240:, ALL_CHANNELS.index("torque_knm")] = np.nan
    states = run_warning_stages(replace(log, values=values)).states
    assert list(list_inactive_detectors(states, 0)) == ["stall"]
    assert list_inactive_detectors(states, 0, max_age_s=np.inf) == {}


def test_random_values_give_only_finite_warnings():
    rng = np.random.default_rng(0)
    values = rng.choice([0, 1, 30, 900, 2000, 9000, -999.25, np.nan, np.inf], (2000, len(ALL_CHANNELS)))
    values = np.repeat(values, rng.integers(1, 30, len(values)), axis=0)
    times = np.cumsum(rng.choice([0.1, 5, 60, 5000], len(values), p=[0.1, 0.8, 0.099, 0.001]))
    warnings = detect_warnings(SensorLog("rig", 1e9 + times, values, ALL_CHANNELS))
    assert len(warnings)
    assert np.isfinite(warnings[["observed", "expected", "expected_low", "expected_high"]].tolist()).all()


def test_state_of_a_rig_is_under_4_kb():
    assert STAGE.schema.dtype.itemsize <= 4096


@pytest.mark.parametrize(
    ("entries", "expected"),
    [(["pack_off=off"], {"overpull"}), (["off"], set()), (["pack_off=1", "0.2"], {"pack_off"})],
)
def test_settings_select_the_warnings(log, entries, expected):
    assert set(list_kinds(detect_warnings(log, settings=entries))) == expected


def test_higher_sensitivity_warns_earlier(log):
    default, sensitive = (detect_warnings(log, settings=entries)["start"][0] for entries in ([], ["pack_off=2"]))
    assert sensitive < default


def test_settings_are_hashable_and_picklable():
    settings = parse_warning_settings(["1.5", "stall = 0.5"])
    assert {settings, pickle.loads(pickle.dumps(settings))} == {settings}
    assert parse_warning_settings([]) == WarningSettings() != settings


@pytest.mark.parametrize("entry", ["", "0", "-1", "nan", "100", "high", "kick=1", "stall=", "stall", "=1"])
def test_invalid_setting_is_rejected(entry):
    with pytest.raises(RigstateError, match="warning setting"):
        parse_warning_settings([entry])
