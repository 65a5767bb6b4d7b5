"""Gathers the touches for `fpd calibrate`, from a scanner or from files, and tells the person of each."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from numpy.typing import NDArray

from fpd.calibration.clues import ClueFinder, Clues
from fpd.calibration.proposal import LEAST_TOUCHES
from fpd.calibration.raw_touches import next_pixels, open_raw
from fpd.cli.folders import NO_IMAGES, image_files
from fpd.cli.output import progress, safe, warn
from fpd.results import BadImage, BadRequest
from fpd.verdict import Reason
from sensor.images import ImageError, read_image
from sensor.scanner import BadTouch, ScannerSettings

TRIES_A_TOUCH = 3  # then it is the scanner and not the person, and asking on would not help


class UsableTouch(NamedTuple):
    pixels: NDArray[np.uint8]  # the scanner's own
    clues: Clues


def _ask(text: str) -> None:
    """On standard error, so that the result can be piped."""
    typer.echo(safe(text), err=True)


def _enough(touches: list[UsableTouch], tries: int) -> list[UsableTouch]:
    if len(touches) < LEAST_TOUCHES:
        raise BadRequest(
            f"Calibrating needs {LEAST_TOUCHES} usable prints, and got {len(touches)} of {tries}."
        )
    return touches


def from_scanner(spec: str, settings: ScannerSettings, wanted: int, timeout_s: float) -> list[UsableTouch]:
    finder = ClueFinder()
    touches: list[UsableTouch] = []
    most_tries = wanted * TRIES_A_TOUCH
    with open_raw(spec, settings) as scanner:
        _ask(f"Scanner: {scanner.description}")
        _ask("Touch it as people will, with another finger each time. Several people are best.")
        for _ in range(most_tries):
            _ask(f"Touch {len(touches) + 1} of {wanted}: place a finger, then lift it.")
            pixels = next_pixels(scanner, timeout_s)
            if isinstance(pixels, BadTouch):
                warn(str(pixels))
                continue
            clues = finder.find(pixels)
            if isinstance(clues, Reason):
                warn(clues.explained)
                continue
            touches.append(UsableTouch(pixels, clues))
            if len(touches) == wanted:
                break
    return _enough(touches, most_tries)


def _read(name: str) -> NDArray[np.uint8]:
    if Path(name).is_dir():
        raise BadImage(f"{name}: {NO_IMAGES}")
    try:
        return read_image(Path(name), as_stated=False).pixels
    except ImageError as error:
        raise BadImage(str(error)) from error


def from_files(files: Sequence[str]) -> list[UsableTouch]:
    finder = ClueFinder()
    names = image_files(files)
    touches = []
    for name in progress(names, "Measuring"):
        pixels = _read(name)
        clues = finder.find(pixels)
        if isinstance(clues, Reason):
            warn(f"{name} is left out: {clues.explained}")
        else:
            touches.append(UsableTouch(pixels, clues))
    return _enough(touches, len(names))
