"""Estimates the orientation field that a finger would have given with a clean touch.

The filter bank follows whatever is strongest in a cell, be it a crease or an earlier finger's residue.
This network has learned how ridges go on through such damage, and where the finger ends.
"""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.inference import Network
from fpd.ridges.filter_bank import CONTRAST_FLOOR, STRIDE, Response
from fpd.ridges.mask import weightiest_patch
from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.planes import Floats, gaussian, percentile
from fpd.ridges.ridge_map import RidgeMap

MODEL = Path(__file__).parent / "models" / "restorer.onnx"
COARSEST_CELLS = 4  # the network halves its grid twice
MARGIN_CELLS = 6  # how far faint ridges may go on beyond the filter bank's mask
DOUBT = 3.0  # shortens a vector by its expected error, so that the experts do not trust a guess

# The network was trained on inputs that are scaled by these.
STRONG_PERCENTILE = 90  # of the contrast, which stands for the strong ridges
FAINTEST_SHARE = 0.03  # of their contrast; keeps the logarithm of a blank cell finite
BACKGROUND_SIGMA_CELLS = 4  # a cell's shade is compared with the mean over this
SHADE_SCALE = 3  # times their contrast; a greater difference in shade saturates


def network_inputs(response: Response) -> dict[str, NDArray[np.float32]]:
    """Make the network's inputs, planes first.

    Contrast and shade are relative to the strong ridges, as scanners differ in both.
    """
    strong = np.float32(percentile(response.contrast, STRONG_PERCENTILE) + CONTRAST_FLOOR)
    contrast = np.log(response.contrast / strong + FAINTEST_SHARE) / 2
    background = gaussian(response.shade, BACKGROUND_SIGMA_CELLS)
    shade = np.tanh((response.shade - background) / (SHADE_SCALE * strong))
    amplitudes = np.sqrt(response.energies.transpose(2, 0, 1))
    planes = [response.vectors.real, response.vectors.imag, response.clarity, contrast, shade]
    return {"waves": response.waves[None], "cells": np.concatenate([planes, amplitudes])}


def _with_margin(start: int, length: int, limit: int) -> slice:
    return slice(max(start - MARGIN_CELLS, 0), min(start + length + MARGIN_CELLS, limit))


def _extended(planes: Floats, rows: int, columns: int) -> Floats:
    """Add zeros below and to the right, in a fifth of the time of `np.pad`."""
    extended = np.zeros((len(planes), rows, columns), np.float32)
    extended[:, : planes.shape[1], : planes.shape[2]] = planes
    return extended


class Restorer:
    """Corrects the filter bank's orientation field with a network.

    The network gives each cell a vector, then the logits of being skin and of the vector's error.
    """

    def __init__(self) -> None:
        self._network = Network(MODEL)

    def restore(self, ridge_map: RidgeMap) -> OrientationField:
        """Give the corrected field, or the filter bank's own if the network sees no finger."""
        mask = ridge_map.flow.mask
        if not mask.any():
            return ridge_map.flow
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        rows = _with_margin(top, height, mask.shape[0])
        columns = _with_margin(left, width, mask.shape[1])
        real, imaginary, skin_logit, error_logit = self._run(ridge_map.response.within(rows, columns))
        expected_error = (1 + np.tanh(error_logit / 2)) / 2  # the logistic function
        length = np.sqrt(real * real + imaginary * imaginary)
        doubt = np.exp(-DOUBT * expected_error)
        to_at_most_unit = doubt / np.maximum(doubt * length, 1)
        scale = to_at_most_unit * weightiest_patch(skin_logit > 0, to_at_most_unit * length)
        vectors = np.zeros(mask.shape, np.complex64)
        vectors.real[rows, columns] = real * scale
        vectors.imag[rows, columns] = imaginary * scale
        return OrientationField(vectors) if vectors.any() else ridge_map.flow

    def _run(self, response: Response) -> Floats:
        rows, columns = response.clarity.shape
        whole = [side + -side % COARSEST_CELLS for side in (rows, columns)]
        inputs = network_inputs(response)
        waves = _extended(inputs["waves"], *(STRIDE * side for side in whole))
        cells = _extended(inputs["cells"], *whole)
        return self._network(waves=waves[None], cells=cells[None])[0, :, :rows, :columns]
