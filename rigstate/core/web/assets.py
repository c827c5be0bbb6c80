"""The scripts and style sheets that pages share. They are classic scripts, which define global functions."""

from pathlib import Path

TRACK_SCRIPTS = ("svg.js", "time_axis.js", "track_series.js", "track_drawing.js", "tracks.js")
"""What `createTracks` needs, with charts.css. tracks.js documents it."""


def read_assets(*names: str, directory: Path = Path(__file__).parent) -> str:
    """Return the concatenated text of the files `names` in `directory`."""
    return "\n".join((directory / name).read_text(encoding="utf-8") for name in names)
