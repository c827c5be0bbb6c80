"""`rigstate feed`: sends a log, a rig's WITS stream or a WITSML store's log to a daemon."""

import math
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from rigstate.commands.options import ClientOption, InsecureOption, KeysOption, add_read_options
from rigstate.core.errors import RigstateError
from rigstate.monitor.settings import FRAMES_ENDPOINT

if TYPE_CHECKING:
    from rigstate.replay.readers import ReadOptions

_SOURCES = "A log, wits+tcp://HOST:PORT, wits+listen://HOST:PORT, wits+serial://DEVICE or witsml+https://HOST/PATH."


def _make_live_option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="Live sources", **settings)


def _make_store_option(name: str, metavar: str, description: str) -> Any:
    return Option(name, metavar=metavar, help=description, rich_help_panel="WITSML stores")


@add_read_options
def feed(
    source: Annotated[str, Argument(metavar="SOURCE", help=_SOURCES)],
    connect: Annotated[
        str | None, Option(metavar="EP", help="The daemon's --listen endpoint.", show_default=FRAMES_ENDPOINT)
    ] = None,
    publish: Annotated[str | None, Option(metavar="EP", help="Bind instead, for a daemon's --subscribe.")] = None,
    rig: Annotated[
        str | None, Option(metavar="NAME", help="The rig's name; of a log of several, the one to send.")
    ] = None,
    speed: Annotated[str, Option(metavar="X|max", help="How many times faster than real time a log is sent.")] = "1",
    spool: Annotated[
        Path | None,
        _make_live_option(
            metavar="FILE", help="Where frames wait for the daemon.", show_default="in the state directory"
        ),
    ] = None,
    hold: Annotated[int, _make_live_option(min=1, help="How many frames may wait there.")] = 1_000_000,
    well: Annotated[str | None, _make_store_option("--well", "UID", "Without it, the wells are listed.")] = None,
    wellbore: Annotated[str | None, _make_store_option("--wellbore", "UID", "Without it, they are listed.")] = None,
    log: Annotated[str | None, _make_store_option("--log", "UID", "Follow this log only.")] = None,
    start: Annotated[str | None, _make_store_option("--from", "TIME", "Start at this time.")] = None,
    credentials: Annotated[Path | None, _make_store_option("--credentials", "FILE", "User name and password.")] = None,
    ca_file: Annotated[Path | None, _make_store_option("--ca-file", "FILE", "Certificates to trust.")] = None,
    client_certificate: Annotated[
        Path | None, _make_store_option("--client-certificate", "FILE", "A certificate and its key, as PEM.")
    ] = None,
    keys: KeysOption = None,
    client: ClientOption = None,
    insecure: InsecureOption = None,
    *,
    read_options: ReadOptions,
) -> None:
    """Send a log or a live source to a daemon. Keeps each frame until the daemon has it on disk."""
    from rigstate.monitor.logging_config import log_to_stderr
    from rigstate.monitor.network.keys import load_client_options
    from rigstate.monitor.network.sockets import parse_endpoint
    from rigstate.workflows import feed as workflow

    if connect and publish:
        raise RigstateError("give --connect or --publish, not both")
    endpoint = parse_endpoint(publish or connect or FRAMES_ENDPOINT, bool(publish), bool(insecure or keys))
    destination, speed_factor = workflow.Destination(endpoint, load_client_options(keys, client)), _parse_speed(speed)
    store_arguments = well, wellbore, log, start, credentials, ca_file, client_certificate
    is_store = source.lower().startswith("witsml+")
    if any(store_arguments) and not is_store:
        raise RigstateError("--well, --wellbore, --log, --from and the credentials need a witsml+https:// SOURCE")
    log_to_stderr()

    if "://" not in source:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(os.EX_TEMPFAIL))
        is_complete = workflow.send_log(Path(source), read_options, rig, speed_factor, destination)
    else:
        if is_store:
            from rigstate.replay.witsml_store import StoreOptions, list_store_contents

            store_options = StoreOptions(*store_arguments)
            if not (well and wellbore):
                print(list_store_contents(source, store_options))
                return
            live_source = workflow.make_store_source(source, store_options, read_options, rig)
        else:
            live_source = workflow.make_wits_source(source, read_options, rig)
        signals: list[int] = []
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _: signals.append(received))
        is_complete = workflow.send_live_source(live_source, spool, hold, destination, lambda: bool(signals))
    if not is_complete:
        raise Exit(os.EX_TEMPFAIL)


def _parse_speed(speed: str) -> float:
    try:
        factor = math.inf if speed.lower() == "max" else float(speed.lower().removesuffix("x"))
    except ValueError:
        factor = math.nan
    if not factor > 0:
        raise RigstateError(f"--speed {speed}: give a number above 0, or max")
    return factor
