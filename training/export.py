"""A trained PyTorch network in, an ONNX file for a batch of any size out."""

import warnings
from pathlib import Path

import torch


def export_onnx(network: torch.nn.Module, path: Path, **examples: torch.Tensor) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the newer exporter writes source paths into the model
        torch.onnx.export(
            network.eval(),
            tuple(examples.values()),
            path,
            input_names=list(examples),
            dynamic_axes={name: {0: "batch"} for name in examples},
            dynamo=False,
        )
