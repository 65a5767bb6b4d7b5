"""Templates of synthetic fingers, made once for all the matcher's tests."""

from functools import cache

import numpy as np

from fpd.match.entry import make_query
from fpd.match.extraction import extract_template
from fpd.match.scoring import AGREEMENTS, Evidence
from fpd.match.template import MINUTIA, Template
from fpd.ridges.ridge_map import map_ridges
from sensor.frame import Frame
from sensor.synthetic.prints import draw_print

FINGERS = ("L1", "L2", "R1", "W1")


def template_of(pixels, dpi=500):
    return extract_template(map_ridges(Frame(np.ascontiguousarray(pixels), dpi)))


@cache
def pixels_of(finger, impression=0):
    return draw_print(finger[0], int(finger[1:]), impression).pixels


@cache
def template(finger, impression=0):
    return template_of(pixels_of(finger, impression))


def from_points(x, y, angle, quality=200, side=512):
    minutiae = np.zeros(len(x), MINUTIA)
    minutiae["x"], minutiae["y"], minutiae["angle"], minutiae["quality"] = x, y, angle, quality
    return Template(side, side, minutiae)


def scattered(seed, count=40):
    """Minutiae at random."""
    rng = np.random.default_rng(seed)
    return from_points(*rng.integers(100, 400, (2, count)), rng.integers(256, size=count))


def window(finger, impression, x, y, side=192):
    """What a small sensor shows, with its middle at x, y from the frame's."""
    pixels = pixels_of(finger, impression)
    top, left = (np.array(pixels.shape) - side) // 2 + (y, x)
    return pixels[top : top + side, left : left + side]


def in_step(probe, entry):
    """How well the ridges coincide near the paired minutiae, from 0 by chance to 1."""
    sums = Evidence.of(make_query(probe).examine([entry])).ridges[0]
    weight, roughly, _ = sums[3 * AGREEMENTS.index("anchored") :][:3]
    return roughly / weight
