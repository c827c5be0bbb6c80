"""Maintains the link to a recorder, and polls one that sends only on request."""

import logging
import select
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import NamedTuple, Protocol
from urllib.parse import parse_qsl, urlsplit

from rigstate.core.errors import RigstateError

POLL = b"&&\r\n0111-9999\r\n!!\r\n"  # a null item, which Pason takes as a request and others ignore
PAUSE_S = 0.2  # a silence that ends a frame
SILENCE_TIMEOUT_S = 180.0  # a silence after which the link is reconnected
RETRY_DELAYS_S = (0.1, 2.0)  # the first delay before a retry, and the maximum

_URL_FORMS = "wits+tcp://HOST:PORT, wits+listen://HOST:PORT or wits+serial://DEVICE, then perhaps ?poll=SECONDS&baud=N"
_log = logging.getLogger("rigstate.wits")


class RecorderAddress(NamedTuple):
    """A parsed WITS URL."""

    url: str
    kind: str  # "tcp", "listen" or "serial"
    host: str  # or the device
    port: int
    baud: int
    poll_s: float  # 0 for never


class RecorderLink(Protocol):
    """A connection or a serial line."""

    def read(self) -> bytes:
        """Return the bytes received, which are none after a pause. Raises `OSError` once the link is lost."""

    def write(self, request: bytes) -> None:
        """Send `request` without blocking."""

    def close(self) -> None:
        """Release the link."""


def parse_address(url: str) -> RecorderAddress:
    """Parse the WITS source `url`, or raise `RigstateError`."""
    try:
        parts = urlsplit(url)
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        baud, poll_s = int(query.pop("baud", 9600)), float(query.pop("poll", 1))
        kind = parts.scheme.removeprefix("wits+")
        if not query and baud > 0 and poll_s >= 0:
            if kind == "serial" and parts.netloc + parts.path:
                return RecorderAddress(url, kind, parts.netloc + parts.path, 0, baud, poll_s)
            if kind in ("tcp", "listen") and parts.port:
                return RecorderAddress(url, kind, parts.hostname or "127.0.0.1", parts.port, baud, poll_s)
    except ValueError:
        pass
    raise RigstateError(f"{url}: a WITS source is {_URL_FORMS}")


def read_bytes(address: RecorderAddress) -> Iterator[bytes | None]:
    """Yield the bytes from `address` as they arrive: empty in a pause, and None when the link is lost."""
    with ExitStack() as resources:
        connect, delay_s = _make_connector(address, resources), RETRY_DELAYS_S[0]
        while True:
            try:
                with closing(connect()) as link:
                    for received in _read_and_poll(link, address.poll_s):
                        delay_s = RETRY_DELAYS_S[0] if received else delay_s
                        yield received
            except OSError as error:
                if delay_s == RETRY_DELAYS_S[0]:
                    _log.warning("%s: %s; retrying until it responds", address.url, error.strerror or error)
            yield None
            time.sleep(delay_s)
            delay_s = min(2 * delay_s, RETRY_DELAYS_S[1])


def _read_and_poll(link: RecorderLink, poll_s: float) -> Iterator[bytes]:
    """A recorder is polled in each silence, unless it sent unprompted and is not a Pason."""
    received_at = polled_at = time.monotonic()
    needs_polling = is_unprompted = False
    while (now := time.monotonic()) - received_at < SILENCE_TIMEOUT_S:
        if (
            poll_s
            and now - max(received_at, polled_at) >= poll_s
            and (not is_unprompted or now - received_at > SILENCE_TIMEOUT_S / 10)
        ):
            link.write(POLL)
            polled_at, needs_polling = now, True
        if received := link.read():
            received_at, needs_polling = time.monotonic(), needs_polling or b"PASON" in received
            is_unprompted = not needs_polling
        yield received
    raise TimeoutError(f"silent for {SILENCE_TIMEOUT_S:.0f} s")


def _make_connector(address: RecorderAddress, resources: ExitStack) -> Callable[[], RecorderLink]:
    """Raises at once for an error that no retry can fix."""
    try:
        if address.kind == "serial":
            opened = [_SerialLink(address)]
            return lambda: opened.pop() if opened else _SerialLink(address)
        family, *_ = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)[0]
        if address.kind == "tcp":
            return lambda: _SocketLink(socket.create_connection((address.host, address.port), timeout=5))
        server = resources.enter_context(socket.create_server((address.host, address.port), family=family))
        return partial(_accept_connection, server)
    except (OSError, ValueError) as error:
        raise RigstateError(f"{address.url}: {getattr(error, 'strerror', None) or error}") from None


def _accept_connection(server: socket.socket) -> RecorderLink:
    return _SocketLink(server.accept()[0], server)


class _SocketLink:
    def __init__(self, connection: socket.socket, server: socket.socket | None = None) -> None:
        connection.setblocking(False)
        self._connection, self._server, self._received_at = connection, server, time.monotonic()

    def read(self) -> bytes:
        if select.select([self._connection], [], [], PAUSE_S)[0]:
            self._received_at = time.monotonic()
            if received := self._connection.recv(1 << 16):
                return received
            raise ConnectionError("the recorder closed the link")
        # A recorder that lost power reconnects without having closed its connection.
        if self._server and time.monotonic() - self._received_at > 3 and select.select([self._server], [], [], 0)[0]:
            raise ConnectionError("a new connection replaces a silent one")
        return b""

    def write(self, request: bytes) -> None:
        with suppress(BlockingIOError):  # a recorder that never reads
            self._connection.send(request)

    def close(self) -> None:
        self._connection.close()


class _SerialLink:
    def __init__(self, address: RecorderAddress) -> None:
        import serial

        self._port = serial.Serial(address.host, address.baud, timeout=PAUSE_S, write_timeout=PAUSE_S)

    def read(self) -> bytes:
        return self._port.read(self._port.in_waiting or 1)

    def write(self, request: bytes) -> None:
        self._port.write(request)

    def close(self) -> None:
        self._port.close()
