from datetime import time
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from rigstate.filters.drilling.activities import CIRCULATING, IN_SLIPS, ROTARY_DRILLING, TRIPPING_IN, UNKNOWN
from rigstate.filters.drilling.channels import HOOKLOAD
from rigstate.filters.drilling.operations import OPERATIONS
from rigstate.filters.drilling.tours import Calendar
from rigstate.replay.analysis import TimeWindow
from rigstate.replay.figures import compare_sections
from rigstate.replay.merge import merge_by_rig
from rigstate.replay.tracks import downsample_tracks
from tests.support.operation_scripts import script_two_sections
from tests.support.scripted_analyses import analyze_operations
from tests.support.scripted_predictions import START, analyze_script, connect, drill, gap, stand, work

SECONDS_TO_MIDNIGHT = 6400
SHIFT = [drill(1000, 10), *connect(50, 200, 70)] * 10 + [drill(1000, 10), work(10)]


def test_time_and_footage_are_split_at_the_change_of_tour():
    script = [drill(SECONDS_TO_MIDNIGHT + 3600, 100), (600, UNKNOWN, UNKNOWN, 0), gap(1800), work(600)]
    analysis = analyze_script(script)
    assert analysis.tour_seconds.tolist() == [[6400, 0, 0, 0, 0, 0, 0], [3600, 0, 0, 0, 600, 600, 1800]]
    assert analysis.tours.totals["drilled_m"] == pytest.approx([64, 36])
    assert analysis.seconds.tolist() == [10000, 0, 0, 0, 600, 600, 1800]


def test_machine_states_and_operations_are_totalled():
    analysis = analyze_script(SHIFT)
    states = analysis.tours.state_seconds.sum(axis=0)
    assert states[[ROTARY_DRILLING, IN_SLIPS, CIRCULATING]].tolist() == [11000, 2000, 1210]
    assert analysis.tour_operation_seconds[:, OPERATIONS.index("drilling")] == pytest.approx([6400, 7810], abs=10)


def test_tours_follow_the_zone_and_the_tour_start():
    calendar = Calendar(ZoneInfo("Asia/Kolkata"), time(4, 0))  # the log starts at 03:43:20
    assert analyze_script([drill(7200)], calendar=calendar).tours.seconds[:, 0].tolist() == [1000, 6200]


def test_two_windows_partition_the_log_and_cut_no_connection():
    whole, edge = analyze_script(SHIFT), START + 1100
    before, after = (analyze_script(SHIFT, window=window) for window in (TimeWindow(end=edge), TimeWindow(edge)))
    assert before.events.connections.tolist() == whole.events.connections[:1].tolist()
    assert after.events.connections.tolist() == whole.events.connections[1:].tolist()
    assert (before.seconds + after.seconds).tolist() == whole.seconds.tolist()
    assert [each.tours.totals["drilled_m"].sum() for each in (before, after)] == pytest.approx([10, 100])


def test_window_cuts_a_time_log_entry_with_its_depths_and_footage():
    (entry,) = analyze_script([drill(10_000, 100)], window=TimeWindow(START + 2000, START + 7000)).events.time_log
    fields = ["duration_s", "start_bit_depth_m", "end_bit_depth_m", "end_hole_depth_m", "drilled_m"]
    assert entry[fields].tolist() == pytest.approx((5000, 1020, 1070, 1070, 50))


def test_consecutive_logs_of_a_rig_are_merged():
    analyses = [analyze_script(SHIFT, delay=15_000), analyze_script(SHIFT, "B"), analyze_script(SHIFT)]
    merged, other = merge_by_rig(analyses, Calendar())
    assert (len(merged.events.connections), len(merged.tours.start), other.rig) == (20, 2, "B")
    assert merged.tour_seconds.sum(axis=0).tolist() == merged.seconds.tolist() == [22000, 4000, 0, 0, 2420, 0, 790]
    assert merged.tours.state_seconds[:, IN_SLIPS].sum() == 4000


def test_overlapping_logs_of_a_rig_stay_apart():
    analyses = merge_by_rig([analyze_script(SHIFT), analyze_script(SHIFT, delay=100)], Calendar())
    assert [len(analysis.events.connections) for analysis in analyses] == [10, 10]
    assert "counted apart" in analyses[0].notes[0]


def test_tours_without_frames_have_no_data_within_and_between_logs():
    within = analyze_script([drill(SECONDS_TO_MIDNIGHT), gap(86400), drill(600)])
    later = analyze_script([drill(600)], delay=SECONDS_TO_MIDNIGHT + 86400)
    (between,) = merge_by_rig([analyze_script([drill(SECONDS_TO_MIDNIGHT)]), later], Calendar())
    for analysis in (within, between):
        assert analysis.tour_seconds[:, [0, -1]].tolist() == [[6400, 0], [0, 43200], [0, 43200], [600, 0]]


def test_selected_day_has_24_hours_wherever_the_frames_fall():
    midnight = START + SECONDS_TO_MIDNIGHT
    analysis = analyze_script([drill(100_000)], delay=3, window=TimeWindow(midnight, midnight + 86400))
    assert analysis.tour_seconds.sum(axis=1).tolist() == [43200, 43200]


def test_trip_travel_excludes_a_depth_correction():
    *_, (seconds, activity, state, _) = stand(-28)
    trip = [*stand(-28) * 2, (10, activity, state, 500), *stand(-28)]
    (record,) = analyze_script([work(600), *trip, work(600)]).events.trips
    assert record[["from_depth_m", "to_depth_m", "travel_m", "moving_s"]].tolist() == (1000, 1416, 84, 3 * seconds + 10)


def test_casing_joints_are_not_stands_or_trips():
    events = analyze_operations(script_two_sections()).events
    stands_in = events.stands[events.stands["activity"] == TRIPPING_IN]
    assert len(stands_in) >= 44 and np.count_nonzero(stands_in["length_m"] < 13) <= 1  # 107 joints were run
    assert np.count_nonzero(events.trips["activity"] == TRIPPING_IN) == 1


def test_each_section_has_its_own_footage_and_connections():
    sections = compare_sections(analyze_operations(script_two_sections()))
    assert sections["drilled_m"] == pytest.approx([4 * 28.5, 5 * 28.5], abs=0.5)
    assert sections["on_bottom_m_per_h"] == pytest.approx([30, 30], abs=0.2)
    assert sections["connections"].tolist() == [3, 3]


def test_downsampling_keeps_every_time_in_slips_and_makes_no_gap():
    tracks = downsample_tracks(analyze_script(SHIFT, step=1).tracks, 60)
    assert len(tracks.time) <= 60 and np.diff(tracks.time).max() <= tracks.max_step_s
    assert np.count_nonzero(np.diff(tracks.values[:, HOOKLOAD]) < 0) == 10
