"""Work off bottom that resembles drilling, a connection or a trip."""

import numpy as np
import pytest

from rigstate.filters.drilling.channels import BIT_DEPTH, HOLE_DEPTH
from rigstate.replay.readers import read_logs
from tests.support.scripted_rigs import Script, classify_to_names, compute_kpis, select_period

both_modes = pytest.mark.parametrize("live", [True, False])


def count_changes(names):
    return np.count_nonzero(names[1:] != names[:-1])


def test_resting_on_bottom_before_slips_is_not_drilling_live():
    script = Script()
    for _ in range(3):
        script.drill().hoist(18, 300, pumps=1, rpm=60).hoist(-18, 300, pumps=1).mark("resting").hoist(0, 60, pumps=1)
        script.slips(28, 240)
    log = script.drill(5).log()
    assert "drilling" not in classify_to_names(log)[0][select_period(log, *script.marks["resting"] + np.r_[-60, 60])]
    assert compute_kpis(log, live=True)[0]["weight_to_weight_s"] == pytest.approx([930] * 3, abs=20)


@pytest.mark.parametrize("period", [1, 10, 60])
@pytest.mark.parametrize("speed_m_per_h", [-20, 6, 20, 45])
def test_slow_reaming_is_reaming_until_it_stops(speed_m_per_h, period):
    script = Script().drill(1).trip(3).mark("start").hoist(-speed_m_per_h / 2, 1800, pumps=1, rpm=80).mark("stop")
    log = script.hoist(0, 1200, pumps=1, rpm=80).log(period)
    state = classify_to_names(log)[1]
    assert set(state[select_period(log, script.marks["start"] + 420, script.marks["stop"])]) == {"reaming"}
    assert set(state[log.time > script.marks["stop"] + 420]) == {"circulating"}


def test_bit_depth_noise_is_not_reaming():
    log = Script().drill(1).hoist(5, pumps=1).hoist(0, 3600, pumps=1, rpm=80).log()
    log.values[:, BIT_DEPTH] += np.random.default_rng(0).normal(0, 0.03, len(log))
    assert set(classify_to_names(log)[1][log.time > 600]) == {"circulating"}


@both_modes
@pytest.mark.parametrize("pumps", [0, 1])
def test_run_in_with_long_pauses_is_one_trip(pumps, live):
    rng, script = np.random.default_rng(0), Script().drill(1).trip(30).slips(0, 3000)
    for stand in range(20):
        script.mark(stand).hoist(-28, rng.uniform(60, 200), pumps).slips(28, rng.uniform(600, 1200))
    log = script.log()
    assert set(classify_to_names(log, live)[0][select_period(log, script.marks[5], script.marks[19])]) == {
        "tripping_in"
    }


@both_modes
def test_hours_of_reaming_down_are_not_a_trip(live):
    rng, script = np.random.default_rng(0), Script().drill(1).trip(30).slips(0, 3000)
    for stand in range(20):
        script.mark(stand).hoist(-28, 28 * 3600 / rng.uniform(25, 200), pumps=1, rpm=80)
        if stand % 2:
            script.hoist(25, 200, pumps=1, rpm=80).hoist(-25, 200, pumps=1, rpm=80)
        script.slips(28, rng.uniform(200, 500))
    log = script.log()
    assert set(classify_to_names(log, live)[0][log.time > script.marks[1]]) == {"other"}


def test_slips_on_wiper_trip_are_not_connections():
    script = Script().drill().connect().drill(14).mark("wiper").hoist(14).slips(-28, 300).trip(5).trip(-5)
    log = script.slips(28, 300).hoist(-14, pumps=1).drill(10).log()
    activity = classify_to_names(log, live=False)[0]
    assert count_changes(activity == "connection") == 2 * len(compute_kpis(log)[0]) == 2


@both_modes
def test_idle_rig_with_zero_depths_is_not_tripping(live):
    log = Script(depth=0).hoist(0, 1200).log()
    log.values[log.time > 500, HOLE_DEPTH] = 2800
    assert set(classify_to_names(log, live)[0]) == {"other"}


@both_modes
@pytest.mark.parametrize("pumps", [0, 1])
def test_working_stuck_string_is_neither_drilling_nor_in_slips(pumps, live):
    script = Script().drill().connect().drill().hoist(4, 60, pumps=1).hoist(-3, 60, pumps=1).mark("stuck")
    for set_down_kn in (400, 500, 600, 650):
        script.stretch(1200, 300, pumps).stretch(-set_down_kn, 200, pumps)
    log = script.stretch(0, 0).hoist(6, 60, pumps=1).hoist(0, 900, pumps=1, rpm=80).mark("free").slips(0, 300).log()
    activity, state = classify_to_names(log, live)
    is_stuck = select_period(log, script.marks["stuck"], script.marks["free"])
    assert set(activity[is_stuck]) == {"other"}
    assert "in_slips" not in state[is_stuck]
    assert set(state[select_period(log, script.marks["free"] + 60, script.marks["free"] + 280)]) == {"in_slips"}


@both_modes
def test_real_stuck_pipe_is_neither_drilling_nor_in_slips(real_data, live):
    (log,) = read_logs(real_data / "sections" / "F-1A_8in.parquet")
    stuck_time = np.datetime64("2013-08-22T20:02", "s").astype(float)
    log = log.rows(slice(np.searchsorted(log.time, stuck_time + 2.5 * 3600)))
    activity, state = (names[log.time > stuck_time] for names in classify_to_names(log, live))
    assert set(activity) == {"other"}
    assert "in_slips" not in state
