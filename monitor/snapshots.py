"""Copies of a rig's state from before a jump in its time, so that a stray timestamp can be undone.

They are kept in memory only. Without one, the stray counts as a gap in the rig's frames.
"""

from rigstate.core.records import Records
from rigstate.monitor.frame_ordering import CLOCK_SCHEMA
from rigstate.monitor.rig_table import RigTable

_MAX_SNAPSHOTS = 64


class RigSnapshots:
    """The latest snapshots of rows of `rigs`. A rig's `has_snapshot` tells `order_frames` whether it has one."""

    def __init__(self, rigs: RigTable) -> None:
        self._rigs = rigs
        self._by_topic: dict[bytes, dict[str, Records]] = {}

    def save(self, row: int) -> None:
        """Copy `row` of every table but the clocks, which are already past the frame."""
        topic, tables = self._rigs.topics[row], self._rigs.tables
        self._by_topic.pop(topic, None)
        self._by_topic[topic] = {
            name: tables[name][row : row + 1].copy() for name in tables.keys() - {CLOCK_SCHEMA.name}
        }

    def roll_back(self, row: int) -> None:
        """Restore `row` from its snapshot."""
        for name, saved in self._by_topic.pop(self._rigs.topics[row]).items():
            self._rigs.tables[name][row : row + 1] = saved

    def evict_oldest(self) -> None:
        """Keep to the limit. Call between batches."""
        for topic in list(self._by_topic)[:-_MAX_SNAPSHOTS]:
            del self._by_topic[topic]
            if topic in self._rigs.row_by_topic:
                self._rigs.tables[CLOCK_SCHEMA.name]["has_snapshot"][self._rigs.row_by_topic[topic]] = 0.0

    def clear(self) -> None:
        """Discard all snapshots."""
        self._by_topic.clear()
        self._rigs.tables[CLOCK_SCHEMA.name]["has_snapshot"][: len(self._rigs)] = 0.0
