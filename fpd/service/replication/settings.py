"""Checks the settings of replication, and reads the secrets that they name."""

import os
import re
import socket
import ssl
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fpd.config import Config, read_text
from fpd.errors import ConfigError
from fpd.gallery.cipher import MAX_KEY_BYTES, MIN_KEY_BYTES

# The settings that name a file. `fpd install` hands each to the matcher as a systemd credential.
FILE_KEYS = ("site_key", "nats_login", "nats_ca", "nats_certificate")
MAKE_A_KEY = "Make one with `head -c 32 /dev/urandom > site.key`, and give every board a copy."


@dataclass(frozen=True, repr=False)
class Settings:
    servers: list[str]
    role: str
    board: str
    site_key: bytes
    options: dict[str, Any]  # for `nats.connect`

    @classmethod
    def of(cls, config: Config) -> "Settings":
        """Raises `ConfigError`."""
        if not config.nats:
            raise ConfigError('`role` needs the server too, as in nats = "nats://hub.local:4222".')
        if not find_spec("nats"):
            raise ConfigError("`nats` needs the extra nats: pip install 'fpd[nats]'")
        if not config.role:
            raise ConfigError('`nats` needs a role: role = "primary" on one board, "replica" on the others.')
        servers = [_checked_url(url) for url in config.nats.replace(",", " ").split()]
        options = _login(_file(config, "nats_login"))
        tls_files = _file(config, "nats_ca"), _file(config, "nats_certificate")
        if any(tls_files) or any(url.startswith("tls:") for url in servers):
            options["tls"] = _tls_context(*tls_files)
        board = config.board or re.sub(r"[^A-Za-z0-9-]", "", socket.gethostname().split(".")[0]).strip("-")
        return cls(servers, config.role, board[:64] or "board", _site_key(_file(config, "site_key")), options)


def shown(url: str) -> str:
    """Without its password."""
    return re.sub(r"[^/]*@", "", url)


def credential_name(key: str) -> str:
    return key.replace("_", "-")


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0 and parts.path in ("", "/"):
            return f"{parts.scheme}://{parts.netloc}{'' if parts.port else ':4222'}"
    except ValueError:
        pass
    raise ConfigError('Write `nats` like "nats://hub.local:4222" or "tls://…", with commas between servers.')


def _file(config: Config, key: str) -> Path | None:
    """systemd's credential comes first, since the file that it copies may be closed to the matcher."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if folder and (credential := Path(folder, credential_name(key))).exists():
        return credential
    file: Path | None = getattr(config, key)
    if file and not os.access(file, os.R_OK):
        cause = "it is missing or closed to this user. For the installed service, run `sudo fpd install`"
        raise ConfigError(f"Cannot read {key}, {file}: {cause}.")
    return file


def _site_key(file: Path | None) -> bytes:
    if file is None:
        raise ConfigError(f"`nats` needs `site_key`, a file of random bytes. {MAKE_A_KEY}")
    try:
        with file.open("rb") as stream:
            key = stream.read(MAX_KEY_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read site_key, {file}: {error.strerror}.") from error
    if not MIN_KEY_BYTES <= len(key) <= MAX_KEY_BYTES or len(key.strip()) < MIN_KEY_BYTES // 2:
        raise ConfigError(
            f"{file} is no site key, which has {MIN_KEY_BYTES} to {MAX_KEY_BYTES} random bytes. {MAKE_A_KEY}"
        )
    return key.strip()  # editors add a line end


def _login(file: Path | None) -> dict[str, Any]:
    if file is None:
        return {}
    text = read_text(file).strip()
    if "BEGIN NATS USER JWT" in text:
        return {"user_credentials": str(file)}
    if re.fullmatch(r"SU[A-Z2-7]{56}", text):
        return {"nkeys_seed_str": text}
    if not text or "\n" in text:
        raise ConfigError(
            f"{file} must hold one line, USER:PASSWORD or a token, or be a .creds file of NATS."
        )
    user, colon, password = text.partition(":")
    return {"user": user, "password": password} if colon else {"token": text}


def _tls_context(authority: Path | None, certificate: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError:
        raise ConfigError(f"{authority} holds no certificate in the PEM format.") from None
    if certificate:
        try:
            context.load_cert_chain(certificate, password="")
        except OSError:
            raise ConfigError(f"{certificate} must hold a certificate and its open key, as PEM.") from None
    return context
