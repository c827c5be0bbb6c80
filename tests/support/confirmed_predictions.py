"""Runs a log through the daemon's pipeline, and compares what it confirms with hindsight."""

import numpy as np

from rigstate.filters.classifier import Classifier, classify
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.confirmed_activities import CONFIRMED_ACTIVITIES
from rigstate.filters.events import drop_superseded
from rigstate.filters.pipeline import Pipeline


def run_pipeline(model, log):
    pipeline = Pipeline(Classifier(model))
    rig_indices, values = np.zeros(len(log), np.int64), log.select(ALL_CHANNELS).copy()
    events = pipeline.update(pipeline.initialize(1), rig_indices, log.time.copy(), values).events
    return {event_type: drop_superseded(event_type, records) for event_type, records in events.items()}


def compute_agreement(model, logs):
    """The fraction of frames within a confirmed interval whose activity is that of hindsight."""
    matches = []
    for log in logs:
        intervals = run_pipeline(model, log)[CONFIRMED_ACTIVITIES]
        covering = intervals[np.maximum(np.searchsorted(intervals["start"], log.time, "right") - 1, 0)]
        is_confirmed = (covering["start"] <= log.time) & (log.time < covering["end"])
        assert is_confirmed.mean() > 0.8
        matches.append((covering["activity"] == classify(model, log).activity)[is_confirmed])
    return float(np.concatenate(matches).mean())
