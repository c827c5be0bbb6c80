"""A crash is a copy of the data directory."""

import errno
import os
import shutil
import struct
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from rigstate.filters.sensor_log import SensorLog
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.settings import Settings
from rigstate.monitor.storage import archive, checkpoint, journal
from rigstate.monitor.storage.store import Store
from tests.support.daemon_clients import (
    compute_expected_predictions,
    extract_archived_predictions,
    make_generic_model,
    read_archive,
    simulate_rig_log,
    wait_until,
)
from tests.support.fleets import NOW, dump_state, make_fleet, make_frames, make_pipeline


class StoredFleet:
    def __init__(self, data, method="collapse", **settings):
        self.metrics = DaemonMetrics()
        self.fleet = make_fleet(metrics=self.metrics, method=method, particles=20)
        self.store = Store(Settings(data=data, **settings), self.fleet, self.metrics)

    def add_log(self, log):
        self.store.record(self.fleet.update(make_frames(log), NOW), NOW)

    def get_metric(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"rigstate_{name}", labels)


@contextmanager
def open_store(data, **settings):
    stored = StoredFleet(data, **settings)
    with closing(stored.store):
        yield stored


def corrupt_byte(path):
    content = bytearray(path.read_bytes())
    content[-60] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize("method", ["collapse", "particle"])
def test_checkpoint_and_journal_restore_exact_state(tmp_path, monkeypatch, method):
    monkeypatch.setattr(checkpoint, "_SLICE_BYTES", 1)
    logs = [simulate_rig_log(rig, seed=seed) for seed, rig in enumerate("ABCDE")]
    with open_store(tmp_path / "live", method=method, checkpoint_every=1e-9) as live:
        for first in range(0, 600, 100):  # the slices are written one for each call
            for log in logs:
                live.add_log(log.rows(slice(first, first + 100)))
            live.store.run_maintenance()
        live.store.run_maintenance()
        wait_until(
            lambda: list((tmp_path / "live").glob("*.parquet")) and len(journal.list_segments(tmp_path / "live")) == 1
        )
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    with open_store(tmp_path / "crashed", method=method) as recovered:
        assert dump_state(recovered.fleet) == dump_state(live.fleet)
    table = read_archive(tmp_path / "crashed").sort_by([("rig", "ascending"), ("time", "ascending")])
    expected = [
        prediction
        for log in logs
        for prediction in compute_expected_predictions(log.rows(slice(600)), method=method, particles=20)
    ]
    assert extract_archived_predictions(table) == expected


@pytest.mark.parametrize(
    ("corrupt_file", "expected_error_count"),
    [(lambda path: os.truncate(path, path.stat().st_size - 9), 0), (corrupt_byte, 1)],
)
def test_recovery_keeps_valid_records_of_corrupt_journal(tmp_path, corrupt_file, expected_error_count):
    with open_store(tmp_path / "live") as live:
        live.add_log(simulate_rig_log().rows(slice(10)))
        live.add_log(simulate_rig_log().rows(slice(10, 20)))
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    corrupt_file(*journal.list_segments(tmp_path / "crashed"))
    with open_store(tmp_path / "crashed") as recovered:
        assert recovered.get_metric("storage_errors_total", part="archive") == expected_error_count
    assert len(read_archive(tmp_path / "crashed")) == 10
    assert len(list(tmp_path.glob("crashed/_journal/*.damaged"))) == expected_error_count


@pytest.mark.parametrize("record_index", [1, 2])
@pytest.mark.parametrize("length", [1 << 30, None])
def test_corrupt_length_field_is_not_taken_for_truncation(tmp_path, record_index, length):
    with open_store(tmp_path) as live:
        for first in (0, 10):
            live.add_log(simulate_rig_log().rows(slice(first, first + 10)))
        content = bytearray(journal.list_segments(tmp_path)[0].read_bytes())
    position = content.index(b"\n") + 1
    for _ in range(record_index):
        position += 8 + struct.unpack_from("<I", content, position)[0]
    struct.pack_into("<I", content, position, length or len(content) - position)
    (tmp_path / "segment").write_bytes(content)
    segment = journal.read_segment(tmp_path / "segment")
    assert "corrupt" in str(segment.error) and len(segment.frames.topics) == 10 * (record_index - 1)


def test_recovery_reproduces_state_after_late_frames_and_clock_change(tmp_path):
    log = simulate_rig_log()
    set_back = replace(log, time=log.time - 1800)
    with open_store(tmp_path / "live") as live:
        for chunk in (log.rows(slice(100, 700)), log.rows(slice(50)), log.rows(slice(700, 710))):
            live.add_log(chunk)
        live.add_log(set_back.rows(slice(710, None)))
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    with open_store(tmp_path / "crashed") as recovered:
        assert dump_state(recovered.fleet) == dump_state(live.fleet)
        assert recovered.fleet.rigs.tables["clocks"]["clock_resets"][0] == 1
    assert len(read_archive(tmp_path / "crashed")) == len(log) - 50


@pytest.mark.parametrize(
    "corrupt_file", [corrupt_byte, lambda path: os.truncate(path, 0), lambda path: path.write_bytes(b"x" * 99)]
)
def test_corrupt_checkpoint_is_logged_and_quarantined(tmp_path, caplog, monkeypatch, corrupt_file):
    monkeypatch.setattr("rigstate.monitor.logging_config._last_warned", {})
    with open_store(tmp_path) as first:
        first.add_log(simulate_rig_log().rows(slice(10)))
    corrupt_file(tmp_path / checkpoint.NAME)
    with open_store(tmp_path) as second:
        second.add_log(simulate_rig_log().rows(slice(10, 20)))
        assert second.get_metric("storage_errors_total", part="checkpoint") == 1
    assert "the checkpoint failed" in caplog.text and (tmp_path / "_checkpoint.damaged").exists()
    assert len(read_archive(tmp_path)) == 20


def test_unreadable_checkpoint_is_not_overwritten(tmp_path, monkeypatch):
    def raise_io_error(*_):
        raise OSError(errno.EIO, "Input/output error")

    with open_store(tmp_path) as first:
        first.add_log(simulate_rig_log())
    saved = (tmp_path / checkpoint.NAME).read_bytes()
    monkeypatch.setattr(checkpoint, "read_records", raise_io_error)
    with open_store(tmp_path) as second:
        assert second.get_metric("storage_errors_total", part="checkpoint") == 1
    assert (tmp_path / "_checkpoint.damaged").read_bytes() == saved


def test_interrupted_merge_is_finished_at_start(tmp_path, monkeypatch):
    def exit_before_rename(written, final, replace_durably=archive.replace_durably):
        if final.suffix == ".parquet":
            raise SystemExit
        replace_durably(written, final)

    for first in (0, 10):
        with open_store(tmp_path) as live:
            live.add_log(simulate_rig_log().rows(slice(first, first + 10)))
    for hour, path in enumerate(sorted(tmp_path.glob("*.parquet"))):
        path.rename(tmp_path / f"20260301T0{hour}0000.000000Z.parquet")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(archive, "replace_durably", exit_before_rename)
        archive.merge_past_files(tmp_path, datetime(2026, 3, 2, tzinfo=UTC))
    with open_store(tmp_path):
        assert (
            extract_archived_predictions(read_archive(tmp_path))
            == compute_expected_predictions(simulate_rig_log())[:20]
        )


def test_frames_are_buffered_on_full_disk_and_excess_is_counted(tmp_path, monkeypatch):
    def write_partially(descriptor, record, offset, write=os.pwrite):
        write(descriptor, record[:50], offset)
        raise OSError(errno.ENOSPC, "No space left on device")

    log = simulate_rig_log()
    with open_store(tmp_path) as live:
        live.add_log(log.rows(slice(10)))
        with monkeypatch.context() as patch:
            patch.setattr(os, "pwrite", write_partially)
            patch.setattr(journal, "MAX_BACKLOG_BYTES", 100)
            live.add_log(log.rows(slice(10, 20)))
            live.add_log(log.rows(slice(20, 27)))
            assert live.get_metric("storage_failing", part="journal") == 1
        live.add_log(log.rows(slice(27, 30)))
        assert (live.get_metric("storage_failing", part="journal"), live.get_metric("frames_unarchived_total")) == (
            0,
            7,
        )
    assert (
        extract_archived_predictions(read_archive(tmp_path))
        == compute_expected_predictions(log)[:20] + compute_expected_predictions(log)[27:30]
    )


def test_journal_is_synced_without_blocking_frames(tmp_path, monkeypatch):
    disk_is_ready, synced = threading.Event(), {}

    def slow_sync(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").resolve()
        size = path.stat().st_size
        assert disk_is_ready.wait(30)
        synced[path] = size

    with open_store(tmp_path) as live, monkeypatch.context() as patch:
        patch.setattr(os, "fsync", slow_sync)
        for first in range(0, 30, 10):
            live.add_log(simulate_rig_log().rows(slice(first, first + 10)))
            live.store.run_maintenance()
        assert not synced and live.store.sync.durable_serial < 1
        disk_is_ready.set()
        (segment,) = journal.list_segments(tmp_path)
        wait_until(lambda: live.store.run_maintenance() or synced.get(segment) == segment.stat().st_size)
        wait_until(lambda: {segment.parent, tmp_path} < synced.keys())


def test_failed_sync_is_counted_and_is_not_durable(tmp_path, monkeypatch):
    def raise_io_error(_):
        raise OSError(errno.EIO, "Input/output error")

    with open_store(tmp_path) as live, monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_io_error)
        live.add_log(simulate_rig_log())
        wait_until(lambda: live.store.run_maintenance() or live.get_metric("storage_errors_total", part="journal"))
        patch.undo()
        live.store.sync.sync_now()
        assert live.store.sync.durable_serial < live.store.journal.serial


def test_new_columns_and_classes_go_into_same_archive(tmp_path):
    log, model = simulate_rig_log(), make_generic_model()
    with open_store(tmp_path) as live:
        live.add_log(log.rows(slice(10)))
        live.fleet.change_pipeline(make_pipeline(model))
        live.store.change_model()
        live.add_log(SensorLog("mast", log.time[:5], log.values[:5, :2] * 0 + 0.5, model.columns))
    table = read_archive(tmp_path)
    assert table["frame_state"].to_pylist() == [None] * 10 + [0.5] * 5
    assert (table["p_storm"].null_count, table["hookload_kn"].null_count) == (10, 5)


def test_files_are_deleted_only_with_retention(tmp_path):
    for rig in ("old", "new"):
        with open_store(tmp_path) as live:
            live.add_log(replace(simulate_rig_log(), rig=rig).rows(slice(3)))
    os.utime(min(tmp_path.glob("*.parquet")), (0, 0))
    for settings, rigs in (({}, ["old", "new"]), ({"keep_days": 30}, ["new"])):
        with open_store(tmp_path, **settings):
            assert read_archive(tmp_path)["rig"].unique().to_pylist() == rigs


def test_only_checkpoint_is_kept_without_archive(tmp_path):
    with open_store(tmp_path, archive=False) as first:
        first.add_log(simulate_rig_log())
    with open_store(tmp_path, archive=False) as second:
        assert dump_state(second.fleet) == dump_state(first.fleet)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == [checkpoint.NAME]
