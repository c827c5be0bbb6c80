"""Random days scripted independently of the simulator, to detect a model that overfits it."""

from dataclasses import replace

import numpy as np
import pytest

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import ACTIVITIES
from rigstate.filters.drilling.channels import BIT_DEPTH, FLOW, HOLE_DEPTH, HOOKLOAD, WEIGHT_ON_BIT
from rigstate.learners.drilling import drop_channel
from rigstate.learners.scoring import compute_score
from rigstate.replay.simulator.labelling import label_activities
from tests.support.scripted_rigs import Script


def make_random_day(seed):
    rng = np.random.default_rng(seed)

    def draw_log_uniform(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    depth, stand, rpm = draw_log_uniform(300, 5000), rng.choice([9.5, 12, 19, 28, 40]), rng.choice([0, 60, 150])
    speed, connection_s, stroke_s, lift = (
        draw_log_uniform(3, 120),
        draw_log_uniform(80, 900),
        draw_log_uniform(1, 10) * stand,
        draw_log_uniform(0.5, 20),
    )
    script = Script(depth, rng.uniform(0, 700), 100 + 0.2 * depth)
    script.values["block_position_m"] = stand + rng.uniform(0, 10)
    while script.knots[-1][0] < 12 * 3600:
        for _ in range(rng.integers(1, 6)):
            script.drill(stand, speed, rpm).hoist(lift, 60, pumps=1).slips(stand, connection_s).hoist(-lift, 90, 1)
        script.drill(stand, speed, rpm).hoist(2, 20, pumps=1).hoist(0, draw_log_uniform(1, 7000), rng.integers(2))
        stands = int(min(draw_log_uniform(100, 3000), depth - 20) / stand)
        for distance_m in (stand, -stand):
            is_pumping = rng.random() < 0.3
            for _ in range(stands):
                script.hoist(distance_m, stroke_s, is_pumping, is_pumping * rpm).slips(
                    -distance_m, stroke_s * rng.uniform(0.8, 1.5)
                )
            script.hoist(0, draw_log_uniform(30, 5000), rng.integers(2))
        script.slips(stand, 40).hoist(-2, 40, pumps=1)  # too brief for a connection, which cannot follow a trip

    log = script.log(rng.choice([5.0, 10.0]))
    bit, hole, flow, load, weight = log.values.T[[BIT_DEPTH, HOLE_DEPTH, FLOW, HOOKLOAD, WEIGHT_ON_BIT]]
    in_slips = load < script.block_weight + 0.45 * script.string_weight
    return replace(log, labels=label_activities(log.time, bit, hole, flow > 50, in_slips, weight > 10))


@pytest.mark.parametrize(("live", "min_f1"), [(True, 0.8), (False, 0.96)])
@pytest.mark.parametrize("missing_channel", ["torque_knm", "bit_depth_m", "hole_depth_m", "block_position_m"])
def test_drilling_connections_and_trips_are_classified(missing_channel, live, min_f1):
    model, logs = load_model(), [drop_channel(make_random_day(seed), missing_channel) for seed in range(20)]
    result = compute_score([(log.time, log.labels, classify(model, log, live).activity) for log in logs], ACTIVITIES)
    assert min(f1 for activity, f1 in result.f1.items() if activity != "other") > min_f1
