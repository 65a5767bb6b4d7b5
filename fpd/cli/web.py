"""`fpd web`: the console in the browser, and the commands that let people and programs into it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fpd.cli.options import ConfigFile, RuntimeDir
from fpd.cli.output import complain, say, table
from fpd.cli.process import EX_CONFIG
from fpd.errors import ConfigError
from fpd.web.permissions import Permission
from fpd.web.settings import DEFAULT_HOST, DEFAULT_PORT, SYSTEM_STATE, WebSettings, default_state_dir

if TYPE_CHECKING:
    from fpd.web.accounts import Accounts
    from fpd.web.visit import Console

web = typer.Typer()

StateDir = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        envvar="FPD_WEB_STATE_DIR",
        file_okay=False,
        show_default="the installed console's, or else this user's",
        help="Where the console keeps its operators, tokens and certificate.",
    ),
]
Port = Annotated[
    int,
    typer.Option(metavar="N", envvar="FPD_WEB_PORT", min=0, max=65535, help="The port; 0 for any free one."),
]


@web.callback(invoke_without_command=True)
def serve(
    context: typer.Context,
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            envvar="FPD_WEB_HOST",
            help="Where to listen: 0.0.0.0 for the network. Off loopback it uses TLS.",
        ),
    ] = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    name: Annotated[
        list[str] | None,
        typer.Option(
            "--name",
            metavar="NAME",
            envvar="FPD_WEB_NAME",
            help="A further host name by which browsers reach it. It may be repeated.",
        ),
    ] = None,
    certificate: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            envvar="FPD_WEB_CERTIFICATE",
            help="A TLS certificate in PEM. Without one, it makes its own.",
        ),
    ] = None,
    certificate_key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", envvar="FPD_WEB_CERTIFICATE_KEY", help="Its key, if in another file."),
    ] = None,
    state_dir: StateDir = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Serve the console for the browser, the HTTP API and the metrics, until Ctrl-C."""
    context.obj = state_dir
    if context.invoked_subcommand:
        return
    import resource

    from fpd.config import load_config
    from fpd.service.systemd import start_logging
    from fpd.web import server

    if certificate_key and not certificate:
        raise typer.BadParameter("--certificate-key needs --certificate.")
    settings = WebSettings(
        state_dir=state_dir or default_state_dir(),
        host=host.strip("[] ") or DEFAULT_HOST,
        port=port,
        names=_host_names(name or []),
        certificate=certificate,
        certificate_key=certificate_key,
    )
    os.umask(0o077)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold prints and passwords
    try:
        service = load_config(config, runtime_dir=runtime_dir)
        start_logging("web", service.log_level)
        server.serve(settings, service, _announce)
    except ConfigError as error:
        complain(str(error))
        raise typer.Exit(EX_CONFIG) from None


@web.command()
def link(context: typer.Context, state_dir: StateDir = None) -> None:
    """Print a one-time link that makes a new administrator of the console."""
    with _accounts(state_dir or context.obj) as accounts:
        _show_link(accounts, "To make an administrator", accounts.invite_administrator())


@web.command()
def reset(
    context: typer.Context,
    operator: Annotated[str, typer.Argument(metavar="OPERATOR", help="Who has forgotten their password.")],
    state_dir: StateDir = None,
) -> None:
    """End an operator's password and sessions, and print a one-time link for choosing a new one."""
    with _accounts(state_dir or context.obj) as accounts:
        _show_link(accounts, f"To choose a password for {operator}", accounts.reset(operator))


@web.command()
def operators(context: typer.Context, state_dir: StateDir = None) -> None:
    """List the console's operators."""
    with _accounts(state_dir or context.obj) as accounts:
        rows = [
            (one.name, one.role, "set" if one.password_hash else "not set") for one in accounts.operators()
        ]
    table(("Operator", "Role", "Password"), rows)


@web.command()
def token(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="What the audit log will call it.")],
    right: Annotated[list[Permission], typer.Option(help="What it may do. It may be repeated.")],
    reader: Annotated[str | None, typer.Option(metavar="NAME", help="The reader of a kiosk.")] = None,
    state_dir: StateDir = None,
) -> None:
    """Make a token for the HTTP API, and print it. It cannot be shown again."""
    with _accounts(state_dir or context.obj) as accounts:
        say(accounts.add_token(name, right, reader))


@web.command()
def revoke(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The token's name.")],
    state_dir: StateDir = None,
) -> None:
    """Revoke a token."""
    with _accounts(state_dir or context.obj) as accounts:
        accounts.revoke(name)
    say(f"The token {name} is revoked.")


def _host_names(given: list[str]) -> tuple[str, ...]:
    names = tuple(name for text in given for name in re.findall(r"[^,\s]+", text))
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,253}", name):
            raise typer.BadParameter(f"--name takes a host name such as door.example.org, not {name!r}.")
    return names


def _announce(console: "Console", fingerprint: str | None) -> None:
    from fpd.service.systemd import notify

    say(f"The console is at {console.settings.url}/")
    if fingerprint:
        say(f"Browsers will warn of its certificate, which is self-signed. Its SHA-256 is {fingerprint}")
    if not console.accounts.has_administrator():
        if _goes_to_journal():  # which more people can read than may be administrators
            say("It has no administrator yet. `sudo fpd web link` prints a link that makes one.")
        else:
            _show_link(
                console.accounts, "To make its first administrator", console.accounts.invite_administrator()
            )
    notify("READY=1")


def _goes_to_journal() -> bool:
    stream = os.fstat(sys.stdout.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def _show_link(accounts: "Accounts", purpose: str, key: str) -> None:
    from fpd.web.accounts import LINK_HOURS

    url = accounts.setting("url") or f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
    say(f"{purpose}, open this link within {LINK_HOURS} hours. It works once.")
    say(f"{url}/welcome?key={key}")


@contextmanager
def _accounts(state_dir: Path | None) -> Iterator["Accounts"]:
    from fpd.web.accounts import FILE_NAME, Accounts, StateError

    folder = state_dir or default_state_dir()
    if state_dir is None and not (folder / FILE_NAME).exists() and folder != SYSTEM_STATE:
        remedy = "For the installed one, use sudo." if SYSTEM_STATE.exists() else "Start `fpd web` first."
        raise StateError(f"No console has its state in {folder}. {remedy}")
    with _as_owner_of(folder), closing(Accounts(folder)) as accounts:
        yield accounts


@contextmanager
def _as_owner_of(folder: Path) -> Iterator[None]:
    """Root works as the console's user, so that it neither follows that user's links nor leaves files."""
    if os.geteuid() != 0 or not folder.exists():
        yield
        return
    owner = folder.stat()
    group = os.getegid()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
