"""`rigstate watch`: a live table of the rigs."""

import signal
import sys
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from rigstate.commands.options import ClientOption, KeysOption, Units
from rigstate.monitor.settings import PUBLISH_ENDPOINT, STALE_AFTER_S


def watch(
    endpoint: Annotated[str, Argument(metavar="[EP]", help="The daemon's --publish endpoint.")] = PUBLISH_ENDPOINT,
    rigs: Annotated[list[str] | None, Option("--rig", metavar="NAME", help="Show this rig. May be repeated.")] = None,
    stale_after: Annotated[
        float, Option(min=0, metavar="SECONDS", help="A rig that is silent for so long is unknown.")
    ] = STALE_AFTER_S,
    show: Annotated[Units, Option(help="Units of the depths.")] = Units.metric,
    keys: KeysOption = None,
    client: ClientOption = None,
) -> None:
    """Show what the rigs are doing now. Into a pipe or a file, it prints a line at each change and warning."""
    from rigstate.monitor.clients.status_table import StatusTable
    from rigstate.monitor.clients.watcher import Watcher
    from rigstate.monitor.logging_config import log_to_stderr
    from rigstate.monitor.network.keys import load_client_options
    from rigstate.monitor.network.sockets import parse_endpoint

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    log_to_stderr()
    watcher = Watcher(
        parse_endpoint(endpoint, binds=False, may_expose=False), load_client_options(keys, client), rigs or ()
    )
    with suppress(KeyboardInterrupt):
        watcher.show(StatusTable(stale_after, show.value))
