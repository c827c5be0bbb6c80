from dataclasses import replace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import ACTIVITIES, CONNECTION, DRILLING
from rigstate.filters.drilling.channels import BLOCK_POSITION, CHANNELS, HOOKLOAD, PRESSURE
from rigstate.filters.drilling.kpis import stage as kpis
from rigstate.filters.stages import run_stages
from rigstate.monitor.metrics.exposition import render_metrics
from rigstate.monitor.metrics.rig_metrics import collect_rig_metrics
from tests.support.daemon_clients import simulate_rig_log
from tests.support.fleets import NOW, make_fleet, make_frames

LOG = simulate_rig_log(hours=8)


def scrape(log, later_s=1):
    """A function from a metric's name, and one label's, to the values by that label."""
    fleet = make_fleet()
    fleet.update(make_frames(log), NOW)
    text = b"".join(map(bytes, render_metrics(*collect_rig_metrics(fleet, NOW + later_s, 90)))).decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return lambda name, label="rig": {s.labels[label]: s.value for s in samples if s.name == f"rigstate_{name}"}


def set_channel(log, channel, rows, value):
    values = log.values.copy()
    values[rows, channel] = value
    return replace(log, values=values)


def list_raised(flags):
    return [name for name, value in flags.items() if value]


def test_each_answer_holds_until_the_next_frame_and_a_gap_is_unknown():
    log = LOG.rows(np.r_[0:1000, 1500 : len(LOG)])
    steps, activity = np.diff(log.time), classify(load_model(), log, live=True).activity[:-1]
    activity[999] = -1
    seconds = {name: steps[activity == code].sum() for code, name in (*enumerate(ACTIVITIES), (-1, "unknown"))}
    assert scrape(log)("activity_seconds_total", "activity") == pytest.approx(seconds)


def test_connections_and_stands_equal_those_of_hindsight():
    log = LOG.rows(slice(np.flatnonzero(LOG.labels == DRILLING)[-1]))
    events, metric = run_stages([kpis.KpiStage()], log, classify(load_model(), log)).events, scrape(log)
    durations = events[kpis.CONNECTIONS]["weight_to_weight_s"]
    assert metric("connections_total")["A"] == len(durations) > 0
    assert metric("connection_seconds_total", "phase")["weight_to_weight"] == pytest.approx(durations.sum())
    assert metric("last_connection_seconds", "phase")["weight_to_weight"] == pytest.approx(durations[-1])
    assert sum(metric("stands_total", "direction").values()) == len(events[kpis.STANDS]) > 0


def test_latest_value_of_each_received_channel_is_exported():
    assert scrape(LOG)("sensor_value", "channel") == dict(zip(CHANNELS, LOG.values[-1], strict=True))


def test_stale_rig_exports_no_sensor_values():
    assert scrape(LOG, later_s=91)("sensor_value", "channel") == {}


def test_a_silent_rig_turns_unknown():
    drilling = LOG.rows(slice(np.flatnonzero(LOG.labels == DRILLING)[60]))
    current, silent = scrape(drilling, later_s=89), scrape(drilling, later_s=91)
    assert list_raised(current("activity", "activity")) == ["drilling"]
    assert list_raised(silent("activity", "activity")) == list_raised(silent("state", "state")) == ["unknown"]
    assert silent("activity_probability", "activity") == {} and silent("feed_age_seconds") == {"A": 91}


def test_sound_sensors_raise_nothing():
    metric = scrape(LOG)
    assert list_raised(metric("sensor_stuck", "channel")) == list_raised(metric("sensor_missing", "channel")) == []


@pytest.mark.parametrize("channel", ["bit_depth_m", "hookload_kn", "block_position_m", "standpipe_pressure_kpa"])
def test_a_frozen_sensor_is_stuck(channel):
    index = CHANNELS.index(channel)
    frozen = set_channel(LOG, index, slice(500, None), np.nanmean(LOG.values[:, index]))
    assert list_raised(scrape(frozen)("sensor_stuck", "channel")) == [channel]


def test_an_idle_rig_has_no_stuck_sensor():
    idle = set_channel(LOG, slice(None), slice(None), [500, 2000, 10, 400, 0, 0, 0, 0, 0])
    assert list_raised(scrape(idle)("sensor_stuck", "channel")) == []


def test_a_long_wait_in_slips_is_no_stuck_bit_depth():
    in_slips = np.flatnonzero(LOG.labels == CONNECTION)[10]
    log = set_channel(LOG, slice(None), slice(in_slips, None), LOG.values[in_slips])
    log.values[in_slips::2, [BLOCK_POSITION, HOOKLOAD]] += 0.01
    assert list_raised(scrape(log)("sensor_stuck", "channel")) == []


def test_a_sensor_that_reports_seldom_is_not_missing():
    sparse = set_channel(LOG, PRESSURE, np.arange(len(LOG)) % 3 > 0, np.nan).rows(slice(3002))
    assert list_raised(scrape(sparse)("sensor_missing", "channel")) == []


def test_a_sensor_that_stops_is_missing():
    stopped = set_channel(LOG, PRESSURE, slice(-100, None), np.nan)
    assert list_raised(scrape(stopped)("sensor_missing", "channel")) == ["standpipe_pressure_kpa"]


def test_shuffled_data_are_more_surprising_over_the_hours():
    shuffled = replace(LOG, values=np.random.default_rng(0).permuted(LOG.values, axis=0))
    hours = [slice(end) for end in range(720, len(LOG) + 1, 720)]
    ordered, surprised = (
        np.mean([scrape(log.rows(rows))("predictive_log_likelihood")["A"] for rows in hours]) for log in (LOG, shuffled)
    )
    assert surprised < ordered


def test_a_name_stays_text():
    name = 'a"} 1 b\\n{æ'
    assert scrape(replace(LOG, rig=name).rows(slice(3)))("frames_total") == {name: 3}
