"""Reports the daemon's status to systemd, if systemd started it."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    """Send `state`, such as `READY=1` or `WATCHDOG=1`, as sd_notify(3) does."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket, suppress(OSError):
            is_abstract = address.startswith("@")
            notify_socket.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if is_abstract else address)
