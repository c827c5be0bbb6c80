"""The small pieces of markup, and the document around them, that the reports share."""

from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from markupsafe import Markup

from rigstate.core.web import page
from rigstate.core.web.assets import TRACK_SCRIPTS, read_assets
from rigstate.filters.drilling.display_styles import ACTIVITY_COLORS, OPERATION_COLORS, UNKNOWN_COLOR, format_label
from rigstate.replay.analysis import Analysis
from rigstate.replay.figures import list_time_names

NO_DATA_COLOR = "#edf0f3"


def render_document(title: str, body: Markup, *asset_stems: str) -> str:
    """Return the document of `title` and `body`, with the charts' code and the script and style of `asset_stems`."""
    scripts, styles = (
        read_assets(*(f"{stem}.{suffix}" for stem in ("report", *asset_stems)), directory=Path(__file__).parent)
        for suffix in ("js", "css")
    )
    return page.render_page(
        title, body, read_assets(*TRACK_SCRIPTS, "plot.js") + scripts, read_assets("charts.css") + styles
    )


def render_chart(kind: str, specification: dict[str, Any]) -> Markup:
    """Return a chart of `kind`, "tracks" or "plot", whose `specification` may hold NumPy arrays."""
    encoded = msgspec.json.encode(specification, enc_hook=lambda array: array.tolist()).decode()
    return Markup('<div data-chart="{}">{}</div>').format(kind, page.embed_json(encoded))


def render_rig(blocks: Iterable[Markup]) -> Markup:
    """Group the `blocks` of one rig, whose time links then lead to its tracks."""
    return Markup('<div class="rig">{}</div>').format(page.join_blocks(blocks))


def render_time_link(text: str, start: float, end: float) -> Markup:
    """Return `text` as a link that shows the time from `start` to `end`, which may be NaN, in the rig's tracks."""
    return Markup('<a href="#" data-range="{:.0f} {:.0f}">{}</a>').format(start, np.fmax(start, end), text)


def render_swatch(label: str, color: str) -> Markup:
    """Return `label` after a square of `color`."""
    return Markup('<i class="swatch" style="background:{}"></i>{}').format(color, label)


def render_operation(operation: str) -> Markup:
    """Return the name of `operation` with its colour."""
    return render_swatch(format_label(operation), OPERATION_COLORS[operation])


def render_bar(fractions: Iterable[float], colors: Sequence[str], labels: Sequence[str]) -> Markup:
    """Return a horizontal bar with a part for each of `fractions`, `colors` and `labels`."""
    part = Markup('<i style="width:{0:.2%};background:{1}" title="{2} {0:.1%}"></i>')
    parts = (part.format(*fields) for fields in zip(fractions, colors, labels, strict=True) if fields[0])
    return Markup('<div class="share">{}</div>').format(Markup().join(parts))


def list_time_colors(analysis: Analysis) -> list[str]:
    """Return a colour for each of `analysis.seconds`."""
    palette = ACTIVITY_COLORS if analysis.has_kpis else page.COLORS[:-1]
    return [*islice(cycle(palette), len(analysis.classes)), UNKNOWN_COLOR, NO_DATA_COLOR]


def list_time_labels(analysis: Analysis) -> list[str]:
    """Return a heading for each of `analysis.seconds`. A generic model's classes keep their spelling."""
    return [format_label(name) if analysis.has_kpis else name for name in list_time_names(analysis)]
