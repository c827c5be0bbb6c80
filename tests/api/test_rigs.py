import numpy as np
import pyarrow.parquet as pq
import pytest

import rigstate
from tests.support.replay_command import run_replay, simulate_table, write_logs


@pytest.mark.parametrize("live", [False, True])
def test_activities_are_what_replay_writes(tmp_path, live):
    [log] = write_logs(tmp_path, 1, hours=1)
    run_replay(log, "--out", tmp_path / "out.parquet", *["--live"] * live)
    assert rigstate.activities(log, live=live).to_pylist() == pq.read_table(tmp_path / "out.parquet").to_pylist()


def test_a_stream_answers_as_a_live_replay_does(tmp_path):
    [log] = write_logs(tmp_path, 1, hours=1)
    stream, expected = rigstate.RigStream(), rigstate.activities(log, live=True).to_pylist()
    for frame, row in zip(simulate_table(0, hours=1).to_pylist(), expected, strict=True):
        answer = stream.update(frame)
        assert (answer.activity, answer.state) == (row["activity"], row["state"])
        assert answer.probabilities["drilling"] == pytest.approx(row["p_drilling"], abs=1e-6)


@pytest.mark.parametrize("time", [None, "noon", float("nan"), "2026-03-01T11:00:00+01:00"])
def test_a_frame_with_no_time_or_a_late_one_is_refused(time):
    stream = rigstate.RigStream()
    stream.update({"time": "2026-03-01T10:00:00Z", "bit_depth_m": 100})
    with pytest.raises(rigstate.RigstateError, match="time"):
        stream.update({"time": time, "bit_depth_m": 100})


def test_absent_null_and_infinite_values_are_all_missing_and_text_is_refused():
    frame = {"time": 0, "bit_depth_m": 100, "hole_depth_m": 100, "hookload_kn": 900, "remark": "fine"}
    answers = [rigstate.RigStream().update(frame | {"flow_in_lpm": flow}) for flow in (None, float("inf"))]
    assert answers == [rigstate.RigStream().update(frame)] * 2
    with pytest.raises(rigstate.RigstateError, match="only numbers"):
        rigstate.RigStream().update(frame | {"flow_in_lpm": "high"})


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_numpy_time_is_the_instant_that_it_names(unit):
    stream = rigstate.RigStream()
    stream.update({"time": np.datetime64("2026-03-01T10:00:00", unit)})
    with pytest.raises(rigstate.RigstateError, match="not after"):
        stream.update({"time": "2026-03-01T10:00:00Z"})
    stream.update({"time": "2026-03-01T10:00:01Z"})
