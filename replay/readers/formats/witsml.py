"""Reads WITSML 1.3.1 and 1.4.1 time logs. Each `logData` element is a sheet."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, count, groupby
from operator import itemgetter

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.units import get_unit_factor
from rigstate.replay.readers.cells import infer_column_types, parse_number
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.formats.header import SAMPLE_ROWS
from rigstate.replay.readers.formats.records import RecordSplitter
from rigstate.replay.readers.formats.streams import InputFile, TruncatedStreamError, iterate_chunks
from rigstate.replay.readers.formats.witsml_parser import MAX_ELEMENT_BYTES, LogMetadata, WitsmlParser
from rigstate.replay.readers.sheet import MAX_COLUMNS, CellType, NotALogError, Sheet, Well, make_depth_index_error

type Batches = Iterator[tuple[LogMetadata, list[str]]]


def read_sheets(source: InputFile) -> Iterator[Sheet | NotALogError]:
    """Yield a sheet for each log in `source`."""
    location = str(source.path)

    def iterate_batches() -> Batches:
        parser = WitsmlParser(location, source.encoding and "utf-8")
        try:
            yield from parser.iterate_batches(iterate_chunks(source, MAX_ELEMENT_BYTES))
        except TruncatedStreamError:
            source.report_truncation()

    has_rows = False
    for sheet in _iterate_sheets(iterate_batches(), location):
        has_rows = True
        yield sheet
    if not has_rows:
        yield NotALogError(f"{location}: this XML holds no rows of a WITSML 1.3.1 or 1.4.1 log")


def read_document_sheets(document: bytes, location: str) -> Iterator[Sheet | NotALogError]:
    """Yield a sheet for each log with rows in `document`, which must be complete. `location` names it in errors."""
    chunks = (document[start : start + MAX_ELEMENT_BYTES] for start in range(0, len(document), MAX_ELEMENT_BYTES))
    return _iterate_sheets(WitsmlParser(location).iterate_batches(chunks), location)


def _iterate_sheets(batches: Batches, location: str) -> Iterator[Sheet | NotALogError]:
    for metadata, group in groupby(batches, key=itemgetter(0)):
        yield _make_sheet(location, metadata, map(itemgetter(1), group))


def _make_sheet(location: str, metadata: LogMetadata, batches: Iterator[list[str]]) -> Sheet | NotALogError:
    fields, notes = metadata.fields, ReadNotes()
    delimiter = fields.get("dataDelimiter") or ","
    curves = _list_column_curves(metadata, delimiter)
    if not 0 < len(curves) <= MAX_COLUMNS:
        raise RigstateError(
            f"{location}: a log's rows must follow its curves, of which it may have 1 to {MAX_COLUMNS:,}"
        )
    if _is_depth_indexed(fields, curves):
        return make_depth_index_error(location)
    first_batch = next(batches)
    batches = chain([first_batch], batches)
    # Column 0 has no cell, except in files that number their columns from 0 against the specification.
    if (
        curves[0].get("columnIndex") == "0"
        and "mnemonicList" not in fields
        and first_batch[0].count(delimiter) + 1 < len(curves)
    ):
        curves[0] = curves[0] | {"unit": fields.get("stepIncrement@uom") or curves[0].get("unit", "")}
        batches = _prepend_index(batches, _generate_index(fields, location), delimiter)
    separator = delimiter if len(delimiter.encode()) == 1 else "\x1f"
    texts = ("\n".join([*rows, ""]).replace(delimiter, separator) for rows in batches)
    first_text = next(texts)
    sample = [[cell.strip() for cell in row.split(separator)] for row in first_text.split("\n", SAMPLE_ROWS)[:-1]]
    cell_types, width = infer_column_types(sample, len(curves)), len(curves)
    splitter = RecordSplitter(
        location, separator, width, 1, notes, width, cell_types[-1] is CellType.TEXT, quoted=False
    )
    names = [curve.get("mnemonic", "") for curve in curves]
    return Sheet(
        location,
        names,
        [curve.get("unit", "") for curve in curves],
        cell_types,
        partial(splitter.read_blocks, (text.encode() for text in chain([first_text], texts))),
        descriptions=[
            "time" if name == fields.get("indexCurve") else curve.get("curveDescription", "")
            for name, curve in zip(names, curves, strict=True)
        ],
        nulls=[curve.get("nullValue") or fields.get("nullValue", "") for curve in curves],
        well=Well(fields.get("nameWell", ""), fields.get("log@uidWell", "")),
        start=fields.get("startDateTimeIndex", ""),
        notes=notes,
    )


def _list_column_curves(metadata: LogMetadata, delimiter: str) -> list[dict[str, str]]:
    """Return the curve of each column: by `mnemonicList` in 1.4.1, and by `columnIndex` in 1.3.1."""
    if not metadata.fields.get("mnemonicList"):
        numbered = (curve for curve in metadata.curves if re.fullmatch(r"\d{1,4}", curve.get("columnIndex", "")))
        by_index = {int(curve["columnIndex"]): curve for curve in numbered}
        indices = range(0 if 0 in by_index else 1, max(by_index, default=0) + 1)
        return [by_index.get(index, {}) for index in indices] or list(metadata.curves)
    mnemonics, units = (_split_list(metadata.fields.get(name, ""), delimiter) for name in ("mnemonicList", "unitList"))
    by_mnemonic: dict[str, list[dict[str, str]]] = {}
    for curve in metadata.curves:
        by_mnemonic.setdefault(curve.get("mnemonic", "").lower(), []).append(curve)
    columns = []
    for mnemonic, unit in zip(mnemonics, chain(units, [""] * len(mnemonics)), strict=False):
        curves = by_mnemonic.get(mnemonic.lower(), [{}])
        curve = curves.pop(0) if len(curves) > 1 else curves[0]
        columns.append(curve | {"mnemonic": mnemonic, "unit": unit or curve.get("unit", "")})
    return columns


def _split_list(text: str, delimiter: str) -> list[str]:
    return [entry.strip() for entry in text.split(delimiter if delimiter in text else ",")]


def _is_depth_indexed(fields: dict[str, str], curves: list[dict[str, str]]) -> bool:
    index_type = fields.get("indexType", "").lower()
    if "time" in index_type:
        return False
    units = (curve.get("unit", "") for curve in curves if curve.get("mnemonic") == fields.get("indexCurve", 0))
    return "depth" in index_type or index_type == "length" or bool(get_unit_factor("hole_depth_m", next(units, "")))


def _generate_index(fields: dict[str, str], location: str) -> Iterator[float]:
    """Return the values of an implied index curve: `startIndex`, and then one `stepIncrement` a row."""
    start, step, numerator, denominator = (
        parse_number(fields.get(key, ""), ".") or 0.0
        for key in ("startIndex", "stepIncrement", "stepIncrement@numerator", "stepIncrement@denominator")
    )
    if numerator and denominator:
        step = numerator / denominator
    if not step:
        raise RigstateError(f"{location}: the index curve has no cells, and the log gives no stepIncrement")
    step = math.copysign(step, -1 if fields.get("direction") == "decreasing" else step)
    return (start + step * row for row in count())


def _prepend_index(batches: Iterator[list[str]], index: Iterator[float], delimiter: str) -> Iterator[list[str]]:
    for rows in batches:
        yield [f"{value}{delimiter}{row}" for row, value in zip(rows, index, strict=False)]
