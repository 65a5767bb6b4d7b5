"""CURVE keys on disk: the matcher's own, those that it knows, and the file that a client is given."""

import os
import re
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import zmq
from msgspec import Meta, Struct

from fpd.errors import ConfigError
from fpd.protocol import NAME_PATTERN, Name, Right
from fpd.results import BadRequest

T = TypeVar("T")
Z85 = Annotated[str, Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]


class KeyPair(Struct, frozen=True):
    public: Z85
    secret: Z85


class ClientKey(KeyPair, frozen=True):
    """`server` is the matcher's public key."""

    name: Name
    server: Z85


class KnownKey(Struct, frozen=True):
    name: Name
    public: Z85
    rights: tuple[Right, ...]


def read_secret(file: Path, kind: type[T]) -> T:
    if file.exists() and file.stat().st_mode & 0o007:
        raise ConfigError(f"Other users can read the key {file}. Run: chmod 600 {file}")
    return _read(file, kind)


class KeyRing:
    """A folder with `server.secret`, and `NAME.json` for each key that may connect."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def server(self) -> KeyPair:
        """Made on first use."""
        file = self.folder / "server.secret"
        if not file.exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._hand_over(self.folder)
            self._keep(file, _new_pair())
        return read_secret(file, KeyPair)

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def read(self, file: Path) -> KnownKey:
        return _read(file, KnownKey)

    def add(self, name: str, rights: list[Right], out: Path) -> KnownKey:
        """Writes the client's secret to `out`, and keeps no copy of it."""
        file, server, pair = self._file(name), self.server(), _new_pair()
        if file.exists():
            raise BadRequest(f"There is a key named {name}. Revoke it first, or choose another name.")
        _write(out, ClientKey(pair.public, pair.secret, name, server.public))
        known = KnownKey(name, pair.public, tuple(right for right in Right if right in rights))
        self._keep(file, known)
        return known

    def revoke(self, name: str) -> None:
        try:
            self._file(name).unlink()
        except FileNotFoundError:
            raise BadRequest(f"There is no key named {name} in {self.folder}.") from None

    def _file(self, name: str) -> Path:
        if not re.match(NAME_PATTERN, name):
            raise BadRequest("A key's name has up to 64 letters, digits, dots, hyphens and underscores.")
        return self.folder / f"{name}.json"

    def _keep(self, file: Path, key: Struct) -> None:
        """The matcher may look at any moment, so the file appears whole."""
        draft = file.with_name(f".{os.getpid()}.draft")
        _write(draft, key)
        self._hand_over(draft)
        draft.replace(file)

    def _hand_over(self, path: Path) -> None:
        """What root makes in the matcher's folder must be readable by the matcher."""
        if os.geteuid() == 0:
            owner = path.parent.stat()
            if path.lstat().st_uid == 0:
                os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _new_pair() -> KeyPair:
    return KeyPair(*(key.decode() for key in zmq.curve_keypair()))


def _read(file: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(file.read_bytes(), type=kind)
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{file} is not a key made by `fpd keys new`: {error}") from error


def _write(file: Path, key: Struct) -> None:
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(key)) + b"\n")
        stream.flush()
        os.fsync(stream.fileno())
