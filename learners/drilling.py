"""Fits a rig model: one dLCM on the live features and one on the hindsight features, each by EM and then refinement."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rigstate.core.arrays import require_dense
from rigstate.core.errors import RigstateError
from rigstate.filters.decisions import select_log_steps
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.drilling.activities import ACTIVITIES
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS
from rigstate.filters.drilling.features import FEATURES, extract_features
from rigstate.filters.drilling.hindsight import extract_hindsight_features
from rigstate.filters.drilling.hindsight_features import CONTEXT_FEATURES, HINDSIGHT_FEATURES
from rigstate.filters.drilling.intervals import STEP_PERIOD_S
from rigstate.filters.drilling.tracking.rig import TRACKER_SCHEMA
from rigstate.filters.model import Model
from rigstate.filters.sensor_log import SensorLog
from rigstate.learners.dlcm.em import Progress, fit_em, scale_progress
from rigstate.learners.dlcm.refine import refine_parameters
from rigstate.learners.dlcm.structure import Structure
from rigstate.learners.dlcm.training_set import LabelledSequence
from rigstate.learners.dlcm.validation import split_into_blocks

LIVE = Structure(latents=2, components=2, owned=True)
HINDSIGHT = Structure(latents=2, components=1, owned=True)
MARGIN = 0.5
NO_USABLE_LABELS = "the labelled frames need a bit depth, or a block position and a hookload"

_HINDSIGHT_FEATURES = HINDSIGHT_FEATURES[: -len(CONTEXT_FEATURES)]
_NOISE_FLOOR = 0.3  # many features are exactly 0 or 1, and a tight fit to that is a poor start for refinement
_EM_BLOCK_COUNT, _EM_BLOCK_LENGTH = 300, 200
_MAX_DYNAMICS = 0.75  # the gradient ignores the latents' dependence on earlier steps, so their memory must be short
_FRAMES_PER_REFINEMENT_STEP, _MIN_REFINEMENT_STEPS, _MAX_REFINEMENT_STEPS = 500, 400, 4500


def fit_rig_model(logs: Sequence[SensorLog], seed: int = 0, progress: Progress | None = None) -> Model:
    """Fit a rig model to labelled `logs` alone, with draws from `seed`. `progress` receives the completed fraction."""
    steps = min(max(sum(map(len, logs)) // _FRAMES_PER_REFINEMENT_STEP, _MIN_REFINEMENT_STEPS), _MAX_REFINEMENT_STEPS)
    live = fit_parameters(_build_sequences(logs, True, seed), LIVE, steps, seed, scale_progress(progress, 0.0, 0.8))
    hindsight = fit_parameters(
        _build_sequences(logs, False, seed), HINDSIGHT, steps // 4, seed, scale_progress(progress, 0.8, 1.0)
    )
    return Model(ACTIVITIES, CHANNELS, "drilling", live, hindsight, MARGIN, FEATURES, _HINDSIGHT_FEATURES)


def _build_sequences(logs: Sequence[SensorLog], live: bool, seed: int) -> list[LabelledSequence]:
    """The features and labels of `logs`, and of a degraded copy of each."""
    labelled = [log for log in logs if log.labels is not None and (log.labels >= 0).any()]
    if not labelled:
        raise RigstateError("no frame has a label: add an `activity` column, or give --labels")
    augmented = (*labelled, *degrade_logs(labelled, np.random.default_rng(seed)))
    extracted = (extract_labelled_features(log, live) for log in augmented)
    if not (sequences := [(features, labels) for features, labels in extracted if (labels >= 0).any()]):
        raise RigstateError(NO_USABLE_LABELS)
    return sequences


def fit_parameters(
    sequences: Sequence[LabelledSequence],
    structure: Structure,
    steps: int,
    seed: int = 0,
    progress: Progress | None = None,
) -> Parameters:
    """Fit `structure` by EM on a sample of `sequences` drawn from `seed`, then by `steps` of refinement on them all."""
    blocks = [block for block in split_into_blocks(sequences, _EM_BLOCK_LENGTH) if (block[1] >= 0).any()]
    sample = [blocks[index] for index in np.random.default_rng(seed).permutation(len(blocks))[:_EM_BLOCK_COUNT]]
    start = fit_em(sample, len(ACTIVITIES), structure, seed, passes=6, noise_floor=_NOISE_FLOOR)
    start = start._replace(dynamics=np.minimum(start.dynamics, _MAX_DYNAMICS))
    return refine_parameters(start, sequences, steps, seed=seed, progress=progress)


def extract_labelled_features(log: SensorLog, live: bool) -> LabelledSequence:
    """Return what the `live` or hindsight dLCM observes, and the labels, for the frames of `log` that it steps on."""
    assert log.labels is not None
    timestamps, values = require_dense(log.time), require_dense(log.select(ALL_CHANNELS if live else CHANNELS))
    if live:
        batch = extract_features(TRACKER_SCHEMA.initialize(1), np.zeros(len(log), np.int64), timestamps, values)
    else:
        batch = extract_hindsight_features(timestamps, values)
    is_step = select_log_steps(timestamps, batch.supported, STEP_PERIOD_S)
    return batch.features[is_step, : len(FEATURES if live else _HINDSIGHT_FEATURES)], log.labels[is_step]


def degrade_logs(logs: Sequence[SensorLog], rng: np.random.Generator) -> Iterator[SensorLog]:
    """Yield each of `logs` without one channel and at a longer sample period, both drawn from `rng`."""
    for log, channel in zip(logs, np.resize(rng.permutation(len(CHANNELS)), len(logs)), strict=True):
        yield downsample_log(drop_channel(log, CHANNELS[channel]), float(rng.choice([10.0, 20.0, 30.0])))


def drop_channel(log: SensorLog, channel: str) -> SensorLog:
    """Return `log` with every value of `channel` missing."""
    return replace(log, values=np.where(np.array(log.columns) == channel, np.nan, log.values))


def downsample_log(log: SensorLog, period: float) -> SensorLog:
    """Return the first frame of `log` in each `period` of seconds."""
    return log.rows(np.unique((log.time - log.time[0]) // period, return_index=True)[1])
