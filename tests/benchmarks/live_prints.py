"""Real flat prints for the benchmarks. Each is examined when it is first needed."""

import csv
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fpd.classify.classifier import Classifier
from fpd.engine.pipeline import examine
from fpd.match.entry import make_entry
from fpd.match.extraction import extract_template
from fpd.ridges.orientation_field import CELL_PX
from fpd.ridges.ridge_map import map_ridges
from sensor.frame import Frame
from sensor.images import read_image

classifier = cache(Classifier)


@dataclass(frozen=True, eq=False)
class LivePrint:
    scanner: str
    finger: str
    impression: int
    frame: Frame

    @cached_property
    def probe(self):
        return examine(self.frame, classifier())

    @cached_property
    def template(self):
        """Also of a frame that the classifier rejects, since the peer is given those too."""
        return self.probe.template or extract_template(map_ridges(self.frame))

    @cached_property
    def entry(self):
        return make_entry(self.template)

    @property
    def searchable(self):
        return self.probe.template is not None and self.template.is_searchable

    @property
    def enrollable(self):
        return self.probe.template is not None and self.template.is_enrollable

    def as_from_a_module(self, width, height, shift_px=(0, 0)):
        """The middle of the print in 16 greys, as a UART module would send it. A shift is x, y."""
        pixels = self.frame.pixels
        size = np.minimum([height, width], pixels.shape)
        middle = np.argwhere(map_ridges(self.frame).flow.mask).mean(axis=0) * CELL_PX + shift_px[::-1]
        top, left = np.clip(middle - size / 2, 0, pixels.shape - size).astype(int)
        return replace(self, frame=Frame((pixels[top : top + height, left : left + width] >> 4) * 17))


def load_prints(data, table, split, every=1):
    rows = [row for row in csv.DictReader((data / table).read_text().splitlines()) if row["split"] == split]
    return [
        LivePrint(
            row["set"],
            row["finger"],
            int(row["impression"]),
            read_image(data / row["file"], float(row["dpi"])),
        )
        for row in rows[::every]
    ]


def by_scanner(prints):
    groups = defaultdict(list)
    for one in prints:
        groups[one.scanner].append(one)
    return groups
