"""Analyses of scripted and simulated logs."""

import numpy as np

from rigstate.api.model_files import load_model
from rigstate.replay.analyzer import analyze_log
from rigstate.replay.job import ReplaySettings, replay_source
from rigstate.replay.simulator import SHOWCASE_FAULTS, simulate
from tests.support.scripted_predictions import connect, drill, gap, slips, stand, work

DRILLED_STAND = [drill(3280, 28), *connect(50, 200, 70)]  # an hour
DRILLING_DAY = [*DRILLED_STAND * 20, drill(600, 1), work(10), gap(3600), *stand(-28) * 10, slips(60), work(600)]


def analyze_operations(script, **options):
    """Analyze the `OperationScript` `script` with its true predictions. `options` are those of `analyze_log`."""
    log, predictions = script.sample()
    log.values[:, 0], log.values[:, 1] = predictions.bit_depth_m, predictions.hole_depth_m
    return analyze_log(load_model(), log, predictions._replace(probabilities=np.empty((len(log), 0))), **options)


def simulate_log(has_trouble=False):
    """Return three hours of a rig with fault-free sensors; with a pack-off and an overpull if it `has_trouble`."""
    return simulate(0, 3, showcase=True, faults=SHOWCASE_FAULTS if has_trouble else ()).log


def replay_log(log, **settings):
    """Return the analysis of `log`, with tracks, under the `settings` of `ReplaySettings`."""
    (analysis,) = replay_source(log, ReplaySettings(load_model(), with_tracks=True, **settings)).analyses
    return analysis
