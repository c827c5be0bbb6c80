"""The daemon's HTTP server: /metrics, /healthz and /readyz, and the console."""

import ipaddress
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from rigstate.core.errors import RigstateError
from rigstate.monitor.console.routes import Console, Response
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics

type Scrape = Callable[[], Iterable[Any]]
"""Returns the text of all metrics, in chunks that support the buffer protocol."""

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_MAX_CONNECTIONS = 64


class _Server(ThreadingHTTPServer):
    console: Console | None = None
    request_queue_size = _MAX_CONNECTIONS

    def __init__(self, host: str, port: int, metrics: DaemonMetrics, scrape: Scrape) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.metrics, self.scrape = metrics, scrape
        self.connection_slots = threading.BoundedSemaphore(_MAX_CONNECTIONS)
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def handle(self) -> None:
        if self.server.connection_slots.acquire(blocking=False):
            try:
                with suppress(ConnectionError):
                    super().handle()
            finally:
                self.server.connection_slots.release()

    def do_GET(self) -> None:
        metrics, console = self.server.metrics, self.server.console
        path, _, query = self.path.partition("?")
        match path:
            case "/metrics":
                self._send(Response(HTTPStatus.OK, self.server.scrape(), _METRICS_TYPE))
            case "/healthz":
                self._send_check(metrics.is_healthy, "healthy")
            case "/readyz":
                self._send_check(metrics.is_healthy and metrics.is_ready, "ready")
            case _ if console:
                self._send(console.handle(path, query, self.headers.get("Host", "")))
            case _:
                hint = "try /metrics, /healthz or /readyz; --console turns the console on"
                self._send(Response.from_text(HTTPStatus.NOT_FOUND, hint))

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing: a line for every scrape would flood the log."""

    def _send_check(self, passed: bool, name: str) -> None:
        status, text = (HTTPStatus.OK, name) if passed else (HTTPStatus.SERVICE_UNAVAILABLE, f"not {name}")
        self._send(Response.from_text(status, text))

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        for name, value in (("Content-Type", response.content_type), *response.headers):
            self.send_header(name, value)
        self.end_headers()
        for chunk in response.chunks:
            self.wfile.write(chunk)


@contextmanager
def serve_http(
    address: str, metrics: DaemonMetrics, scrape: Scrape, console: Console, serves_console: bool | None
) -> Iterator[tuple[str, str | None]]:
    """Serve `scrape`, the health in `metrics` and `console` on `address` (HOST:PORT; loopback with no host).

    If `serves_console` is None, the console is served on loopback only. Yields the URLs of the metrics and the console.
    """
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and int(port) < 1 << 16):
        raise RigstateError(f"--metrics {address}: write HOST:PORT")
    host = host or "127.0.0.1"
    try:
        server = _Server(host.strip("[]"), int(port), metrics, scrape)
    except OSError as error:
        raise RigstateError(f"cannot serve metrics on {address}: {error.strerror}") from None
    is_loopback = ipaddress.ip_address(str(server.server_address[0])).is_loopback
    if is_loopback if serves_console is None else serves_console:
        server.console = console
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        url = f"http://{host}:{server.server_port}/"
        try:
            yield f"{url}metrics", url if server.console else None
        finally:
            server.shutdown()
