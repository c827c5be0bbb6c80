"""Restores a fleet from its data directory: the checkpoint, and then the journal's batches after it."""

import logging
from collections.abc import Callable
from pathlib import Path

from rigstate.core.errors import RigstateError
from rigstate.filters.sensor_log import select_columns
from rigstate.filters.state_tables import IncompatibleStateError
from rigstate.monitor.fleet import Fleet, FleetUpdate
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.storage import checkpoint, journal
from rigstate.monitor.storage.files import CorruptFileError, quarantine_file
from rigstate.monitor.wire import FrameBatch

_CHUNK_FRAMES = 512  # bounds the snapshots that the fleet takes in one update

log = logging.getLogger(__name__)


def recover_fleet(
    data_directory: Path, fleet: Fleet, metrics: DaemonMetrics, on_update: Callable[[FleetUpdate], None]
) -> int:
    """Restore `fleet` from `data_directory`, and return the serial of the last batch.

    The results of replaying the journal are passed to `on_update`, and corrupt files are counted in `metrics`.
    """
    serial_by_topic = _restore_checkpoint(data_directory / checkpoint.NAME, fleet, metrics)
    serial = max(serial_by_topic.values(), default=0)
    for path in journal.list_segments(data_directory):
        with metrics.catch_storage_errors("journal"):
            segment = journal.read_segment(path)
            mask = segment.serial > [serial_by_topic.get(topic, 0) for topic in segment.frames.topics]
            frames, received_at, is_late = (
                segment.frames.select_rows(mask),
                segment.received_at[mask],
                segment.is_late[mask],
            )
            frames = frames._replace(
                values=select_columns(frames.values, segment.header.columns, fleet.pipeline.input_columns)
            )
            for first in range(0, len(is_late), _CHUNK_FRAMES):
                rows = slice(first, first + _CHUNK_FRAMES)
                on_update(
                    fleet.update(FrameBatch._make(column[rows] for column in frames), received_at[rows], is_late[rows])
                )
            serial = int(segment.serial.max(initial=serial))
    log.info("%d rigs restored from %s", len(fleet), data_directory.absolute())
    return serial


def _restore_checkpoint(path: Path, fleet: Fleet, metrics: DaemonMetrics) -> dict[bytes, int]:
    """Returns the serial of the last batch that each rig's restored state includes."""
    serial_by_topic: dict[bytes, int] = {}
    try:
        if path.exists():
            serial_by_topic.update(checkpoint.restore(path, fleet))
    except IncompatibleStateError as error:
        raise RigstateError(f"{path}: a later rigstate wrote this ({error}); upgrade, or move the file away") from None
    except Exception as error:
        with metrics.catch_storage_errors("checkpoint"):
            quarantine_file(path)
            raise CorruptFileError(
                f"{error}; {len(serial_by_topic)} rigs were restored, and others are reset"
            ) from None
    return serial_by_topic
