"""Streams the rows of WITSML 1.3.1 and 1.4.1 logs in batches, without building a tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from rigstate.core.errors import RigstateError
from rigstate.replay.readers.formats.streams import MAX_LINE_BYTES, TruncatedStreamError
from rigstate.replay.readers.sheet import MAX_COLUMNS

MAX_NESTING_DEPTH = 50
MAX_ELEMENT_BYTES = 2 * MAX_LINE_BYTES

_LOG_FIELDS = {
    *("nameWell", "indexType", "indexCurve", "nullValue", "dataDelimiter"),
    *("startDateTimeIndex", "startIndex", "stepIncrement", "direction"),
}
_DATA_FIELDS = {"mnemonicList", "unitList"}
_CURVE_FIELDS = {"mnemonic", "unit", "columnIndex", "nullValue", "curveDescription"}


@dataclass(eq=False)
class LogMetadata:
    """The elements of a log that precede its rows. An attribute's key is `element@attribute`."""

    fields: dict[str, str] = field(default_factory=dict)
    curves: list[dict[str, str]] = field(default_factory=list)


class WitsmlParser:
    """Parses one document. `location` names it in errors; `encoding`, if given, overrides its declaration."""

    def __init__(self, location: str, encoding: str | None = None) -> None:
        self._location = location
        self._open_elements: list[str] = [""]
        self._text: list[str] = []
        self._metadata = LogMetadata()
        self._batches: list[tuple[LogMetadata, list[str]]] = []
        self._expat = expat.ParserCreate(encoding)
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start_element
        self._expat.EndElementHandler = self._end_element
        self._expat.CharacterDataHandler = self._text.append
        self._expat.StartDoctypeDeclHandler = self._reject_doctype

    def iterate_batches(self, chunks: Iterable[bytes]) -> Iterator[tuple[LogMetadata, list[str]]]:
        """Yield the rows in `chunks` with the metadata of their log. An early end raises `TruncatedStreamError`."""
        size = 0
        for chunk in chunks:
            try:
                self._expat.Parse(chunk if size else chunk.lstrip())
            except RigstateError:
                raise
            except (expat.ExpatError, LookupError, ValueError) as error:
                raise RigstateError(f"{self._location}: the XML is corrupt, or needs --encoding ({error})") from None
            size += len(chunk)
            if max(sum(map(len, self._text)), size - self._expat.CurrentByteIndex) > MAX_ELEMENT_BYTES:
                raise RigstateError(f"{self._location}: an XML element is over 2 MB long, which none in a log is")
            yield from self._take_batches()
        try:
            self._expat.Parse(b"", True)
        except expat.ExpatError as error:
            yield from self._take_batches()
            raise TruncatedStreamError(f"{self._location}: the XML is truncated ({error})") from None
        yield from self._take_batches()

    def _take_batches(self) -> list[tuple[LogMetadata, list[str]]]:
        batches, self._batches = self._batches, []
        return batches

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(":")[2]
        self._open_elements.append(name)
        self._text.clear()
        if len(self._open_elements) > MAX_NESTING_DEPTH or len(self._metadata.curves) > MAX_COLUMNS:
            raise RigstateError(f"{self._location}: the XML nests deeper, or has more curves, than any WITSML log")
        if name == "data":
            return
        if name == "log":
            self._metadata = LogMetadata()
        elif name == "logData":  # a log may have several, each with its own columns
            self._metadata = LogMetadata(dict(self._metadata.fields), self._metadata.curves)
        elif name == "logCurveInfo":
            self._metadata.curves.append({})
        if name in ("log", "stepIncrement"):
            self._metadata.fields |= {f"{name}@{key}": value for key, value in attributes.items()}

    def _end_element(self, _tag: str) -> None:
        name, parent, text = self._open_elements.pop(), self._open_elements[-1], "".join(self._text).strip()
        self._text.clear()
        if name == "data" and parent == "logData":
            if not self._batches or self._batches[-1][0] is not self._metadata:
                self._batches.append((self._metadata, []))
            self._batches[-1][1].append(text.replace("\n", " ").replace("\r", " "))
        elif parent == "logCurveInfo" and name in _CURVE_FIELDS and self._metadata.curves:
            self._metadata.curves[-1][name] = text
        elif name in (_DATA_FIELDS if parent == "logData" else _LOG_FIELDS):
            self._metadata.fields[name] = text

    def _reject_doctype(self, *_declaration: object) -> None:
        raise RigstateError(f"{self._location}: XML with a DOCTYPE or entities is rejected, as WITSML has neither")
