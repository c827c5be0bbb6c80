"""A simulated WITS recorder."""

import socket
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime

import numpy as np

ITEMS = ("0108", "0110", "0112", "0114", "0116", "0120", "0118", "0121", "0130")
UNIT_FACTORS = {
    "metric": np.array([1, 1, 1, 10, 10, 1, 1, 1, 1]),
    "field": np.array([0.3048, 0.3048, 0.3048, 4.448221615, 4.448221615, 1, 1.355817948, 6.894757293, 3.785411784]),
}


def encode_packet(*lines):
    return "".join(f"{line}\r\n" for line in ("&&", *lines, "!!")).encode()


def encode_packets(log, units, zone=UTC):
    """One for each frame, with the date and time as integers, which lose their leading zeros."""
    encoded = []
    for second, values in zip(log.time, np.nan_to_num(log.values / UNIT_FACTORS[units], nan=-9999), strict=True):
        timestamp = datetime.fromtimestamp(second, zone)
        readings = (f"{item}{value:.10g}" for item, value in zip(ITEMS, values, strict=True))
        encoded.append(
            encode_packet(f"0105{int(f'{timestamp:%y%m%d}')}", f"0106{int(f'{timestamp:%H%M%S}')}", *readings)
        )
    return encoded


@contextmanager
def serve_recorder(*handlers):
    """Listens on loopback, and passes each connection to the next of `handlers`. Yields the address to read."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)

        def accept_connections():
            for handler in handlers:
                with server.accept()[0] as connection:
                    connection.settimeout(60)
                    handler(connection)

        recorder = threading.Thread(target=accept_connections, daemon=True)
        recorder.start()
        yield f"wits+tcp://127.0.0.1:{server.getsockname()[1]}"
        recorder.join(5)


def make_sender(data):
    return lambda connection: connection.sendall(data)


def count_spooled_frames(path):
    """How many frames a feed has ever written to the spool `path`."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        return sum(count for (count,) in connection.execute("SELECT next_seq FROM stream"))
    return 0
