import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from rigstate.monitor.storage import archive, journal, table
from rigstate.monitor.storage.rig_frames import read_rig_frames
from rigstate.replay.readers import read_logs
from tests.support.fleets import NOW, decode_messages, make_fleet

NOON = datetime(2026, 3, 2, 12, 30, tzinfo=UTC)


def add_segment(directory, stamp, *frames, fleet=None):
    fleet = make_fleet() if fleet is None else fleet
    update = fleet.update(decode_messages(fleet, [(b"frame/A/", json.dumps(f).encode()) for f in frames]), NOW)
    writer = journal.Journal(
        directory, journal.Header(fleet.pipeline.input_columns, fleet.pipeline.classifier.model.classes), 0
    )
    writer.add(update.received, update.predictions, NOW, update.is_late)
    writer.flush()
    writer.seal()
    (path,) = directory.glob("_journal/00*")
    return path.rename(path.with_name(f"0-{stamp}00.000000Z.journal"))


def add_file(directory, stamp, *frames, fleet=None):
    assert archive.add_segments(directory, [add_segment(directory, stamp, *frames, fleet=fleet)]) == []


def test_columns_added_later_are_readable_by_pandas_and_replay(tmp_path):
    extras = {f"sensor {number}": number + 0.5 for number in range(60)}
    add_file(tmp_path, "20260301T1000", {"time": 1e9, "hookload_kn": 800})
    add_file(tmp_path, "20260301T1001", {"time": 1e9 + 5, "hookload_kn": 801, "activity": 2, "well": "F-1", **extras})
    actual = pd.read_parquet(tmp_path)
    assert actual.iloc[1][list(extras)].to_dict() == extras and actual["sensor 0"].isna().tolist() == [True, False]
    assert actual["frame_activity"][1] == 2 and actual["activity"][1] == "unknown"
    assert actual["time"][1] == pd.Timestamp(1e9 + 5, unit="s", tz="UTC")
    (log,) = read_logs(tmp_path)
    assert (log.rig, log.select(("hookload_kn",)).ravel().tolist()) == ("A", [800, 801])


@pytest.mark.parametrize(
    "key", ["", "\0", "a.b", "__filename", "Time", "timestamp", "date", "Rig", "well", "HKLD", "x" * 129]
)
def test_no_key_makes_archive_unreadable(tmp_path, key):
    add_file(tmp_path, "20260301T1000", *({"time": 1e9 + 5 * step, "hookload_kn": 800, key: 7} for step in range(2)))
    assert len(pd.read_parquet(tmp_path)) == 2
    (log,) = read_logs(tmp_path)
    assert (log.rig, log.time[1], log.select(("hookload_kn",))[1, 0]) == ("A", 1e9 + 5, 800)


def test_keys_beyond_column_limit_are_stored_as_json(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_COLUMNS", 23)
    add_file(tmp_path, "20260301T1000", {"time": 5, "a": 1, "b": 2}, {"time": 10, "a": 3, "c": 4})
    actual = pq.read_table(tmp_path)
    assert actual["a"].to_pylist() == [1, 3]
    assert list(map(json.loads, actual[table.OVERFLOW].to_pylist())) == [{"b": 2}, {"c": 4}]


def make_rows(*seconds, hookload_kn=800.0):
    return [{"time": 1e9 + second, "hookload_kn": hookload_kn + second} for second in seconds]


def test_late_frames_are_archived_once_in_any_order(tmp_path):
    fleet = make_fleet()
    add_file(tmp_path, "20260301T1000", *make_rows(10, 30, 20, 10, 20), fleet=fleet)
    add_file(tmp_path, "20260301T1001", *make_rows(20, 10, hookload_kn=800.01), fleet=fleet)
    add_file(tmp_path, "20260301T1002", *make_rows(25, 0, 20, 40, 30), fleet=fleet)
    assert (pd.read_parquet(tmp_path)["hookload_kn"] - 800).tolist() == [10, 30, 20, 25, 0, 40]


def test_late_frame_with_other_values_is_not_a_duplicate(tmp_path):
    add_file(tmp_path, "20260301T1000", *make_rows(0, 10), *make_rows(0, hookload_kn=900))
    assert pd.read_parquet(tmp_path)["hookload_kn"].tolist() == [800, 810, 900]


def test_late_frame_that_adds_channels_is_archived_and_read(tmp_path):
    live_rows = make_rows(0, 10)
    add_file(tmp_path, "20260301T1000", *live_rows, live_rows[0] | {"torque_knm": 9}, {"time": 1e9, "torque_knm": 9})
    assert len(pq.read_table(tmp_path)) == 3
    columns = "hookload_kn", "torque_knm"
    for log in (*read_logs(tmp_path), read_rig_frames(tmp_path, "A", 0, 2e9, columns, ["other"])):
        assert len(log) == 2 and log.select(columns)[0].tolist() == [800, 9]


def test_late_frames_survive_archiving_their_segment_twice(tmp_path):
    path = add_segment(tmp_path, "20260301T1000", *make_rows(10, 0))
    content = path.read_bytes()
    for _ in range(2):
        path.write_bytes(content)
        archive.add_segments(tmp_path, [path])
    assert len(pq.read_table(tmp_path)) == 2


STAMPS = ("20260301T1000", "20260301T2300", "20260302T1000", "20260302T1001", "20260302T1200", "20260302T1201")


def test_past_days_and_hours_are_merged_into_one_file_each(tmp_path):
    for number, stamp in enumerate(STAMPS):
        add_file(tmp_path, stamp, {"time": number, f"pit {number}": 1})
    before = pq.read_table(tmp_path)
    archive.merge_past_files(tmp_path, NOON)
    assert sorted(path.name[:13] for path in tmp_path.glob("2*.parquet")) == [STAMPS[n] for n in (0, 2, 4, 5)]
    assert pq.read_table(tmp_path).equals(before)


def test_files_are_not_merged_across_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MERGED_SOURCE_BYTES", 10_000)
    for hour, count in enumerate((1, 1, 3000, 1, 1)):
        frames = ({"time": 3600 * hour + second, "hookload_kn": second**0.5} for second in range(count))
        add_file(tmp_path, f"20260301T0{hour}00", *frames)
    before = pq.read_table(tmp_path)
    archive.merge_past_files(tmp_path, NOON)
    assert pq.read_table(tmp_path).equals(before) and len(list(tmp_path.glob("*.parquet"))) == 3


@pytest.mark.parametrize("crash_at", range(9))
def test_crash_at_any_step_loses_and_duplicates_no_row(tmp_path, monkeypatch, crash_at):
    live, crashed, steps = tmp_path / "live", tmp_path / "crashed", iter(range(99))
    for number, stamp in enumerate(STAMPS[:2]):
        add_segment(live, stamp, {"time": number})

    def wrap_step(step):
        def copy_first(*arguments, **options):
            if next(steps) == crash_at:
                shutil.copytree(live, crashed)
            return step(*arguments, **options)

        return copy_first

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", wrap_step(Path.replace))
        patch.setattr(Path, "unlink", wrap_step(Path.unlink))
        archive.add_segments(live, journal.list_segments(live))
        archive.merge_past_files(live, NOON)
    assert all(len(pq.read_table(path)) == 1 for path in crashed.glob("*.parquet"))
    archive.add_segments(crashed, journal.list_segments(crashed))
    assert [timestamp.timestamp() for timestamp in pq.read_table(crashed)["time"].to_pylist()] == [0, 1]
