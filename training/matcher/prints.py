"""A data folder in, the spirals and texture of each print that may be trained on out."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from fpd.match.extraction import choose_minutiae, measure_texture
from fpd.match.spirals import Spirals, find_spirals, measure_steps
from fpd.match.template import Template
from fpd.ridges.enhancement import enhance
from fpd.ridges.ridge_map import map_ridges
from sensor.images import read_image

ROLLED = "sd4"


@dataclass(frozen=True, eq=False)
class Print:
    scanner: str
    finger: str
    width: int
    height: int
    spirals: Spirals
    texture: NDArray[np.uint8]

    def template(self) -> Template:
        """By the quality network as it now is on disk."""
        return Template(self.width, self.height, choose_minutiae(self.spirals), self.texture)


def load_prints(data: Path) -> list[Print]:
    """The `train` split of live.csv, and the `full` prints of sd4.csv."""
    live, rolled = (
        csv.DictReader((data / name).read_text("utf-8-sig").splitlines()) for name in ("live.csv", "sd4.csv")
    )
    rows = [row for row in live if row["split"] == "train"] + [row for row in rolled if row["form"] == "full"]
    prints = []
    for row in track(rows, "Finding spirals"):
        ridge_map = map_ridges(read_image(data / row["file"], float(row["dpi"])))
        if ridge_map.flow.mask.any():
            height, width = ridge_map.image.shape
            wave = enhance(ridge_map)
            steps = measure_steps(wave)
            found = find_spirals(wave, steps), measure_texture(wave, steps, width, height)
            prints.append(Print(row.get("set", ROLLED), row["finger"], width, height, *found))
    return prints
