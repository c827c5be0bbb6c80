"""Scripts of rig operations with their true predictions, so that the operation layer is tested without a model."""

import numpy as np

from rigstate.filters.drilling import activities, channels
from rigstate.filters.drilling.operations import OPERATIONS
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from tests.support.crew_reports import compute_time_log

START = 1_700_000_000.0
BLOCK_WEIGHT_KN = 300.0


class OperationScript:
    """Consecutive steps, in each of which the bit moves at a constant speed. Every method returns the script."""

    def __init__(self, bit_depth_m=2000.0, hole_depth_m=None):
        self.time, self.bit_depth_m, self.hole_depth_m = START, bit_depth_m, hole_depth_m or bit_depth_m
        self.weight_kn_per_m = 0.28
        self.steps = []

    def move(self, distance_m, duration_s, activity=activities.OTHER, pumps=False, rpm=0.0, in_slips=False):
        """Move the bit down by `distance_m` in `duration_s`."""
        if in_slips:
            state = activities.IN_SLIPS
        elif activity == activities.DRILLING:
            state = activities.ROTARY_DRILLING
        elif abs(distance_m) / duration_s > 0.015 and (rpm or not pumps):
            state = activities.REAMING if rpm else activities.RUNNING_IN if distance_m > 0 else activities.PULLING_OUT
        else:
            state = activities.CIRCULATING if pumps else activities.STATIC
        depths = self.bit_depth_m, self.hole_depth_m, distance_m / duration_s
        self.steps.append((self.time, duration_s, *depths, activity, state, pumps, rpm, self.weight_kn_per_m))
        self.bit_depth_m += distance_m
        self.hole_depth_m = max(self.hole_depth_m, self.bit_depth_m)
        return self.skip(duration_s)

    def skip(self, duration_s):
        """Let `duration_s` pass with no frames."""
        self.time += duration_s
        return self

    def wait(self, duration_s, activity=activities.OTHER):
        """Stay in the slips for `duration_s`."""
        return self.move(0, duration_s, activity, in_slips=True)

    def reset_depths(self, bit_depth_m, hole_depth_m):
        """Make the recorder's depths jump."""
        self.bit_depth_m, self.hole_depth_m = bit_depth_m, hole_depth_m
        return self

    def drill(self, stand_count, stand_m=28.5):
        """Drill `stand_count` stands at 30 m/h, with a connection between each two."""
        for index in range(stand_count):
            if index:
                self.move(-2, 240, pumps=True).wait(360, activities.CONNECTION).move(2, 240, pumps=True)
            self.move(stand_m, 120 * stand_m, activities.DRILLING, pumps=True, rpm=120)
        return self

    def circulate(self, stroke_count, stroke_m=28.0):
        """Clean the hole with `stroke_count` strokes of 20 minutes, up and back down."""
        for _ in range(stroke_count):
            self.move(-stroke_m, 900, pumps=True, rpm=120).move(stroke_m, 300, pumps=True, rpm=120)
        return self

    def trip(self, depth_m, stand_m=28.5, moving_s=60, slips_s=90, **options):
        """Run or pull the bit to `depth_m`, a stand at a time. `options` are those of `move`."""
        activity = activities.TRIPPING_IN if depth_m > self.bit_depth_m else activities.TRIPPING_OUT
        while abs(depth_m - self.bit_depth_m) > 0.01:
            self.move(np.clip(depth_m - self.bit_depth_m, -stand_m, stand_m), moving_s, activity, **options)
            self.wait(slips_s, activity)
        return self

    def run_casing(self, depth_m, joint_m=12.2, weight_kn_per_m=0.7):
        """Run casing from the surface to `depth_m`, cement it, and return the recorder's bit depth to zero."""
        pipe_weight_kn_per_m, self.weight_kn_per_m = self.weight_kn_per_m, weight_kn_per_m
        self.trip(depth_m, joint_m, slips_s=200).move(0, 7200, pumps=True)
        self.weight_kn_per_m = pipe_weight_kn_per_m
        return self.reset_depths(0.0, self.hole_depth_m).wait(4 * 3600)

    def sample(self, period_s=10.0):
        """Return the log and its predictions, with a frame every `period_s`."""
        columns = np.array(self.steps).T
        timestamps = np.arange(START, self.time, period_s)
        indices = np.searchsorted(columns[0], timestamps, "right") - 1
        is_recorded = timestamps < columns[0, indices] + columns[1, indices]
        timestamps = timestamps[is_recorded]
        start, _, bit, hole, speed, activity, state, pumps, rpm, weight = columns[:, indices[is_recorded]]
        bit = bit + speed * (timestamps - start)
        values = np.full((len(timestamps), len(channels.CHANNELS)), np.nan)
        values[:, channels.HOOKLOAD] = BLOCK_WEIGHT_KN + weight * bit * (state != activities.IN_SLIPS)
        values[:, channels.ROTARY_SPEED] = rpm
        values[:, channels.PRESSURE], values[:, channels.FLOW] = 18_000 * pumps, 2500 * pumps
        zeros = np.zeros(len(timestamps))
        codes = activity.astype(np.int16), state.astype(np.int8)
        predictions = Predictions(*codes, zeros[:, None], zeros, zeros.astype(np.int16), bit, np.maximum(hole, bit))
        return SensorLog("rig", timestamps, values), predictions

    def compute_time_log(self, period_s=10.0):
        """Return the time log of the script, sampled every `period_s`."""
        return compute_time_log(*self.sample(period_s))

    def list_operations(self, period_s=10.0):
        """Return the names of the entries of the time log."""
        return [OPERATIONS[code] for code in self.compute_time_log(period_s)["operation"]]


def script_two_sections():
    """Drill, trip out, run casing, and drill on with a gap in the data."""
    script = OperationScript(1200).drill(4).circulate(5).trip(0).wait(4 * 3600).run_casing(1300)
    return script.trip(1314).drill(3).skip(1800).drill(2)
