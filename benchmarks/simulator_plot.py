"""Plots simulated logs beside real ones, for visual comparison: python -m benchmarks.simulator_plot [DIRECTORY]."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.volve import VOLVE_DIRECTORY
from rigstate.filters.drilling.activities import CONNECTION, TRIPPING_IN, TRIPPING_OUT
from rigstate.filters.drilling.channels import (
    BIT_DEPTH,
    BLOCK_POSITION,
    FLOW,
    HOLE_DEPTH,
    HOOKLOAD,
    ROTARY_SPEED,
    WEIGHT_ON_BIT,
)
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.simulator import HELD_OUT_KINDS, RigKind, simulate
from rigstate.replay.simulator.labelling import find_spans

JACK_UP = RigKind(
    block_weight_kn=630,
    drilling_stand_m=40,
    tripping_stand_m=40,
    connection_s=330,
    reaming_s=400,
    tripped_stand_s=260,
    flow_lpm=3000,
    bit_weight_style="zero_in_slips",
    period=10,
)
LAND_RIG = RigKind(block_weight_kn=190, start_depth_m=2760, drag=0.35, tripped_stand_s=110, period=10)
COLOURS = ("tab:green", "tab:red", "tab:blue", "tab:purple", "white", "gold")  # the activities, then no label
TRACKS = {
    "bit, hole (m)": [BIT_DEPTH, HOLE_DEPTH],
    "block (m)": [BLOCK_POSITION],
    "hookload, on bit (kN)": [HOOKLOAD, WEIGHT_ON_BIT],
    "rotary (rpm)": [ROTARY_SPEED],
    "flow (L/min)": [FLOW],
}


def select_minutes(log, start, duration_min):
    return log.rows((log.time >= start) & (log.time < start + 60 * duration_min))


def select_typical_interval(log, activity):
    """Return 50 minutes of `log` around the start of the middle interval of `activity`."""
    intervals = find_spans(log.labels == activity)
    return select_minutes(
        log, log.time[intervals[len(intervals) // 2, 0]] - 60 * (25 if activity == CONNECTION else 10), 50
    )


def plot_logs(rows, path):
    """Draw `rows` of logs, each as a stack of tracks, into the image at `path`."""
    figure = Figure(figsize=(7 * len(rows[0]), 6 * len(rows)), layout="constrained")
    panels = figure.subfigures(len(rows), len(rows[0]), squeeze=False)
    for panel, log in zip(panels.flat, (log for row in rows for log in row), strict=True):
        panel.suptitle(log.rig)
        axes = panel.subplots(len(TRACKS), sharex=True)
        elapsed = (log.time - log.time[0]) / 60
        for axis, (title, channels) in zip(axes, TRACKS.items(), strict=True):
            axis.plot(elapsed, log.values[:, channels], linewidth=0.8)
            axis.set_ylabel(title, fontsize=7)
        for code in [] if log.labels is None else np.unique(log.labels):
            for first, last in find_spans(log.labels == code):
                axes[0].axvspan(elapsed[first], elapsed[last], color=COLOURS[code], alpha=0.3, linewidth=0)
        axes[0].invert_yaxis()
        axes[-1].set_xlabel("minutes")
    figure.savefig(path, dpi=80)
    print(path)


def simulate_named_log(name, kind, hours):
    return replace(simulate(1, hours, kind).log, rig=f"simulated {name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path, nargs="?", default=Path("build"))
    parser.add_argument("--quick", action="store_true", help="only the first plot")
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)

    [volve] = read_logs(VOLVE_DIRECTORY / "F-10_4.parquet", label="activity")
    pair = volve, simulate_named_log("jack-up", JACK_UP, 200)
    excerpts = [
        [select_typical_interval(log, activity) for activity in (CONNECTION, TRIPPING_IN, TRIPPING_OUT)] for log in pair
    ]
    plot_logs(excerpts, arguments.output_directory / "simulator-volve.png")
    if arguments.quick:
        return

    [forge] = read_logs(VOLVE_DIRECTORY.with_name("as-saved") / "forge-16A-2020-12-13.csv", ReadOptions(units="field"))
    land = simulate_named_log("land rig", LAND_RIG, 200)
    real = [
        forge,
        select_minutes(forge, forge.time[0] + 60 * 860, 50),
        select_minutes(forge, forge.time[0] + 60 * 130, 50),
    ]
    day = select_minutes(land, select_typical_interval(land, TRIPPING_OUT).time[0] - 3600, 24 * 60)
    plot_logs(
        [real, [day, select_typical_interval(land, CONNECTION), select_typical_interval(land, TRIPPING_OUT)]],
        arguments.output_directory / "simulator-forge.png",
    )

    held_out = [
        select_typical_interval(simulate_named_log(name, kind, 48), CONNECTION) for name, kind in HELD_OUT_KINDS.items()
    ]
    plot_logs([held_out[:3], held_out[3:]], arguments.output_directory / "simulator-held-out.png")


if __name__ == "__main__":
    main()
