"""Converts pages of a log to frames, with the file reader's parser, names and units."""

from copy import copy
from dataclasses import replace
from xml.etree.ElementTree import Element, tostring

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers import ReadOptions, read_witsml_document
from rigstate.replay.witsml_store.documents import get_text
from rigstate.replay.witsml_store.store import LogHeader

_INHERITED_TAGS = ("indexType", "indexCurve", "nullValue", "dataDelimiter")


class PageReader:
    """Reads the consecutive pages of one log with `options`. `location` names it in errors.

    Of several curves for one channel, the file reader takes the first that varies. One page may be too short to show
    that, so a curve that has varied stays selected until a page shows a better one.
    """

    def __init__(self, location: str, options: ReadOptions) -> None:
        self._location, self._options = location, replace(options, map=("rig=", *options.map))
        self._live_headings: dict[str, str] = {}  # by channel

    def read(self, log: Element, header: LogHeader) -> SensorLog | None:
        """Return the rows of the reply `log`, in order of time, with `ALL_CHANNELS`; None if there are none."""
        document = _merge_with_header(log, header.element)
        page, headings = self._read_document(document, {})
        if page is None:
            return None
        if changed := {name: old for name, old in self._live_headings.items() if headings.get(name, old) != old}:
            listed = {name: old for name, old in changed.items() if _has_curve(log, old)}
            previous_page = self._read_document(document, listed)[0] or page
            for channel, heading in listed.items():
                index = ALL_CHANNELS.index(channel)
                old, new = previous_page.values[:, index], page.values[:, index]
                if not (_is_varying(new) and (_is_varying(old) or np.isnan(old).all())):
                    page.values[:, index], headings[channel] = old, heading
        for index, channel in enumerate(ALL_CHANNELS):
            if _is_varying(page.values[:, index]):
                self._live_headings[channel] = headings[channel]
        return page

    def _read_document(self, document: bytes, headings: dict[str, str]) -> tuple[SensorLog | None, dict[str, str]]:
        """Return the rows, and the heading of each channel's curve. `headings` forces some of those."""
        mapping = (*self._options.map, *(f"{channel}={heading}" for channel, heading in headings.items()))
        logs, sources = read_witsml_document(document, self._location, replace(self._options, map=mapping))
        return logs[0] if logs else None, {source.target: source.heading for source in reversed(sources)}


def _merge_with_header(log: Element, header: Element) -> bytes:
    """Return a document of the reply `log`, completed from `header`. Columns and units in the reply take precedence."""
    merged = Element("log")
    for tag in _INHERITED_TAGS:
        source = log if get_text(log, tag) else header
        merged.extend(source.findall(tag))
    known_curves = {get_text(curve, "mnemonic"): curve for curve in header.findall("logCurveInfo")}
    for curve in log.findall("logCurveInfo") or known_curves.values():
        completed = copy(curve)
        known = known_curves.get(get_text(curve, "mnemonic"), curve)
        completed.extend([field for field in known if field.tag != "columnIndex" and not get_text(curve, field.tag)])
        merged.append(completed)
    merged.extend(log.findall("logData"))
    return b"<logs>" + tostring(merged, "utf-8") + b"</logs>"


def _has_curve(log: Element, mnemonic: str) -> bool:
    listed = get_text(log, "logData/mnemonicList").split(",")
    return mnemonic in (*map(str.strip, listed), *(get_text(curve, "mnemonic") for curve in log.iter("logCurveInfo")))


def _is_varying(readings: Floats) -> bool:
    return bool(np.fmax.reduce(readings) > np.fmin.reduce(readings))
