"""Digests of the project's source code, which key the caches so that no edit or upgrade leaves them stale."""

import hashlib
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_PREFIX = "rigstate."


@cache
def compute_module_digest(module_name: str) -> str:
    """Hash the source of `module_name` and of every project module that it imports at top level, transitively."""
    modules, pending = {module_name}, [module_name]
    while pending:
        imported = _list_imports(pending.pop()) - modules
        modules |= imported
        pending += imported
    return hashlib.sha256(b"".join(_hash_source(name) for name in sorted(modules))).hexdigest()


def compute_package_digest(*package_names: str) -> str:
    """Hash every Python and data file of the packages `package_names`, wherever they are installed."""
    directories = [Path(directory) for name in package_names for directory in import_module(name).__path__]
    files = [file for path in directories for file in sorted(path.rglob("*")) if file.suffix in (".py", ".toml")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _hash_source(module_name: str) -> bytes:
    return hashlib.sha256(Path(_get_spec(module_name).origin).read_bytes()).digest()


@cache
def _list_imports(module_name: str) -> frozenset[str]:
    """The names in a module's bytecode include each `from` target, and each submodule that an import binds."""
    names = _get_spec(module_name).loader.get_code(module_name).co_names
    namespace = vars(import_module(module_name))
    submodules = (namespace[name].__name__ for name in names if isinstance(namespace.get(name), ModuleType))
    return frozenset(name for name in (*names, *submodules) if name.startswith(_PREFIX))


def _get_spec(module_name: str) -> Any:
    return sys.modules[module_name].__spec__ if module_name in sys.modules else find_spec(module_name)
