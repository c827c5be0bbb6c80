"""The time log against crews' daily reports and a recorder's own codes: `python -m benchmarks.time_log`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import measure_best_seconds, print_table
from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import DRILLING, IN_SLIPS
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.replay.readers import read_logs
from tests.support.crew_reports import (
    SECTIONS,
    compare_with_report,
    compute_entries_per_day,
    compute_max_entries_per_day,
    compute_time_log,
    get_frame_operations,
    read_forge_day,
    read_report,
)

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
HEADER = ("", "entries", "agreeing", "%", "our entries a day", "on the busiest day")


def score_logs(name, logs_and_reports, model, live=False):
    """Return a table row for pairs of a log and its report, and the report's scored entries."""
    time_logs = [compute_time_log(log, classify(model, log, live)) for log, _ in logs_and_reports]
    entries = pd.concat(map(compare_with_report, time_logs, [report for _, report in logs_and_reports], strict=True))
    agrees = entries.operation == entries.predicted
    rates = compute_entries_per_day(np.concatenate(time_logs)), max(map(compute_max_entries_per_day, time_logs))
    return [name, len(entries), int(agrees.sum()), 100 * agrees.mean(), *rates], entries


def remove_channel(channel, log):
    """Return `log` without `channel`."""
    return replace(log, values=np.where(np.array(log.columns) == channel, np.nan, log.values))


def downsample(period_s, log):
    """Return the first frame of `log` in each `period_s`."""
    return log.rows(np.unique(log.time // period_s, return_index=True)[1])


def print_report_agreement(sections, model):
    """Print the agreement of `sections`, as recorded and degraded, and each entry that disagrees."""
    pairs = list(sections.values())
    total, entries = score_logs("all three", pairs, model)
    rows = [*(score_logs(name, [pair], model)[0] for name, pair in sections.items()), total]
    rows.append(score_logs("FORGE day", [read_forge_day(DATA_DIRECTORY)], model)[0])
    rows.append(score_logs("from live predictions", pairs, model, live=True)[0])
    changes = {"one sample a minute": partial(downsample, 60)}
    changes |= {f"no {channel}": partial(remove_channel, channel) for channel in CHANNELS}
    for name, change in changes.items():
        rows.append(score_logs(name, [(change(log), report) for log, report in pairs], model)[0])
    print_table("Crews' report entries of an hour or more", HEADER, rows)
    disagreements = entries[entries.operation != entries.predicted].itertuples()
    rows = [(pd.Timestamp(row.start, unit="s"), row.operation, row.predicted, row.remark[:90]) for row in disagreements]
    print_table("Disagreements", ("start", "report", "time log", "remark"), rows)


def print_recorder_agreement(path, model):
    """Print the agreement with the `recorder_code` column of the log at `path`."""
    (log,), (codes,) = read_logs(path), read_logs(path, columns=["recorder_code"])
    predictions = classify(model, log)
    operations = get_frame_operations(compute_time_log(log, predictions), log.time)
    is_pumping, code = codes.values[:, 0] // 10 % 10 == 1, codes.values[:, 0] % 10
    is_coded, is_trip = code > 0, np.isin(operations, ("tripping_in", "tripping_out")) & (code >= 6)
    checks = {
        "drilling or not, by the activity": ((code == 1) == (predictions.activity == DRILLING))[is_coded],
        "in slips or not, by the state": (np.isin(code, (4, 5)) == (predictions.state == IN_SLIPS))[is_coded],
        "its drilling lies in a drilling entry": operations[code == 1] == "drilling",
        "it has the pumps on in a circulating entry": is_pumping[operations == "circulating"],
        "it has the direction of a trip entry": ((code == 6) == (operations == "tripping_in"))[is_trip],
    }
    rows = [(name, len(agrees), 100 * agrees.mean()) for name, agrees in checks.items()]
    print_table(f"The recorder's own codes in {path.stem}", ("", "frames", "agreeing, %"), rows)


def main():
    """Print every table."""
    model, directory = load_model(), DATA_DIRECTORY / "sections"
    sections = {
        name: (read_logs(directory / f"{name}.parquet")[0], read_report(directory / f"{name}.report.csv"))
        for name in SECTIONS
    }
    print_report_agreement(sections, model)
    print_recorder_agreement(directory / "F-1A_8in.parquet", model)
    log = sections["F-15A_8in"][0]
    (seconds,) = measure_best_seconds(partial(compute_time_log, log, classify(model, log)))
    print_table("The operation stage", ("frames", "us a frame"), [(len(log), 1e6 * seconds / len(log))])


if __name__ == "__main__":
    main()
