import numpy as np
from numpy.typing import NDArray

def steer(
    padded: NDArray[np.int16], choices: NDArray[np.int32], kernels: NDArray[np.int16]
) -> NDArray[np.complex64]:
    """`kernels` is (n, 2, 256): real and imaginary parts, 16 by 16. A negative choice gives zero."""
