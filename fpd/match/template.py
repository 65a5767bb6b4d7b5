"""What is kept of one impression of a finger, and its stored form."""

import math
import struct
import zlib
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

MAX_SIDE_PX = 2048  # 10 cm, more than any finger
MAX_RECORD_SIDE_PX = 1 << 14  # a record may be of a whole card, and its coordinates have 14 bits
MAX_MINUTIAE = 255  # as in the standard records
MAX_TEMPLATE_BYTES = 72 * 1024  # above the largest that the limits above allow
TEXTURE_CELL_PX = 16  # about two ridges; the kernels assume it
PERIOD_STEPS_PER_PX = 12  # so that a byte holds periods of up to 21 px
TURN_STEPS = 256  # a minutia's angle is one byte
HALF_TURN_STEPS = TURN_STEPS // 2
FULL_QUALITY = 255  # so is its quality
PHASE_STEPS = 32  # from one ridge to the next, which makes a step 0.3 px

# Sums of the minutiae's qualities, each from 0 to 1. Below the first a search can't reach a threshold.
SEARCHABLE_DETAIL = 5.0
ENROLLABLE_DETAIL = 9.0
SHARE_WITH_PHASES = 0.75  # of those sums is enough, since the ridges between the minutiae count too
# About the mean of our own minutiae. A record's count for no less, as a maker's low numbers prove nothing.
USUAL_QUALITY = 0.75

MINUTIA = np.dtype([("x", "<u2"), ("y", "<u2"), ("angle", "u1"), ("kind", "u1"), ("quality", "u1")])

_MAGIC = b"FPT"
_WITHOUT_PHASES = 1  # the versions of the stored form
_WITH_PHASES = 2
_HEADER = struct.Struct("<3sBHHB?")  # magic, version, width, height, minutiae, whether a texture follows


class Kind(IntEnum):
    """The kind of a minutia, numbered as in the standard records."""

    OTHER = 0
    ENDING = 1
    BIFURCATION = 2


def texture_shape(width: int, height: int) -> tuple[int, int, int]:
    """Give the planes, rows and columns of the texture that covers an image."""
    return 3, math.ceil(height / TEXTURE_CELL_PX), math.ceil(width / TEXTURE_CELL_PX)


@dataclass(frozen=True, eq=False)
class Template:
    """The minutiae and the ridge texture of one impression.

    Lengths are in pixels at 500 dpi, and angles go from the x axis (right) towards the y axis (down).

    `minutiae` is (n,) MINUTIA. `angle` is in 256ths of a turn and points to the side that has one ridge
    more. `quality`, from 0 to 255, is the chance that another impression shows the minutia too.

    `texture` is (3, rows, columns) uint8, for cells of TEXTURE_CELL_PX: the ridges' orientation in 256ths
    of a half turn, their period in PERIOD_STEPS_PER_PX, and their clarity, which is 0 outside the print.
    A template from a standard record has none, and its qualities are on its maker's scale.

    `phases` is (rows, columns) uint8: how far each cell's centre lies past a ridge, in PHASE_STEPS, going a
    quarter turn on from its orientation. A template of release 0.5.0 or earlier has none.
    """

    width: int
    height: int
    minutiae: NDArray[np.void] = field(repr=False)
    texture: NDArray[np.uint8] | None = field(default=None, repr=False)
    phases: NDArray[np.uint8] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        limit = MAX_RECORD_SIDE_PX if self.texture is None else MAX_SIDE_PX
        if not (0 < self.width <= limit and 0 < self.height <= limit):
            raise ValueError(f"a print of {self.width} by {self.height} pixels; the limit is {limit}")
        if self.minutiae.dtype != MINUTIA or len(self.minutiae) > MAX_MINUTIAE:
            raise ValueError(f"expected at most {MAX_MINUTIAE} minutiae of the type MINUTIA")
        if (self.minutiae["x"] >= self.width).any() or (self.minutiae["y"] >= self.height).any():
            raise ValueError("a minutia lies outside the image")
        if (self.minutiae["kind"] > Kind.BIFURCATION).any():
            raise ValueError("a minutia is of an unknown kind")
        shape = texture_shape(self.width, self.height)
        if self.texture is not None and (self.texture.shape != shape or self.texture.dtype != np.uint8):
            raise ValueError("the texture does not fit the image")
        phases = self.phases
        if phases is not None and (
            self.texture is None or phases.shape != shape[1:] or phases.dtype != np.uint8
        ):
            raise ValueError("the phases do not fit the texture")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.minutiae.tobytes())

    @property
    def detail(self) -> float:
        """How many of the minutiae another impression of the same skin can be expected to show."""
        stated = self._total_quality
        if self.texture is None:
            return max(stated, USUAL_QUALITY * len(self.minutiae))
        return stated

    @property
    def quality(self) -> float:
        """The mean quality of the minutiae, from 0 to 1."""
        return self._total_quality / max(len(self.minutiae), 1)

    @property
    def _total_quality(self) -> float:
        return float(self.minutiae["quality"].sum()) / FULL_QUALITY

    @property
    def is_searchable(self) -> bool:
        return self._reaches(SEARCHABLE_DETAIL)

    @property
    def is_enrollable(self) -> bool:
        return self._reaches(ENROLLABLE_DETAIL)

    def _reaches(self, detail: float) -> bool:
        return self.detail >= (detail if self.phases is None else SHARE_WITH_PHASES * detail)

    def to_bytes(self) -> bytes:
        """Write the stored form: the header, then the minutiae, the texture and the phases, deflated."""
        texture = b"" if self.texture is None else self.texture.tobytes()
        phases = b"" if self.phases is None else self.phases.tobytes()
        version = _WITH_PHASES if phases else _WITHOUT_PHASES
        header = _HEADER.pack(_MAGIC, version, self.width, self.height, len(self.minutiae), bool(texture))
        return header + zlib.compress(self.minutiae.tobytes() + texture + phases, 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Template":
        """Read the stored form. Raises ValueError unless `data` is one whole template."""
        try:
            return cls._parse(data)
        except (struct.error, zlib.error, ValueError) as error:
            raise ValueError(f"unreadable template: {error}") from error

    @classmethod
    def _parse(cls, data: bytes) -> "Template":
        magic, version, width, height, count, textured = _HEADER.unpack_from(data)
        if magic != _MAGIC:
            raise ValueError("it does not start as a template does")
        if version not in (_WITHOUT_PHASES, _WITH_PHASES):
            raise ValueError(f"its format is {version}, and this release reads {_WITH_PHASES}; upgrade fpd")
        if len(data) > MAX_TEMPLATE_BYTES:
            raise ValueError(f"it is longer than {MAX_TEMPLATE_BYTES} bytes")
        shape = texture_shape(width, height)
        minutiae_bytes = count * MINUTIA.itemsize
        texture_bytes = math.prod(shape) if textured else 0
        phases_bytes = math.prod(shape[1:]) if version == _WITH_PHASES else 0
        inflater = zlib.decompressobj()
        body = inflater.decompress(data[_HEADER.size :], MAX_TEMPLATE_BYTES)
        ends_cleanly = inflater.eof and not inflater.unused_data
        if not ends_cleanly or len(body) != minutiae_bytes + texture_bytes + phases_bytes:
            raise ValueError("its length does not agree with its header")
        cells = np.frombuffer(body[minutiae_bytes:], np.uint8)
        texture = cells[:texture_bytes].reshape(shape) if textured else None
        phases = cells[texture_bytes:].reshape(shape[1:]) if phases_bytes else None
        return cls(width, height, np.frombuffer(body, MINUTIA, count), texture, phases)
