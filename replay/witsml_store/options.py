"""What to read from a store, how to authenticate, and the limits of polling."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from rigstate.core.errors import RigstateError

USERNAME_VARIABLE, PASSWORD_VARIABLE = "RIGSTATE_WITSML_USERNAME", "RIGSTATE_WITSML_PASSWORD"


@dataclass(frozen=True)
class StoreOptions:
    """The first seven fields are options of `rigstate feed`."""

    well: str | None = None  # uid
    wellbore: str | None = None
    log: str | None = None  # None follows the wellbore from run to run
    start: str | None = None  # ISO 8601 or "now"; None is the first row in the store
    credentials_file: Path | None = None  # one line, USERNAME:PASSWORD
    ca_file: Path | None = None  # PEM certificates to trust in place of the system's
    client_certificate: Path | None = None  # PEM, with its unencrypted key
    poll_interval_s: float = 2.0
    max_backoff_s: float = 60.0
    max_hold_s: float = 30.0  # for which a row waits for a late curve
    timeout_s: float = 120.0  # of one call
    page_rows: int = 5000
    max_reply_bytes: int = 64 << 20  # after decompression


@dataclass(frozen=True)
class Credentials:
    """For HTTP Basic authentication."""

    username: str
    password: str = field(repr=False)


def load_credentials(options: StoreOptions) -> Credentials | None:
    """Read `options.credentials_file`, or else the environment. Returns None if neither gives a username."""
    path = options.credentials_file
    if path is None:
        username = os.environ.get(USERNAME_VARIABLE)
        return Credentials(username, os.environ.get(PASSWORD_VARIABLE, "")) if username else None
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise RigstateError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        lines = []
    username, colon, password = lines[0].partition(":") if lines else ("", "", "")
    if not (username and colon):
        raise RigstateError(f"{path}: the first line must be USERNAME:PASSWORD, in UTF-8")
    return Credentials(username, password)
