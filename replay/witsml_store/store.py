"""The queries that rigstate sends to a store, in either version of WITSML."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, SubElement, tostring

from rigstate.core.errors import RigstateError
from rigstate.core.timestamps import parse_timestamp
from rigstate.replay.witsml_store.documents import add_children, get_text, parse_document
from rigstate.replay.witsml_store.soap import SoapClient, TransientStoreError

_NAMESPACES = {"1.4.1": "http://www.witsml.org/schemas/1series", "1.3.1": "http://www.witsml.org/schemas/131"}
_TRUNCATED_RESULTS = (2, 1002)
_POLLING_TOO_FAST = -485
_MAX_SERVER_DEFINED_RESULT = -1000  # these are mostly timeouts and overload
_CURVE_TEMPLATE = dict.fromkeys(("mnemonic", "unit", "nullValue", "columnIndex", "curveDescription"), "")


class LogHeader(NamedTuple):
    """A log without its rows."""

    element: Element  # as the store sent it
    start: float  # of its rows; NaN if it has none, or the store does not say
    end: float

    @property
    def uid(self) -> str:
        """The log's identifier within its wellbore."""
        return self.element.get("uid", "")


class Page(NamedTuple):
    """The reply to one request for rows."""

    log: Element | None  # some stores omit a log that has no rows in the range
    may_have_more: bool


class StoreClient:
    """Queries in `version`, through `client`. Times that state no UTC offset are in `zone`."""

    def __init__(self, client: SoapClient, version: str, zone: tzinfo = UTC) -> None:
        self.client, self.version, self._zone = client, version, zone
        self._is_131 = version.startswith("1.3.1")

    def list_wells(self) -> list[Element]:
        """Return each well's uid and name."""
        return self._query(add_children(Element("well", uid=""), name=""), "id-only")[0]

    def list_wellbores(self, well: str) -> list[Element]:
        """Return the uid and name of each wellbore of `well`."""
        return self._query(add_children(Element("wellbore", uidWell=well, uid=""), name=""), "id-only")[0]

    def list_logs(self, well: str, wellbore: str, uid: str = "") -> list[LogHeader]:
        """Return the header of log `uid` in `wellbore` of `well`, or of each of its logs."""
        query = Element("log", uidWell=well, uidWellbore=wellbore, uid=uid)
        if self._is_131:  # which returns only the elements in the query, in the order of the schema
            add_children(query, name="", indexType="", startDateTimeIndex="", endDateTimeIndex="", direction="")
            add_children(query, indexCurve="", nullValue="")
            add_children(SubElement(query, "logCurveInfo"), **_CURVE_TEMPLATE)
        return [
            LogHeader(log, self._read_time(log, "startDateTimeIndex"), self._read_time(log, "endDateTimeIndex"))
            for log in self._query(query, "header-only")[0]
        ]

    def fetch_page(self, ids: dict[str, str], mnemonics: Sequence[str], start: float, end: float, rows: int) -> Page:
        """Request up to `rows` rows of `mnemonics` from the log with the attributes `ids`.

        The bounds `start` and `end` are inclusive, and may be infinite.
        """
        query = Element("log", ids)
        bounds = {"startDateTimeIndex": start, "endDateTimeIndex": end}
        times = {name: self._format_time(bound) for name, bound in bounds.items() if math.isfinite(bound)}
        if self._is_131:
            add_children(query, dataRowCount=str(rows), **times, indexCurve="")
            for mnemonic in mnemonics:
                add_children(SubElement(query, "logCurveInfo"), **_CURVE_TEMPLATE | {"mnemonic": mnemonic})
            add_children(SubElement(query, "logData"), data="")
        else:
            add_children(SubElement(add_children(query, **times), "logData"), mnemonicList=",".join(mnemonics))
        logs, result = self._query(query, f"data-only;maxReturnNodes={rows}")
        log = next((log for log in logs if log.get("uid", ids["uid"]) == ids["uid"]), None)
        is_full = log is not None and len(log.findall("logData/data")) >= rows
        return Page(log, result in _TRUNCATED_RESULTS or is_full or self._is_131)  # 1.3.1 stores may cut in silence

    def _query(self, template: Element, return_elements: str) -> tuple[list[Element], int]:
        """Return the objects that match `template`, and the result code."""
        root = Element(f"{template.tag}s", xmlns=_NAMESPACES[self.version[:5]], version=self.version)
        root.append(template)
        response = self.client.call(
            "WMLS_GetFromStore",
            WMLtypeIn=template.tag,
            QueryIn=tostring(root, "unicode"),
            OptionsIn="" if self._is_131 else f"returnElements={return_elements}",
            CapabilitiesIn="",
        )
        try:
            result = int(response.get("Result", ""))
            if result > 0:
                document = response.get("XMLout")
                return parse_document(document).findall(template.tag) if document else [], result
        except (ValueError, ParseError) as error:
            raise TransientStoreError(self.client.format_message(f"the reply is corrupt ({error})")) from None
        message = self.client.format_message(f"the store returned error {result}: {response.get('SuppMsgOut', '')}")
        is_transient = result == _POLLING_TOO_FAST or result <= _MAX_SERVER_DEFINED_RESULT
        raise (TransientStoreError if is_transient else RigstateError)(message.removesuffix(": "))

    def _read_time(self, log: Element, tag: str) -> float:
        try:
            return parse_timestamp(get_text(log, tag), self._zone)
        except ValueError:
            return math.nan

    def _format_time(self, timestamp: float) -> str:
        return datetime.fromtimestamp(timestamp, self._zone).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def open_stores(client: SoapClient, zone: tzinfo = UTC) -> list[StoreClient]:
    """Return a `StoreClient` for each version that both `client`'s server and rigstate support, the newest first."""
    offered = [version.strip() for version in client.call("WMLS_GetVersion").get("Result", "").split(",")]
    versions = {version[:5]: version for version in sorted(offered) if version[:5] in _NAMESPACES}
    if not versions:
        raise RigstateError(client.format_message(f"WITSML 1.4.1 or 1.3.1 is needed, but the store offers {offered}"))
    return [StoreClient(client, version, zone) for version in reversed(versions.values())]
