"""What every scanner offers: its settings, its touches, and the ways in which it fails."""

import errno
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sensor.frame import DEFAULT_DPI, MAX_ASPECT, Frame, with_square_pixels
from sensor.images import MAX_DPI, MIN_DPI

BAUDS = tuple(9600 * step for step in range(1, 13))  # all that a UART module can be set to
MAX_IMAGE_SIDE = 4096  # pixels


@dataclass(frozen=True)
class ScannerSettings:
    """How a scanner is mounted and driven."""

    dpi: float = DEFAULT_DPI  # across the scanner's own image, before the rotation
    rotation: int = 0  # degrees clockwise that bring the fingertip to the top
    mirror: bool = False  # swap left and right, after the rotation
    invert: bool = False  # for scanners that give bright ridges
    password: int = field(default=0, repr=False)  # of a UART module
    max_baud: int = BAUDS[-1]  # of a UART module
    always_on: bool = False  # libfprint: the reader is rated to wait for a finger without rest
    on_request: bool = False  # the caller waits for a finger only when a client asks
    since: float | None = None  # folder: a time.time(); files that came after it count, even if already there
    image_size: tuple[int, int] | None = None  # width and height, as a UART module or a camera gives it
    vertical_dpi: float | None = None  # down the scanner's own image; None for square pixels
    dpi_is_default: bool = False  # nobody chose `dpi`, so a driver that knows better should say so
    light: bool = True  # show signals, if the scanner can

    def __post_init__(self) -> None:
        if not MIN_DPI <= self.dpi <= MAX_DPI:
            raise ValueError(f"dpi must be between {MIN_DPI:g} and {MAX_DPI:g}")
        if not MIN_DPI <= self.dpi_down <= MAX_DPI:
            raise ValueError(f"vertical_dpi must be between {MIN_DPI:g} and {MAX_DPI:g}")
        if not 1 / MAX_ASPECT <= self.dpi_down / self.dpi <= MAX_ASPECT:
            raise ValueError(f"vertical_dpi and dpi may differ by a factor of {MAX_ASPECT:g} at most")
        if self.rotation not in (0, 90, 180, 270):
            raise ValueError("rotation must be 0, 90, 180 or 270")
        if not 0 <= self.password < 1 << 32:
            raise ValueError("password must be a number from 0 to 0xFFFFFFFF")
        if self.max_baud not in BAUDS:
            raise ValueError("max_baud must be a multiple of 9600, up to 115200")
        if self.image_size and not all(0 < side <= MAX_IMAGE_SIDE for side in self.image_size):
            raise ValueError(f"image_size must have sides of 1 to {MAX_IMAGE_SIDE} pixels")

    @property
    def dpi_down(self) -> float:
        return self.dpi if self.vertical_dpi is None else self.vertical_dpi

    def frame(self, pixels: NDArray[np.uint8]) -> Frame:
        """Make a frame of the scanner's own pixels: square, upright, with dark ridges."""
        squared = with_square_pixels(pixels, self.dpi, self.dpi_down)
        pixels = np.rot90(squared.pixels, -self.rotation // 90)
        if self.mirror:
            pixels = pixels[:, ::-1]
        if self.invert:
            pixels = ~pixels
        return Frame(np.ascontiguousarray(pixels), squared.dpi)


@dataclass(frozen=True)
class Touch:
    """A finger has been placed, and this is its frame."""

    frame: Frame
    touched_at: float  # by time.monotonic(); an upload or a queue can put it seconds in the past
    file: str | None = None


@dataclass(frozen=True)
class Lifted:
    """The finger of the last touch has left."""


class Scanner(Protocol):
    """An open scanner, used from one thread."""

    dropped: int  # touches thrown away as stale since it was opened

    @property
    def description(self) -> str:
        """A line for people: the model, where it is, how it is set."""

    def wait(self, timeout_s: float) -> Touch | Lifted | None:
        """Give the next event, or None after about `timeout_s`. A finger gives one `Touch`, then `Lifted`.

        Raises `BadTouch`, `ScannerResting` or `ScannerUnavailable`.
        """

    def pause(self) -> None:
        """Stop looking for a finger. No touch from before the next `wait` is ever delivered."""

    def close(self) -> None:
        """Release the device. Never raises, even when it is gone."""


class ScannerError(Exception):
    """A scanner's failure. Its message tells the person at the device what happened and what to do."""


class ScannerMisconfigured(ScannerError, ValueError):
    """Trying again cannot help until the configuration changes."""


class Outage(StrEnum):
    """Why a scanner is unavailable."""

    UNPLUGGED = "unplugged"
    NO_PERMISSION = "no_permission"
    BUSY = "busy"  # another program has it, or the board is suspending
    UNSUPPORTED = "unsupported"  # also a missing library
    WRONG_PASSWORD = "wrong_password"
    SILENT = "silent"
    GARBLED = "garbled"
    FAULT = "fault"


class ScannerUnavailable(ScannerError):
    """The device cannot be used now. Close the scanner, and open it again later."""

    def __init__(self, outage: Outage, message: str) -> None:
        super().__init__(message)
        self.outage = outage

    @classmethod
    def from_os_error(cls, error: OSError, device: str) -> "ScannerUnavailable":
        if error.errno in (errno.EACCES, errno.EPERM):
            return cls(
                Outage.NO_PERMISSION, f"no permission to use {device}; `fpd doctor` says how to get it"
            )
        if error.errno in (errno.EBUSY, errno.EAGAIN):
            return cls(Outage.BUSY, f"another program is using {device}; stop it")
        if error.errno == errno.ENOENT:
            return cls(Outage.UNPLUGGED, f"{device} does not exist")
        return cls(Outage.UNPLUGGED, f"cannot use {device}: {error.strerror or error}")


class ScannerResting(ScannerError):
    """The device must cool down. Keep the scanner open, and wait again in `rest_s` seconds."""

    def __init__(self, rest_s: float) -> None:
        super().__init__("the reader is resting so that it does not overheat")
        self.rest_s = rest_s


class BadTouch(ScannerError):
    """This touch gave no frame, but the scanner is well. The message is advice for the person."""


class UnreadableFile(BadTouch):
    """A file that came to a folder scanner is no usable image."""

    def __init__(self, file: str, message: str) -> None:
        super().__init__(message)
        self.file = file
