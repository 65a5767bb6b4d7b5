"""Gradients in, orthogonalised weight updates out: the Muon optimiser (Jordan and others, 2024).

It needs far fewer steps than Adam, which decides the accuracy that a few CPU minutes can buy.
PyTorch's own takes no convolution kernels and works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable, Sequence

import torch

MOMENTUM = 0.9
KERNEL_RATE, KERNEL_DECAY = 0.02, 0.05
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # five rounds push every singular value close to 1


def pace_at(step: int, steps: int) -> float:
    """The share of the learning rate: up over 30 steps, and down to nothing over the last four fifths."""
    return min((step + 1) / 30, 1, (1 - step / steps) / 0.8)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    a, b, c = NEWTON_SCHULZ
    x = matrix / (matrix.square().sum().sqrt() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x


class Muon:
    def __init__(self, weights: Iterable[torch.Tensor], decay: float) -> None:
        self._velocities = [(weight, torch.zeros_like(weight)) for weight in weights]
        self._decay = decay

    def step(self, rate: float) -> None:
        with torch.no_grad():
            for weight, velocity in self._velocities:
                assert weight.grad is not None
                ahead = weight.grad + MOMENTUM * velocity.mul_(MOMENTUM).add_(weight.grad)
                update = _orthogonal(ahead.reshape(len(weight), -1)).reshape(weight.shape)
                weight.mul_(1 - rate * self._decay).sub_(update, alpha=rate)


class Optimiser:
    """Muon for a network's convolution kernels, except those `by_adam`, and Adam for the rest."""

    def __init__(
        self, network: torch.nn.Module, steps: int, adam_rate: float, by_adam: Sequence[torch.Tensor] = ()
    ) -> None:
        kernels = {
            w: None for w in network.parameters() if w.ndim == 4 and not any(w is other for other in by_adam)
        }
        for kernel in kernels:
            kernel.data = kernel.data.contiguous(memory_format=torch.channels_last)
        self._network, self._adam_rate = network, adam_rate
        self._muon = Muon(kernels, KERNEL_DECAY)
        self._adam = torch.optim.Adam([weight for weight in network.parameters() if weight not in kernels])
        self._paces = (pace_at(step, steps) for step in range(steps))

    def step(self, loss: torch.Tensor) -> None:
        self._network.zero_grad()
        torch.autograd.backward(loss)
        pace = next(self._paces)
        self._adam.param_groups[0]["lr"] = self._adam_rate * pace
        self._adam.step()
        self._muon.step(KERNEL_RATE * pace)
