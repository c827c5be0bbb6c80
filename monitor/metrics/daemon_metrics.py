"""The daemon's own metrics. Each fault is counted and logged here, in one step."""

import logging
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, Gauge, Metric, ProcessCollector
from prometheus_client.core import HistogramMetricFamily

from rigstate.monitor.logging_config import warn_rate_limited

REASONS = (
    *("repeated", "future", "malformed", "infinite", "oversized"),
    *("bad_topic", "too_many_rigs", "second_source", "not_owner"),
)
STORAGE_PARTS = ("journal", "checkpoint", "archive", "events")

_LATENCY_BOUNDS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0)
_STALL_TIMEOUT_S = 30.0

log = logging.getLogger(__name__)


class LatencyHistogram:
    """A histogram that takes a whole batch of frames in one call."""

    def __init__(self) -> None:
        self._counts = [0] * (len(_LATENCY_BOUNDS_S) + 1)
        self._total_s = 0.0

    def observe(self, seconds: float, frame_count: int) -> None:
        """Add `frame_count` frames with a latency of `seconds`."""
        self._counts[bisect_left(_LATENCY_BOUNDS_S, seconds)] += frame_count
        self._total_s += seconds * frame_count

    def collect(self) -> Iterator[HistogramMetricFamily]:
        """Yield the histogram, as a prometheus-client collector does."""
        buckets = zip([*map(str, _LATENCY_BOUNDS_S), "+Inf"], accumulate(self._counts), strict=True)
        description = "Time from reading a frame to publishing its prediction."
        yield HistogramMetricFamily("rigstate_answer_latency_seconds", description, list(buckets), self._total_s)


class _Registry(CollectorRegistry):
    """Omits `_created` series. prometheus-client's own switch for that would affect the whole process."""

    def collect(self) -> Iterator[Metric]:
        for family in super().collect():
            family.samples = [sample for sample in family.samples if sample.name != f"{family.name}_created"]
            yield family


class DaemonMetrics:
    """The metrics that have no `rig` label, and the daemon's health."""

    def __init__(self) -> None:
        self.registry = _Registry()
        self.is_ready = False
        self.last_tick_at: float | None = None  # of the main loop, by the monotonic clock
        self.latency = LatencyHistogram()
        self.registry.register(self.latency)
        ProcessCollector(registry=self.registry)
        self.rigs = Gauge("rigstate_rigs", "Rigs that the daemon knows.", registry=self.registry)
        self.link_rebuilds = self._add_counter("link_rebuilds", "Times that a dead link was rebuilt.", "endpoint")
        self.late_frames = self._add_counter("frames_late", "Frames stored with no prediction, as they were late.")
        self.unarchived_frames = self._add_counter("frames_unarchived", "Frames received, but not written to disk.")
        self.reloads = self._add_counter("model_reloads", "Attempts to load a new model.", "result")
        self._rejected_clients = self._add_counter("clients_refused", "Connections whose key is not allowed.")
        rejected = self._add_counter("frames_rejected", "Frames that were invalid, duplicate or not allowed.", "reason")
        errors = self._add_counter("storage_errors", "Failures to write or read the data directory.", "part")
        failing = Gauge("rigstate_storage_failing", "1 if the last attempt failed.", ["part"], registry=self.registry)
        self._rejected_frames = {reason: rejected.labels(reason) for reason in REASONS}
        self._storage = {part: (errors.labels(part), failing.labels(part)) for part in STORAGE_PARTS}
        for result in ("success", "failure"):
            self.reloads.labels(result)

    @property
    def is_healthy(self) -> bool:
        """Whether the main loop is running, or has yet to start."""
        return self.last_tick_at is None or time.monotonic() - self.last_tick_at < _STALL_TIMEOUT_S

    def reject(self, reason: str, topic: bytes, message: str) -> None:
        """Count a frame on `topic` that was rejected for `reason`, and log `message`."""
        self._rejected_frames[reason].inc()
        topic_text = topic[:160].decode(errors="replace")
        warn_rate_limited(log, reason, f"rejected a frame ({reason}) on {topic_text}: {message}")

    def reject_client(self, key: bytes) -> None:
        """Count a connection whose public `key` is not allowed."""
        self._rejected_clients.inc()
        warn_rate_limited(log, "client", f"refused a client whose key is not allowed: {key.decode()}")

    def count_storage_error(self, part: str, error: Exception) -> None:
        """Count and log `error` in `part`, one of `STORAGE_PARTS`."""
        errors, failing = self._storage[part]
        errors.inc()
        failing.set(1)
        warn_rate_limited(log, part, f"the {part} failed, and classification goes on: {error}", logging.ERROR)

    @contextmanager
    def catch_storage_errors(self, part: str) -> Iterator[None]:
        """Count any exception from the block as an error in `part`, and suppress it."""
        try:
            yield
        except Exception as error:
            self.count_storage_error(part, error)
        else:
            self._storage[part][1].set(0)

    def _add_counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(f"rigstate_{name}", description, labels, registry=self.registry)
