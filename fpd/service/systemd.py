"""A daemon's state and log lines, in the forms that systemd and its journal take."""

import logging
import os
import socket
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from fpd.protocol import now

LINES_PER_WINDOW = 10  # from any one place in the code
WINDOW_S = 600.0
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}  # of syslog; anything worse is 3


def notify(state: str) -> None:
    """sd_notify(3): `READY=1`, `WATCHDOG=1`, `STATUS=...` or `STOPPING=1`. Never blocks."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            target = "\0" + address[1:] if address.startswith("@") else address
            channel.sendto(state.replace("\n", " ").encode(errors="replace"), socket.MSG_DONTWAIT, target)


def launched_at() -> float:
    """The time of day at which this process was started, or the `fpd run` that is starting it."""
    if given := os.environ.get("FPD_LAUNCHED_AT"):
        return float(given)
    ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])  # since the boot
    return time.time() - now() + ticks / os.sysconf("SC_CLK_TCK")


class Quota(logging.Filter):
    """A fault that repeats for years must not fill the disk."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: Counter[tuple[str, int]] = Counter()
        self._window_ends = now() + WINDOW_S

    def filter(self, record: logging.LogRecord) -> bool:
        if now() > self._window_ends:
            self._lines.clear()
            self._window_ends = now() + WINDOW_S
        if record.levelno == logging.DEBUG:
            return True
        place = record.pathname, record.lineno
        self._lines[place] += 1
        if self._lines[place] == LINES_PER_WINDOW:
            record.msg = f"{record.msg} (more lines like this are left out for a few minutes)"
        return self._lines[place] <= LINES_PER_WINDOW


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        text = record.message
        record.message = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
        record.priority = _PRIORITIES.get(record.levelno, 3)
        return super().formatMessage(record)


def start_logging(daemon: str, level: str) -> None:
    """The journal adds the time and the daemon's name itself, and reads a priority from each line."""
    stream = os.fstat(sys.stderr.fileno())
    to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    layout = "<%(priority)d>%(message)s" if to_journal else f"%(asctime)s {daemon}: %(message)s"
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine(layout, "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(Quota())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("fpd", "sensor"):
        logging.getLogger(package).setLevel(level.upper())
