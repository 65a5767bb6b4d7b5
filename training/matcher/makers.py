"""Gives each print as the records of several makers.

Two extractors are real: NIST's mindtct and our own. The other makers are imitated, by changing those records.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from fpd.match.records import FingerView, read_record, write_record
from fpd.match.template import HALF_TURN_STEPS, MAX_MINUTIAE, Kind, Template
from training.matcher.mindtct import nbis_record, with_standard_header
from training.matcher.prints import scanner_of, template_of
from training.prints import ListedPrint

FEW = (12, 25)  # from the least that can be enrolled to what a small sensor or a smart card holds
DISPLACED_PX = 4.0  # nearly half a ridge period
CLUTTER_SPREAD_PX = 20.0  # false minutiae gather round true ones, two ridges or so away


@dataclass(frozen=True, eq=False)
class Extractions:
    """One image, as our extractor and mindtct see it."""

    scanner: str
    finger: str
    ours: Template
    mindtct: Template


Maker = Callable[[Extractions, np.random.Generator], Template]


@cache  # two steps read them, and the quality network does not change in between
def _extract(listed: ListedPrint) -> Extractions:
    frame = listed.frame()
    (view,) = read_record(with_standard_header(nbis_record(frame)))
    return Extractions(scanner_of(listed), listed.finger, template_of(frame), view.template)


def extract_all(prints: Iterable[ListedPrint]) -> list[Extractions]:
    return [_extract(listed) for listed in track(list(prints), "Making records", transient=True)]


def _changed(template: Template, field: str, values: NDArray[np.integer] | int) -> Template:
    minutiae = template.minutiae.copy()
    minutiae[field] = values
    return replace(template, minutiae=minutiae)


def exported(extractions: Extractions, rng: np.random.Generator) -> Template:
    return read_record(write_record([FingerView(0, extractions.ours)]))[0].template


def mindtct(extractions: Extractions, rng: np.random.Generator) -> Template:
    return extractions.mindtct


def _either(extractions: Extractions, rng: np.random.Generator) -> Template:
    return extractions.mindtct if rng.random() < 0.5 else exported(extractions, rng)


def coarse(extractions: Extractions, rng: np.random.Generator) -> Template:
    """mindtct's, with qualities from 1 to 4."""
    return _changed(extractions.mindtct, "quality", 1 + extractions.mindtct.minutiae["quality"] // 40)


def ungraded(extractions: Extractions, rng: np.random.Generator) -> Template:
    """mindtct's, with one quality throughout."""
    return _changed(extractions.mindtct, "quality", 0)


def plain(extractions: Extractions, rng: np.random.Generator) -> Template:
    """Ours, with neither qualities nor kinds."""
    return _changed(_changed(exported(extractions, rng), "quality", 0), "kind", Kind.OTHER)


def displaced(extractions: Extractions, rng: np.random.Generator) -> Template:
    """Ours with no qualities, and each kind moved along its ridge, as makers differ on where it lies."""
    record = _changed(exported(extractions, rng), "quality", 0)
    minutiae = record.minutiae
    shifts_px = rng.uniform(-DISPLACED_PX, DISPLACED_PX, len(Kind))[minutiae["kind"]]
    moves = shifts_px * np.exp(1j * np.pi / HALF_TURN_STEPS * minutiae["angle"])
    for axis, move, side in (("x", moves.real, record.width), ("y", moves.imag, record.height)):
        minutiae[axis] = np.rint(minutiae[axis] + move).clip(0, side - 1)
    return record


def misgraded(extractions: Extractions, rng: np.random.Generator) -> Template:
    """Qualities that mean nothing."""
    record = _either(extractions, rng)
    return _changed(record, "quality", rng.integers(256, size=len(record.minutiae)))


def few(extractions: Extractions, rng: np.random.Generator) -> Template:
    """Only the best, or only those nearest the middle, as the standards tell a maker to cut a record down."""
    record = _either(extractions, rng)
    minutiae = record.minutiae
    places = minutiae["x"] + 1j * minutiae["y"].astype(float)
    from_middle = np.abs(places - places.sum() / max(len(places), 1))
    order = np.argsort(from_middle if rng.random() < 0.5 else 255 - minutiae["quality"], kind="stable")
    return replace(record, minutiae=minutiae[order[: rng.integers(*FEW)]])


def truncated(extractions: Extractions, rng: np.random.Generator) -> Template:
    """No qualities, and only the first found: a strip along an edge, where all fingers flow alike."""
    record = _changed(_either(extractions, rng), "quality", 0)
    order = np.argsort(record.minutiae["x" if rng.random() < 0.5 else "y"], kind="stable")
    return replace(record, minutiae=record.minutiae[order[: rng.integers(*FEW)]])


def cluttered(extractions: Extractions, rng: np.random.Generator) -> Template:
    """mindtct's among false ones that follow the ridges, up to the most that a record holds."""
    record = extractions.mindtct
    if not len(record.minutiae):
        return record
    room = MAX_MINUTIAE - len(record.minutiae)
    false = rng.choice(record.minutiae, rng.integers(room + 1))
    for axis, side in (("x", record.width), ("y", record.height)):
        false[axis] = rng.normal(false[axis], CLUTTER_SPREAD_PX).clip(0, side - 1)
    false["angle"] = (false["angle"] + 128 * rng.integers(2, size=len(false))) % 256
    false["quality"] = false["quality"] * rng.random(len(false)) ** rng.random()
    return replace(record, minutiae=rng.permutation(np.concatenate([record.minutiae, false])))


MAKERS: tuple[Maker, ...] = (
    exported,
    mindtct,
    coarse,
    ungraded,
    plain,
    displaced,
    misgraded,
    few,
    truncated,
    cluttered,
)
