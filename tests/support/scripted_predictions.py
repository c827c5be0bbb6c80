"""Scripted predictions: a list of what the rig does."""

import numpy as np

from rigstate.api.model_files import load_model
from rigstate.filters.drilling import activities as a
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.analyzer import analyze_log

START = 1_700_000_000.0  # 2023-11-14 22:13:20 UTC


def drill(seconds, metres=0.0, state=a.ROTARY_DRILLING):
    return seconds, a.DRILLING, state, metres


def slips(seconds, activity=a.CONNECTION):
    return seconds, activity, a.IN_SLIPS, 0.0


def work(seconds, metres=0.0):
    return seconds, a.OTHER, a.CIRCULATING, metres


def stand(metres, in_slips=60, moving=40):
    activity, state = (a.TRIPPING_IN, a.RUNNING_IN) if metres > 0 else (a.TRIPPING_OUT, a.PULLING_OUT)
    return [slips(in_slips, activity), (moving, activity, state, metres)]


def connect(before=50, in_slips=200, after=70):
    return [work(before, -2), slips(in_slips), work(after, 2)]


def gap(seconds):
    return seconds, None, None, 0.0


def build_predictions(script, step=10.0, depth=1000.0):
    """Times and predictions for steps of (seconds, activity, state, metres that the bit goes down)."""
    frames, now = [], START
    for seconds, activity, state, metres in script:
        if activity is not None:
            frames += [(now + t, activity, state, depth + metres * t / seconds) for t in np.arange(0, seconds, step)]
        now, depth = now + seconds, depth + metres
    time, activity, state, bit = (np.array(column) for column in zip(*frames, strict=True))
    probabilities = np.eye(len(a.ACTIVITIES))[activity]
    zeros = np.zeros(len(time))
    return time, Predictions(activity, state, probabilities, zeros, zeros.astype(int), bit, np.maximum.accumulate(bit))


def analyze_script(script, rig="A", delay=0.0, step=10.0, **options):
    time, predictions = build_predictions(script, step)
    values = np.full((len(time), 9), np.nan)
    values[:, 3] = np.where(predictions.state == a.IN_SLIPS, 300, 1200)
    return analyze_log(load_model(), SensorLog(rig, time + delay, values), predictions, **options)
