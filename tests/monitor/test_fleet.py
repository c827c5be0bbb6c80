from dataclasses import replace

import numpy as np

from rigstate.api.model_files import load_model
from rigstate.filters.drilling.kpis.connections import CONNECTIONS
from rigstate.monitor.fleet import EVICTION_TIMEOUT_S
from tests.support.daemon_clients import compute_expected_predictions, make_generic_model, simulate_rig_log
from tests.support.fleets import NOW, dump_state, make_fleet, make_frames, make_pipeline

LOG = simulate_rig_log()


def send_one_frame_each(fleet, names, now=NOW):
    for name in names:
        fleet.update(make_frames(replace(LOG, rig=name).rows(slice(1))), now)


def test_eviction_from_a_full_fleet_leaves_an_established_rig_unchanged():
    fleet = make_fleet(max_rigs=20)
    send_one_frame_each(fleet, ["early"])
    fleet.update(make_frames(LOG.rows(slice(500))), NOW)
    send_one_frame_each(fleet, map(str, range(18)))
    assert [fleet.evict_rigs(NOW + silence_s, stale_after=90) for silence_s in (10, 100)] == [0, 19]

    send_one_frame_each(fleet, ["new"], NOW + 100)
    predictions = fleet.update(make_frames(LOG.rows(slice(500, None))), NOW + 100).predictions
    with fleet.open_view() as view:
        assert (view.rigs, view.tables["clocks"]["frames"].tolist()) == (["A", "new"], [len(LOG), 1])
    assert predictions.probabilities.tolist() == [row[-1] for row in compute_expected_predictions(LOG)[500:]]


def test_rig_is_evicted_only_after_the_timeout():
    fleet = make_fleet()
    send_one_frame_each(fleet, ["A"])
    assert [fleet.evict_rigs(NOW + EVICTION_TIMEOUT_S + offset_s, 90) for offset_s in (-1, 1)] == [0, 1]


def test_eviction_waits_for_an_open_view():
    fleet = make_fleet()
    send_one_frame_each(fleet, ["A"])
    with fleet.open_view():
        assert fleet.evict_rigs(NOW + 2 * EVICTION_TIMEOUT_S, 90) == 0
    assert fleet.evict_rigs(NOW + 2 * EVICTION_TIMEOUT_S, 90) == 1


def test_new_rig_model_resets_only_the_filter():
    fleet, model = make_fleet(), load_model()
    fleet.update(make_frames(LOG), NOW)
    before = dump_state(fleet)
    fleet.change_pipeline(make_pipeline(replace(model, live=model.live._replace(noise=model.live.noise * 2))))
    assert {name for name, content in dump_state(fleet).items() if content != before[name]} == {"filter", "decision"}


def test_model_with_other_classes_keeps_frame_counts():
    fleet = make_fleet()
    fleet.update(make_frames(LOG), NOW)
    fleet.change_pipeline(make_pipeline(make_generic_model()))
    with fleet.open_view() as view:
        assert view.tables["activities"]["storm"]["seconds"].tolist() == [0]
        assert view.tables["clocks"]["frames"].tolist() == [len(LOG)]


def test_events_carry_the_rig_name_and_frame_times():
    events = make_fleet().update(make_frames(LOG), NOW).events
    connections = [row for event_type, row in events if event_type is CONNECTIONS]
    assert {row["rig"] for row in connections} == {"A"}
    assert np.isin([row["slips_set"].timestamp() for row in connections], LOG.time).all()


def test_event_open_across_clock_change_keeps_its_start():
    fleet = make_fleet()
    before = fleet.update(make_frames(LOG.rows(slice(1000))), NOW).events
    after = fleet.update(make_frames(replace(LOG, time=LOG.time - 3600).rows(slice(1000, None))), NOW).events
    starts_before, starts_after = (
        [row["start"] for kind, row in rows if kind.topic == "confirmed"] for rows in (before, after)
    )
    assert starts_after[0] >= starts_before[-1]
