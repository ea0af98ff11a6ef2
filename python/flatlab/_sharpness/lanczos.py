"""Both ends of a symmetric operator's spectrum, by Lanczos's method, as the trainer finds them.

Power iteration finds the eigenvalue that is largest in size, which may be a negative one. No basis
is kept: rounding then repeats eigenvalues that have converged, but does not move the ends.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .landscape import Vector


class RitzValue(NamedTuple):
    """An estimate, within `residual` of which an eigenvalue lies."""

    value: float
    residual: float


class Extremes(NamedTuple):
    least: RitzValue
    top: RitzValue
    iterations: int
    # Gauss's quadrature of the whole spectrum as the start sees it: each node, and its weight.
    quadrature: list[tuple[float, float]]

    def has_converged(self) -> bool:
        """Each end is known to 1% of itself, or to 0.01% of the spectrum's width."""
        floor = 1e-4 * (self.top.value - self.least.value)
        return all(it.residual <= max(0.01 * abs(it.value), floor) for it in (self.least, self.top))


def dot(first: Vector, second: Vector) -> float:
    return finite_sum([(a * b).sum() for a, b in zip(first, second, strict=True)])


def finite_sum(terms: list[Tensor]) -> float:
    """In 64 bits, with one read from the device."""
    values = torch.stack([it.to(terms[0].device) for it in terms]).tolist() if terms else []
    total = float(sum(values))
    if not math.isfinite(total):
        raise ValueError("the model's Hessian is not finite")
    return total


def lanczos(
    current: Vector, times: Callable[[Vector], Vector], most: int, *, stops_early: bool = True
) -> Extremes:
    """Starts from `current`, which it uses up, and takes at `most` that many products."""
    torch._foreach_div_(current, math.sqrt(dot(current, current)))
    before: Vector = []
    diagonal: list[float] = []
    beside: list[float] = []
    while True:
        following = times(current)
        if before:
            torch._foreach_add_(following, before, alpha=-beside[-1])
            before.clear()
        diagonal.append(dot(following, current))
        torch._foreach_add_(following, current, alpha=-diagonal[-1])
        beside.append(math.sqrt(dot(following, following)))
        found = _extremes(diagonal, beside)
        is_exhausted = beside[-1] <= 1e-6 * max(abs(found.least.value), abs(found.top.value))
        if (stops_early and found.has_converged()) or found.iterations == most or is_exhausted:
            return found
        torch._foreach_div_(following, beside[-1])
        before, current = current, following


def _extremes(diagonal: list[float], beside: list[float]) -> Extremes:
    """Of the tridiagonal matrix so far. The last of `beside` is the part that it leaves out."""
    values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[:-1], -1))
    least, top = (
        RitzValue(float(values[end]), beside[-1] * abs(float(vectors[-1, end]))) for end in (0, -1)
    )
    quadrature = list(zip(values.tolist(), (vectors[0] ** 2).tolist(), strict=True))
    return Extremes(least, top, len(diagonal), quadrature)
