"""The `rigstate` command: registers the subcommands, and prints a user's error as one line."""

import gc
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from rigstate.core.errors import RigstateError
from rigstate.core.interrupts import exit_on_interrupt

if TYPE_CHECKING:
    from typer import Typer

COMMANDS = ("demo", "serve", "feed", "watch", "keys", "inspect", "replay", "learn", "score", "couples")
USAGE_ERROR_STATUS = 2


def build_app(names: tuple[str, ...] = COMMANDS) -> Typer:
    """Return the application with the commands in `names`.

    Each is the function, or the group, that has the name of its module in `rigstate.commands`.
    """
    from typer import Exit, Option, Typer

    def show_version(is_requested: bool) -> None:
        if is_requested:
            from importlib.metadata import version

            print(f"rigstate {version('rigstate')}")
            raise Exit

    app = Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)

    @app.callback()
    def handle_global_options(
        _: Annotated[bool, Option("--version", callback=show_version, help="Show the version and exit.")] = False,
    ) -> None:
        """Say what each drilling rig is doing, from its live feed or its old logs."""

    for name in names:
        command = getattr(import_module(f"rigstate.commands.{name}"), name)
        if isinstance(command, Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    gc.set_threshold(200_000)  # at the default, collecting freshly imported modules takes a third of start-up
    try:
        with exit_on_interrupt():  # before the slow imports
            sys.exit(_run_command())
    finally:
        gc.freeze()  # skips another collection at exit


def _run_command() -> int | None:
    from typer import TyperException

    from rigstate.core.formatting import make_printable

    requested = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        return build_app(requested or COMMANDS)(standalone_mode=False)
    except TyperException as error:
        message = " ".join(error.format_message().split())  # empty for a bare command, which has printed its help
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename and not error.filename2 else str(error)
    except RigstateError as error:
        message = str(error)
    if message:
        print(f"rigstate: {make_printable(message)}", file=sys.stderr)
    return USAGE_ERROR_STATUS
