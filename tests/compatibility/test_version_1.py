"""What release 0.1.0 stored opens whole, and gives the results that it gave then."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from rigstate.replay.readers import read_logs
from tests.support.daemon_clients import connect_client, encode_messages
from tests.support.daemon_process import DaemonProcess
from tests.support.replay_command import run_replay

FIXTURES = Path(__file__).with_name("version_1")
STORED_FRAME_COUNT = 1300


@pytest.fixture
def data_directory(tmp_path):
    return shutil.copytree(FIXTURES / "data", tmp_path / "data")


def replay_to_table(tmp_path, *arguments):
    assert run_replay(*arguments, "--out", tmp_path / "out.parquet").exit_code == 0
    return pd.read_parquet(tmp_path / "out.parquet")


def parse_samples(text):
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(sample.name, *sorted(sample.labels.items())): sample.value for sample in samples}


@pytest.mark.parametrize("mode", ["live", "hindsight"])
@pytest.mark.parametrize(("kind", "log"), [("rig", "rigs.parquet"), ("generic", "pump.csv")])
def test_classifier_gives_same_predictions(tmp_path, kind, log, mode):
    flags = ["--live"] if mode == "live" else []
    actual = replay_to_table(tmp_path, FIXTURES / log, "--model", FIXTURES / f"{kind}_model.json", *flags)
    expected = pd.read_parquet(FIXTURES / f"{kind}_{mode}.parquet")
    if kind == "rig":  # corrections to the tracker change the features of a few frames, and so all probabilities
        assert (actual[["activity", "state"]] == expected[["activity", "state"]]).mean().min() > 0.97
    else:
        pd.testing.assert_frame_equal(actual[expected.columns], expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("kind", ["couples", "couples_drift"])
def test_couples_model_gives_same_states(tmp_path, kind):
    actual = replay_to_table(tmp_path, FIXTURES / "couples.csv", "--model", FIXTURES / f"{kind}_model.json")
    expected = pd.read_parquet(FIXTURES / f"{kind}_states.parquet")
    pd.testing.assert_frame_equal(actual[expected.columns], expected, rtol=1e-6, atol=1e-6)


def read_counters_after_restart(tmp_path, expected_file):
    expected = parse_samples((FIXTURES / expected_file).read_text())
    with DaemonProcess(tmp_path) as daemon:
        actual = parse_samples(daemon.get("/metrics").decode())
    assert len(expected) > 30
    return {key: actual.get(key) for key in expected}, expected


def test_daemon_restores_every_counter_from_checkpoint(tmp_path, data_directory):
    shutil.rmtree(data_directory / "_journal")
    actual, expected = read_counters_after_restart(tmp_path, "checkpoint_metrics.txt")
    assert actual == expected


def test_daemon_recovers_counters_from_journal(tmp_path, data_directory):
    actual, expected = read_counters_after_restart(tmp_path, "metrics.txt")
    for key in [key for key in expected if key[0] == "rigstate_drilled_meters_total"]:
        assert actual.pop(key) == pytest.approx(expected.pop(key), abs=6)  # the last minutes await confirmation
    assert actual == pytest.approx(expected)


def test_daemon_continues_with_same_activities(tmp_path, data_directory):
    expected = pd.read_parquet(FIXTURES / "rig_live.parquet")
    with DaemonProcess(tmp_path, "--model", FIXTURES / "rig_model.json") as daemon, connect_client(daemon) as client:
        for log in read_logs(FIXTURES / "rigs.parquet"):
            actual = [message["activity"] for message in client.exchange(encode_messages(log)[STORED_FRAME_COUNT:])]
            assert actual == expected[expected.rig == log.rig].activity[STORED_FRAME_COUNT:].tolist()


def test_daemon_archives_every_stored_row(tmp_path, data_directory):
    with DaemonProcess(tmp_path) as daemon:
        assert daemon.stop() == 0
    archive = pd.read_parquet(data_directory).sort_values(["rig", "time"])
    frames = pd.read_parquet(FIXTURES / "rigs.parquet").groupby("rig").head(STORED_FRAME_COUNT)
    predictions = pd.read_parquet(FIXTURES / "rig_live.parquet").groupby("rig").head(STORED_FRAME_COUNT)
    for expected in (frames, predictions[["activity", "state"]]):
        for column in expected:
            np.testing.assert_array_equal(archive[column].to_numpy(), expected[column].to_numpy())


def test_replay_reads_archive_and_journal(tmp_path, data_directory):
    assert replay_to_table(tmp_path, data_directory).groupby("rig").size().tolist() == [STORED_FRAME_COUNT] * 2
