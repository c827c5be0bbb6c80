"""Writes a log with each vendor's names and in each format. Unit factors are stated independently of the product's."""

import gzip
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import numpy as np

from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers import ReadOptions, read_logs

START = datetime(2021, 2, 13, 22, 30, tzinfo=UTC).timestamp()
TEN_O_CLOCK = datetime(2021, 2, 3, 10, tzinfo=UTC).timestamp()

FACTORS = {
    **dict.fromkeys(["m", "kN", "rpm", "RPM", "kN.m", "KNM", "kPa", "L/min", "L/M", "lpm"], 1.0),
    **dict.fromkeys(["ft", "feet", "F"], 0.3048),
    **dict.fromkeys(["klbs", "klb", "klbf"], 4.448221615),
    **dict.fromkeys(["kft_lb", "kft.lbf", "f-kp"], 1.355817948),
    **dict.fromkeys(["gpm", "gal_per_min", "galUS/min"], 3.785411784),
    "psi": 6.894757293,
    "psig": 6.894757293,
    "bar": 100.0,
    "Pa": 1e-3,
    "kkgf": 9.80665,
    "KDN": 10.0,
    "N": 1e-3,
    "ft-lb": 1.355817948e-3,
    "N.m": 1e-3,
    "c/s": 60.0,
    "m3/s": 60_000.0,
}

_VENDORS = {
    "pason": (
        "Bit Depth|Hole Depth|Block Height|Hook Load|Weight on Bit|Rotary RPM|Rotary Torque|Standpipe Pressure"
        "|Total Pump Output",
        "feet feet feet klbs klbs RPM kft_lb psi gal_per_min",
    ),
    "nov": (
        "BIT_DEPTH|TOT_DPT_MD|BLOCK_POS|HOOKLOAD_MAX|WOB|TD_SPEED|TD_TORQUE|STP_PRS_1|FLOW_IN",
        "ft ft ft klb klb rpm ft-lb psi gpm",
    ),
    "nov-export": (
        "Bit Position|Total Depth|Block Height|Hook Load|Bit Weight|Top Drive RPM|Top Drive Torque|Pump Pressure"
        "|Flow In Rate",
        "ft ft ft klbs klbs RPM ft-lb psi gpm",
    ),
    "schlumberger": (
        "GS_DBTM|GS_DMEA|GS_BPOS|GS_HKLD|GS_SWOB|GS_RPM|GS_TQA|GS_SPPA|GS_TFLO",
        "m m m klbf klbf rpm kft.lbf psi galUS/min",
    ),
    "baker-hughes": (
        "BITDEP|Depth|BLOCKCOMP|HKLD_AVG|WOB_AVG|SURF_RPM|TORQUE_AVG|PUMP|FLOWIN",
        "m m m N N c/s N.m Pa m3/s",
    ),
    "halliburton": (
        "Depth|Hole Depth|Block Position|Hookload Avg|WOB Avg|RPM Surface Avg|Torque Abs Avg|SPP Avg|Flow In Pum Avg",
        "ft ft ft klb klb rpm f-kp psig gpm",
    ),
    "volve": (
        "Bit Depth (MD)|Measured Depth|Block Position|Average Hookload|Weight on Bit|Average Rotary Speed"
        "|Average Surface Torque|Average Standpipe Pressure|Mud Flow In",
        "m m m kkgf kkgf rpm kN.m bar L/min",
    ),
    "corva": (
        "bit_depth|hole_depth|block_height|hook_load|weight_on_bit|rotary_rpm|rotary_torque|standpipe_pressure"
        "|mud_flow_in",
        "ft ft ft klbf klbf rpm kft.lbf psi gpm",
    ),
    "wits": ("DBTM|DMEA|BPOS|HKLA|WOBA|RPMA|TQA|SPPA|MFIA", "m m m KDN KDN RPM KNM kPa L/M"),
    "wits-long": (
        "Depth Bit (meas)|Depth Hole (meas)|Block Position|Hookload (avg)|Weight-on-Bit (surf,avg)"
        "|Rotary Speed (surf,avg)|Rotary Torque (surf,avg)|Standpipe Pressure (avg)|Mud Flow In (avg)",
        "F F F klb klb rpm kft.lbf psi gpm",
    ),
}
VENDORS = {vendor: (names.split("|"), units.split()) for vendor, (names, units) in _VENDORS.items()}


def make_random_log(rows=60, period=5.0, start=START, seed=0):
    """Return readings of plausible magnitude that differ in every row, so that any shift or swap is detected."""
    typical = np.array([2000, 2100, 20, 1200, 80, 120, 15, 18_000, 2500])
    values = (typical * np.random.default_rng(seed).uniform(0.5, 1.5, (rows, 9))).round(2)
    return SensorLog("well", start + period * np.arange(rows), values)


def assert_logs_equal(log, expected):
    np.testing.assert_array_equal(log.time, expected.time)
    np.testing.assert_allclose(log.values, expected.values, rtol=1e-7, atol=1e-9)


def format_times(log, time_format="%Y-%m-%dT%H:%M:%SZ", zone=UTC):
    return [datetime.fromtimestamp(second, zone).strftime(time_format) for second in log.time]


def format_cells(log, vendor, null=""):
    converted = log.values / [FACTORS[unit] for unit in VENDORS[vendor][1]]
    return [[null if np.isnan(value) else f"{value:.12g}" for value in row] for row in converted.tolist()]


def make_rows(log, vendor="wits", times=None, heading="{} ({})"):
    """Return rows of text, the first of which is the header."""
    header = ["Time", *map(heading.format, *VENDORS[vendor], strict=False)]
    return [
        header,
        *([time, *row] for time, row in zip(times or format_times(log), format_cells(log, vendor), strict=True)),
    ]


def write_rows(path, rows, separator=","):
    lines = (separator.join(f'"{cell}"' if separator in cell else cell for cell in row) for row in rows)
    text = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def write_csv(directory, log, vendor):
    return write_rows(directory / "well.csv", make_rows(log, vendor))


def write_tsv_gz(directory, log, vendor):
    header, *rows = make_rows(log, vendor, heading="{}")
    return write_rows(directory / "well.tsv.gz", [header, ["", *VENDORS[vendor][1]], *rows], "\t")


def write_workbook(path, sheets):
    from openpyxl import Workbook

    workbook = Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def make_typed_rows(log, vendor, heading="{} [{}]"):
    header, *rows = make_rows(log, vendor, heading=heading)
    timestamps = (datetime.fromtimestamp(second, UTC).replace(tzinfo=None) for second in log.time)
    numbers = ([float(cell) if cell else None for cell in row[1:]] for row in rows)
    return [header, *([timestamp, *row] for timestamp, row in zip(timestamps, numbers, strict=True))]


def write_xlsx(directory, log, vendor):
    return write_workbook(directory / "well.xlsx", {"About": [["An export"]], "Data": make_typed_rows(log, vendor)})


def write_parquet(directory, log, vendor):
    import pyarrow as pa
    import pyarrow.parquet as pq

    header, *rows = make_typed_rows(log, vendor, heading="{} {}")
    pq.write_table(pa.table(dict(zip(header, zip(*rows, strict=True), strict=True))), directory / "well.parquet")
    return directory / "well.parquet"


def format_las(curves, lines, well="NULL. -999.25 : Null", version="WRAP. NO : One line a step"):
    sections = ["~Version", "VERS. 2.0 : LAS", version, "~Well", well, "~Curve", *curves, "~ASCII", *lines, ""]
    return "\n".join(sections)


def write_las(directory, log, vendor):
    curves = ["TIME.S : Time", *map("{}.{} : ".format, *VENDORS[vendor], strict=False)]
    rows = zip(format_times(log, "%d-%b-%Y %H:%M:%S"), format_cells(log, vendor, "-999.2500"), strict=True)
    (directory / "well.las").write_text(format_las(curves, [f"  {time}  {'   '.join(row)}" for time, row in rows]))
    return directory / "well.las"


def format_witsml(*logs, namespace="1series"):
    body = "\n".join(f"<log>{log}</log>" for log in logs)
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<logs xmlns="http://www.witsml.org/schemas/{namespace}">{body}</logs>'
    )


def format_log_141(names, units, rows, before=""):
    data = "\n".join(f"<data>{escape(row)}</data>" for row in rows)
    return f"{before}<logData><mnemonicList>{names}</mnemonicList><unitList>{units}</unitList>\n{data}</logData>"


def write_witsml_141(directory, log, vendor):
    names, units = VENDORS[vendor]
    rows = ["|".join(row) for row in make_rows(log, vendor)[1:]]
    before = "<indexType>date time</indexType><dataDelimiter>|</dataDelimiter>"
    text = format_witsml(format_log_141("|".join(["TIME", *names]), "|".join(["", *units]), rows, before))
    (directory / "well.xml").write_text(text)
    return directory / "well.xml"


def write_witsml_131(directory, log, vendor):
    names, units = VENDORS[vendor]
    curve = "<logCurveInfo><mnemonic>{}</mnemonic><unit>{}</unit><columnIndex>{}</columnIndex></logCurveInfo>"
    curves = list(map(curve.format, ["Time", *names], ["s", *units], range(1, 11), strict=False))
    data = "".join(f"<data>{','.join(row)}</data>" for row in make_rows(log, vendor)[1:])
    (directory / "well.xml").write_text(
        format_witsml(f"{''.join(curves[::-1])}<logData>{data}</logData>", namespace="131")
    )
    return directory / "well.xml"


def write_fragments(directory, log, vendor):
    """Write twelve fragments, which overlap by one row."""
    (directory / "well").mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(log)), 12), 1):
        write_rows(directory / "well" / f"{number}.csv", make_rows(log.rows(slice(rows[0], rows[-1] + 2)), vendor))
    return directory / "well"


WRITERS = (
    write_csv,
    write_tsv_gz,
    write_xlsx,
    write_parquet,
    write_las,
    write_witsml_131,
    write_witsml_141,
    write_fragments,
)


def read_text(directory, text, **options):
    """Write `text` to a file in `directory`, and return its one log."""
    (directory / "well.txt").write_text(text, "utf-8", newline="")
    (log,) = read_logs(directory / "well.txt", ReadOptions(**options))
    return log


def join_rows(rows, separator=",", end="\n"):
    """Join `rows` of cells without quoting them."""
    return "".join(separator.join(row) + end for row in rows)
