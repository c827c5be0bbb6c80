"""Casing is told from drill pipe by its joints or by its weight."""

import numpy as np
import pytest

from rigstate.filters.drilling import channels
from rigstate.filters.drilling.operations import OPERATIONS
from tests.support.crew_reports import compute_time_log
from tests.support.operation_scripts import OperationScript


def script_surface_rig(stand_m=28.5):
    """A rig that has drilled with stands of `stand_m`, and is now out of the hole."""
    return OperationScript(1500).drill(5, stand_m).trip(0, stand_m).wait(4 * 3600)


@pytest.mark.parametrize("period_s", [5, 60])
@pytest.mark.parametrize(
    ("joint_m", "weight_kn_per_m"),
    [(12.2, 0.25), (13.2, 0.25), (36.6, 0.7)],
    ids=["light-joints", "long-joints", "heavy-stands"],
)
def test_whole_casing_run_is_one_entry(joint_m, weight_kn_per_m, period_s):
    time_log = script_surface_rig().run_casing(1500, joint_m, weight_kn_per_m).compute_time_log(period_s)
    (entry,) = time_log[time_log["operation"] == OPERATIONS.index("running_casing")]
    assert entry["start_bit_depth_m"] < 75
    assert entry["end_bit_depth_m"] == 1500
    assert OPERATIONS.index("tripping_in") not in time_log["operation"]


@pytest.mark.parametrize(
    ("stand_m", "joint_m"),
    [(28.5, 28.5), (28.5, 9.5), (40.5, 13.5), (12.5, 12.5)],
    ids=["stands", "range-2-singles", "range-3-singles", "singles-rig"],
)
def test_drill_pipe_is_not_casing(stand_m, joint_m):
    assert script_surface_rig(stand_m).trip(1500, joint_m).list_operations()[-1] == "tripping_in"


def test_hookload_spike_does_not_make_pipe_casing():
    log, predictions = OperationScript(0, 2000).trip(1500).sample()
    log.values[np.searchsorted(predictions.bit_depth_m, 870), channels.HOOKLOAD] = 50_000
    assert OPERATIONS[compute_time_log(log, predictions)["operation"][-1]] == "tripping_in"


def test_trip_after_casing_is_not_casing():
    assert script_surface_rig().run_casing(1500).trip(1500).list_operations()[-1] == "tripping_in"
