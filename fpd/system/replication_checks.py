"""Makes the installed matcher able to join its site, and tells the doctor whether it has."""

from collections.abc import Iterator
from pathlib import Path

from fpd.config import Config, read_settings
from fpd.errors import ConfigError
from fpd.protocol import ServiceStatus
from fpd.service.replication.settings import FILE_KEYS, Settings, credential_name
from fpd.system.findings import Finding, Health
from fpd.troubles import lag_of, span, summary, troubles

OPEN_TO_OTHERS = 0o007


def credentials_drop_in(config_file: Path, root: Path) -> str | None:
    """For the matcher's unit, so that the secrets can stay root's alone. None if it needs none."""
    settings = read_settings(config_file)

    def on_the_board(file: Path) -> str:
        inside = root.absolute()
        return str("/" / file.relative_to(inside) if file.is_relative_to(inside) else file).replace("%", "%%")

    lines = [
        f"LoadCredential={credential_name(key)}:{on_the_board(settings[key])}\n"
        for key in FILE_KEYS
        if key in settings and "nats" in settings
    ]
    return "".join(["# `fpd install` writes this from fpd.toml.\n[Service]\n", *lines]) if lines else None


def check_settings(config: Config) -> None:
    """Raises `ConfigError`."""
    if config.nats or config.role:
        Settings.of(config)


def check_site(config: Config, status: ServiceStatus | None) -> Iterator[Finding]:
    for secret in filter(None, (config.site_key, config.nats_login, config.nats_certificate)):
        if _is_open_to_others(secret):
            yield Finding("site", Health.FAULT, f"every user can read {secret}", f"chmod 600 {secret}")
    if "@" in (config.nats or ""):
        remedy = "Move it to a file of mode 0600, and name that with `nats_login`."
        yield Finding("site", Health.WARNING, "`nats` has a password in it", remedy)
    if status is None:
        try:
            check_settings(config)
        except ConfigError as error:
            yield Finding(
                "site", Health.FAULT, str(error), "The matcher does not start until that is mended."
            )
        return
    if status.replication is None:
        if config.nats and not config.server:
            remedy = "Restart it, or run `sudo fpd install`."
            yield Finding("site", Health.WARNING, "the running matcher has not read `nats`", remedy)
        return
    found = list(troubles(status))
    for trouble in found:
        yield Finding(
            "site", Health.FAULT if trouble.is_grave else Health.WARNING, trouble.title, trouble.remedy
        )
    if not any(trouble.is_grave for trouble in found):
        yield Finding("site", Health.OK, summary(status) or "")
    for replica in status.replication.replicas:
        if not (replica.is_away or replica.problem):
            detail = f"{replica.board} is {lag_of(replica)}; last contact {span(replica.last_contact_s)} ago"
            yield Finding("replica", Health.OK, detail)


def _is_open_to_others(file: Path) -> bool:
    try:
        return bool(file.stat().st_mode & OPEN_TO_OTHERS)
    except OSError:
        return False
