"""Parses ISO 8601 timestamps."""

from datetime import UTC, datetime, tzinfo


def parse_timestamp(text: str, default_zone: tzinfo = UTC) -> float:
    """Convert ISO 8601 `text`, in any letter case, to epoch seconds. Raises ValueError if it is not a timestamp.

    `default_zone` applies if `text` has no UTC offset.
    """
    return to_epoch_seconds(datetime.fromisoformat(text.strip().upper()), default_zone)


def to_epoch_seconds(timestamp: datetime, default_zone: tzinfo = UTC) -> float:
    """Convert `timestamp` to epoch seconds, in `default_zone` if it is naive."""
    return (timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=default_zone)).timestamp()
