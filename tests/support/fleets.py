"""A fleet driven directly, with no sockets."""

import numpy as np

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import Classifier
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS
from rigstate.filters.pipeline import Pipeline
from rigstate.monitor.fleet import Fleet
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.wire import FrameBatch, FrameDecoder, make_frame_topic, make_origins

NOW = 1_800_000_000.0


def make_pipeline(model=None, **method):
    return Pipeline(Classifier(model or load_model(), **method))


def make_fleet(model=None, max_rigs=100, metrics=None, **method):
    return Fleet(make_pipeline(model, **method), max_rigs, (metrics or DaemonMetrics()).reject)


def make_frames(log):
    count, values = len(log), log.select(ALL_CHANNELS if log.columns == CHANNELS else log.columns).copy()
    return FrameBatch(
        [make_frame_topic(log.rig)] * count,
        log.time.copy(),
        np.full(count, np.nan),
        values,
        [b""] * count,
        make_origins(count),
    )


def decode_messages(fleet, messages):
    decoder = FrameDecoder(fleet.pipeline.input_columns, DaemonMetrics().reject)
    return decoder.decode(*map(list, zip(*messages, strict=True)), NOW)


def dump_state(fleet):
    return {name: table[: len(fleet)].tobytes() for name, table in fleet.rigs.tables.items()}
