import numpy as np
from numpy.typing import NDArray

def survey(
    minutiae: NDArray[np.float32], cells: NDArray[np.float32], cell_px: float, anchors: NDArray[np.float32]
) -> NDArray[np.float32]:
    """(n, 7 × anchors): at each anchor the minutiae's density and relative direction, then the cells' values.

    A minutia is x, y, cosine, sine and quality. An anchor is x and y in a minutia's frame, and 1 / radius².
    A cell is the doubled orientation's vector, which is turned too, and two plain values.
    """
