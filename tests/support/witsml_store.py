"""A WITSML store on loopback, with the quirks that real stores are reported to have."""

import base64
import gzip
import math
import threading
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import numpy as np

USERNAME, PASSWORD = "driller", "pa55:wörd"
WELL, WELLBORE = "well-1", "bore-1"
NAMESPACES = {"1.4.1.1": "http://www.witsml.org/schemas/1series", "1.3.1.1": "http://www.witsml.org/schemas/131"}
MESSAGE_NAMESPACE, ACTION_PREFIX = "http://www.witsml.org/message/120", "http://www.witsml.org/action/120/Store."
PARAMETERS = {"WMLS_GetVersion": [], "WMLS_GetFromStore": ["WMLtypeIn", "QueryIn", "OptionsIn", "CapabilitiesIn"]}

QUIRKS = (
    "omits_empty_log",  # from a reply to a query for rows
    "repeats_rows",  # a page starts several rows before the range, and holds some of them twice
    "ignores_range_and_limit",
    "shuffles_columns",  # in each reply; in 1.3.1.1, the order of the curves is not that of the columns
    "changes_units",  # every other reply has its lengths in feet
    "warns",  # results 1001 and 1002 in place of 1 and 2
    "rate_limits",  # every fifth query fails with -485
)
"""Always on: empty parameters and a User-Agent are required, `requestObjectSelectionCapability` is rejected, the
range is inclusive, a reply's `endDateTimeIndex` describes the reply, and 1.3.1.1 truncates with result 1.
The further quirk "ignores_limit" keeps the range."""

PAGING_QUIRKS = tuple(quirk for quirk in QUIRKS if quirk != "ignores_range_and_limit")
MAX_LIFETIME_S = 600.0  # after which the store rejects every request, so that a failing test ends

CURVES = {
    "DBTM": "m",
    "DMEA": "m",
    "BPOS": "m",
    "HKLD": "kN",
    "SWOB": "kN",
    "RPM": "rpm",
    "TQA": "kN.m",
    "SPPA": "kPa",
    "TFLO": "L/min",
}
"""The mnemonic and unit of each of `CHANNELS`."""


@dataclass
class StoredLog:
    """The store shows only the first `row_count` rows, and of a curve in `lags` all but that many of those."""

    uid: str
    time: np.ndarray
    values: np.ndarray
    curves: dict = field(default_factory=CURVES.copy)
    row_count: int | None = None
    lags: dict = field(default_factory=dict)
    index_type: str = "date time"
    direction: str = "increasing"

    def get_visible_rows(self):
        """Return the timestamps and values that a query sees now."""
        time, values = self.time[: self.row_count], self.values[: self.row_count].copy()
        for mnemonic, lag in self.lags.copy().items():
            values[max(len(time) - lag, 0) :, list(self.curves).index(mnemonic)] = np.nan
        return time, values


class WitsmlStore:
    """Serves `logs` as one wellbore, within a `with` block. `tls_context` makes it HTTPS."""

    def __init__(self, logs, version="1.4.1.1", quirks=(), max_rows=500, tls_context=None):
        self.logs, self.version, self.quirks, self.max_rows = list(logs), version, set(quirks), max_rows
        self.requests = []  # the headers of each
        self.failures = deque()  # for the next requests: None to close the connection, or (status, headers, body)
        self._query_count, self._deadline = 0, monotonic() + MAX_LIFETIME_S
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.store = self
        if tls_context:
            self._server.socket = tls_context.wrap_socket(self._server.socket, server_side=True)
        self.http_url = f"http{'s' * bool(tls_context)}://127.0.0.1:{self._server.server_port}/store"
        self.url = f"witsml+{self.http_url}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def handle_request(self, headers, body):
        """Return the status, headers and body of the response to a POST; None to close the connection."""
        self.requests.append(headers)
        if self.failures:
            return self.failures.popleft()
        token = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
        if headers["Authorization"] != f"Basic {token}" or monotonic() > self._deadline:
            return 401, {"WWW-Authenticate": "Basic"}, b""
        call = ElementTree.fromstring(body).find("{http://schemas.xmlsoap.org/soap/envelope/}Body")[0]
        operation = call.tag.removeprefix(f"{{{MESSAGE_NAMESPACE}}}")
        parameters = {part.tag: part.text or "" for part in call}
        if list(parameters) != PARAMETERS.get(operation) or headers["SOAPAction"] != f'"{ACTION_PREFIX}{operation}"':
            return make_fault("Invalid call")
        if operation == "WMLS_GetVersion":
            return make_response(operation, Result=self.version)
        result, document = self._get_from_store(**parameters) if headers["User-Agent"] else (-472, "")
        return make_response(operation, Result=result, XMLout=document, SuppMsgOut="")

    def _get_from_store(self, WMLtypeIn, QueryIn, OptionsIn, CapabilitiesIn):
        self._query_count += 1
        options = dict(option.split("=") for option in OptionsIn.split(";") if option)
        namespace, root = NAMESPACES[self.version], ElementTree.fromstring(QueryIn)
        if "rate_limits" in self.quirks and self._query_count % 5 == 0:
            return -485, ""
        if root.tag != f"{{{namespace}}}{WMLtypeIn}s" or root.get("version") != self.version:
            return -409, ""
        if "requestObjectSelectionCapability" in options or (options and self.version == "1.3.1.1"):
            return -440, ""
        query, result, objects = root[0], 1, ""
        if WMLtypeIn == "well":
            objects = f'<well uid="{WELL}"><name>Well 1</name></well>'
        elif query.get("uidWell") == WELL and WMLtypeIn == "wellbore":
            objects = f'<wellbore uidWell="{WELL}" uid="{WELLBORE}"><name>Main bore</name></wellbore>'
        elif (query.get("uidWell"), query.get("uidWellbore")) == (WELL, WELLBORE):
            logs = [log for log in self.logs if query.get("uid") in ("", log.uid)]
            if query.find("{*}logData") is None:
                objects = "".join(map(self._format_header, logs))
            elif logs:
                result, objects = self._format_rows(logs[0], query, options)
        result += 1000 * ("warns" in self.quirks)
        return result, f'<{WMLtypeIn}s xmlns="{namespace}" version="{self.version}">{objects}</{WMLtypeIn}s>'

    def _format_header(self, log):
        time = log.time[: log.row_count]
        fields = _format_elements(name=f"Log {log.uid}", indexType=log.index_type) + _format_range(time)
        fields += _format_elements(direction=log.direction, indexCurve="TIME", nullValue=-999.25)
        return _format_log(log, fields + self._format_curves({"TIME": "s"} | log.curves))

    def _format_curves(self, curves):
        """In 1.3.1.1, the order of `curves` is that of the columns."""
        infos = [
            _format_elements(mnemonic=name, unit=unit, **{"columnIndex": index} if self.version == "1.3.1.1" else {})
            for index, (name, unit) in enumerate(curves.items(), start=1)
        ]
        infos = sorted(infos) if "shuffles_columns" in self.quirks else infos
        return "".join(f"<logCurveInfo>{info}</logCurveInfo>" for info in infos)

    def _format_rows(self, log, query, options):
        time, values = log.get_visible_rows()
        rows, is_truncated = self._select_rows(time, query, options)
        if not len(rows):
            return 1, "" if "omits_empty_log" in self.quirks else _format_log(log, "")
        listed = query.findtext("{*}logData/{*}mnemonicList", "").split(",")
        requested = [element.text for element in query.iterfind(".//{*}mnemonic")] or listed
        names = [name for name in requested if name in log.curves]
        if "shuffles_columns" in self.quirks:
            np.random.default_rng(self._query_count).shuffle(names)
        uses_feet = "changes_units" in self.quirks and self._query_count % 2
        units = {name: "ft" if uses_feet and log.curves[name] == "m" else log.curves[name] for name in names}
        table = values[rows][:, [list(log.curves).index(name) for name in names]]
        table /= [0.3048 if units[name] != log.curves[name] else 1 for name in names]
        data = "".join(
            f"<data>{_format_time(timestamp)},{','.join(map(str, row))}</data>"
            for timestamp, row in zip(time[rows], np.nan_to_num(table, nan=-999.25).tolist(), strict=True)
        )
        curves, fields = {"TIME": "s"} | units, _format_range(time[rows])
        if self.version == "1.3.1.1":
            return 1, _format_log(log, f"{fields}{self._format_curves(curves)}<logData>{data}</logData>")
        lists = _format_elements(mnemonicList=",".join(curves), unitList=",".join(curves.values()))
        return 1 + is_truncated, _format_log(log, f"{fields}<logData>{lists}{data}</logData>")

    def _select_rows(self, time, query, options):
        if "ignores_range_and_limit" in self.quirks:
            return np.arange(len(time)), False
        start, end = (
            datetime.fromisoformat(text).timestamp() if (text := query.findtext(f"{{*}}{name}DateTimeIndex")) else bound
            for name, bound in (("start", -math.inf), ("end", math.inf))
        )
        rows = np.flatnonzero((time >= start) & (time <= end))
        limit = min(self.max_rows, int(options.get("maxReturnNodes") or query.findtext("{*}dataRowCount") or 10**9))
        if "ignores_limit" in self.quirks:
            limit = len(rows)
        selected = rows[:limit]
        if "repeats_rows" in self.quirks and len(rows):
            selected = np.concatenate([np.arange(max(rows[0] - 3, 0), rows[0]), selected[:2], selected])
        return selected, len(rows) > limit


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if response := self.server.store.handle_request(self.headers, request):
            status, headers, body = response
            if "gzip" in self.headers.get("Accept-Encoding", ""):
                headers, body = headers | {"Content-Encoding": "gzip"}, gzip.compress(body, 1)
            self.send_response(status)
            for name, value in ({"Content-Type": "text/xml", "Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def make_response(operation, **parts):
    """Return the HTTP response of `operation` with `parts`."""
    tag = f"m:{operation}Response"
    return 200, {}, _format_envelope(f'<{tag} xmlns:m="{MESSAGE_NAMESPACE}">{_format_elements(**parts)}</{tag}>')


def make_fault(text):
    """Return the HTTP response of a SOAP fault that says `text`."""
    fields = _format_elements(faultcode="s:Server", faultstring=text)
    return 500, {}, _format_envelope(f"<s:Fault>{fields}</s:Fault>")


def _format_envelope(body):
    return (
        f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>{body}</s:Body></s:Envelope>'.encode()
    )


def _format_elements(**texts):
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in texts.items())


def _format_log(log, content):
    return f'<log uidWell="{WELL}" uidWellbore="{WELLBORE}" uid={quoteattr(log.uid)}>{content}</log>'


def _format_range(time):
    if not len(time):
        return ""
    return _format_elements(startDateTimeIndex=_format_time(time.min()), endDateTimeIndex=_format_time(time.max()))


def _format_time(timestamp):
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")
