"""Turns a template into the forms that the kernels compare: an entry for the index, a query for a search."""

import hashlib
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from fpd.match import _kernels
from fpd.match.descriptors import describe, signs
from fpd.match.model import MODELS
from fpd.match.patch import Patch, cut_patch
from fpd.match.template import HALF_TURN_STEPS, TURN_STEPS, Template

LAYOUT = 4  # raise it with any change to what `make_entry` or `block_of` writes, except by retraining
LISTS = 4096  # of the index, as in kernels/entry.h
CENTROIDS = MODELS / "centroids.npz"
_MODELS = ("descriptor", "record_quality", "centroids")  # those that shape an entry
CODE_BYTES = 16
_KEY_BITS = 96
_FARTHEST = 240  # of a code from a key; with half a step of rounding for each nibble, it fits a byte
_NIBBLE_SIGNS = np.array([[value >> bit & 1 for value in range(16)] for bit in range(4)], np.float32) * 2 - 1
_HEADER_BYTES = 4
_LIST = np.dtype("<u2")
_MEASURED_AT = 3  # the byte of an entry's header that tells an image from a record
_POINT = np.dtype([("x", "<i2"), ("y", "<i2"), ("angle", "u1"), ("quality_and_kind", "u1")])
_CELL = np.dtype([("bits", "<u2"), ("phase", "u1")])

# As kernels/entry.h reads them. A point has 6 bits of quality, then 2 of kind.
_BEST_QUALITY = 63
_KIND_BITS = 2
# A cell has 7 bits of orientation, then 5 of period, then 4 of clarity.
_ORIENTATION_STEPS = 128
_TURNS_BACK = np.exp(-1j * np.pi * np.arange(_ORIENTATION_STEPS) / _ORIENTATION_STEPS)
_ORIENTATION_SHIFT = 9
_STEPS_PER_LOG_PERIOD = 28
_USUAL_PERIOD_STEP = 16
_LAST_PERIOD_STEP = 31
_PERIOD_SHIFT = 4
_BEST_CLARITY = 15


def _is_from_record(entry: bytes) -> bool:
    return not entry[_MEASURED_AT]


class Query(_kernels.Query):
    """A probe made ready for any number of comparisons."""

    def __init__(self, entry: bytes, descriptors: NDArray[np.float32], wide: bool = True) -> None:
        self._lists: NDArray[np.uint16] | None = None
        self.bare_entry = entry  # enough for a comparison
        self.descriptors = descriptors
        self.is_from_record = _is_from_record(entry)

    @property
    def entry(self) -> bytes:
        """The probe as the index takes it: with the list in which each minutia belongs."""
        return self.bare_entry + self.lists(1).astype(_LIST).tobytes()

    def lists(self, count: int) -> NDArray[np.uint16]:
        """Give each minutia the index's lists whose centroids are most like it, as (minutiae, count)."""
        if self._lists is None or self._lists.shape[1] < count:
            self._lists = self.nearest(centroids(), count)
        return np.ascontiguousarray(self._lists[:, :count])

    def keys(self) -> bytes:
        """Give each minutia's key of kernels/votes.h. A bit that differs counts as much as it is sure."""
        values = self.descriptors[:, :_KEY_BITS]
        values = values * (_FARTHEST / 2 / (np.abs(values).sum(axis=1, keepdims=True) + 1e-9))
        agreements = values.reshape(-1, 4) @ _NIBBLE_SIGNS
        best = np.abs(values).reshape(-1, 4) @ np.ones((4, 1), np.float32)
        return bytes((best - agreements + 0.5).astype(np.uint8))

    def examine(self, entries: Iterable[bytes]) -> NDArray[np.float32]:
        """Give each entry a row of `scoring.Evidence`: the kernels' sums, and how many sides are records."""
        held = tuple(entries)
        sums = super().examine(held)
        records = [int(self.is_from_record) + int(_is_from_record(entry)) for entry in held]
        return np.column_stack([sums, np.array(records, np.float32)])


@cache
def centroids() -> bytes:
    """Load the code that stands for each of the index's lists, once."""
    with np.load(CENTROIDS) as arrays:
        (codes,) = arrays.values()
        return bytes(codes)


@cache
def entry_version() -> str:
    """Name the form of entries. Those cached under another name must be made again from their templates."""
    weights = b"".join((MODELS / f"{name}.npz").read_bytes() for name in _MODELS)
    return f"{LAYOUT}-{hashlib.sha256(weights).hexdigest()[:12]}"


def _whole(values: NDArray[np.floating]) -> NDArray[np.int32]:
    return np.asarray(np.rint(values), np.int32)


def _pack_points(patch: Patch) -> bytes:
    points = np.empty(len(patch.places), _POINT)
    points["x"] = _whole(patch.places.real)
    points["y"] = _whole(patch.places.imag)
    points["angle"] = _whole(patch.angles * (HALF_TURN_STEPS / np.pi)) % TURN_STEPS
    qualities = _whole(patch.qualities * _BEST_QUALITY)
    points["quality_and_kind"] = qualities << _KIND_BITS | patch.kinds
    return points.tobytes()


def _pack_cells(patch: Patch) -> bytes:
    orientations = _whole(np.angle(patch.doubled) * (_ORIENTATION_STEPS / (2 * np.pi))) % _ORIENTATION_STEPS
    period_steps = patch.log_periods * _STEPS_PER_LOG_PERIOD + _USUAL_PERIOD_STEP
    periods = _whole(np.clip(period_steps, 0, _LAST_PERIOD_STEP))
    clarities = _whole(patch.clarities * _BEST_CLARITY)
    cells = np.zeros(clarities.shape, _CELL)
    cells["bits"] = orientations << _ORIENTATION_SHIFT | periods << _PERIOD_SHIFT | clarities
    if patch.past_ridge is not None:
        along_normal = (patch.past_ridge * _TURNS_BACK[orientations]).imag
        cells["phase"] = _whole(along_normal * TURN_STEPS) % TURN_STEPS
    return cells.tobytes()


def pack(patch: Patch, descriptors: NDArray[np.float32]) -> bytes:
    """Write an entry in the layout of kernels/entry.h."""
    rows, columns = patch.clarities.shape
    measured = int(patch.measured) + int(patch.past_ridge is not None)
    header = bytes([len(patch.places), rows, columns, measured])
    return header + signs(descriptors).tobytes() + _pack_points(patch) + _pack_cells(patch)


def query_of(patch: Patch) -> Query:
    descriptors = describe(patch)
    return Query(pack(patch, descriptors), descriptors)


def make_query(template: Template) -> Query:
    return query_of(cut_patch(template))


def make_entry(template: Template) -> bytes:
    return make_query(template).entry


def minutia_of_each_byte(entry: bytes) -> NDArray[np.intp]:
    """Tell which minutia each byte of an entry is about. The header and the cells count as the first's."""
    minutiae = np.arange(entry[0])
    codes, points, lists = (minutiae.repeat(size) for size in (CODE_BYTES, _POINT.itemsize, _LIST.itemsize))
    cells = np.zeros(len(entry) - _HEADER_BYTES - len(codes) - len(points) - len(lists), np.intp)
    return np.concatenate([np.zeros(_HEADER_BYTES, np.intp), codes, points, cells, lists])


def lists_of(entry: bytes) -> NDArray[np.uint16]:
    """Give the list in which each of an entry's minutiae belongs."""
    count = entry[0]
    return np.frombuffer(entry, _LIST, count, len(entry) - count * _LIST.itemsize)
