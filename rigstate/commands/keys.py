"""`rigstate keys`: makes CURVE keys for a daemon and its clients."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def keys(
    directory: Annotated[Path, Argument(metavar="DIR", help="Where the keys are kept.")],
    clients: Annotated[
        list[str] | None,
        Option("--client", metavar="NAME", help="A client to make a key for. May be repeated.", show_default="client"),
    ] = None,
) -> None:
    """Make the daemon's key, and allowed keys for its clients. Keys that exist are kept."""
    from rigstate.monitor.network.keys import make_keys

    created = make_keys(directory, clients or ["client"])
    for path in created:
        print(f"Made {path}")
    if not created:
        print("Those keys exist, and are kept. --client NAME adds another.")
    print(
        f"Give `--keys {directory}` to serve, feed and watch. A client needs only server.key and its own .key_secret."
    )
