"""The work of `rigstate learn`: read the labelled logs, fit or adapt a model, save it and report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rigstate.api.model_files import check_model_output, load_model, save_model
from rigstate.core.errors import RigstateError
from rigstate.core.formatting import make_printable
from rigstate.filters.drilling.activities import ACTIVITIES
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.filters.sensor_log import SensorLog
from rigstate.learners.data_checks import check_labels
from rigstate.learners.dlcm.em import Progress
from rigstate.learners.drilling import fit_rig_model
from rigstate.learners.generic import FitOptions, fit_generic_model
from rigstate.learners.teaching import teach_rig_model
from rigstate.replay.labels import recode_labels
from rigstate.replay.readers.roles import find_column
from rigstate.workflows.default_model import simulate_training_logs
from rigstate.workflows.training_data import TrainingData, print_notes, read_labelled_logs
from rigstate.workflows.training_report import format_generic_result, format_teaching_result

DEFAULT_MODEL_NAME = Path("default")
REFERENCE_LOG_COUNT = 6


def learn_model(data: TrainingData, options: FitOptions, start_path: Path | None, output_path: Path) -> None:
    """Fit a model to `data` with `options`, or adapt the one at `start_path`, and write it to `output_path`."""
    check_model_output(output_path, [*data.paths, *filter(None, [data.intervals_path])])
    start = load_model(None if start_path == DEFAULT_MODEL_NAME else start_path) if start_path else None
    has_sizes = options.latents is not None or options.components is not None
    if start and (has_sizes or data.columns):
        raise RigstateError("--start-from sets the columns and sizes: omit --column, --latents and --components")

    logs = read_labelled_logs(data._replace(columns=start.columns) if start else data)
    is_rig = start.tracks_rig if start else not data.columns and logs[0].columns[: len(CHANNELS)] == CHANNELS
    if is_rig and has_sizes:
        raise RigstateError("a rig model's sizes are fixed: --latents and --components go with --column")
    classes = start.classes if start else ACTIVITIES if is_rig else _list_classes(logs)
    logs = [recode_labels(log, classes) for log in logs]
    labels = [log.labels for log in logs if log.labels is not None]

    if start and is_rig:
        teaching = teach_rig_model(start, logs, partial(simulate_training_logs, REFERENCE_LOG_COUNT), options.seed)
        model, notes, report = teaching.model, [], list(format_teaching_result(teaching))
    elif is_rig:
        with _show_progress() as progress:
            model, notes, report = fit_rig_model(logs, options.seed, progress), check_labels(labels, classes), []
    else:
        columns = tuple(dict.fromkeys(column for log in logs for column in log.columns))
        sequences = list(zip((log.select(columns) for log in logs), labels, strict=True))
        with _show_progress() as progress:
            result = fit_generic_model(sequences, classes, columns, options, start, progress)
        model, notes, report = result.model, result.notes, list(format_generic_result(result))
    save_model(model, output_path)
    print_notes(notes)
    print(f"Learned from {sum(int((codes >= 0).sum()) for codes in labels):,} labelled frames")
    print(*map(make_printable, [*report, f"The model is in {output_path}"]), sep="\n")


def _list_classes(logs: Sequence[SensorLog]) -> tuple[str, ...]:
    """The classes that occur in the labels. Names that differ only in case or punctuation are one class."""
    classes: list[str] = []
    for log in logs:
        assert log.labels is not None
        for code, name in enumerate(log.classes):
            if (log.labels == code).any() and find_column(classes, name) is None:
                classes.append(name)
    if len(classes) < 2:
        raise RigstateError(f"every label is {classes[0]!r}, and a classifier needs two classes or more")
    return tuple(sorted(classes))


@contextmanager
def _show_progress() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as ProgressBar

    console = Console(stderr=True)
    with ProgressBar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Learning", total=1.0)
        yield lambda fraction: bar.update(task, completed=fraction)
