"""Both daemons as children of one command, for use without systemd."""

import ctypes
import logging
import os
import secrets
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, Self

from fpd.errors import Unavailable
from fpd.service.systemd import launched_at, notify

STOP_S = 10.0  # to finish a commit; then the daemon is killed
RESTART_S = 1.0
_PR_SET_PDEATHSIG = 1

logger = logging.getLogger(__name__)


class StartFailed(Unavailable):
    """The daemon has said why on its standard error."""

    def __init__(self, daemon: str, status: int) -> None:
        super().__init__(f"The {daemon} could not start.")
        self.status = status if status > 0 else 1


def daemon_command(name: str) -> list[str]:
    return [sys.executable, "-P", "-m", "fpd.cli.serve", name]


def daemon_environment(settings: Mapping[str, object]) -> dict[str, str]:
    """`settings` are configuration keys. They go by the environment, which others cannot read."""
    given = {f"FPD_{key.upper()}": str(value) for key, value in settings.items() if value is not None}
    return os.environ | given


class Daemon:
    """`fpd matcher` or `fpd classifier`, which ends with the thread that started it, however that ends."""

    def __init__(self, name: str, settings: Mapping[str, object], log: IO[bytes] | None = None) -> None:
        self.name = name
        self.command = daemon_command(name)
        self._log = log
        self.environment = daemon_environment(settings)

    def __enter__(self) -> Self:
        self.start()
        self.environment.pop("FPD_LAUNCHED_AT", None)  # a restart must not take old files for touches
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns when the daemon says that it is ready."""
        name = f"fpd-{secrets.token_hex(16)}"
        self.notify_address = "\0" + name
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
            notices.bind(self.notify_address)
            self.process = subprocess.Popen(
                self.command,
                env=self.environment | {"NOTIFY_SOCKET": "@" + name},
                stdin=subprocess.DEVNULL,
                stderr=self._log,
                start_new_session=True,  # Ctrl-C is for the parent, which stops the two in order
                preexec_fn=partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGTERM)),
            )
            try:
                while not (select.select([notices], [], [], 0.1)[0] and notices.recv(4096) == b"READY=1"):
                    if (status := self.process.poll()) is not None:
                        raise StartFailed(self.name, status)
            except BaseException:
                self.stop()
                raise

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(STOP_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def run_both(settings: Mapping[str, object]) -> None:
    """Starts a daemon again if it dies. Returns on SIGTERM, SIGHUP or Ctrl-C."""

    def stop(*_: object) -> None:
        for number in stop_signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    settings = {**settings, "launched_at": launched_at()}
    stop_signals = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        stop_signals.append(signal.SIGHUP)
    for number in stop_signals:
        signal.signal(number, stop)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        daemons = [stack.enter_context(Daemon(name, settings)) for name in ("matcher", "classifier")]
        notify("READY=1")
        while True:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            for daemon in daemons:
                if (status := daemon.process.poll()) is not None:
                    logger.error("The %s ended with status %d. Starting it again.", daemon.name, status)
                    time.sleep(RESTART_S)
                    daemon.start()
