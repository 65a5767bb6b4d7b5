"""The spirals and texture of each print, from which a template is made with any quality network."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from fpd.match.extraction import choose_minutiae, extract_template, measure_phases, measure_texture
from fpd.match.spirals import Spirals, find_spirals, measure_steps
from fpd.match.template import TEXTURE_CELL_PX, Template
from fpd.ridges.enhancement import enhance
from fpd.ridges.restorer import Restorer
from fpd.ridges.ridge_map import at_500_dpi, map_ridges
from sensor.frame import Frame
from training.matcher.touches import Imitation
from training.prints import ListedPrint
from training.training_set import TrainingSet

ROLLED = "rolled"  # stands for the scanner of a rolled print

_restorer = cache(Restorer)


@dataclass(frozen=True, eq=False)
class PrintSpirals:
    listed: ListedPrint
    width: int
    height: int
    spirals: Spirals
    texture: NDArray[np.uint8]
    phases: NDArray[np.uint8]

    @property
    def scanner(self) -> str:
        return scanner_of(self.listed)

    @property
    def finger(self) -> str:
        return self.listed.finger

    def template(self) -> Template:
        """By the quality network as it now is on disk."""
        return Template(self.width, self.height, choose_minutiae(self.spirals), self.texture, self.phases)


def scanner_of(listed: ListedPrint) -> str:
    return ROLLED if listed.labels else listed.source


def template_of(frame: Frame) -> Template:
    """As the product extracts it, but also from a frame that the product would reject."""
    ridge_map = map_ridges(frame)
    return extract_template(ridge_map, _restorer().restore(ridge_map))


def _spirals_in(frame: Frame, listed: ListedPrint) -> PrintSpirals | None:
    ridge_map = map_ridges(frame)
    if not ridge_map.flow.mask.any():
        return None
    height, width = ridge_map.image.shape
    wave = enhance(ridge_map, _restorer().restore(ridge_map))
    steps = measure_steps(wave)
    texture = measure_texture(wave, steps, width, height)
    spirals = find_spirals(wave, steps)
    return PrintSpirals(listed, width, height, spirals, texture, measure_phases(wave, texture))


@cache  # several steps read them
def _spirals_of(listed: ListedPrint) -> PrintSpirals | None:
    return _spirals_in(listed.frame(), listed)


@cache
def _imitated(real: PrintSpirals, imitation: Imitation, seed: int) -> PrintSpirals:
    """The real one, if the imitation leaves no ridges."""
    cells = np.argwhere(real.texture[2])
    row, column = cells.sum(axis=0) / max(len(cells), 1) + 0.5
    middle = complex(column, row) * TEXTURE_CELL_PX
    image = imitation(at_500_dpi(real.listed.frame()), middle, real.listed.rng(seed))
    return _spirals_in(Frame(image), real.listed) or real


def find_all_spirals(training_set: TrainingSet) -> list[PrintSpirals]:
    """The flat prints, then the rolled ones. Blank frames are left out."""
    prints = track([*training_set.live, *training_set.rolled], "Finding spirals", transient=True)
    return list(filter(None, map(_spirals_of, prints)))


def imitate_touches(training_set: TrainingSet, imitation: Imitation, draw: int = 0) -> list[PrintSpirals]:
    """One for each flat print of `find_all_spirals`, in its order. Each `draw` gives others."""
    flat = [one for one in find_all_spirals(training_set) if one.scanner != ROLLED]
    chosen = track(flat, "Imitating touches", transient=True)
    return [_imitated(one, imitation, training_set.seed + draw) for one in chosen]
