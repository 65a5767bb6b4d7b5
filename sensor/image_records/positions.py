"""The codes by which ISO/IEC 19794-4 and ANSI/NIST-ITL say what an image shows."""

from collections.abc import Sequence

UNKNOWN_FINGER = 0
LAST_FINGER = 10  # 1 to 5 are the right thumb to little finger, and 6 to 10 the left
_FLAT_THUMBS = {11: 1, 12: 6}  # a card has them beside the rolled ones
_OTHERS = {
    "a slap of the right hand's four fingers": [13],
    "a slap of the left hand's four fingers": [14],
    "a slap of both thumbs": [15],
    "a slap of several fingers": range(40, 55),
    "an extra finger": [16, 17],
    "a palm": range(20, 39),
}


def finger_at(position: int) -> int | None:
    """Give the finger, from UNKNOWN_FINGER to LAST_FINGER, if the position is that of a single one."""
    return position if 0 <= position <= LAST_FINGER else _FLAT_THUMBS.get(position)


def describe(position: int) -> str:
    """Name what is at a position that is no single finger's."""
    names = (name for name, positions in _OTHERS.items() if position in positions)
    return next(names, f"an image at position {position}")


def single_fingers(positions: Sequence[int]) -> dict[int, int]:
    """Give the finger of each image that shows just one, by the image's index. Raises ValueError for none."""
    fingers = {index: finger_at(position) for index, position in enumerate(positions)}
    singles = {index: finger for index, finger in fingers.items() if finger is not None}
    if not singles:
        others = " and ".join(dict.fromkeys(map(describe, positions[:3])))
        raise ValueError(f"the record holds no image of a single finger, but {others}")
    return singles
