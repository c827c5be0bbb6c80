"""Publishes `status/RIG/` while anyone subscribes to it: every rig at once, and then each as its frames arrive."""

import time
from collections.abc import Callable, Iterable

import msgspec
import numpy as np

from rigstate.monitor.fleet import Fleet
from rigstate.monitor.network.sockets import SUBSCRIBE, UNSUBSCRIBE
from rigstate.monitor.status.collection import collect_status
from rigstate.monitor.status.message import STATUS_TOPIC

_MAX_RIGS_PER_CALL = 250  # a few milliseconds; a larger fleet takes turns


class StatusPublisher:
    """Follows the messages of `read_subscriptions`, and sends the status of `fleet` through `publish`."""

    def __init__(
        self,
        read_subscriptions: Callable[[], Iterable[bytes]],
        publish: Callable[[Iterable[bytes], Iterable[bytes]], None],
        fleet: Fleet,
    ) -> None:
        self._read_subscriptions, self._publish, self._fleet = read_subscriptions, publish, fleet
        self._prefixes: set[bytes] = set()
        self._published_at = np.zeros(0)  # wall time, for each row

    def publish_changes(self) -> None:
        """Publish the rigs that have had a frame since they were last published, or that a new subscriber asked for."""
        self._update_prefixes()
        if not self._prefixes:
            return
        view = self._fleet.get_view()
        if len(view.rigs) < len(self._published_at):  # eviction has moved rows
            self._published_at = np.zeros(0)
        self._published_at = np.pad(self._published_at, (0, len(view.rigs) - len(self._published_at)))
        rows = np.flatnonzero(view.tables["latest"]["received_at"] > self._published_at)
        if STATUS_TOPIC not in self._prefixes:
            prefixes = tuple(self._prefixes)
            rows = rows[np.array([_make_topic(view.rigs[row]).startswith(prefixes) for row in rows.tolist()], bool)]
        rows = rows[np.argsort(self._published_at[rows], kind="stable")[:_MAX_RIGS_PER_CALL]]
        self._published_at[rows] = now = time.time()
        statuses = collect_status(view, rows, now)
        self._publish((_make_topic(status.rig) for status in statuses), map(msgspec.json.encode, statuses))

    def _update_prefixes(self) -> None:
        for message in self._read_subscriptions():
            if message.startswith(SUBSCRIBE + STATUS_TOPIC):
                self._prefixes.add(message[1:])
                self._published_at[:] = 0.0
            elif message.startswith(UNSUBSCRIBE):
                self._prefixes.discard(message[1:])


def _make_topic(rig: str) -> bytes:
    return STATUS_TOPIC + rig.encode() + b"/"
