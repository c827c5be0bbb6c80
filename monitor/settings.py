"""The daemon's settings. A flag overrides the TOML file, in which each setting has the flag's name."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rigstate.core.errors import RigstateError

FRAMES_ENDPOINT = "tcp://127.0.0.1:5755"
PUBLISH_ENDPOINT = "tcp://127.0.0.1:5756"
METRICS_ADDRESS = "127.0.0.1:9755"
STALE_AFTER_S = 90.0

type _Positive = Annotated[float, Meta(gt=0)]
type _Count = Annotated[int, Meta(ge=1)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, rename="kebab"):
    """One field for each flag of `rigstate serve`."""

    subscribe: tuple[str, ...] = ()
    listen: str | None = None  # FRAMES_ENDPOINT if there is nothing to subscribe to
    publish: str = PUBLISH_ENDPOINT
    metrics: str = METRICS_ADDRESS
    console: bool | None = None  # None: only if `metrics` is a loopback address
    console_host: tuple[str, ...] = ()
    keys: Path | None = None
    owner: tuple[str, ...] = ()
    insecure: bool = False
    model: Path | None = None
    method: Literal["collapse", "particle"] = "collapse"
    particles: _Count = 200
    warn: tuple[str, ...] = ()
    data: Path = Path("rigstate-data")
    archive: bool = True
    keep_days: _Positive | None = None
    checkpoint_every: _Positive = 60.0
    stale_after: _Positive = STALE_AFTER_S
    relink_after: _Positive = 150.0
    max_rigs: _Count = 20_000


_NAMES = [field.encode_name for field in msgspec.structs.fields(Settings)]


def load_settings(config: Path | None, flags: dict[str, Any]) -> Settings:
    """Merge the TOML file `config` with `flags`, in which a flag that was not given is None."""
    given_flags = _normalize_keys({name: value for name, value in flags.items() if value is not None})
    settings = _convert_table(given_flags, Path(), "the command line")
    if config is None:
        return settings
    overrides = {name.replace("-", "_"): getattr(settings, name.replace("-", "_")) for name in given_flags}
    return msgspec.structs.replace(_convert_table(_read_config(config), config.parent, str(config)), **overrides)


def _read_config(config: Path) -> dict[str, Any]:
    try:
        table = _normalize_keys(tomllib.loads(config.read_text(encoding="utf-8-sig")))
    except (ValueError, RecursionError) as error:
        raise RigstateError(f"{config}: not valid TOML: {error}") from None
    for name in table:
        if name not in _NAMES:
            suggestions = difflib.get_close_matches(name, _NAMES, n=1)
            hint = f"did you mean {suggestions[0]}?" if suggestions else f"the settings are {', '.join(_NAMES)}"
            raise RigstateError(f"{config}: there is no setting {name!r}; {hint}")
    for name in ("subscribe", "warn", "console-host", "owner"):
        if isinstance(table.get(name), str):
            table[name] = [table[name]]
    return table


def _normalize_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {name.lower().replace("_", "-"): value for name, value in table.items()}


def _convert_table(table: dict[str, Any], directory: Path, origin: str) -> Settings:
    """Relative paths are taken from `directory`."""
    try:
        return msgspec.convert(table, Settings, dec_hook=lambda _, path: directory / Path(path).expanduser())
    except msgspec.ValidationError as error:
        raise RigstateError(f"{origin}: {str(error).replace('$.', '')}") from None
