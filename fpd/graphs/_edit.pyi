import numpy as np
from numpy.typing import NDArray

from fpd.graphs.edit_distance import GraphStack

MAX_NODES: int

def edit_paths(
    sources: GraphStack, targets: GraphStack, max_steps: int
) -> tuple[NDArray[np.float64], NDArray[np.int8], NDArray[np.bool_]]: ...
