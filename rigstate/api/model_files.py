"""Model files: versioned JSON, with a `kind` that says which family of model the rest describes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from rigstate.core.atomic_files import write_atomically
from rigstate.core.errors import RigstateError
from rigstate.core.output_files import check_output_path
from rigstate.filters import model as dlcm_model
from rigstate.filters.model import Model

FORMAT = "rigstate-model"
VERSION = 1
_MAX_FILE_BYTES = 256 << 20
DEFAULT_MODEL = Path(__file__).with_name("default_model.json")


def load_model(path: str | Path | None = None) -> Model:
    """Read the classifier in the model file `path`, or the default rig model for None."""
    return read_model_file(Path(path or DEFAULT_MODEL), "dlcm", dlcm_model.from_dict)


def save_model(model: Model, path: str | Path) -> None:
    """Write `model` to the model file `path`."""
    write_model_file(Path(path), "dlcm", dlcm_model.to_dict(model))


def read_model_kind(path: Path) -> str:
    """Return the family of the model in the file `path`, such as "dlcm"."""
    return str(_read_document(path).get("kind"))


def read_model_file[Loaded](path: Path, kind: str, from_dict: Callable[[dict[str, Any]], Loaded]) -> Loaded:
    """Read the file `path`, which must hold a model of this `kind`, and convert it with `from_dict`."""
    document = _read_document(path)
    if document.get("kind") != kind:
        raise RigstateError(f"{path}: this is a {document.get('kind')} model, where a {kind} model is needed")
    try:
        return from_dict(document)
    except RigstateError as error:
        raise RigstateError(f"{path}: {error}") from None


def check_model_output(path: Path, inputs: Sequence[Path]) -> None:
    """Reject `path` if it is among `inputs` or is an existing log, which is what `--out logs/*.csv` gives."""
    from rigstate.replay.readers.formats import is_named_as_log

    check_output_path(path, [path.suffix.lower()], inputs)
    if path.exists() and is_named_as_log(path):
        raise RigstateError(f"{path}: this may be a log or a table, and would be overwritten; try --out model.json")


def write_model_file(path: Path, kind: str, content: dict[str, Any]) -> None:
    """Write `content` to `path` as a model of this `kind`, atomically, since a daemon may be reloading it."""
    with write_atomically(path) as temporary:
        temporary.write_bytes(
            msgspec.json.encode({"format": FORMAT, "version": VERSION, "kind": kind, **content}) + b"\n"
        )


def _read_document(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise RigstateError(f"{path}: over {_MAX_FILE_BYTES >> 20} MB, which is too large for a model file")
    try:
        document = msgspec.json.decode(path.read_bytes(), type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RigstateError(f"{path}: not a rigstate model file ({error})") from None
    if document.get("format") != FORMAT:
        raise RigstateError(f"{path}: not a rigstate model file; `rigstate learn` writes one")
    if document.get("version") != VERSION:
        raise RigstateError(f"{path}: model format {document.get('version')} is unknown here; upgrade rigstate")
    return document
