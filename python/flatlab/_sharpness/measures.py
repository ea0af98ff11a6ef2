"""The command line's measures, with its draws and its keys."""

import math
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import _core
from .hessian import hessian_of
from .lanczos import lanczos
from .landscape import FORM_COST, GRADIENT_COST, PRODUCT_COST, Landscape, Vector

Outcome = dict[str, Any]

ASCENT_STEPS = 20
# At a byte for each sign, these take less memory than Lanczos's three vectors.
PROBES_PER_PASS = 8


class Settings(NamedTuple):
    samples: int
    radius: float
    iterations: int
    points: int
    span: float
    seed: int


class Measure(NamedTuple):
    # Those of the settings on which its outcome depends.
    settings: tuple[str, ...]
    # The most work that it does, in evaluations of the loss.
    cost: Callable[[Settings], int]
    take: Callable[[Landscape, Settings], Outcome]


def _normals(landscape: Landscape, seed: int, purpose: str, step: int) -> Iterator[Tensor]:
    """A stream's draws, laid over the weights in their order."""
    start = 0
    for weight in landscape.weights:
        draws = _core.normals(seed, purpose, step, start, start + weight.numel())
        start += weight.numel()
        yield torch.from_numpy(np.frombuffer(draws, np.float32)).to(weight).view(weight.shape)


def _with_norms(draws: Tensor, like: Tensor, rows: int = 1) -> Tensor:
    """`draws`, scaled so that each of its `rows` has the norm of that of `like`."""
    draws, like = draws.reshape(rows, -1), like.reshape(rows, -1)
    ratios = like.square().sum(1, keepdim=True) / draws.square().sum(1, keepdim=True)
    return draws * ratios.sqrt()


def _rise(losses: list[float | None], base: float, unit: float = 1.0) -> Outcome:
    finite = [loss for loss in losses if loss is not None]
    rise = max([base, *finite]) - base
    value = 0.0 if rise == 0 else rise / unit if unit else None
    return {"value": value if len(finite) == len(losses) else None, "losses": losses}


def _worst_draw(landscape: Landscape, settings: Settings, *, normalized: bool) -> Outcome:
    """The FSFP paper's Algorithms 2-4: the worst rise of the loss over random perturbations."""
    losses = []
    for number in range(settings.samples):
        noise = _normals(landscape, settings.seed, "WeightNoise", number)
        landscape.move(
            settings.radius * (_with_norms(draws, centre).view_as(draws) if normalized else draws)
            for draws, centre in zip(noise, landscape.centre(), strict=True)
        )
        losses.append(landscape.loss())
    return _rise(losses, landscape.base_loss, abs(landscape.base_loss) if normalized else 1.0)


def _adaptive(landscape: Landscape, settings: Settings) -> Outcome:
    """Projected ascent along the gradient's signs. A weight may move by radius x its size."""
    losses, (_, gradient) = [], landscape.loss_and_gradient()
    for left in range(ASCENT_STEPS, 0, -1):
        for weight, centre in zip(landscape.weights, landscape.centre(), strict=True):
            reach = settings.radius * centre.abs()
            weight.addcmul_(gradient.pop(0).sign().nan_to_num(), reach, value=left / ASCENT_STEPS)
            weight.clamp_(centre - reach, centre + reach)
        loss, gradient = landscape.loss_and_gradient() if left > 1 else (landscape.loss(), [])
        losses.append(loss)
    return _rise(losses, landscape.base_loss)


def _curvature(landscape: Landscape, settings: Settings) -> Outcome:
    """The ends of the Hessian's spectrum (Lanczos), and its trace (Hutchinson)."""

    def signs(number: int) -> Vector:
        draws = _normals(landscape, settings.seed, "TraceProbe", number)
        return [1 - 2 * part.signbit().to(torch.int8) for part in draws]

    with hessian_of(landscape) as hessian:
        start = list(_normals(landscape, settings.seed, "LanczosStart", 0))
        ends = lanczos(start, hessian.times, settings.iterations)
        start.clear()
        spared = (settings.iterations - ends.iterations) * len(landscape.shares)
        landscape.advance(spared * PRODUCT_COST)
        samples: list[float] = []
        for first in range(0, settings.samples, PROBES_PER_PASS):
            numbers = range(settings.samples)[first : first + PROBES_PER_PASS]
            samples += hessian.quadratic_forms([signs(number) for number in numbers])
    error = statistics.stdev(samples) / math.sqrt(len(samples)) if len(samples) > 1 else None
    return {
        "top_eigenvalue": ends.top.value,
        "top_residual": ends.top.residual,
        "least_eigenvalue": ends.least.value,
        "least_residual": ends.least.residual,
        "iterations": ends.iterations,
        "converged": ends.has_converged(),
        "trace": statistics.fmean(samples),
        "trace_error": error,
        "trace_samples": samples,
    }


def _direction(landscape: Landscape, seed: int, number: int) -> Vector:
    """Each filter has the norm of the model's (Li et al. 2018). Biases and norm layers stay put."""
    noise = _normals(landscape, seed, "SliceDirection", number)
    return [
        _with_norms(draws, centre, len(centre)).view_as(draws) if draws.ndim > 1 else draws.zero_()
        for draws, centre in zip(noise, landscape.centre(), strict=True)
    ]


def _scan(landscape: Landscape, settings: Settings, *, is_surface: bool) -> Outcome:
    middle = settings.points // 2
    offsets = [(point - middle) / middle * settings.span for point in range(settings.points)]
    across = _direction(landscape, settings.seed, 0)
    up = _direction(landscape, settings.seed, 1) if is_surface else across
    losses = []
    for y in offsets if is_surface else [0.0]:
        for x in offsets:
            landscape.move(y * second + x * first for first, second in zip(across, up, strict=True))
            losses.append(landscape.loss())
    return {"offsets": offsets, "losses": losses}


_DRAWS, _SCANS = ("samples", "radius", "seed"), ("points", "span", "seed")

# `flips` is not among these, since it reads the first pass's logits and no landscape.
MEASURES = {
    "absolute": Measure(_DRAWS, lambda it: it.samples, partial(_worst_draw, normalized=False)),
    "normalized": Measure(_DRAWS, lambda it: it.samples, partial(_worst_draw, normalized=True)),
    "adaptive": Measure(("radius",), lambda _: ASCENT_STEPS * GRADIENT_COST + 1, _adaptive),
    "hessian": Measure(
        ("samples", "iterations", "seed"),
        lambda it: it.iterations * PRODUCT_COST + it.samples * FORM_COST,
        _curvature,
    ),
    "slice": Measure(_SCANS, lambda it: it.points, partial(_scan, is_surface=False)),
    "surface": Measure(_SCANS, lambda it: it.points**2, partial(_scan, is_surface=True)),
}
