"""`rigstate inspect`: shows how a log is read."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from rigstate.commands.options import add_read_options

if TYPE_CHECKING:
    from rigstate.replay.readers import ReadOptions


@add_read_options
def inspect(
    path: Annotated[Path, Argument(metavar="LOG", help="A file, or a directory of fragments.")],
    *,
    read_options: ReadOptions,
) -> None:
    """Show how a log is read: its channels, units, times and gaps."""
    from rigstate.api.read_logs import read_path
    from rigstate.filters.drilling.channels import ALL_CHANNELS
    from rigstate.replay.readers.inspection import format_inspection

    print(format_inspection(read_path(path, read_options, ALL_CHANNELS)))
