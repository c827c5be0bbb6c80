"""Adapts a rig model to corrected labels, and checks the result on held-out data, live and in hindsight."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers, require_dense
from rigstate.core.errors import RigstateError
from rigstate.filters.classifier import Classifier, classify
from rigstate.filters.corrections import Correction, apply_corrections
from rigstate.filters.decisions import decide_classes, get_decision_width, merge_short_intervals, select_log_steps
from rigstate.filters.drilling.hindsight_features import CONTEXT_FEATURES
from rigstate.filters.drilling.intervals import MIN_INTERVAL_S
from rigstate.filters.feature_extractor import select_features
from rigstate.filters.model import Model
from rigstate.filters.sensor_log import SensorLog
from rigstate.learners.corrections import EPISODE_GAP_S, Steps, find_corrections, find_episode_starts
from rigstate.learners.drilling import NO_USABLE_LABELS
from rigstate.learners.scoring import Score, compute_score

_FOLD_COUNT = 4
_MIN_FIXED_RATIO = 2


class Comparison(NamedTuple):
    """Scores of the same steps without and with the corrections."""

    before: Score
    after: Score
    fixed_count: int  # steps that became correct
    broken_count: int  # steps that became wrong


class TeachingCheck(NamedTuple):
    """What was found for one mode, and how it scored."""

    live: bool
    corrections: list[Correction]
    held_out: Comparison  # each part of the user's logs, with corrections learned from the other parts
    reference: Comparison | None  # other logs, as if they were of this rig; None if there are no corrections

    @property
    def is_accepted(self) -> bool:
        """Whether there are corrections, and they fix clearly more held-out steps than they break."""
        return bool(self.corrections) and self.held_out.fixed_count > _MIN_FIXED_RATIO * self.held_out.broken_count


class TeachingResult(NamedTuple):
    """The model with the accepted corrections, and the checks for hindsight and then for live."""

    model: Model
    checks: list[TeachingCheck]
    overruled_count: int  # steps whose label differs from the hindsight prediction


def teach_rig_model(
    model: Model, logs: Sequence[SensorLog], load_reference_logs: Callable[[], Sequence[SensorLog]], seed: int = 0
) -> TeachingResult:
    """Add to `model` the corrections that recur in the labelled `logs`. `seed` selects the candidate centers.

    `load_reference_logs` gives labelled logs of other wells, and is called only if there is a correction to check.
    """
    original, model = model, _add_context_features(model)
    hindsight = _collect_steps(model, logs, False)
    live = _collect_steps(model, logs, True, hindsight)
    if not (hindsight.labels >= 0).any() or not (live.labels >= 0).any():
        raise RigstateError(NO_USABLE_LABELS)
    load_reference_logs = cache(load_reference_logs)
    checks = []
    for is_live, steps in (False, hindsight), (True, live):
        corrections = list(find_corrections(steps, is_live, seed))
        held_out, reference = steps.probabilities, None
        if corrections:
            held_out = _predict_held_out(steps, is_live, seed)
            for_any_rig = [each._replace(block_weight_range_kn=(-np.inf, np.inf)) for each in corrections]
            others = _collect_steps(model, load_reference_logs(), is_live)
            reference = _compare(
                model, others, apply_corrections(for_any_rig, others.probabilities, others.features), is_live
            )
        checks.append(TeachingCheck(is_live, corrections, _compare(model, steps, held_out, is_live), reference))
    accepted = tuple(correction for check in checks if check.is_accepted for correction in check.corrections)
    return TeachingResult(
        replace(model, corrections=model.corrections + accepted) if accepted else original,
        checks,
        int(hindsight.is_overruled.sum()),
    )


def _add_context_features(model: Model) -> Model:
    """The same classifier, which also extracts what corrections need. The block weight comes last."""
    live_features, hindsight_features = (
        tuple(dict.fromkeys(names + CONTEXT_FEATURES)) for names in (model.live_features, model.hindsight_features)
    )
    return replace(model, live_features=live_features, hindsight_features=hindsight_features)


def _collect_steps(model: Model, logs: Sequence[SensorLog], live: bool, hindsight: Steps | None = None) -> Steps:
    """Labels are edited hindsight predictions, so a live step is overruled only if it is in `hindsight`."""
    classifier = Classifier(model)
    extractor, by_log, start = classifier.extractor, [], 0.0
    for log in logs:
        assert log.labels is not None
        timestamps, values = require_dense(log.time), require_dense(log.select(extractor.input_columns))
        if live:
            predictions, batch = classifier.update(
                classifier.initialize(1), np.zeros(len(log), np.int64), timestamps, values
            )
        else:
            predictions, batch = (
                classify(model, log),
                extractor.extract_hindsight(timestamps, log.select(model.columns)),
            )
        is_step = select_log_steps(timestamps, batch.supported, extractor.step_period_s)
        features = select_features(batch.features, extractor.live_indices if live else extractor.hindsight_indices)
        is_overruled = (log.labels >= 0) & (log.labels != predictions.activity)
        timestamps = timestamps - timestamps[0] + start
        by_log.append(
            [array[is_step] for array in (timestamps, features, predictions.probabilities, log.labels, is_overruled)]
        )
        start = timestamps[-1] + 2 * EPISODE_GAP_S
    steps = Steps._make(map(np.concatenate, zip(*by_log, strict=True)))
    if hindsight and len(hindsight.timestamps):
        return steps._replace(
            is_overruled=np.interp(steps.timestamps, hindsight.timestamps, hindsight.is_overruled) > 0.5
        )
    return steps


def _predict_held_out(steps: Steps, live: bool, seed: int) -> Floats:
    """Cross-validated probabilities. Time is cut midway between episodes, and the segments are dealt to the folds."""
    indices = np.flatnonzero(steps.is_overruled)
    timestamps, starts = steps.timestamps[indices], np.flatnonzero(find_episode_starts(steps, indices))[1:]
    folds = np.searchsorted((timestamps[starts - 1] + timestamps[starts]) / 2, steps.timestamps) % _FOLD_COUNT
    probabilities = np.empty_like(steps.probabilities)
    for fold in np.unique(folds):
        is_held_out = folds == fold
        corrections = find_corrections(steps.select(~is_held_out), live, seed, is_subsample=True)
        probabilities[is_held_out] = apply_corrections(
            corrections, steps.probabilities[is_held_out], steps.features[is_held_out]
        )
    return probabilities


def _compare(model: Model, steps: Steps, corrected: Floats, live: bool) -> Comparison:
    before, after = (_decide(model, steps.timestamps, each, live) for each in (steps.probabilities, corrected))
    old, new = (compute_score([(steps.timestamps, steps.labels, each)], model.classes) for each in (before, after))
    fixed_count, broken_count = (int(np.sum((before != after) & (steps.labels == each))) for each in (after, before))
    return Comparison(old, new, fixed_count, broken_count)


def _decide(model: Model, timestamps: Floats, probabilities: Floats, live: bool) -> Integers:
    """The classes that the classifier would report for these `probabilities`."""
    count, state = len(timestamps), np.zeros((1, get_decision_width(len(model.classes))))
    every_step, margin = np.ones(count, np.bool_), model.margin if live else 0.0
    classes = decide_classes(
        state, np.zeros(count, np.int64), every_step, every_step, probabilities, np.zeros(count), margin
    )[0]
    if not live:
        merge_short_intervals(classes, timestamps, MIN_INTERVAL_S)
    return classes
