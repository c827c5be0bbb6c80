"""Where a rig's history splits into wells and sections."""

import numpy as np
import pytest

from rigstate.filters.drilling.operations import SECTION_ORIGINS, TIME_LOG, find_sections
from tests.support.operation_scripts import OperationScript, script_two_sections


def list_sections(script):
    sections = find_sections(script.compute_time_log())
    return [(row["well"], row["section"], SECTION_ORIGINS[row["origin"]]) for row in sections]


def script_first_run():
    return OperationScript().drill(3).trip(0).wait(4 * 3600)


def test_casing_ends_section():
    assert list_sections(script_two_sections()) == [(1, 1, "start_of_data"), (1, 2, "casing")]


def test_sections_tile_time_log_and_depth():
    time_log = script_two_sections().compute_time_log()
    first, second = find_sections(time_log)
    assert (first["start"], first["end"], second["end"]) == (time_log["start"][0], second["start"], time_log["end"][-1])
    assert first[["start_hole_depth_m", "end_hole_depth_m"]].tolist() == pytest.approx((1200, 1314), abs=0.3)
    assert second[["start_hole_depth_m", "end_hole_depth_m"]].tolist() == pytest.approx((1314, 1456.5), abs=0.3)


def test_bit_trip_starts_no_section():
    assert list_sections(script_first_run().trip(2085.5).drill(2)) == [(1, 1, "start_of_data")]


def test_drilling_far_above_old_bottom_is_sidetrack():
    script = script_first_run().trip(1600).reset_depths(1600, 1600).drill(2)
    assert list_sections(script) == [(1, 1, "start_of_data"), (2, 1, "sidetrack")]
    assert find_sections(script.compute_time_log())["start_hole_depth_m"][1] == pytest.approx(1600, abs=0.3)


def test_drilling_from_surface_is_new_well():
    script = script_first_run().reset_depths(0, 40).trip(40).drill(3)
    assert list_sections(script) == [(1, 1, "start_of_data"), (2, 1, "new_well")]


def test_logs_of_two_wells_joined_without_pause_are_split():
    assert list_sections(OperationScript().drill(2).reset_depths(100, 100).drill(2))[1] == (2, 1, "new_well")


def test_drilling_out_shoe_track_is_no_sidetrack():
    script = script_first_run().run_casing(2080).trip(2030).reset_depths(2030, 2030).drill(3)
    assert list_sections(script) == [(1, 1, "start_of_data"), (1, 2, "casing")]


def test_empty_time_log_has_no_sections():
    assert len(find_sections(np.empty(0, TIME_LOG.dtype))) == 0
