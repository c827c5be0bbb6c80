"""Lists a store's wells, wellbores and logs, so that a user can find their uids."""

import math
from datetime import UTC, datetime

from rigstate.core.errors import RigstateError
from rigstate.core.formatting import align_columns, make_printable
from rigstate.replay.witsml_store.documents import get_text
from rigstate.replay.witsml_store.options import StoreOptions
from rigstate.replay.witsml_store.selection import count_channels, describe_unusable_log
from rigstate.replay.witsml_store.soap import SoapClient
from rigstate.replay.witsml_store.store import LogHeader, StoreClient, open_stores

MAX_EXPANDED_WELLS = 5  # with more, their wellbores and logs would take too many calls
_HEADINGS = ("--well", "--wellbore", "--log", "name", "rows")


def list_store_contents(url: str, store_options: StoreOptions) -> str:
    """Return a table of the store at `url`: the wellbores and logs of `store_options.well`, or else of every well."""
    client = SoapClient(url, store_options)
    for store in open_stores(client):
        wells = [well for well in store.list_wells() if store_options.well in (None, well.get("uid"))]
        if wells:
            break
    else:
        subject = f"no well {store_options.well!r}; omit --well to list them" if store_options.well else "no wells"
        raise RigstateError(client.format_message(f"this account can see {subject}"))
    rows: list[tuple[str, ...]] = [_HEADINGS]
    for well in wells:
        rows.append((well.get("uid", ""), "", "", get_text(well, "name"), ""))
        if len(wells) <= MAX_EXPANDED_WELLS:
            rows += _list_wellbores(store, well.get("uid", ""))
    lines = list(align_columns([list(map(make_printable, row)) for row in rows], "<" * len(_HEADINGS)))
    if len(wells) > MAX_EXPANDED_WELLS:
        lines.append("Give --well to list its wellbores and logs.")
    return "\n".join(lines)


def _list_wellbores(store: StoreClient, well: str) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for wellbore in store.list_wellbores(well):
        uid = wellbore.get("uid", "")
        rows.append((well, uid, "", get_text(wellbore, "name"), ""))
        rows += [
            (well, uid, log.uid, get_text(log.element, "name"), _describe_log(log))
            for log in store.list_logs(well, uid)
        ]
    return rows


def _describe_log(header: LogHeader) -> str:
    if reason := describe_unusable_log(header):
        return f"unusable: {reason}"
    if math.isnan(header.start + header.end):
        return f"none yet; {count_channels(header)} of 9 channels"
    start, end = (f"{datetime.fromtimestamp(bound, UTC):%Y-%m-%dT%H:%MZ}" for bound in (header.start, header.end))
    return f"{start} to {end}; {count_channels(header)} of 9 channels"
