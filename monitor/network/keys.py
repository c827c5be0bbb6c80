"""CURVE keys, kept as ZeroMQ certificates in one directory. The daemon is the server, whichever end binds.

server.key         the daemon's public key, which every client needs
server.key_secret  the daemon's key pair
NAME.key_secret    a client's key pair
allowed/NAME.key   a client's public key; the daemon admits these and no others
"""

import logging
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate

from rigstate.core.errors import RigstateError

SERVER = "server"
ALLOWED = "allowed"
DOMAIN = "rigstate"

type SocketOptions = dict[int, int | bytes]

_Z85_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")

log = logging.getLogger(__name__)


def make_keys(directory: Path, clients: list[str]) -> list[Path]:
    """Create the missing keys of the daemon and `clients` in `directory`, and return the new files."""
    for name in clients:
        if name == SERVER or not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise RigstateError(
                f"{name!r} cannot name a client: use letters, digits, '.', '_' and '-', and not 'server'"
            )
    (directory / ALLOWED).mkdir(parents=True, exist_ok=True)
    created = []
    for name in dict.fromkeys([SERVER, *clients]):
        public = directory / ("" if name == SERVER else ALLOWED) / f"{name}.key"
        if not (public.exists() or _get_secret_path(directory, name).exists()):
            _create_key_pair(directory, name).replace(public)
            created += [public, _get_secret_path(directory, name)]
    return created


def load_server_options(directory: Path) -> SocketOptions:
    """Return the CURVE options of the daemon's sockets, from the keys in `directory`."""
    if not (directory / ALLOWED).is_dir():
        raise RigstateError(
            f"{directory}: there is no {ALLOWED}/ directory of clients; `rigstate keys {directory}` makes one"
        )
    return {zmq.CURVE_SERVER: 1, zmq.ZAP_DOMAIN: DOMAIN.encode(), **_load_key_pair(directory, SERVER)}


def load_client_options(directory: Path | None, name: str | None) -> SocketOptions:
    """Return the CURVE options of the client `name`, from the keys in `directory`; none if that is None.

    With no name the client is the one called `client`, or else the only one whose secret key is there.
    """
    if directory is None:
        if name:
            raise RigstateError("--client names a key in the directory of --keys; give that too")
        return {}
    server = _load_certificate(directory / f"{SERVER}.key")[0]
    names = [path.stem for path in directory.glob("*.key_secret") if path.stem != SERVER]
    if name is None and len(names) != 1 and "client" not in names:
        raise RigstateError(f"{directory}: holds the secret keys of {len(names)} clients; name one with --client")
    name = name or ("client" if "client" in names else names[0])
    return {zmq.CURVE_SERVERKEY: server, **_load_key_pair(directory, name)}


class AllowList:
    """The clients in the `allowed` subdirectory of `directory`. Each key that is rejected is passed to `on_rejection`.

    A known key is checked against its own file, and any other against all files. May be used from any thread.
    """

    def __init__(self, directory: Path, on_rejection: Callable[[bytes], None]) -> None:
        self._directory = directory / ALLOWED
        self._on_rejection = on_rejection
        self._path_by_key: dict[bytes, Path] = {}
        self._versions: dict[Path, tuple[int, ...]] = {}  # of the files as they were read
        self._lock = threading.Lock()

    def callback(self, domain: str, key: bytes) -> bool:
        """Return whether the public `key` is allowed. ZeroMQ's authenticator calls this; `domain` is not used."""
        is_allowed = self.find_client(key) is not None
        if not is_allowed:
            self._on_rejection(key)
        return is_allowed

    def find_client(self, key: bytes) -> str | None:
        """Return the name of the client with the public `key`, or None if it is not allowed."""
        with self._lock:
            path = self._path_by_key.get(key)
            if path is None or _get_file_version(path) != self._versions[path]:
                self._reload_keys()
                path = self._path_by_key.get(key)
        return path.stem if path else None

    def list_clients(self) -> list[str]:
        """Return the names of all allowed clients."""
        with self._lock:
            self._reload_keys()
            return [path.stem for path in self._path_by_key.values()]

    def _reload_keys(self) -> None:
        try:
            versions = {path: _get_file_version(path) for path in sorted(self._directory.glob("*.key"))}
        except OSError:
            versions = {}
        if versions != self._versions:
            self._path_by_key, self._versions = {}, versions
            for path in versions:
                try:
                    self._path_by_key[_load_certificate(path)[0]] = path
                except (RigstateError, OSError) as error:
                    log.warning("a client's key is ignored: %s", error)


def _get_file_version(path: Path) -> tuple[int, ...]:
    """Changes when the file is written, replaced or removed, or given another owner or mode."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _create_key_pair(directory: Path, name: str) -> Path:
    previous_umask = os.umask(0o077)
    try:
        public = Path(create_certificates(directory, name)[0])
    finally:
        os.umask(previous_umask)
    public.chmod(0o644)
    return public


def _get_secret_path(directory: Path, name: str) -> Path:
    return directory / f"{name}.key_secret"


def _load_key_pair(directory: Path, name: str) -> SocketOptions:
    public, secret = _load_certificate(_get_secret_path(directory, name))
    if secret is None:
        raise RigstateError(f"{_get_secret_path(directory, name)}: holds no secret key")
    return {zmq.CURVE_PUBLICKEY: public, zmq.CURVE_SECRETKEY: secret}


def _load_certificate(path: Path) -> tuple[bytes, bytes | None]:
    if not path.is_file():
        raise RigstateError(f"{path}: there is no such key; `rigstate keys` makes them")
    try:
        pair = load_certificate(path)
        if all(key is None or _Z85_KEY.fullmatch(key) for key in pair):
            return pair
    except ValueError, IndexError:
        pass
    raise RigstateError(f"{path}: not a ZeroMQ CURVE certificate")
