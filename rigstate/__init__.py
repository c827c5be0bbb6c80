"""Says what each drilling rig is doing. See docs/python.md.

Each name is imported when it is first used, so that the command line starts without NumPy or numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rigstate.core.errors import RigstateError

if TYPE_CHECKING:
    from rigstate import couples
    from rigstate.api.estimator import DLCM
    from rigstate.api.rigs import RigStream, activities
    from rigstate.replay.simulator import HELD_OUT_KINDS, Fault, RigKind, simulate

__all__ = [
    "DLCM",
    "HELD_OUT_KINDS",
    "Fault",
    "RigKind",
    "RigStream",
    "RigstateError",
    "activities",
    "couples",
    "simulate",
]

_MODULE_BY_NAME = {
    "DLCM": "rigstate.api.estimator",
    **dict.fromkeys(("RigStream", "activities"), "rigstate.api.rigs"),
    **dict.fromkeys(("HELD_OUT_KINDS", "Fault", "RigKind", "simulate"), "rigstate.replay.simulator"),
}


def __getattr__(name: str) -> Any:
    if name == "couples":
        return import_module("rigstate.couples")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'rigstate' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return __all__
