from itertools import groupby

import numpy as np
import pandas as pd
import pytest

from rigstate.filters.drilling.activities import ACTIVITIES, UNKNOWN, append_unknown
from rigstate.replay.simulator.labelling import label_activities


def label_steps(*steps):
    """Each step is (minutes, metres that the bit goes down, what else holds). The bit starts on bottom at 1,000 m."""
    seconds = [round(60 * minutes) for minutes, _, _ in steps]
    bit = 1000 + np.cumsum(np.repeat([step[1] / count for step, count in zip(steps, seconds, strict=True)], seconds))
    flags = [np.repeat([word in step[2] for step in steps], seconds) for word in ("pumps", "slips", "weight")]
    labels = label_activities(np.arange(len(bit), dtype=float), bit, np.maximum.accumulate(bit), *flags)
    return [append_unknown(ACTIVITIES)[code] for code, _ in groupby(labels)]


DRILL = (20, 10, "pumps weight")


def make_connection_steps(minutes, off_bottom=2, wait=1):
    return DRILL, (2, -off_bottom, ""), (minutes, 0, "slips"), (wait, 0, "pumps"), (2, off_bottom, "pumps"), DRILL


def test_a_connection_is_the_time_in_slips():
    assert label_steps(*make_connection_steps(5)) == ["drilling", "other", "connection", "other", "drilling"]


@pytest.mark.parametrize(
    "steps",
    [
        make_connection_steps(0.9),
        make_connection_steps(46),
        make_connection_steps(5, off_bottom=46),
        make_connection_steps(5, wait=180),
        make_connection_steps(5)[:-1],
    ],
    ids=["too short", "too long", "too far off bottom", "too long a break", "no drilling after"],
)
def test_other_time_in_slips_is_no_connection(steps):
    assert "connection" not in label_steps(*steps)


@pytest.mark.parametrize(
    ("interruption", "trips"),
    [((3, 0, "slips"), 1), ((14, 0, "slips"), 1), ((16, 0, "slips"), 2), ((1, 15, ""), 1), ((1, 30, ""), 2)],
)
def test_a_long_pause_or_a_reversal_ends_a_trip(interruption, trips):
    intervals = label_steps(DRILL, (5, -100, ""), interruption, (5, -100, ""), (5, 0, ""))
    assert intervals == ["drilling", "other", *["tripping_out", "other"] * trips]


def test_a_stand_reamed_is_no_trip():
    assert label_steps(DRILL, (5, -40, "pumps"), (5, 38, "pumps")) == ["drilling", "other"]


def test_short_strokes_before_a_trip_are_no_part_of_it():
    bit = np.concatenate([np.tile(1000 - np.abs(np.arange(-120, 120)) / 10, 10), np.linspace(988, 800, 600)])
    all_false = np.zeros(len(bit), bool)
    labels = label_activities(
        np.arange(len(bit), dtype=float), bit, np.full(len(bit), 1002), all_false, all_false, all_false
    )
    assert 2280 < np.argmax(labels == ACTIVITIES.index("tripping_out")) < 2430


def test_slow_travel_and_weight_without_new_hole_have_no_label():
    assert label_steps(DRILL, (60, -100, ""), (5, 0, "")) == ["drilling", "other", "unknown", "other"]
    assert label_steps(DRILL, (20, 0, "pumps weight"), DRILL) == ["drilling", "unknown", "drilling"]


def test_the_rules_reproduce_the_volve_labels(real_data):
    pairs = []
    for path in sorted((real_data / "volve").glob("*.parquet")):
        log = pd.read_parquet(path)
        expected = pd.Index(ACTIVITIES).get_indexer(log.pop("activity"))
        time = (log.pop("time") - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
        log = log.astype(float).ffill().bfill()
        pumping = (log.flow_in_lpm > 50) | (log.standpipe_pressure_kpa > 1500)
        in_slips = log.hookload_kn.between(400, 780)  # this rig's block weighs about 630 kN
        signals = log.bit_depth_m, log.hole_depth_m, pumping, in_slips, log.weight_on_bit_kn > np.inf
        actual = label_activities(time, *(signal.to_numpy() for signal in signals))
        pairs.append(np.column_stack([expected, actual])[expected != UNKNOWN])
    expected, actual = np.concatenate(pairs).T

    assert np.mean(expected == actual) > 0.99
    assert min(np.mean(actual[expected == code] == code) for code in range(len(ACTIVITIES))) > 0.93
