"""What a camera under a platen sees of synthetic fingers."""

import cv2
import numpy as np

from sensor.synthetic.prints import HEIGHT_PX, PLATEN_GREY, SHAPE, WIDTH_PX, draw_print

FPS = 30


def pressed(pixels, share):
    """The print while only the middle `share` of it touches."""
    y, x = np.indices(SHAPE)
    contact = np.hypot(y / HEIGHT_PX - 0.5, x / WIDTH_PX - 0.5) < 0.72 * share
    return np.where(contact, pixels, np.uint8(PLATEN_GREY))


def residue(pixels, strength=0.15):
    return (PLATEN_GREY + strength * (pixels - PLATEN_GREY)).astype(np.uint8)


def empty(count):
    return [np.full(SHAPE, PLATEN_GREY, np.uint8)] * count


def touch(pixels, hold=12):
    """Arrives, slides, lies still, and leaves a greasy print."""
    arriving = [pressed(pixels, share) for share in (0.1, 0.2, 0.35, 0.5)]
    sliding = [cv2.blur(pixels, (7, 7))] * 2
    return arriving + sliding + [pixels] * hold + arriving[::-1] + [residue(pixels)] * 12


def record(path, frames, fps=FPS):
    """As uncompressed YUV4MPEG, which is what most such cameras send."""
    height, width = frames[0].shape
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F{fps}:1 Ip Cmono\n".encode())
        file.writelines(b"FRAME\n" + frame.tobytes() for frame in frames)
    return path


def two_fingers():
    return [draw_print(pattern, 1).pixels for pattern in "LW"]
