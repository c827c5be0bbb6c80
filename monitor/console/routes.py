"""Maps the console's requests to its pages and data. Every request is a GET, and changes nothing."""

import ipaddress
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, tzinfo
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from rigstate.core.errors import RigstateError
from rigstate.core.web.assets import TRACK_SCRIPTS, read_assets
from rigstate.monitor.console.fleet_data import build_fleet_data
from rigstate.monitor.console.history import MAX_HISTORY_S, HistoryRequest, encode_history
from rigstate.monitor.console.rig_data import build_rig_data
from rigstate.monitor.console.worker import Worker, WorkerBusyError
from rigstate.monitor.fleet import Fleet
from rigstate.monitor.settings import Settings

type RenderReport = Callable[[Settings, str, date, tzinfo, str], str]
"""Returns a morning report's HTML from the settings, the rig, the day, its zone and the unit system. Picklable."""

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_SECURITY_HEADERS = (
    ("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Cache-Control", "no-store"),
)
_CONTENT_TYPES = {
    suffix: f"text/{subtype}; charset=utf-8"
    for suffix, subtype in (("html", "html"), ("css", "css"), ("js", "javascript"))
}
_MAX_EPOCH_S = 1e11


class Response(NamedTuple):
    """An HTTP response."""

    status: HTTPStatus
    chunks: Iterable[Any]
    content_type: str = "application/json"
    headers: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_text(cls, status: HTTPStatus, text: str) -> Response:
        """Build a response with `status` and one line of plain `text`."""
        return cls(status, [f"{text}\n".encode(errors="replace")], "text/plain; charset=utf-8")


class _Query(msgspec.Struct):
    rig: str = ""
    search: Annotated[str, Meta(max_length=200)] = ""
    units: Literal["metric", "field"] = "metric"
    start: Annotated[float, Meta(ge=0, le=_MAX_EPOCH_S)] = 0.0
    end: Annotated[float, Meta(ge=0, le=_MAX_EPOCH_S)] = 0.0
    day: date | None = None
    zone: str = "UTC"


class Console:
    """Serves the state of `fleet` and the archive that `settings` names. `render_report` writes morning reports."""

    def __init__(self, fleet: Fleet, settings: Settings, render_report: RenderReport) -> None:
        self._fleet, self._settings, self._render_report = fleet, settings, render_report
        self._worker = Worker()
        self._fleet_turn = threading.Lock()
        self._assets = {f"/static/{path.name}": path.read_text("utf-8") for path in _STATIC_DIRECTORY.glob("*.*")}
        self._assets["/shared/charts.css"] = read_assets("charts.css")
        self._assets["/shared/tracks-bundle.js"] = read_assets(*TRACK_SCRIPTS)

    def handle(self, path: str, query: str, host_header: str) -> Response:
        """Respond to a GET of `path` with `query`, if `host_header` is a name of this server."""
        if not self._is_allowed_host(host_header):
            response = Response.from_text(HTTPStatus.MISDIRECTED_REQUEST, "unknown host name; see --console-host")
        else:
            try:
                response = self._route(path, msgspec.convert(dict(parse_qsl(query)), _Query, strict=False))
            except (msgspec.ValidationError, RigstateError) as error:
                response = Response.from_text(HTTPStatus.BAD_REQUEST, str(error))
            except (WorkerBusyError, OSError, sqlite3.Error) as error:
                response = Response.from_text(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        return response._replace(headers=response.headers + _SECURITY_HEADERS)

    def close(self) -> None:
        """Stop the worker process."""
        self._worker.close()

    def _is_allowed_host(self, host_header: str) -> bool:
        """Another site can point its own name at this address to read the pages (DNS rebinding), but not an IP."""
        with suppress(ValueError):
            name = urlsplit(f"//{host_header}").hostname or ""
            return name in ("localhost", *map(str.lower, self._settings.console_host)) or bool(
                ipaddress.ip_address(name)
            )
        return False

    def _route(self, path: str, query: _Query) -> Response:
        path = "/static/index.html" if path == "/" else path
        if path in self._assets:
            return Response(HTTPStatus.OK, [self._assets[path].encode()], _CONTENT_TYPES[path.rpartition(".")[2]])
        match path:
            case "/api/fleet":
                return self._encode_state(build_fleet_data, query.search, query.units)
            case "/api/rig" | "/api/history" | "/api/morning-report" if not self._fleet.has_rig(query.rig):
                return Response.from_text(HTTPStatus.NOT_FOUND, "The daemon has had no frame from this rig.")
            case "/api/rig":
                return self._encode_state(build_rig_data, query.rig, query.units)
            case "/api/history":
                return self._read_history(query)
            case "/api/morning-report" if query.day:
                return self._write_report(query, query.day)
        return Response.from_text(HTTPStatus.NOT_FOUND, "try /, /metrics, /healthz or /readyz")

    def _encode_state(self, build: Callable[..., Any], *arguments: str) -> Response:
        """One request at a time, each followed by as long a pause: however many come, frames keep half of the time."""
        with self._fleet_turn:
            start = time.thread_time()
            content = msgspec.json.encode(build(self._fleet, self._settings, *arguments))
            time.sleep(time.thread_time() - start)
        return Response(HTTPStatus.OK, [content])

    def _read_history(self, query: _Query) -> Response:
        if not 0 < query.end - query.start <= MAX_HISTORY_S:
            raise RigstateError(f"end must be after start, by at most {math.floor(MAX_HISTORY_S / 86400)} days")
        pipeline = self._fleet.pipeline
        columns, classes = pipeline.input_columns, pipeline.classifier.model.classes
        request = HistoryRequest(query.rig, query.start, query.end, columns, classes, query.units)
        return Response(HTTPStatus.OK, [self._worker.run(encode_history, self._settings.data, request)])

    def _write_report(self, query: _Query, day: date) -> Response:
        try:
            zone = ZoneInfo(query.zone)
        except KeyError, ValueError, OSError:
            raise RigstateError("zone must be an IANA time zone, such as Europe/Oslo") from None
        page = self._worker.run(self._render_report, self._settings, query.rig, day, zone, query.units)
        attachment = ("Content-Disposition", f'attachment; filename="morning-report-{day}.html"')
        return Response(HTTPStatus.OK, [page.encode()], _CONTENT_TYPES["html"], (attachment,))
