"""A running or killed daemon's directory is read with the frames in its journal."""

from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
from typer.testing import CliRunner

import rigstate
from rigstate.api.model_files import load_model
from rigstate.cli import build_app
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.monitor.delivery.protocol import StreamStatus
from rigstate.monitor.storage import archive, journal
from rigstate.replay.simulator import simulate
from tests.support.fleets import make_frames
from tests.support.replay_command import read_csv_rows, run_replay, write_logs

MODEL, LOG = load_model(), simulate(0, 2, showcase=True).log


def make_data_directory(data, archived):
    """Three segments, of which the first `archived` are in the archive."""
    writer = journal.Journal(data, journal.Header(ALL_CHANNELS, MODEL.classes), 0)
    for rows in np.array_split(np.arange(len(LOG)), 3):
        writer.add(make_frames(LOG.rows(rows)), classify(MODEL, LOG.rows(rows), live=True), 0.0)
        writer.flush()
        writer.seal()
    archive.add_segments(data, journal.list_segments(data)[:archived])
    return data


@pytest.mark.parametrize("archived", [0, 2])
def test_journal_equals_its_archive(tmp_path, archived):
    running, stopped = make_data_directory(tmp_path / "running", archived), make_data_directory(tmp_path / "stopped", 3)
    files = sorted(running.rglob("*"))
    assert run_replay(running).output == run_replay(stopped).output
    assert rigstate.activities(running).to_pylist() == rigstate.activities(stopped).to_pylist()
    assert sorted(running.rglob("*")) == files


@pytest.mark.parametrize("command_line", ["inspect", "score", "learn --start-from default --out ours.json", "feed"])
def test_every_command_reads_the_journal(tmp_path, monkeypatch, command_line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rigstate.workflows.feed.feed_logs", lambda *_: None)
    monkeypatch.setattr("rigstate.workflows.feed.Publisher", lambda *_: nullcontext(Mock(status=StreamStatus(0))))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("rigstate.monitor.logging_config.log_to_stderr", lambda: None)
    words = [*command_line.split(), str(make_data_directory(tmp_path / "running", 1))]
    assert f" {len(LOG):,} " in " " + CliRunner().invoke(build_app((words[0],)), words, catch_exceptions=False).stdout


def test_corrupt_directory_does_not_stop_other_logs(tmp_path, monkeypatch):
    monkeypatch.setattr("rigstate.replay.result_cache.get_result_directory", lambda: tmp_path / "cache")
    good, bad = make_data_directory(tmp_path / "good", 1), make_data_directory(tmp_path / "bad", 1)
    (bad / "cut.parquet").write_bytes(b"PAR1 corrupt PAR1")
    result = run_replay(bad, good, *write_logs(tmp_path, 1, hours=1), "--out", tmp_path / "out.csv")
    assert result.exit_code == 2 and "cut.parquet" in result.output
    assert sum(row["rig"] == LOG.rig for row in read_csv_rows(tmp_path / "out.csv")) == len(LOG)


def test_corrupt_segment_is_named(tmp_path):
    last = journal.list_segments(make_data_directory(tmp_path, 1))[-1]
    last.write_bytes(last.read_bytes()[:-8] + b"damaged!")
    assert f"{last.name} is corrupt" in run_replay(tmp_path).output
