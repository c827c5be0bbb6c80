"""Gives each rig one source at a time, and with keys one owner. A source is a stream, or else a connection."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from rigstate.core.errors import RigstateError
from rigstate.monitor import wire
from rigstate.monitor.delivery.streams import SenderStream, hash_name
from rigstate.monitor.fleet import Fleet
from rigstate.monitor.frame_ordering import MIN_JUMP_S
from rigstate.monitor.network.connections import Connection

ANY_CLIENT = "*"
STREAM_TIMEOUT_S = 360.0  # of silence on an open connection; `feed` pauses for at most 5 minutes
CONNECTION_TIMEOUT_S = 15.0  # shorter, since a plain sender that reconnects cannot be recognised

type Source = SenderStream | Connection


class Rejection(NamedTuple):
    """Why a source may not send a rig."""

    reason: str
    message: str


def parse_owners(entries: Sequence[str]) -> list[tuple[str, str]]:
    """Split each RIG=CLIENT of `entries` into the rig's glob pattern and the client's name."""
    rules = [(pattern, client) for pattern, _, client in (entry.rpartition("=") for entry in entries)]
    for entry, rule in zip(entries, rules, strict=True):
        if not all(rule):
            raise RigstateError(f"--owner {entry}: write RIG=CLIENT, where either may be *")
    return rules


class SourceTable:
    """The source of each rig of `fleet`.

    `owners` are rules from `parse_owners`, and `list_clients` returns the names of the allowed clients.
    """

    def __init__(self, fleet: Fleet, owners: list[tuple[str, str]], list_clients: Callable[[], Iterable[str]]) -> None:
        self.by_topic: dict[bytes, Source] = {}
        self._fleet, self._owners, self._list_clients = fleet, owners, list_clients
        self._displaced: dict[bytes, Source] = {}  # connections that were still open when another took over
        self._new_topics: set[bytes] = set()  # claimed in this batch, and not yet in the fleet

    def claim_rig(
        self, topic: bytes, source: Source, now: float, read_timestamp: Callable[[], float]
    ) -> Rejection | None:
        """Make `source` the source of `topic` at wall time `now`, or return why it cannot be.

        `read_timestamp` returns the time of the frame that makes the claim.
        """
        rig, holder = wire.parse_rig_name(topic), self.by_topic.get(topic)
        if not wire.is_frame_topic(topic):
            return Rejection("bad_topic", f"expected frame/RIG/, with a name of 1 to {wire.MAX_NAME_BYTES} bytes")
        if not self._has_room(topic):
            return Rejection("too_many_rigs", f"the daemon has {self._fleet.max_rigs} rigs already; see --max-rigs")
        if owner := self._find_other_owner(topic, _get_connection(source).client):
            return Rejection(
                "not_owner", f"rig {rig} belongs to client {owner}, not to {_describe(source)}; see --owner"
            )
        if holder is None or not self._is_active(topic, holder, now):
            self._displaced.pop(topic, None)
        elif not self._take_over(topic, holder, source, read_timestamp):
            message = f"rig {rig} already has a source, {_describe(holder)}; {_describe(source)} needs another --rig"
            return Rejection("second_source", message)
        self.by_topic[topic] = source
        if topic not in self._fleet.rigs.row_by_topic:
            self._new_topics.add(topic)
        return None

    def remove_unknown_rigs(self, after_eviction: bool = False) -> None:
        """Release new rigs whose frames were all invalid, or `after_eviction` all that the fleet does not have."""
        for topic in list(self.by_topic) if after_eviction else self._new_topics:
            if topic not in self._fleet.rigs.row_by_topic:
                del self.by_topic[topic]
                self._displaced.pop(topic, None)
        self._new_topics.clear()

    def _has_room(self, topic: bytes) -> bool:
        is_known = topic in self._fleet.rigs.row_by_topic or topic in self._new_topics
        return is_known or len(self._fleet) + len(self._new_topics) < self._fleet.max_rigs

    def _find_other_owner(self, topic: bytes, client: str) -> str | None:
        if not client:
            return None
        rig = wire.parse_rig_name(topic)
        if configured := [owner for pattern, owner in self._owners if pattern == rig or fnmatchcase(rig, pattern)]:
            return None if client in configured or ANY_CLIENT in configured else " or ".join(configured)
        holder = self.by_topic.get(topic)
        owner_key = hash_name(_get_connection(holder).client) if holder else self._get_clock_field(topic, "owner")
        if not owner_key or owner_key == hash_name(client):
            return None
        return next((name for name in self._list_clients() if hash_name(name) == owner_key), None)

    def _is_active(self, topic: bytes, holder: Source, now: float) -> bool:
        if isinstance(holder, SenderStream):
            return not holder.has_ended and now - holder.received_at < STREAM_TIMEOUT_S and holder.connection.is_open()
        return now - (self._get_clock_field(topic, "received_at") or now) < CONNECTION_TIMEOUT_S and holder.is_open()

    def _take_over(self, topic: bytes, holder: Source, source: Source, read_timestamp: Callable[[], float]) -> bool:
        """Whether `source` is the sender of `holder` after a restart or a break that the daemon has not noticed."""
        if isinstance(holder, SenderStream):
            return isinstance(source, SenderStream) and source.source == holder.source
        if (displaced := self._displaced.get(topic)) and (displaced is holder or displaced is source):
            return displaced is source  # it is still sending, so there are two senders, and it was the first
        continues_rig = 0 < read_timestamp() - self._get_clock_field(topic, "time") <= MIN_JUMP_S
        if continues_rig:
            self._displaced[topic] = holder
        return continues_rig

    def _get_clock_field(self, topic: bytes, name: str) -> float:
        row = self._fleet.rigs.row_by_topic.get(topic)
        return 0.0 if row is None else float(self._fleet.rigs.tables["clocks"][name][row])


def _get_connection(source: Source) -> Connection:
    return source.connection if isinstance(source, SenderStream) else source


def _describe(source: Source) -> str:
    return (
        f"{source.source} from {source.connection}" if isinstance(source, SenderStream) else f"the sender at {source}"
    )
