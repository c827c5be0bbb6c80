"""Joins a log or a live source to a publisher, and reports what was delivered."""

import logging
import platform
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rigstate.api.read_logs import read_path
from rigstate.core.errors import RigstateError
from rigstate.core.formatting import format_count, make_printable
from rigstate.filters.sensor_log import SensorLog
from rigstate.monitor.clients.feeder import LiveFeeder, feed_logs
from rigstate.monitor.clients.spool import find_other_spools, get_default_spool_path, open_spool
from rigstate.monitor.network.keys import SocketOptions
from rigstate.monitor.network.publisher import Publisher, StreamIdentity
from rigstate.monitor.network.sockets import Endpoint
from rigstate.monitor.wire import make_frame_topic
from rigstate.monitor.wits import read_wits
from rigstate.replay.readers import ReadOptions

if TYPE_CHECKING:
    from rigstate.replay.witsml_store import StoreOptions

log = logging.getLogger(__name__)


class Destination(NamedTuple):
    """Where the frames go."""

    endpoint: Endpoint
    security: SocketOptions


class LiveSource(NamedTuple):
    """An endless source of one rig's frames."""

    name: str
    rig: str
    read_frames: Callable[[float | None], Iterator[dict[str, float]]]  # given the time of the last one already read
    is_store: bool  # if so its frames are recorded, and wait to be read


def send_log(path: Path, options: ReadOptions, rig: str | None, speed: float, destination: Destination) -> bool:
    """Send the log `path`, read with `options`, to `destination` at `speed` times real time.

    `rig` renames the log, or selects one of several. Returns whether the daemon accepted every frame.
    """
    logs = _select_logs(read_path(path, options, columns=None).logs, rig)
    for note in dict.fromkeys(note for sensor_log in logs for note in sensor_log.notes):
        print(make_printable(note), file=sys.stderr)
    frame_count = sum(map(len, logs))
    with Publisher(*destination, StreamIdentity(_name_source(str(path.resolve())))) as publisher:
        try:
            feed_logs(publisher, logs, speed)
        except KeyboardInterrupt, SystemExit:
            log.error("stopped with %s not acknowledged", format_count(frame_count - publisher.status.offset, "frame"))
            raise
    status = publisher.status
    print(f"Sent {frame_count:,} frames")
    if status.late:
        print(
            f"{status.late:,} were not after the rig's last: they got no prediction, and are archived if they are new"
        )
    if status.invalid:
        log.error("the daemon rejected %s, the last as %s", format_count(status.invalid, "frame"), status.last_error)
    return not status.invalid


def make_wits_source(url: str, options: ReadOptions, rig: str | None) -> LiveSource:
    """Return the recorder at `url`, read with `options`. `rig` defaults to this host's name and the address."""
    rig = rig or "-".join([platform.node(), *re.findall(r"[\w.]+", url.partition("://")[2])])
    return LiveSource(url, rig, partial(read_wits, url, options.units, options.get_zone(), options.map), is_store=False)


def make_store_source(url: str, store_options: StoreOptions, options: ReadOptions, rig: str | None) -> LiveSource:
    """Return the log of `store_options` in the store at `url`, read with `options`. `rig` defaults to the well."""
    from rigstate.replay.witsml_store import read_witsml_store

    read_frames = partial(read_witsml_store, url, store_options, options)
    read_frames(None)  # rejects a URL with a password, before it becomes part of a name
    well, wellbore, log_uid, start = store_options.well, store_options.wellbore, store_options.log, store_options.start
    name = " ".join(filter(None, (url.partition("?")[0], well, wellbore, log_uid, start)))
    return LiveSource(name, rig or str(well), read_frames, is_store=True)


def send_live_source(
    source: LiveSource,
    spool_path: Path | None,
    max_held: int,
    destination: Destination,
    is_stopping: Callable[[], bool],
) -> bool:
    """Send `source` to `destination` through the spool `spool_path` of `max_held` frames, until `is_stopping`.

    Returns whether the daemon accepted every frame.
    """
    make_frame_topic(source.rig)
    source.read_frames(None)  # validates the options before any file is created
    if spool_path is None:
        spool_path = get_default_spool_path(source.rig, destination.endpoint.address)
        for other_path in find_other_spools(spool_path):
            log.warning("%s has frames of this rig for another endpoint; --spool sends them here", other_path)
    with open_spool(spool_path, source.rig, source.name) as spool:
        if len(spool):
            log.info("resending %s from %s", format_count(len(spool), "frame"), spool_path)
        identity = StreamIdentity(_name_source(source.name), source.is_store, spool.stream_id)
        with Publisher(*destination, identity) as publisher:
            feeder = LiveFeeder(publisher, spool, source.rig, max_held, can_wait=source.is_store)
            is_other_store = source.is_store and spool.last_source != source.name
            feeder.run(source.read_frames(None if is_other_store else spool.last_time), is_stopping)
        if len(spool):
            log.warning(
                "%s not acknowledged, and kept in %s for the next start", format_count(len(spool), "frame"), spool_path
            )
        if feeder.dropped_count:
            log.error("%s dropped at the spool's limit", format_count(feeder.dropped_count, "frame"))
        return not (len(spool) or feeder.dropped_count or publisher.status.invalid)


def _name_source(name: str) -> str:
    return make_printable(f"{name[-150:]} on {platform.node()[:40]}")


def _select_logs(logs: list[SensorLog], rig: str | None) -> list[SensorLog]:
    if rig is None:
        return logs
    if len(logs) == 1:
        return [replace(logs[0], rig=rig)]
    if selected := [sensor_log for sensor_log in logs if sensor_log.rig == rig]:
        return selected
    raise RigstateError(f"--rig: the log holds {len(logs)} rigs, such as {logs[0].rig!r}, and none is called {rig!r}")
