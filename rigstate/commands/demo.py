"""`rigstate demo`: simulated rigs through the real daemon."""

from pathlib import Path
from typing import Annotated

from typer import Option


def demo(
    seconds: Annotated[float, Option(min=1, help="How long the rigs run for.")] = 30.0,
    report: Annotated[Path, Option(metavar="F.html", help="Where the report goes.")] = Path("rigstate-demo.html"),
) -> None:
    """Run simulated rigs through the real daemon, show them and their warnings live, and leave a report."""
    from rigstate.workflows.demo import run_demo

    run_demo(seconds, report)
