"""Logging: one line for each event, on standard error, with a rate limit for recurring ones."""

import logging
import os
import sys
import time

from rigstate.core.formatting import make_printable

RATE_LIMIT_S = 60.0

_SYSLOG_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}
_last_warned: dict[str, float] = {}


class _JournaldFormatter(logging.Formatter):
    """journald adds the time itself, and reads the priority from a prefix."""

    def format(self, record: logging.LogRecord) -> str:
        return f"<{_SYSLOG_PRIORITIES.get(record.levelno, 2)}>{super().format(record)}"


def log_to_stderr(level: int = logging.INFO) -> None:
    """Send log records of at least `level` to standard error."""
    handler = logging.StreamHandler()
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z")
    stream = os.fstat(sys.stderr.fileno())
    to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    handler.setFormatter(_JournaldFormatter() if to_journal else formatter)
    logging.basicConfig(level=level, handlers=[handler])


def warn_rate_limited(log: logging.Logger, subject: str, message: str, level: int = logging.WARNING) -> None:
    """Write `message` to `log` at `level`, at most once a minute for each `subject`.

    The message may quote a sender, so it is truncated and kept to one line.
    """
    now = time.monotonic()
    if now - _last_warned.get(subject, -RATE_LIMIT_S) >= RATE_LIMIT_S:
        _last_warned[subject] = now
        log.log(level, "%s", make_printable(message[:500]))
