"""SAM and ASAM for PyTorch, as a context in which to take the second gradient."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

Ascent = Callable[[nn.Module, float], list[Tensor]]


def gradients(model: nn.Module) -> list[Tensor]:
    return [weight.grad for weight in model.parameters() if weight.grad is not None]


def norm(tensors: list[Tensor]) -> Tensor:
    return torch.nn.utils.get_total_norm(tensors) + 1e-12


def sam_ascent(model: nn.Module, rho: float) -> list[Tensor]:
    """rho g / |g|, with one norm over all parameters."""
    factor = rho / norm(gradients(model))
    return [gradient * factor for gradient in gradients(model)]


def asam_ascent(model: nn.Module, rho: float) -> list[Tensor]:
    """rho T^2 g / |T g|, where T is |w| + 0.01 on weights and 1 on biases."""
    scales = [
        torch.ones_like(weight) if name.endswith("bias") else weight.abs() + 0.01
        for name, weight in model.named_parameters()
    ]
    scaled = [scale * gradient for scale, gradient in zip(scales, gradients(model), strict=True)]
    factor = rho / norm(scaled)
    return [scale * part * factor for scale, part in zip(scales, scaled, strict=True)]


@contextmanager
def uphill(model: nn.Module, ascent: Ascent, rho: float) -> Iterator[None]:
    """Moves the weights up their gradient, which it clears, and holds the running statistics."""
    weights = list(model.parameters())
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    with torch.no_grad():
        offsets = ascent(model, rho)
        for weight, offset in zip(weights, offsets, strict=True):
            weight.add_(offset)
    model.zero_grad()
    for module in norms:
        module.track_running_stats = False
    try:
        yield
    finally:
        for module in norms:
            module.track_running_stats = True
        with torch.no_grad():
            for weight, offset in zip(weights, offsets, strict=True):
                weight.sub_(offset)
