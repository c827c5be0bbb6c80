"""The individual connections of a ZeroMQ socket, which ZeroMQ reveals only as a file descriptor on each message."""

import os
import socket
import stat
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat

import zmq

from rigstate.monitor.network.keys import AllowList
from rigstate.monitor.network.sockets import Link

_SOURCE_DESCRIPTOR = int(zmq.SRCFD)
_CHECKS_PER_CALL = 200  # under a millisecond; more connections take turns


@dataclass(slots=True, eq=False)
class Connection:
    """One peer of `link`. The inode distinguishes it from a later connection with the same descriptor."""

    link: Link
    descriptor: int
    inode: int | None  # None if it closed before its first message was read
    address: str
    key: bytes = b""  # the client's public key, with CURVE
    client: str = ""  # the name of that key; empty if it is not allowed

    def __str__(self) -> str:
        return f"{self.address} (client {self.client})" if self.client else self.address

    def is_open(self) -> bool:
        """Return whether ZeroMQ still has the connection."""
        return self.inode is not None and _get_inode(self.descriptor) == self.inode

    def disconnect(self) -> None:
        """End the connection as a network failure would. The end that connects will connect again."""
        with suppress(OSError), socket.socket(fileno=os.dup(self.descriptor)) as duplicate:
            if _get_inode(duplicate.fileno()) == self.inode:
                duplicate.shutdown(socket.SHUT_RDWR)


def identify_connection(link: Link, message: zmq.Frame) -> Connection:
    """Return the connection on which `link` received `message`."""
    descriptor = int(message.get(_SOURCE_DESCRIPTOR))
    address = str(message.get("Peer-Address"))
    inode = _get_inode(descriptor)
    if inode is not None:
        with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as duplicate:
            if duplicate.family != socket.AF_UNIX:
                address += f":{duplicate.getpeername()[1]}"
    return Connection(link, descriptor, inode, address)


class ConnectionTable:
    """The daemon's connections that have sent a message. With an `allow_list`, it disconnects removed keys."""

    def __init__(self, allow_list: AllowList | None) -> None:
        self._allow_list = allow_list
        self._connections: dict[Hashable, Connection] = {}
        self._unchecked: list[Hashable] = []

    def identify_senders(self, link: Link, messages: Sequence[zmq.Frame]) -> list[Connection]:
        """Return the connection on which `link` received each of `messages`."""
        identities: list[Hashable] = list(map(zmq.Frame.get, messages, repeat(_SOURCE_DESCRIPTOR)))
        if self._allow_list:  # the descriptor of a queued message may be another client's by now
            identities = list(zip(identities, map(zmq.Frame.get, messages, repeat("User-Id")), strict=False))
        for identity, message in dict(zip(identities, messages, strict=True)).items():
            known = self._connections.get(identity)
            if known is None or known.link is not link or _get_inode(known.descriptor) not in (known.inode, None):
                self._connections[identity] = self._add_connection(link, message)
        return list(map(self._connections.__getitem__, identities))

    def disconnect_removed_keys(self) -> list[str]:
        """Disconnect the next few connections whose key is no longer allowed, and return their clients' names."""
        self._unchecked = self._unchecked or list(self._connections)
        identities, self._unchecked = self._unchecked[:_CHECKS_PER_CALL], self._unchecked[_CHECKS_PER_CALL:]
        removed_clients = []
        for identity in identities:
            connection = self._connections[identity]
            if not connection.is_open():
                del self._connections[identity]
            elif self._allow_list and connection.client and not self._allow_list.find_client(connection.key):
                removed_clients.append(connection.client)
                connection.disconnect()
                del self._connections[identity]
        return removed_clients

    def _add_connection(self, link: Link, message: zmq.Frame) -> Connection:
        connection = identify_connection(link, message)
        if self._allow_list:
            connection.key = str(message.get("User-Id")).encode()
            connection.client = self._allow_list.find_client(connection.key) or ""
            if not connection.client:
                connection.disconnect()
        return connection


def _get_inode(descriptor: int) -> int | None:
    try:
        status = os.fstat(descriptor)
    except OSError:
        return None
    return status.st_ino if stat.S_ISSOCK(status.st_mode) else None
