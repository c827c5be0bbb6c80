"""Rebuilds the default model, as `make model` does. Only simulated rigs train it, so no data licence applies."""

from dataclasses import replace

import numpy as np

from rigstate.api.model_files import DEFAULT_MODEL, save_model
from rigstate.filters.drilling.intervals import STEP_PERIOD_S
from rigstate.filters.sensor_log import SensorLog
from rigstate.learners.drilling import fit_rig_model
from rigstate.replay.simulator import sample_rig_kind, simulate

RIG_COUNT = 400
FRAMES_PER_RIG = 4500


def simulate_training_logs(count: int = RIG_COUNT) -> list[SensorLog]:
    """Simulate the first `count` of the labelled logs that the default model is trained on."""
    return [_simulate_rig(seed) for seed in range(count)]


def _simulate_rig(seed: int) -> SensorLog:
    rng = np.random.default_rng(seed)
    kind = sample_rig_kind(rng)
    if seed % 4 == 0:  # crews that ream long and connect far off bottom are rare, and the hardest to learn
        kind = replace(kind, reaming_s=rng.uniform(300, 1800), connection_off_bottom_m=rng.uniform(8, 20))
    period = max(kind.period, STEP_PERIOD_S)
    return simulate(seed, min(FRAMES_PER_RIG * period / 3600, 24), replace(kind, period=period)).log


if __name__ == "__main__":
    save_model(fit_rig_model(simulate_training_logs()), DEFAULT_MODEL)
