"""The few figures at the top of a report, for one rig or for all together."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from rigstate.core.formatting import format_duration
from rigstate.core.web import page
from rigstate.filters.drilling.kpis import statistics
from rigstate.filters.drilling.warnings import SEVERITIES
from rigstate.replay.analysis import Analysis
from rigstate.replay.display import DisplayOptions
from rigstate.replay.figures import collect_records, format_drilling, format_quantiles, sum_lost_seconds

type Headline = tuple[str, str, str]


def render_headlines(analyses: Sequence[Analysis], display: DisplayOptions) -> Markup:
    """Return the tiles of all of `analyses` together, in the units of `display`."""
    *known_s, unknown_s, _ = np.sum([analysis.seconds for analysis in analyses], axis=0)
    logged_s = sum(known_s) + unknown_s
    logged = ("Logged", format_duration(logged_s), f"{unknown_s / logged_s:.1%} unknown")
    return page.render_tiles([logged, *(_iterate_kpis(analyses, display) if analyses[0].has_kpis else ())])


def format_warning_headline(analyses: Sequence[Analysis]) -> Headline:
    """Return the tile that counts the warnings of `analyses`."""
    severities = collect_records(analyses, "warnings")["severity"]
    high_count = np.count_nonzero(severities == SEVERITIES.index("high"))
    return "Warnings", f"{len(severities):,}", f"{high_count:,} of high severity" if len(severities) else ""


def _iterate_kpis(analyses: Sequence[Analysis], display: DisplayOptions) -> Iterator[Headline]:
    connections, stands = collect_records(analyses, "connections"), collect_records(analyses, "stands")
    if any(analysis.tours.totals["drilled_m"].any() for analysis in analyses):
        drilling = format_drilling(analyses, display)
        gross = "" if drilling.gross_rop == "-" else f"{drilling.gross_rop} with connections"
        yield "Drilled", f"{drilling.drilled} {display.length_unit}", f"sliding share {drilling.slide_fraction}"
        yield "On-bottom ROP", f"{drilling.on_bottom_rop} {display.speed_unit}", gross
    if len(connections):
        p10, median, p90 = format_quantiles(connections["weight_to_weight_s"] / 60)
        yield "Median connection", f"{median} min", f"P10 {p10}, P90 {p90}"
    if len(stands):
        p10, median, p90 = format_quantiles(display.convert(statistics.compute_gross_speed(stands)))
        yield "Median tripping", f"{median} {display.speed_unit}", f"P10 {p10}, P90 {p90}"
    has_timed_stands = np.isfinite(stands["in_slips_s"]).any()
    if len(connections) or has_timed_stands:
        connection_s, tripping_s = sum_lost_seconds(analyses, display)
        total, tripping = format_duration(connection_s + tripping_s), format_duration(tripping_s)
        yield "Invisible lost time", total, f"{tripping} of it tripping" if has_timed_stands else ""
    yield format_warning_headline(analyses)
