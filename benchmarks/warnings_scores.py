"""Scores the warnings on the real sections: python -m benchmarks.warnings_scores [--plots DIRECTORY]."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.timing import measure_best_seconds, print_table
from benchmarks.warnings_peers import find_starts, score_isolation_forest, score_rolling_z
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.simulator import simulate
from tests.support.added_faults import ADDED_FAULTS, find_steady_starts, has_pit_transfer, measure_detection_delays
from tests.support.warning_runs import classify_live, detect_warnings, drop_channels, is_kind, list_kinds
from tests.support.warning_scoring import (
    DAY_S,
    SECTION_NAMES,
    read_crew_report,
    read_section,
    score_warnings,
    select_episode_starts,
    select_scored_starts,
)

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
SENSITIVITIES = (0.5, 0.7, 0.8, 0.9, 1.0, 1.15, 1.3, 1.6, 2.0)
PEER_QUANTILES = 1 - np.geomspace(3e-6, 1e-2, 12)  # of a peer's scores over all sections, taken as its threshold
HEADER = ("", *SECTION_NAMES, "found", "unexplained a day")


def summarize_scores(name, scores):
    """Return a table row of incidents found and unexplained episodes a day, for each of `scores` and in all."""
    cells = [f"{s.is_found.sum()} of {len(s.is_found)}, {len(s.unexplained_starts) / s.quiet_days:.2f}" for s in scores]
    rate = sum(len(s.unexplained_starts) for s in scores) / sum(s.quiet_days for s in scores)
    return name, *cells, int(sum(s.is_found.sum() for s in scores)), rate


def compute_curves(logs, predictions, score_starts):
    """Return the table rows of each method, over its sensitivities or thresholds."""
    curves = {"rigstate": []}
    for sensitivity in SENSITIVITIES:
        warnings = [detect_warnings(*pair, [str(sensitivity)]) for pair in zip(logs, predictions, strict=True)]
        scores = score_starts(map(select_scored_starts, warnings))
        curves["rigstate"].append(summarize_scores(f"sensitivity {sensitivity:g}", scores))
    for name, score_log in ("rolling z-score", score_rolling_z), ("isolation forest", score_isolation_forest):
        series = [score_log(log) for log in logs]
        thresholds = np.nanquantile(np.concatenate([values for _, values in series]), PEER_QUANTILES)
        curves[name] = [
            summarize_scores(f"over {limit:.3g}", score_starts(find_starts(*item, limit) for item in series))
            for limit in thresholds
        ]
    return curves


def iterate_degraded_rows(logs, score_starts):
    """Yield a table row for each way in which a poorer recorder could have written `logs`."""
    variants = {
        f"a sample every {period} s": [log.rows(np.unique(log.time // period, return_index=True)[1]) for log in logs]
        for period in (10, 30, 60)
    }
    for channel in "bit_depth_m", "block_position_m", "rotary_speed_rpm", "flow_in_lpm":
        variants[f"no {channel}"] = [drop_channels(log, channel) for log in logs]
    for name, degraded in variants.items():
        yield summarize_scores(name, score_starts(select_scored_starts(detect_warnings(log)) for log in degraded))


def iterate_added_fault_rows(logs, predictions):
    """Yield the detection rate of each added fault, in all steady periods and in those with no pit transfer."""
    for fault in ADDED_FAULTS:
        delays, has_transfer = [], []
        for log, log_predictions in zip(logs, predictions, strict=True):
            starts = find_steady_starts(log, fault.duration_s)
            delays.extend(measure_detection_delays(log, log_predictions, fault, starts))
            has_transfer.extend(has_pit_transfer(log, starts, fault.duration_s))
        is_found = np.isfinite(delays)
        cells = [f"{found.mean():.1%} of {len(found)}" for found in (is_found, is_found[~np.array(has_transfer)])]
        yield fault.kind, *cells, float(np.nanmedian(delays) / 60)


def iterate_unreported_rows():
    """Yield the rate of episodes in logs that have no crew report, real trouble included."""
    forge_path = DATA_DIRECTORY / "as-saved" / "forge-16A-2020-12-13.csv"
    groups = {
        "Volve logs": [log for path in sorted(DATA_DIRECTORY.glob("volve/*.parquet")) for log in read_logs(path)],
        "FORGE day": read_logs(forge_path, ReadOptions(units="field"), columns=ALL_CHANNELS),
        "40 simulated rigs": [simulate(seed, 24, optional_channels=True).log for seed in range(40)],
    }
    for name, logs in groups.items():
        warnings = [detect_warnings(log) for log in logs]
        days = sum(len(np.unique(log.time // 60)) for log in logs) * 60 / DAY_S
        episode_count = sum(len(select_episode_starts(select_scored_starts(item))) for item in warnings)
        counts = Counter(list_kinds(np.concatenate(warnings))).most_common()
        yield name, days, episode_count / days, ", ".join(f"{count} {kind}" for kind, count in counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plots", type=Path, help="draw the trade-off, the misses and the unexplained warnings here")
    plot_directory = parser.parse_args().plots
    logs = [read_section(DATA_DIRECTORY / "sections", name) for name in SECTION_NAMES]
    reports = [read_crew_report(DATA_DIRECTORY / "sections", name) for name in SECTION_NAMES]
    predictions = [classify_live(log) for log in logs]
    warnings = [detect_warnings(*pair) for pair in zip(logs, predictions, strict=True)]

    def score_starts(starts_by_section):
        sections = zip(reports, logs, starts_by_section, strict=True)
        return [score_warnings(report, log.time, starts) for report, log, starts in sections]

    curves = compute_curves(logs, predictions, score_starts)
    for name, rows in curves.items():
        print_table(f"Incidents found and unexplained episodes a day: {name}", HEADER, rows)
    print_table("The defaults with poorer recorders", HEADER, iterate_degraded_rows(logs, score_starts))
    header = "added fault", "found", "found with no pit transfer", "median delay, min"
    print_table("Faults added to steady pumping", header, iterate_added_fault_rows(logs, predictions))
    pit_counts = [int(is_kind(item, "pit_gain", "pit_loss").sum()) for item in warnings]
    days = [np.ptp(log.time) / DAY_S for log in logs]
    rates = [*np.divide(pit_counts, days), sum(pit_counts) / sum(days)]
    print_table("Pit warnings a day in the unaltered logs", (*SECTION_NAMES, "all"), [rates])
    print_table("Logs with no crew report", ("", "days", "episodes a day", "warnings"), iterate_unreported_rows())
    seconds = measure_best_seconds(lambda: classify_live(logs[1]), lambda: detect_warnings(logs[1], predictions[1]))
    print_table("Microseconds a frame", ("live classification", "warnings"), [np.array(seconds) * 1e6 / len(logs[1])])
    if plot_directory:
        from benchmarks.warnings_plots import draw_plots

        draw_plots(plot_directory, curves, logs, reports, warnings)


if __name__ == "__main__":
    main()
