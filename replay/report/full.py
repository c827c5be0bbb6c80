"""The full report of one rig or a fleet."""

from collections.abc import Sequence
from pathlib import Path

from rigstate.core.formatting import format_count
from rigstate.core.web import page
from rigstate.replay.analysis import Analysis, compute_span
from rigstate.replay.display import DisplayOptions
from rigstate.replay.report.elements import render_document
from rigstate.replay.report.fleet_sections import iterate_fleet_sections
from rigstate.replay.report.rig_sections import render_rig_sections


def write_report(
    path: Path, analyses: Sequence[Analysis], display: DisplayOptions, remark: str = "", failures: Sequence[str] = ()
) -> None:
    """Write the report of `analyses`, one for each rig and each with tracks, to `path`, as `display` asks.

    `remark` follows the dates under the title, and `failures` come first in the page.
    """
    sections = [page.render_section("Logs left out", page.render_bullets(failures))] if failures else []
    if len(analyses) == 1:
        title = analyses[0].rig
        sections.append(render_rig_sections(analyses[0], display, "rig"))
    else:
        title = f"Fleet of {format_count(len(analyses), 'rig')}"
        sections += iterate_fleet_sections(analyses, display)
    subtitle = " · ".join(filter(None, [display.format_period(compute_span(analyses)), remark]))
    page.write_html(path, render_document(title, page.render_body(title, subtitle, sections)))
