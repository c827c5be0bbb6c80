"""Small scripted logs whose correct activities are known."""

import numpy as np

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import ACTIVITIES, STATES, append_unknown
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.filters.drilling.kpis.connections import CONNECTIONS
from rigstate.filters.drilling.kpis.stage import KpiStage
from rigstate.filters.drilling.kpis.stands import STANDS
from rigstate.filters.sensor_log import SensorLog
from rigstate.filters.stages import run_stages


class Script:
    """A sequence of operations, with every channel interpolated linearly through each."""

    def __init__(self, depth=2000.0, block_weight=300.0, string_weight=700.0):
        self.block_weight, self.string_weight = block_weight, string_weight
        self.values = dict.fromkeys(CHANNELS, 0.0) | {
            "bit_depth_m": depth,
            "hole_depth_m": depth,
            "block_position_m": 30,
        }
        self.values["hookload_kn"] = block_weight + string_weight
        self.knots, self.marks = [(0.0, self.values)], {}

    def _advance(self, seconds, **changes):
        self.values = self.values | changes
        self.values["hole_depth_m"] = max(self.values["hole_depth_m"], self.values["bit_depth_m"])
        self.knots.append((self.knots[-1][0] + seconds, self.values))
        return self

    def _set_machinery(self, pumps, rpm, weight):
        return self._advance(
            5,
            flow_in_lpm=2500.0 * pumps,
            standpipe_pressure_kpa=18_000.0 * pumps,
            rotary_speed_rpm=rpm,
            torque_knm=rpm / 10,
            weight_on_bit_kn=weight,
            hookload_kn=self.block_weight + self.string_weight - weight,
        )

    def _move(self, metres, seconds):
        bit, block = self.values["bit_depth_m"] + metres, self.values["block_position_m"] - metres
        return self._advance(seconds, bit_depth_m=bit, block_position_m=block)

    def stretch(self, overpull_kn, seconds, pumps=1):
        """Pull on a stuck string, or set down on it, to `overpull_kn` over its weight. It stretches 1 m in 250 kN."""
        hookload_kn = self.block_weight + self.string_weight + overpull_kn
        metres = (hookload_kn - self.values["hookload_kn"]) / 250
        bit, block = self.values["bit_depth_m"] - metres, self.values["block_position_m"] + metres
        self._advance(5, flow_in_lpm=2500.0 * pumps, standpipe_pressure_kpa=18_000.0 * pumps, rotary_speed_rpm=0.0)
        return self._advance(30, hookload_kn=hookload_kn, bit_depth_m=bit, block_position_m=block)._advance(seconds)

    def mark(self, name):
        self.marks[name] = self.knots[-1][0]
        return self

    def drill(self, metres=28.0, rop_m_per_h=30.0, rpm=120.0):
        return self._set_machinery(1, rpm, 80.0)._move(metres, 3600 * metres / rop_m_per_h)

    def hoist(self, metres, seconds=30.0, pumps=0, rpm=0.0):
        return self._set_machinery(pumps, rpm, 0.0)._move(-metres, seconds)

    def slips(self, block_travel, seconds):
        self._set_machinery(0, 0.0, 0.0)._advance(5, hookload_kn=self.block_weight)._advance(seconds / 3)
        self._advance(seconds / 3, block_position_m=self.values["block_position_m"] + block_travel)._advance(
            seconds / 3
        )
        return self._set_machinery(0, 0.0, 0.0)

    def connect(self, name="connection"):
        return self.hoist(2).mark(name).slips(28, 300).hoist(-2, pumps=1)

    def trip(self, stands):
        """Out of the hole, or for a negative count into it."""
        for _ in range(abs(stands)):
            self.hoist(np.sign(stands) * 28, 60).slips(-np.sign(stands) * 28, 90)
        return self

    def log(self, period=5.0):
        times, rows = zip(*self.knots, strict=True)
        time = np.arange(0, times[-1], period)
        values = np.column_stack([np.interp(time, times, [row[name] for row in rows]) for name in CHANNELS])
        return SensorLog("rig", time, values)


def script_full_day(**rig):
    script = Script(**rig).drill().connect("first").drill().connect("second").mark("drilling").drill()
    return script.mark("out").trip(12).mark("waiting").slips(0, 2400).mark("in").trip(-12).drill(5)


def compute_kpis(log, live=False):
    """Return the connections, stands and totals of `log`."""
    results = run_stages([KpiStage()], log, classify(load_model(), log, live))
    return results.events[CONNECTIONS], results.events[STANDS], results.states["kpis"]["totals"][0]


def classify_to_names(log, live=True):
    """Each frame's activity and state, by name."""
    predictions = classify(load_model(), log, live)
    return np.array(append_unknown(ACTIVITIES))[predictions.activity], np.array(append_unknown(STATES))[
        predictions.state
    ]


def select_period(log, start, end):
    return (log.time >= start) & (log.time < end)
