"""Puts a scorer on the scale of false-match rates, by comparisons of different fingers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fpd.match.model import Perceptron
from training.errors import TrainingError

LEVELS = np.array([0.1, 3.0, 10.0, 20.0, 30.0])  # scores that the samples are large enough to fix
PER_E_FOLD = 10 / np.log(10)  # of score, for each factor e in the rate
KNOT_GAP = 1e-3  # a scorer may give all easy strangers one value, and two levels cannot share a knot
TAIL_MARGIN = 1.15  # the tails still widen where the samples end, and the scorer has seen these prints


def calibrate(
    scorer: Perceptron, strangers: Sequence[NDArray[np.float32]], margin: float = TAIL_MARGIN
) -> Perceptron:
    """`strangers` holds the scorer's inputs for each kind of print. The scale is true for the worst kind.

    Up to the last level it follows the samples. Beyond, the tail is taken as exponential, as that of a log
    likelihood ratio is, with the largest mean excess over that level that any kind shows.
    """
    samples = [scorer(inputs)[:, 0] for inputs in strangers]
    quantiles = np.array([np.quantile(sample, 1 - 10 ** (-LEVELS / 10)) for sample in samples])
    tails = [sample[sample > top] - top for sample, top in zip(samples, quantiles[:, -1], strict=True)]
    excesses = [tail.mean() for tail in tails if len(tail)]
    if not excesses:
        raise TrainingError("too few pairs of different fingers to set the scale of scores. Add more fingers")
    excess = max(excesses)
    knots = quantiles.max(axis=0) + KNOT_GAP * np.arange(len(LEVELS))
    slopes = np.append(np.diff(LEVELS) / np.diff(knots), PER_E_FOLD / (margin * excess))
    # A broken line is a sum of rectifiers, one for each knot, so it becomes the network's last layer.
    *earlier, last = scorer.layers
    hinges = np.vstack([np.tile(last[:-1], len(knots)), last[-1] - knots])
    line = np.append(np.diff(slopes, prepend=0), LEVELS[0])[:, None]
    return Perceptron((*earlier, hinges.astype(np.float32), line.astype(np.float32)))
