"""Matchers that are forked from a process which has their modules loaded, so that a restart costs little."""

import ctypes
import multiprocessing
import os
import secrets
import select
import signal
import socket

from fpd.cli import serve
from fpd.service.supervisor import StartFailed

_PR_SET_PDEATHSIG = 1
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["pytest", __name__, "fpd.service.matcher.daemon", "fpd.service.replication.replication"]
)


def start_matcher(settings, log, patch=None):
    """Returns when it is ready. `patch` is Python that it runs first."""
    name = f"fpd-{secrets.token_hex(16)}"
    environment = {f"FPD_{key.upper()}": str(value) for key, value in settings.items() if value is not None}
    environment["NOTIFY_SOCKET"] = f"@{name}"
    process = _context.Process(target=_serve, args=(environment, log, patch), daemon=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(f"\0{name}")
        process.start()
        while notices in select.select([notices, process.sentinel], [], [])[0]:
            if notices.recv(4096) == b"READY=1":
                return process
    process.join()
    raise StartFailed("matcher", process.exitcode)


def _serve(environment, log, patch):
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.environ.update(environment)
    exec(patch or "", {})
    serve.main("matcher")
