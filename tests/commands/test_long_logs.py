"""A log that spills to a temporary file gives the same bytes as one kept in memory."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from rigstate.core.mapped_arrays import is_file_backed
from rigstate.replay.exports import TABLES
from rigstate.replay.readers import read_logs
from rigstate.replay.tables import write_table
from tests.support.replay_command import run_replay, simulate_table
from tests.support.spilling import spill_early


def shuffle_with_repeats(table):
    return table.take(np.random.default_rng(0).permutation(np.r_[: len(table), 100:400]))


def convert_to_feet_without_torque(table):
    feet = pc.divide(table["bit_depth_m"], 0.3048)
    return table.drop(["torque_knm", "bit_depth_m"]).append_column("Bit Depth (ft)", feet)


def interleave_two_rigs(_):
    return pa.concat_tables([simulate_table(0, rig="A"), simulate_table(1, rig="B")]).sort_by("time")


@pytest.mark.parametrize(
    ("transform", "options"),
    [
        (lambda table: table, ["--live"]),
        (lambda table: table, []),
        (lambda table: table[::-1], ["--live", "--from", "2026-03-01T07:00", "--to", "2026-03-01T08:30"]),
        (shuffle_with_repeats, ["--live"]),
        (convert_to_feet_without_torque, ["--live"]),
        (interleave_two_rigs, ["--live"]),
    ],
)
def test_spilling_changes_no_output(tmp_path, monkeypatch, transform, options):
    log = tmp_path / "well.csv"
    write_table(log, transform(simulate_table(0, hours=6)))

    def collect_outputs(cache_name):
        monkeypatch.setattr(
            "rigstate.replay.result_cache.get_result_directory", lambda: tmp_path / cache_name
        )  # so that no rig is skipped
        files = {f"--{name.replace('_', '-')}": tmp_path / f"{name}.csv" for name in ("out", *TABLES)}
        files |= {"--report": tmp_path / "report.html", "--morning-report": tmp_path / "morning.html"}
        result = run_replay(log, *options, *(word for pair in files.items() for word in pair))
        assert result.exit_code == 0
        return [result.output, *(file.read_bytes() for file in files.values())]

    expected = collect_outputs("in_memory")
    spill_early(monkeypatch)
    assert all(is_file_backed(each.values) for each in read_logs(log))
    assert collect_outputs("spilled") == expected
