"""`rigstate score`: a model's accuracy on labelled logs."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rigstate.commands.options import (
    JsonOption,
    LabelOption,
    LiveOption,
    Logs,
    Method,
    MethodOption,
    ModelOption,
    ParticlesOption,
    SpellsOption,
    add_read_options,
)
from rigstate.core.formatting import align_columns, make_printable

if TYPE_CHECKING:
    from rigstate.filters.sensor_log import SensorLog
    from rigstate.learners.scoring import Score
    from rigstate.replay.readers import ReadOptions


@add_read_options
def score(
    paths: Logs,
    model_path: ModelOption = None,
    labels: SpellsOption = None,
    label: LabelOption = "activity",
    live: LiveOption = False,
    as_json: JsonOption = False,
    method: MethodOption = Method.collapse,
    particles: ParticlesOption = 200,
    *,
    read_options: ReadOptions,
) -> None:
    """Compare a model's predictions with labels: a column of the logs, or a table of intervals."""
    import msgspec

    from rigstate.api.model_files import load_model
    from rigstate.filters.classifier import classify
    from rigstate.learners import scoring
    from rigstate.replay.labels import recode_labels
    from rigstate.workflows.training_data import TrainingData, read_labelled_logs

    model = load_model(model_path)
    data = TrainingData(paths, labels, label, model.columns, read_options)
    logs = [recode_labels(log, model.classes) for log in read_labelled_logs(data)]

    def predict_log(log: SensorLog) -> scoring.Run:
        assert log.labels is not None
        return log.time, log.labels, classify(model, log, live, method, particles).activity

    result = scoring.compute_score(map(predict_log, logs), model.classes)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode({"live": live, **scoring.to_dict(result)})).decode())
    else:
        print(*_format_summary(result, live), "", *_format_confusion_table(result), sep="\n")


def _format_summary(result: Score, live: bool) -> Iterator[str]:
    yield f"{result.frames:,} labelled frames, predicted {'live' if live else 'with hindsight'}\n"
    yield f"Accuracy  {result.accuracy:.1%} ({result.unknown_fraction:.1%} predicted unknown)"
    yield f"Macro F1  {result.macro_f1:.3f}"
    changes = f"Changes   {result.reported_changes:,} reported, {result.true_changes:,} true"
    yield changes + (f": {result.changes_per_true_change:.2f} per true change" if result.true_changes else "")
    if result.true_changes:
        has_delays = not math.isnan(result.delay_median_s)
        delays = f"median {result.delay_median_s:.0f} s, P90 {result.delay_p90_s:.0f} s; " if has_delays else ""
        yield f"Delay     {delays}{result.never_noticed_fraction:.1%} of changes never detected"


def _format_confusion_table(result: Score) -> Iterator[str]:
    f1 = result.f1
    rows = [["label \\ prediction", *result.classes, "unknown", "F1"]]
    for name, counts in zip(result.classes, result.confusion, strict=True):
        rows.append([name, *(f"{count:,}" for count in counts), f"{f1[name]:.3f}" if name in f1 else "-"])
    return map(make_printable, align_columns(rows))
