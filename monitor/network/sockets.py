"""Opens sockets, and detects when one that connects has stopped trying.

A dead peer is found by TCP keepalive. ZeroMQ's own heartbeats are left off, since they abort the process when a
subscriber's queue is full (libzmq issue 4767).
"""

import ipaddress
import logging
import re
from enum import Enum, auto
from typing import NamedTuple
from uuid import uuid4

import zmq
from zmq.utils.monitor import parse_monitor_message

from rigstate.core.errors import RigstateError
from rigstate.monitor.logging_config import warn_rate_limited
from rigstate.monitor.network.keys import SocketOptions

type Socket = zmq.Socket[bytes]
type Context = zmq.Context[Socket]

MAX_MESSAGE_BYTES = 64 << 20  # a larger message closes its sender's connection
SUBSCRIBE, UNSUBSCRIBE = b"\x01", b"\x00"  # the first byte of what an XSUB sends and an XPUB receives

_DEFAULT_OPTIONS: SocketOptions = {
    zmq.LINGER: 0,
    zmq.MAXMSGSIZE: MAX_MESSAGE_BYTES,
    zmq.BACKLOG: 4096,
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 30,
    zmq.TCP_KEEPALIVE_INTVL: 10,
    zmq.TCP_KEEPALIVE_CNT: 3,
}
_TCP_ADDRESS = re.compile(r"tcp://(?P<host>.+):(?P<port>\d{1,5}|\*)")

log = logging.getLogger(__name__)


class Endpoint(NamedTuple):
    """A ZeroMQ address, and whether to bind or connect to it."""

    address: str
    binds: bool


def parse_endpoint(address: str, binds: bool, may_expose: bool) -> Endpoint:
    """Validate `address`. If it `binds` beyond loopback, that is an error unless `may_expose`."""
    tcp = _TCP_ADDRESS.fullmatch(address)
    if not (address.startswith("ipc://") or (tcp and (binds if tcp["port"] == "*" else int(tcp["port"]) < 1 << 16))):
        raise RigstateError(f"{address}: not an endpoint; write tcp://HOST:PORT or ipc://PATH")
    if tcp and binds and tcp["host"] == "localhost":
        return Endpoint(f"tcp://127.0.0.1:{tcp['port']}", binds)
    if tcp and binds and not may_expose and not _is_loopback(tcp["host"]):
        raise RigstateError(
            f"{address} would be open to anyone on the network: give --keys (see `rigstate keys`), or --insecure"
        )
    return Endpoint(address, binds)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "lo"


class LinkFailure(Enum):
    """Why a connection ended. ZeroMQ does not reconnect after these."""

    KEY_REJECTED = auto()  # the daemon does not allow the client's key
    HANDSHAKE = auto()  # one end has keys and the other has none, or has the wrong ones
    PROTOCOL = auto()  # a message was over MAX_MESSAGE_BYTES, or was not ZeroMQ's


_HANDSHAKE_FAILURES: dict[int, LinkFailure] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: LinkFailure.KEY_REJECTED,
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: LinkFailure.HANDSHAKE,
}
_MONITORED_EVENTS = (
    zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_HANDSHAKE_SUCCEEDED | sum(_HANDSHAKE_FAILURES)
)


class Link:
    """A socket of `socket_type` with `options` on one `endpoint`, which can be closed and built again."""

    socket: Socket
    is_retrying: bool  # whether ZeroMQ has scheduled a new attempt to connect
    _monitor: Socket | None  # ZeroMQ's events, for a socket that connects
    _is_down: bool

    def __init__(self, context: Context, socket_type: int, endpoint: Endpoint, options: SocketOptions) -> None:
        self.endpoint = endpoint
        self._context, self._socket_type, self._options = context, socket_type, {**_DEFAULT_OPTIONS, **options}
        self._open_socket()

    @property
    def address(self) -> str:
        """The address, with the port that was chosen if the endpoint left that open."""
        return self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def poll_failure(self) -> LinkFailure | None:
        """Call periodically. A disconnection is a failure if ZeroMQ has scheduled no retry by the next call."""
        was_down, failure = self._is_down, None
        while self._monitor is not None and self._monitor.poll(0):
            event = parse_monitor_message(self._monitor.recv_multipart())["event"]
            was_down, self._is_down = False, event == zmq.EVENT_DISCONNECTED
            self.is_retrying = event == zmq.EVENT_CONNECT_RETRIED
            if event in _HANDSHAKE_FAILURES:
                failure = self._cause = _HANDSHAKE_FAILURES[event]
            elif event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._cause = LinkFailure.PROTOCOL
            elif self.is_retrying:
                self._cause = LinkFailure.HANDSHAKE
        return self._cause if was_down else failure

    def rebuild(self) -> None:
        """Replace the socket with a new one."""
        self.close()
        self._open_socket()

    def close(self, linger_s: float = 0) -> None:
        """Close the socket, allowing `linger_s` to send what is queued. A negative value sets no limit."""
        if self._monitor is not None:
            self.socket.disable_monitor()
            self._monitor.close(0)
        self.socket.close(-1 if linger_s < 0 else round(linger_s * 1000))

    def _open_socket(self) -> None:
        address, binds = self.endpoint
        self.socket = self._context.socket(self._socket_type)
        for option, value in {**self._options, zmq.IPV6: int("[" in address)}.items():
            self.socket.set(option, value)
        self._is_down = False
        self.is_retrying = False
        self._cause = LinkFailure.HANDSHAKE
        # pyzmq's default name has the socket's descriptor, which a rebuilt socket may be given again.
        monitor_address = f"inproc://events-{uuid4()}"
        self._monitor = None if binds else self.socket.get_monitor_socket(_MONITORED_EVENTS, monitor_address)
        try:
            (self.socket.bind if binds else self.socket.connect)(address)
        except zmq.ZMQError as error:
            self.close()
            verb = "bind" if binds else "connect to"
            raise RigstateError(f"cannot {verb} {address}: {zmq.strerror(error.errno or 0)}") from None


def reconnect_client(link: Link) -> bool:
    """Rebuild a client's `link` if it has failed, and return whether it had. A rejected key raises `RigstateError`."""
    failure, address = link.poll_failure(), link.endpoint.address
    if failure is LinkFailure.KEY_REJECTED:
        raise RigstateError(f"{address} refused this key: put its public half in the daemon's allowed/")
    if failure is LinkFailure.HANDSHAKE:
        warn_rate_limited(log, address, f"no handshake with {address}: do both ends have --keys?")
    if failure:
        link.rebuild()
    return failure is not None
