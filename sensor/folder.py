"""The scanner that makes a touch of each image file that arrives in a folder.

A touch is as old as its file, however long that waited for its turn. Files that were there before the
scanner opened are ignored, because an old touch must not open a door. No file is changed or removed.
"""

import os
import time
from dataclasses import replace
from pathlib import Path

from sensor.arrivals import Arrival, ArrivalQueue
from sensor.clock import as_monotonic
from sensor.folder_watch import MISSING, FolderWatch
from sensor.frame import Frame
from sensor.images import ImageError, read_image
from sensor.scanner import Lifted, Outage, ScannerSettings, ScannerUnavailable, Touch, UnreadableFile

LOOK_S = 0.25  # between looks at a quiet folder, so also how soon a change of the path is noticed


class FolderMissing(ScannerUnavailable):
    """The path leads to no folder. An open scanner may stay open, and goes on once it does."""

    def __init__(self, folder: Path, problem: str) -> None:
        super().__init__(Outage.UNPLUGGED, f"the folder {folder} {problem}")


class FolderScanner:
    def __init__(self, address: str, settings: ScannerSettings) -> None:
        self._folder = Path(address).expanduser()
        self._settings = settings
        self.description = f"image files that arrive in {self._folder}"
        self._queue = ArrivalQueue()
        self._paused = False
        self._finger_down = False
        try:
            self._watch = FolderWatch(self._folder, self._queue, settings.since)
        except OSError as error:
            raise self._explain(error) from error

    @property
    def dropped(self) -> int:
        return self._queue.dropped

    def wait(self, timeout_s: float) -> Touch | Lifted | None:
        if self._paused:
            self._look()
            self._queue.drop_all()
            self._paused = False
        if self._finger_down:
            self._finger_down = False
            return Lifted()
        deadline = time.monotonic() + timeout_s
        while True:
            self._look()
            arrival = self._queue.take()
            touch = self._read(arrival) if arrival else None
            if touch:
                self._finger_down = True
                return touch
            left_s = deadline - time.monotonic()
            if left_s <= 0:
                return None
            if not arrival:
                self._watch.wait(min(left_s, LOOK_S))

    def pause(self) -> None:
        self._paused = True

    def close(self) -> None:
        self._queue.drop_all()
        self._watch.close()

    def _look(self) -> None:
        try:
            self._watch.look()
        except OSError as error:
            raise self._explain(error) from error

    def _read(self, arrival: Arrival) -> Touch | None:
        """Read a file. One that does not decode gets a second try before it is reported."""
        path = self._folder / arrival.name
        try:
            if not path.is_file():  # opening a pipe would block
                return None
            status = path.lstat()
            frame = self._frame(path)
        except (ImageError, OSError) as error:
            if arrival.retry_at is None:
                self._queue.retry(arrival)
                return None
            raise UnreadableFile(_printable(str(path)), _printable(str(error))) from error
        self._queue.mark_served(arrival, status)
        return Touch(frame, touched_at=as_monotonic(arrival.arrived_at), file=_printable(str(path)))

    def _frame(self, path: Path) -> Frame:
        settings = self._settings
        if settings.dpi != settings.dpi_down:
            coarser = min(settings.dpi, settings.dpi_down)
            return settings.frame(read_image(path, coarser, as_stated=False).pixels)
        frame = read_image(path, settings.dpi)  # an image record may state another resolution
        return replace(settings.frame(frame.pixels), dpi=frame.dpi)

    def _explain(self, error: OSError) -> ScannerUnavailable:
        if isinstance(error, MISSING):
            problem = "does not exist" if isinstance(error, FileNotFoundError) else "is not a folder"
            return FolderMissing(self._folder, problem)
        return ScannerUnavailable.from_os_error(error, f"the folder {self._folder}")


def _printable(text: str) -> str:
    """Replace what is not UTF-8. A file's name need not be, but events and logs must."""
    return os.fsencode(text).decode(errors="replace")
