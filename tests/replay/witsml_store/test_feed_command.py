"""`rigstate feed` from the test store into a real daemon."""

import pyarrow.parquet as pq
import pytest

from rigstate.replay.readers import read_logs
from tests.support.daemon_clients import run_command, start_command, wait_until
from tests.support.daemon_process import DaemonProcess
from tests.support.witsml_polling import make_stored_log
from tests.support.witsml_store import PAGING_QUIRKS, WELL, WELLBORE, StoredLog, WitsmlStore

pytestmark = pytest.mark.slow


def follow_store(store, daemon, spool, frame_count):
    """Run a feed of `store` until `daemon` has `frame_count` frames, and then stop it."""
    source = store.url, "--well", WELL, "--wellbore", WELLBORE, "--rig", "A", "--spool", spool
    with start_command("feed", *source, "--connect", daemon.frames) as feed:
        wait_until(lambda: daemon.get_metric("rigstate_frames_total") == frame_count or feed.poll() is not None)
        feed.terminate()
        assert feed.wait(120) == 0


def test_feed_without_well_lists_store():
    with WitsmlStore([make_stored_log()]) as store:
        result = run_command("feed", store.url)
    assert result.returncode == 0
    assert result.stdout.splitlines()[-1].split()[:3] == [WELL, WELLBORE, "run-1"]


def test_real_log_from_quirky_stores_gives_same_archive_as_its_file(real_data, tmp_path):
    path = real_data / "volve" / "F-4_4s.parquet"
    (log,) = read_logs(path)
    for name in ("file", "store"):
        (tmp_path / name).mkdir()
    with DaemonProcess(tmp_path / "file") as daemon:
        assert run_command("feed", path, "--rig", "A", "--speed", "max", "--connect", daemon.frames).returncode == 0
        assert daemon.stop() == 0
    expected = pq.read_table(daemon.data).sort_by("time")

    # Feet do not convert back to the same bits, so `changes_units` is left to the tests of polling.
    quirks = set(PAGING_QUIRKS) - {"changes_units"}
    stages = ((3000, "1.4.1.1", quirks), (6000, "1.3.1.1", quirks), (len(log), "1.4.1.1", ["ignores_range_and_limit"]))
    runs = [
        StoredLog("run-1", log.time[:4500], log.values[:4500]),
        StoredLog("run-2", log.time[4490:], log.values[4490:]),
    ]
    with DaemonProcess(tmp_path / "store") as daemon, WitsmlStore(runs, max_rows=1000) as store:
        for frame_count, store.version, store.quirks in stages:
            runs[0].row_count, runs[1].row_count = frame_count, max(frame_count - 4490, 0)
            store.failures.append((503, {}, b""))
            follow_store(store, daemon, tmp_path / "spool", frame_count)
        assert daemon.stop() == 0
    actual = pq.read_table(daemon.data).sort_by("time")
    assert len(actual) == len(log)
    assert actual.to_pandas().equals(expected.to_pandas())
