"""An image of a print in, a square picture out, on which marks are placed by cell."""

import cmath
from collections.abc import Iterable

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

SIDE_PX = 800  # twice what is shown, since Pillow draws without anti-aliasing
PAPER, INK, FAINT = "#ffffff", "#1f2933", "#8a94a0"
CORE_COLOUR, DELTA_COLOUR, ACCENT = "#d7263d", "#1565c0", "#f59f00"


def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class Picture:
    """Places are x + iy in cells. RGB `pixels` cover `cells` (rows, columns). Marks are sized in pixels."""

    def __init__(self, pixels: NDArray[np.generic], cells: tuple[int, ...]) -> None:
        shown = Image.fromarray(pixels.astype(np.uint8))
        self.image = ImageOps.pad(shown, (SIDE_PX, SIDE_PX), color=tuple(map(int, pixels[0, 0])))
        self.cell_px = SIDE_PX / max(cells)
        self._middle = complex(cells[1] - 1, cells[0] - 1) / 2
        self._draw = ImageDraw.Draw(self.image)

    def _at(self, place: complex) -> tuple[float, float]:
        offset = (place - self._middle) * self.cell_px
        return SIDE_PX / 2 + offset.real, SIDE_PX / 2 + offset.imag

    def line(self, places: Iterable[complex], colour: str, width: int) -> None:
        self._draw.line([self._at(place) for place in places], colour, width, joint="curve")

    def dot(
        self, place: complex, radius: float, fill: str | None, outline: str = INK, width: int = 3
    ) -> None:
        self._draw.circle(self._at(place), radius, fill, outline, width)

    def singular_point(self, place: complex, is_core: bool) -> None:
        """A circle for a core, a triangle for a delta."""
        if is_core:
            self.dot(place, 22, None, CORE_COLOUR, 7)
        else:
            corners = (place + cmath.rect(26 / self.cell_px, np.pi * (4 * k - 3) / 6) for k in range(5))
            self.line(corners, DELTA_COLOUR, 7)

    def graph(self, graph: "nx.Graph[int]", colour: str) -> None:
        places = {node: complex(data["x"], data["y"]) for node, data in graph.nodes(data=True)}
        for tail, head in graph.edges:
            self.line([places[tail], places[head]], colour, 4)
            if graph.is_directed():
                back = cmath.rect(1 / self.cell_px, cmath.phase(places[tail] - places[head]))
                corners = (self._at(places[head] + back * corner) for corner in (9, 31 + 9j, 31 - 9j))
                self._draw.polygon(list(corners), colour)
        for place in places.values():
            self.dot(place, 10, PAPER, colour, 4)

    def note(self, text: str) -> None:
        self._draw.text(
            (SIDE_PX / 2, SIDE_PX - 50), text, INK, font(40), "mm", stroke_width=6, stroke_fill=PAPER
        )
