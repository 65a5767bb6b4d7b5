"""Runs ONNX networks. The package imports onnxruntime nowhere else."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The official wheel uploads telemetry unless this is set before its first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# onnxruntime keeps its working memory for the next run, which is faster. After an input of more values than
# a large rolled print gives, it is told to let go.
LARGE_INPUT = 300_000
_RELEASING = onnxruntime.RunOptions()
_RELEASING.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")


class Network:
    """A network with one output, run on the calling thread."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more threads spin, and burn an idle board's CPU
        options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors have no other base
            raise OSError(f"{path}: this model is missing or damaged; install fpd again ({error})") from error

    def __call__(self, **inputs: NDArray[Any]) -> NDArray[np.float32]:
        is_large = sum(values.size for values in inputs.values()) > LARGE_INPUT
        options = _RELEASING if is_large else None
        output: NDArray[np.float32] = self._session.run(None, inputs, options)[0]
        return output
