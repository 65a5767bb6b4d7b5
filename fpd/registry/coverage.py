"""Whether the touches of an enrolment on a small sensor show enough skin, and where to touch next."""

from collections.abc import Sequence

import numpy as np

from fpd.match.joining import join
from fpd.match.patch import cut_patch
from fpd.match.template import Template

SMALL_SENSOR_PX = 208 * 288  # of area at 500 dpi; a larger one shows most of a fingertip at each touch
ENOUGH_CELLS = 240  # 160 mm², about what one touch leaves on a full-sized sensor; 192 × 192 px hold 144
LEAST_CLARITY = 0.3  # of a cell that counts
# In the finger's own terms, since a sensor may be mounted any way round. The first touch shows the middle.
PARTS = (
    "a little nearer its tip",
    "a little more on its left side",
    "a little more on its right side",
    "a little nearer its joint",
)


def is_from_a_small_sensor(template: Template) -> bool:
    return template.texture is not None and template.width * template.height <= SMALL_SENSOR_PX


def covered_cells(templates: Sequence[Template]) -> int:
    """The skin that they show together. What several of them show counts once."""
    joined = join([cut_patch(template) for template in templates])
    return int(np.count_nonzero(joined.patch.clarities >= LEAST_CLARITY))


def hint_after(touches: int) -> str:
    return f"Place the same finger again, {PARTS[(touches - 1) % len(PARTS)]}."
