"""The daemon: frames in, predictions out, with everything else done between batches."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Self

from prometheus_client import generate_latest

from rigstate.filters.pipeline import Pipeline
from rigstate.monitor import systemd, wire
from rigstate.monitor.console.routes import Console, RenderReport
from rigstate.monitor.delivery.intake import Intake
from rigstate.monitor.delivery.protocol import NO_TAG, encode_acknowledgement, read_tags
from rigstate.monitor.delivery.sources import SourceTable, parse_owners
from rigstate.monitor.delivery.streams import StreamTable
from rigstate.monitor.fleet import Fleet, warm_up
from rigstate.monitor.http_server import serve_http
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.metrics.exposition import render_metrics
from rigstate.monitor.metrics.rig_metrics import collect_rig_metrics
from rigstate.monitor.network.ports import open_ports
from rigstate.monitor.network.receiver import MessageBatch
from rigstate.monitor.settings import Settings
from rigstate.monitor.status.publisher import StatusPublisher
from rigstate.monitor.storage.store import Store, lock_data_directory

_TICK_S = 0.25
_CHECKPOINT_POLL_S, _SYNC_POLL_S = 0.001, 0.01  # the timeouts of a poll while a checkpoint or a sync is in progress
_RECONNECT_WAIT_S = 0.5  # subscribers that were waiting for the daemon connect within this, and so miss no message
_DRAIN_IDLE_S = 1.0  # longer than a round trip by satellite, in which a sender sees the unsubscription
_DRAIN_TIMEOUT_S = 20.0
_DISCARD_TIMEOUT_S = 5.0

log = logging.getLogger(__name__)


class Daemon:
    """Entering opens the sockets and recovers the rigs, `run` serves until `stop`, and leaving saves everything.

    `load_pipeline` is called at the start and at each reload; `render_report` serves the console's reports.
    `stop` and `reload` only set a flag, so a signal handler or another thread may call them.
    """

    def __init__(self, settings: Settings, load_pipeline: Callable[[], Pipeline], render_report: RenderReport) -> None:
        self._settings, self._load_pipeline, self._owners = settings, load_pipeline, parse_owners(settings.owner)
        self._metrics = DaemonMetrics()
        self._fleet = Fleet(load_pipeline(), settings.max_rigs, self._metrics.reject)
        self._metrics.rigs.set_function(self._fleet.__len__)
        self._streams = StreamTable(2 * settings.max_rigs + 1000)
        self._console = Console(self._fleet, settings, render_report)
        self._is_stopping = self._is_reload_requested = False
        self._reload: Future[Pipeline] | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(lock_data_directory(self._settings.data))
            stack.callback(self._console.close)
            http = serve_http(
                self._settings.metrics, self._metrics, self._scrape, self._console, self._settings.console
            )
            self.metrics_url, self.console_url = stack.enter_context(http)
            self._ports = stack.enter_context(open_ports(self._settings, self._metrics))
            self._status = StatusPublisher(self._ports.read_subscriptions, self._ports.publish, self._fleet)
            self._sources = SourceTable(self._fleet, self._owners, self._ports.list_clients)
            ready_at = time.monotonic() + _RECONNECT_WAIT_S
            log.info("starting")
            warm_up(self._fleet.pipeline)
            self._store = Store(self._settings, self._fleet, self._metrics)
            stack.callback(self._close_store)
            self._intake = Intake(self._fleet, self._sources, self._streams, self._metrics.reject)
            self._loader = stack.enter_context(ThreadPoolExecutor(1, "model"))
            time.sleep(max(ready_at - time.monotonic(), 0.0))
            self.frame_addresses = [link.address for link in self._ports.receiver.links]
            self.output_address = self._ports.output.address
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()
        log.info("stopped")

    @property
    def unsaved_count(self) -> int:
        """The number of frames that were received and not saved. It is final once the daemon has stopped."""
        return self._store.unsaved_count

    @property
    def has_saved_everything(self) -> bool:
        """Whether every frame and event was saved, once the daemon has stopped."""
        return not (self.unsaved_count or self._store.unsaved_event_count)

    def stop(self) -> None:
        """Make `run` return."""
        self._is_stopping = True

    def reload(self) -> None:
        """Load the model again, while the current one goes on classifying."""
        self._is_reload_requested = True

    def run(self) -> None:
        """Serve until `stop` is called."""
        self._ports.receiver.subscribe()
        self._metrics.is_ready = True
        inputs = ", ".join(self.frame_addresses)
        log.info("ready: frames on %s, answers on %s, metrics on %s", inputs, self.output_address, self.metrics_url)
        if self.console_url:
            log.info("the console is on %s", self.console_url)
        systemd.notify("READY=1")
        next_tick = 0.0
        while not self._is_stopping:
            for messages in self._ports.receiver.receive_batches(self._get_poll_timeout()):
                self._process_batch(messages)
            self._store.run_maintenance(self._streams.is_sync_urgent)
            self._send_acknowledgements()
            if time.monotonic() >= next_tick:
                self._run_periodic_tasks()
                next_tick = time.monotonic() + _TICK_S
        self._drain_queues()

    def _get_poll_timeout(self) -> float:
        if self._store.is_checkpointing:
            return _CHECKPOINT_POLL_S
        return _SYNC_POLL_S if self._streams.is_sync_urgent else _TICK_S

    def _process_batch(self, messages: MessageBatch) -> None:
        start, now, fleet = time.perf_counter(), time.time(), self._fleet
        update = fleet.update(self._intake.admit_messages(messages, now, not self._store.journal.is_full), now)
        if update.received.topics:
            self._store.record(update, now)
        if frame_count := len(update.rig_indices):
            classes = fleet.pipeline.classifier.model.classes
            encoded = wire.encode_predictions(classes, update.frames.time, update.predictions)
            self._ports.publish(map(fleet.rigs.activity_topics.__getitem__, update.rig_indices.tolist()), encoded)
            self._ports.publish(*wire.encode_events(update.events))
            self._metrics.latency.observe(time.perf_counter() - start, frame_count)
        if late_count := len(update.received.topics) - frame_count:
            self._metrics.late_frames.inc(late_count)
        self._intake.end_batch(update, self._store.journal.serial)

    def _send_acknowledgements(self, is_final: bool = False) -> None:
        for link, message in self._streams.take_acknowledgements(
            self._store.sync.durable_serial, time.time(), is_final
        ):
            link.socket.send(encode_acknowledgement(message))

    def _run_periodic_tasks(self) -> None:
        self._metrics.last_tick_at = time.monotonic()
        systemd.notify("WATCHDOG=1")
        self._ports.receiver.rebuild_dead_links()
        self._status.publish_changes()
        for client in self._ports.connections.disconnect_removed_keys():
            log.warning("disconnected client %s, whose key has been removed", client)
        self._poll_reload()
        self._fleet.rigs.release_zero_pages()
        if not self._store.is_checkpointing and (
            evicted_count := self._fleet.evict_rigs(time.time(), self._settings.stale_after)
        ):
            self._sources.remove_unknown_rigs(after_eviction=True)
            log.info("evicted %d silent rigs", evicted_count)

    def _poll_reload(self) -> None:
        """The new model is read and compiled on another thread."""
        if self._reload is None and self._is_reload_requested:
            self._is_reload_requested, self._reload = False, self._loader.submit(self._prepare_pipeline)
        elif self._reload is not None and self._reload.done():
            finished, self._reload = self._reload, None
            if error := finished.exception():
                log.error("the model in use is kept, since the new one cannot be loaded: %s", error)
            else:
                self._change_pipeline(finished.result())
            self._metrics.reloads.labels("failure" if error else "success").inc()

    def _prepare_pipeline(self) -> Pipeline:
        pipeline = self._load_pipeline()
        warm_up(pipeline)
        return pipeline

    def _change_pipeline(self, pipeline: Pipeline) -> None:
        self._fleet.change_pipeline(pipeline)
        self._intake.change_columns()
        self._store.change_model()
        log.info("loaded the new model")

    def _drain_queues(self) -> None:
        """Process the frames that are in flight, since a sender without acknowledgements will not resend them."""
        self._metrics.is_ready = False
        systemd.notify("STOPPING=1")
        self._ports.receiver.unsubscribe()
        deadline = time.monotonic() + _DRAIN_TIMEOUT_S
        while time.monotonic() < deadline + _DISCARD_TIMEOUT_S:
            if not (batches := list(self._ports.receiver.receive_batches(_DRAIN_IDLE_S))):
                return
            for messages in batches:
                if time.monotonic() < deadline:
                    self._process_batch(messages)
                else:
                    tags = read_tags(messages.bodies) or [NO_TAG] * len(messages.bodies)
                    self._store.count_unsaved(sum(not tag.stream for tag in tags))

    def _close_store(self) -> None:
        self._store.close()
        self._send_acknowledgements(is_final=True)
        if self.unsaved_count:
            message = "%s frames could not be saved; those of `rigstate feed` were not acknowledged, and will be resent"
            log.error(message, f"{self.unsaved_count:,}")
        if self._store.unsaved_event_count:
            log.error("%s events could not be saved", f"{self._store.unsaved_event_count:,}")

    def _scrape(self) -> Iterator[Any]:
        yield generate_latest(self._metrics.registry)
        yield from render_metrics(*collect_rig_metrics(self._fleet, time.time(), self._settings.stale_after))
