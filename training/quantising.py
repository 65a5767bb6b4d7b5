"""Rounds the hidden layers of an exported network to 8-bit integers, in which they run twice as fast."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

import fpd.inference  # noqa: F401  # turns onnxruntime's telemetry off before it is imported

# isort: split
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

Inputs = Mapping[str, NDArray[np.float32]]

OPERATORS = ["Conv", "Relu", "Add"]


class _Examples(CalibrationDataReader):  # type: ignore[misc]  # onnxruntime has no types
    def __init__(self, examples: Iterable[Inputs]) -> None:
        self._examples = iter(examples)

    def get_next(self) -> Inputs | None:
        return next(self._examples, None)


def quantise(path: Path, first: str, last: str, examples: Iterable[Inputs]) -> None:
    """Rewrite the file from the node named `first` to the node named `last`.

    The examples show what range each layer's values have.
    """
    names = [node.name for node in onnx.load(path).graph.node]
    logging.disable(logging.WARNING)  # advice to fold the normalisations, which the exporter has done
    quantize_static(
        path,
        path,
        _Examples(examples),
        op_types_to_quantize=OPERATORS,
        nodes_to_quantize=names[names.index(first) : names.index(last) + 1],
        per_channel=True,
        reduce_range=True,  # with 8 bits of weight, the sums overflow on an x86 that lacks VNNI
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )
    logging.disable(logging.NOTSET)
