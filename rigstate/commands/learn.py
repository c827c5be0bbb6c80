"""`rigstate learn`: a model from labelled logs, for a rig's activities or for a user's own columns and classes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from rigstate.commands.options import (
    LabelOption,
    Logs,
    SpellsOption,
    add_read_options,
)

if TYPE_CHECKING:
    from rigstate.replay.readers import ReadOptions

_GENERIC_PANEL = "Your own columns and classes"


@add_read_options
def learn(
    paths: Logs,
    out: Annotated[Path, Option("--out", metavar="MODEL", help="The model file to write.")],
    labels: SpellsOption = None,
    start_from: Annotated[
        Path | None, Option("--start-from", metavar="MODEL", help="Adapt this model; `default` is the built-in one.")
    ] = None,
    seed: Annotated[int, Option("--seed", min=0, help="The same seed and logs give the same model.")] = 0,
    label: LabelOption = "activity",
    columns: Annotated[
        list[str] | None,
        Option("--column", help="A column to use as a feature; repeat for more.", rich_help_panel=_GENERIC_PANEL),
    ] = None,
    latents: Annotated[
        int | None, Option("--latents", min=0, help="By default, chosen by validation.", rich_help_panel=_GENERIC_PANEL)
    ] = None,
    components: Annotated[
        int | None,
        Option("--components", min=1, help="By default, chosen by validation.", rich_help_panel=_GENERIC_PANEL),
    ] = None,
    *,
    read_options: ReadOptions,
) -> None:
    """Learn a model from labelled logs: a rig model from rig logs, or a model of any table's numeric columns."""
    from rigstate.learners.generic import FitOptions
    from rigstate.workflows.train import learn_model
    from rigstate.workflows.training_data import TrainingData

    data = TrainingData(paths, labels, label, columns, read_options)
    learn_model(data, FitOptions(latents, components, seed=seed), start_from, out)
