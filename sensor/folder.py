"""Image files that arrive in a folder in, one touch each out.

The kernel says when a writer closes a file or renames it into place. Files that were there before the
scanner opened are ignored, because an old touch must not open a door. No file is changed or removed.
"""

import ctypes
import math
import os
import select
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sensor.images import ImageError, read_image
from sensor.scanner import Lifted, Outage, ScannerSettings, ScannerUnavailable, Touch, UnreadableFile

GRACE_S = 3.0  # a writer may close a file and then append to it, so one that does not decode gets this long
STALL_S = 3.0  # a caller that stays away longer is not working through the files
UNFINISHED_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")

# From inotify(7).
MODIFY, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x2, 0x8, 0x40, 0x80, 0x100, 0x200
DELETE_SELF, MOVE_SELF, OVERFLOW, IGNORED, ONLY_DIR = 0x400, 0x800, 0x4000, 0x8000, 0x1000000
EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name


@dataclass(frozen=True)
class _Arrival:
    earliest: float  # the file came after this moment
    due: float = 0.0  # when to read it; zero on the first try


class FolderScanner:
    def __init__(self, address: str, settings: ScannerSettings) -> None:
        self._folder = Path(address).expanduser()
        self._settings = settings
        self.description = f"image files that arrive in {self._folder}"
        self.dropped = 0
        self._arrivals: dict[str, _Arrival] = {}  # in order of arrival
        self._renaming = 0  # the cookie of a rename of a file that has had its turn
        self._paused = self._finger_down = False
        self._looked_at = self._stalled_until = time.monotonic()
        self._inotify = os.fdopen(_watch(self._folder), "rb", buffering=0)
        if settings.since is not None:
            self._arrivals = {name: _Arrival(-math.inf) for name in _newer(self._folder, settings.since)}

    def wait(self, timeout_s: float) -> Touch | Lifted | None:
        if self._paused:
            self._note_changes()
            self.dropped += len(self._arrivals)
            self._arrivals.clear()
            self._paused = False
        if self._finger_down:
            self._finger_down = False
            return Lifted()
        deadline = time.monotonic() + timeout_s
        while True:
            self._note_changes()
            now = time.monotonic()
            name = next((name for name, arrival in self._arrivals.items() if arrival.due <= now), None)
            if name and (touch := self._read(name)):
                self._finger_down = True
                return touch
            if now >= deadline:
                return None
            wake = min([deadline, *(arrival.due for arrival in self._arrivals.values())])
            select.select([self._inotify], [], [], max(0.0, wake - now))

    def pause(self) -> None:
        self._paused = True

    def close(self) -> None:
        self._inotify.close()

    def _note_changes(self) -> None:
        earliest, self._looked_at = self._looked_at, time.monotonic()
        if self._looked_at - earliest > STALL_S:
            self._stalled_until = self._looked_at
        for mask, cookie, name in self._events():
            if mask & (DELETE_SELF | MOVE_SELF | IGNORED):
                raise ScannerUnavailable(Outage.UNPLUGGED, f"the folder {self._folder} is gone")
            if mask & OVERFLOW:
                self.dropped += 1  # the kernel does not say how many
            elif _is_final(name):
                waiting = self._arrivals.pop(name, None)
                if mask & MOVED_FROM and not waiting:
                    self._renaming = cookie
                elif self._completes(mask, cookie, self._folder / name):
                    self._arrivals[name] = _Arrival(earliest)

    def _completes(self, mask: int, cookie: int, path: Path) -> bool:
        if mask & CREATE:  # nobody closes a link
            with suppress(OSError):
                return path.is_symlink() or path.stat().st_nlink > 1
        return bool(mask & CLOSE_WRITE or (mask & MOVED_TO and cookie != self._renaming))

    def _events(self) -> Iterator[tuple[int, int, str]]:
        while data := self._inotify.read(1 << 16):
            offset = 0
            while offset < len(data):
                _, mask, cookie, length = EVENT.unpack_from(data, offset)
                offset += EVENT.size + length
                yield mask, cookie, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))

    def _read(self, name: str) -> Touch | None:
        arrival, path = self._arrivals.pop(name), self._folder / name
        try:
            if not path.is_file():  # opening a pipe would block
                return None
            touched_at = self._touched_at(path, arrival)
            pixels = read_image(path, self._settings.dpi).pixels
        except (ImageError, OSError) as error:
            if arrival.due:
                raise UnreadableFile(_printable(str(path)), _printable(str(error))) from error
            self._arrivals[name] = _Arrival(arrival.earliest, due=time.monotonic() + GRACE_S)
            return None
        return Touch(self._settings.frame(pixels), touched_at, _printable(str(path)))

    def _touched_at(self, path: Path, arrival: _Arrival) -> float:
        """Files that come together take turns, as people do. One that sat through a stall shows its age."""
        if arrival.earliest >= self._stalled_until:
            return time.monotonic()
        # Events carry no time, and the time of day can jump: believe the file only within known bounds.
        age_s = time.time() - path.lstat().st_ctime
        return max(arrival.earliest, time.monotonic() - abs(age_s))


def _is_final(name: str) -> bool:
    return not name.startswith(".") and not name.lower().endswith(UNFINISHED_SUFFIXES)


def _newer(folder: Path, since: float) -> list[str]:
    """Oldest first. A file from the future was written before the clock was set back."""
    arrived = {}
    with suppress(OSError):
        arrived = {path.name: path.lstat().st_ctime for path in folder.iterdir() if _is_final(path.name)}
    return [name for name in sorted(arrived, key=arrived.__getitem__) if since < arrived[name] <= time.time()]


def _printable(text: str) -> str:
    """A file's name need not be UTF-8, but events and logs must be."""
    return os.fsencode(text).decode(errors="replace")


def _watch(folder: Path) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    mask = MODIFY | CLOSE_WRITE | MOVED_FROM | MOVED_TO | CREATE | DELETE | DELETE_SELF | MOVE_SELF
    descriptor: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor >= 0 and libc.inotify_add_watch(descriptor, bytes(folder), mask | ONLY_DIR) >= 0:
        return descriptor
    error = OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    if descriptor >= 0:
        os.close(descriptor)
    raise ScannerUnavailable.from_os_error(error, f"the folder {folder}")
