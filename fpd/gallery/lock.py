"""A gallery's path in, the sole right to write it out.

The lock is a flock on the file itself, so it follows links and ends with its process. A command holds it
exclusively. A service takes it so and then holds it shared, which tells others that waiting is no use.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fpd.results import GalleryBusy

PATIENCE_S = 30.0  # for another command to finish
_POLL_S = 0.05
_SIGHTINGS = 4  # another waiting command also holds the lock shared, but only for an instant

# Closing any descriptor of a file drops the locks that SQLite holds on it, so a process opens it once.
_held: set[Path] = set()


@contextmanager
def writers_lock(path: Path, serving: bool) -> Iterator[int]:
    """Yields a descriptor of the file, which it creates if it is missing."""
    real = path.resolve()
    if real in _held:
        raise GalleryBusy(f"This program already has {path} open for writing.")
    descriptor = os.open(real, os.O_RDWR | os.O_CREAT, 0o600)
    _held.add(real)
    try:
        _wait(descriptor, path, serving)
        if serving:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield descriptor
    finally:
        os.close(descriptor)
        _held.remove(real)


def _wait(descriptor: int, path: Path, serving: bool) -> None:
    deadline = time.monotonic() + PATIENCE_S
    sightings = 0
    while not _take(descriptor, fcntl.LOCK_EX):
        sightings = sightings + 1 if _take(descriptor, fcntl.LOCK_SH) else 0
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        if sightings == _SIGHTINGS:
            remedy = "Give this one another gallery" if serving else "Leave out --gallery to ask it"
            raise GalleryBusy(f"A running service is the only writer of {path}. {remedy}, or stop it.")
        if time.monotonic() > deadline:
            raise GalleryBusy(f"Another fpd command is writing {path}. Try again when it has finished.")
        time.sleep(_POLL_S)


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
