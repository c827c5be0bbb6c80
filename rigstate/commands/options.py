"""Options that several commands share."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


class Units(StrEnum):
    """The unit systems that results are displayed in."""

    metric = "metric"
    field = "field"


class InputUnits(StrEnum):
    """The unit systems that logs are read in."""

    metric = "metric"
    field = "field"
    si = "si"


class DateOrder(StrEnum):
    """Whether the day or the month comes first in a date."""

    dmy = "dmy"
    mdy = "mdy"


class Method(StrEnum):
    """How the filter limits its number of hypotheses."""

    collapse = "collapse"
    particle = "particle"


_READING = "Reading logs"

Logs = Annotated[list[Path], Argument(metavar="LOG...", help="Files, or directories of fragments.")]
MapOption = Annotated[
    list[str] | None,
    Option("--map", metavar="CHANNEL=COLUMN[:UNIT]", help="Which column supplies a channel.", rich_help_panel=_READING),
]
TimezoneOption = Annotated[
    str | None,
    Option("--timezone", help="Zone of times that state none, such as Europe/Oslo.", rich_help_panel=_READING),
]
DateOrderOption = Annotated[
    DateOrder | None, Option("--date-order", help="Whether the day or the month is first.", rich_help_panel=_READING)
]
UnitsOption = Annotated[
    InputUnits | None, Option("--units", help="Units of columns that state none.", rich_help_panel=_READING)
]
EncodingOption = Annotated[
    str | None,
    Option(
        "--encoding",
        metavar="NAME",
        help="Of text files, such as cp1251.",
        show_default="utf-8",
        rich_help_panel=_READING,
    ),
]
LengthUnitOption = Annotated[
    str | None,
    Option("--length-unit", metavar="m|ft", help="Of both depths and the block position.", rich_help_panel=_READING),
]
ModelOption = Annotated[Path | None, Option("--model", help="A model file, in place of the default model.")]
MethodOption = Annotated[Method, Option("--method", help="How the filter limits its number of hypotheses.")]
ParticlesOption = Annotated[int, Option("--particles", min=1, help="How many particles, with --method particle.")]
LiveOption = Annotated[bool, Option("--live", help="See only the past, as the daemon does.")]
SpellsOption = Annotated[
    Path | None, Option("--labels", help="A table of intervals (start, end, activity), in place of the logs' labels.")
]
LabelOption = Annotated[str, Option("--label", metavar="COLUMN", help="The column of class names.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
SchedulerOption = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]

SECURITY = "Security"

KeysOption = Annotated[
    Path | None,
    Option("--keys", metavar="DIR", help="Use CURVE, with a directory from `rigstate keys`.", rich_help_panel=SECURITY),
]
ClientOption = Annotated[
    str | None,
    Option("--client", metavar="NAME", help="Whose key, if the directory has several.", rich_help_panel=SECURITY),
]
InsecureOption = Annotated[
    bool | None, Option("--insecure", help="Bind beyond loopback with no keys.", rich_help_panel=SECURITY)
]

_READ_PARAMETERS = {  # in the order of the fields of `ReadOptions`
    "mapping": MapOption,
    "timezone": TimezoneOption,
    "date_order": DateOrderOption,
    "units": UnitsOption,
    "encoding": EncodingOption,
    "length_unit": LengthUnitOption,
}


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the options that control reading, and pass them as its keyword-only `read_options` parameter."""

    def run_command(**arguments: Any) -> None:
        from rigstate.replay.readers import ReadOptions

        mapping, *others = (arguments.pop(name) for name in _READ_PARAMETERS)
        # An error may extend the command line with --map, which would apply to every log that it names.
        is_extensible = (
            sys.argv[1:2] == [command.__name__] and len(arguments.get("paths", ())) < 2 and "--" not in sys.argv
        )
        read_options = ReadOptions(tuple(mapping or ()), *(value and str(value) for value in others))
        read_options = replace(read_options, command=("rigstate", *sys.argv[1:]) if is_extensible else ())
        command(**arguments, read_options=read_options)

    signature = inspect.signature(command, annotation_format=Format.FORWARDREF)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "read_options"]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READ_PARAMETERS.items()
    ]
    run_command.__name__, run_command.__doc__ = command.__name__, command.__doc__
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return run_command
