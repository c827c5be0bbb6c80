"""Follows a growing time log in a WITSML 1.4.1.1 or 1.3.1.1 store, as a source of frames.

`soap` makes calls, `store` builds the queries, `pages` converts replies with the file reader's code, `selection`
chooses among a wellbore's logs, and `polling` decides what to request and when.
"""

from rigstate.replay.witsml_store.listing import list_store_contents
from rigstate.replay.witsml_store.options import StoreOptions
from rigstate.replay.witsml_store.polling import read_witsml_store

__all__ = ["StoreOptions", "list_store_contents", "read_witsml_store"]
