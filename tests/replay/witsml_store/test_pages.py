"""Reading a vendor's real log page by page gives what reading its file does."""

from itertools import batched
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pytest

from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.witsml_store.documents import add_children, get_text, parse_document
from rigstate.replay.witsml_store.pages import PageReader
from rigstate.replay.witsml_store.selection import select_mnemonics
from rigstate.replay.witsml_store.store import LogHeader


@pytest.mark.parametrize("page_rows", [100, 5000])
def test_data_only_pages_of_selected_curves_equal_file(real_data, page_rows):
    path = real_data / "as-saved" / "volve-F-9-witsml" / "00001.xml"
    log = parse_document(path.read_bytes())[0]
    header = LogHeader(log, np.nan, np.nan)
    mnemonics, units = (get_text(log, f"logData/{tag}").split(",") for tag in ("mnemonicList", "unitList"))
    columns = [mnemonics.index(mnemonic) for mnemonic in select_mnemonics(header, select_all=False)]

    def select_cells(cells):
        return ",".join(cells[column] for column in columns)

    reader, pages = PageReader("store", ReadOptions()), []
    for rows in batched(log.iterfind("logData/data"), page_rows, strict=False):
        reply = Element("log")
        data = SubElement(reply, "logData")
        add_children(data, mnemonicList=select_cells(mnemonics), unitList=select_cells(units))
        for row in rows:
            add_children(data, data=select_cells(row.text.split(",")))
        pages.append(reader.read(reply, header))
    (expected,) = read_logs(path, columns=ALL_CHANNELS)
    assert len(columns) < len(mnemonics) / 2
    np.testing.assert_array_equal(np.concatenate([page.time for page in pages]), expected.time)
    np.testing.assert_array_equal(np.concatenate([page.values for page in pages]), expected.values)
