"""Runs a `rigstate` command in this process."""

from typer.testing import CliRunner

from rigstate.cli import build_app


def run_rigstate(command_line):
    """Run `command_line`, split at spaces, assert that it succeeds, and return its result."""
    arguments = command_line.split()
    result = CliRunner().invoke(build_app((arguments[0],)), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result
