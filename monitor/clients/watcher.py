"""Subscribes to a daemon's predictions, warnings and status, and shows them."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime

import msgspec
import zmq
from rich.console import Console
from rich.live import Live

from rigstate.monitor import wire
from rigstate.monitor.clients.status_table import StatusTable, format_warning
from rigstate.monitor.network.keys import SocketOptions
from rigstate.monitor.network.sockets import Endpoint, Link, reconnect_client
from rigstate.monitor.status.message import STATUS_TOPIC, ActiveWarning, RigStatus

_REFRESH_PERIOD_S = 0.2
_WARNING_TOPIC = b"warning/"


class _WarningMessage(ActiveWarning):
    end: datetime | None


class Watcher:
    """Follows `rigs`, or all, on the daemon's `endpoint`, with the CURVE options `security`."""

    def __init__(self, endpoint: Endpoint, security: SocketOptions, rigs: Sequence[str] = ()) -> None:
        suffixes = [wire.make_frame_topic(rig).removeprefix(wire.FRAME_TOPIC) for rig in rigs] or [b""]
        prefixes = wire.ACTIVITY_TOPIC, _WARNING_TOPIC, STATUS_TOPIC
        self._topics = [prefix + suffix for prefix in prefixes for suffix in suffixes]
        self._link = Link(zmq.Context.instance(), zmq.SUB, endpoint, security)
        self._subscribe()

    def show(self, table: StatusTable, is_finished: Callable[[], bool] = lambda: False) -> None:
        """Update and show `table` until `is_finished` returns True and no more predictions come."""
        console = Console()
        with closing(self._link), Live(console=console, auto_refresh=False, transient=not console.is_terminal) as live:
            while True:
                was_finished, messages = is_finished(), self._receive_messages()
                lines = [line for message in messages for line in _apply_message(table, message)] + table.mark_stale()
                if console.is_terminal:
                    live.update(table.render(console.height), refresh=True)
                elif lines:
                    print("\n".join(lines), flush=True)
                if was_finished and not messages:
                    return

    def _receive_messages(self) -> list[list[bytes]]:
        """Returns what arrives before the next refresh."""
        if reconnect_client(self._link):
            self._subscribe()
        messages, deadline = [], time.monotonic() + _REFRESH_PERIOD_S
        while (remaining_s := deadline - time.monotonic()) > 0 and self._link.socket.poll(round(remaining_s * 1000)):
            messages.append(self._link.socket.recv_multipart())
        return messages

    def _subscribe(self) -> None:
        for topic in self._topics:
            self._link.socket.subscribe(topic)


def _apply_message(table: StatusTable, message: list[bytes]) -> list[str]:
    """Returns the lines to print for `message`. A malformed one is ignored."""
    with suppress(msgspec.DecodeError, ValueError, OverflowError):
        topic, body = message
        name = wire.parse_rig_name(topic)
        if topic.startswith(STATUS_TOPIC):
            return table.add_status(msgspec.json.decode(body, type=RigStatus))
        if topic.startswith(_WARNING_TOPIC):
            warning = msgspec.json.decode(body, type=_WarningMessage)
            return [] if warning.end else [format_warning(name, warning)]
        prediction = msgspec.json.decode(body, type=wire.ActivityMessage)
        prediction.time = prediction.time.astimezone(UTC)
        return table.add_prediction(name, prediction)
    return []
