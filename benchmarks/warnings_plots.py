"""Plots for the warnings benchmark."""

from datetime import UTC, datetime

from matplotlib.figure import Figure

from rigstate.filters.drilling.warnings import WARNING_KINDS
from tests.support.warning_scoring import MATCH_TOLERANCE_S, score_warnings, select_scored_starts

TRACKS = (
    ("hookload_kn", "block_position_m"),
    ("torque_knm", "rotary_speed_rpm"),
    ("standpipe_pressure_kpa", "flow_in_lpm"),
)
COLUMN_COUNT = 4


def draw_plots(directory, curves, logs, reports, warnings):
    """Draw the trade-off `curves`, each missed incident and each unexplained episode into `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axis = figure.subplots()
    for name, rows in curves.items():
        axis.plot([row[-1] for row in rows], [row[-2] for row in rows], marker="o", label=name)
    axis.set(xlabel="unexplained episodes a day", ylabel="incidents found, of 22", xlim=(0, 4), ylim=(0, 23))
    axis.legend()
    figure.savefig(directory / "warnings-trade-off.png")

    misses, unexplained = [], []
    for log, report, records in zip(logs, reports, warnings, strict=True):
        score = score_warnings(report, log.time, select_scored_starts(records))
        for start, end in report.incidents[~score.is_found]:
            misses.append((log, start - MATCH_TOLERANCE_S, end + MATCH_TOLERANCE_S, "missed"))
        for start in score.unexplained_starts:
            kind = WARNING_KINDS[records["kind"][records["start"] == start][0]]
            lead_s = 3600 if kind == "washout" else 900
            unexplained.append((log, start - lead_s, start + 300, f"{kind} at {lead_s // 60} min"))
    _draw_excerpts(misses, directory / "warnings-missed.png")
    _draw_excerpts(unexplained, directory / "warnings-unexplained.png")


def _draw_excerpts(excerpts, path):
    row_count = max(-(-len(excerpts) // COLUMN_COUNT), 1)
    figure = Figure(figsize=(5 * COLUMN_COUNT, 4 * row_count), layout="constrained")
    panels = figure.subfigures(row_count, COLUMN_COUNT).flat
    for panel, (log, start, end, title) in zip(panels, excerpts, strict=False):
        excerpt = log.rows((log.time >= start) & (log.time <= end))
        panel.suptitle(f"{log.rig}, minutes from {datetime.fromtimestamp(start, UTC):%m-%d %H:%M}: {title}", fontsize=9)
        for axis, names in zip(panel.subplots(len(TRACKS), sharex=True), TRACKS, strict=True):
            for side, name, colour in zip((axis, axis.twinx()), names, ("black", "tab:orange"), strict=True):
                side.plot((excerpt.time - start) / 60, excerpt.select((name,)).clip(-1), colour, linewidth=0.7)
                side.set_ylabel(name, color=colour, fontsize=7)
    figure.savefig(path, dpi=80)
