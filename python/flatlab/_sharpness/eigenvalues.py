"""Several top eigenvalues, by Lanczos's method with thick restarts, as the trainer finds them.

It keeps a basis, so that rounding repeats none of them, and the restarts bound its size.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .lanczos import RitzValue, dot
from .landscape import Vector

# The most vectors in the basis, and how many a restart keeps.
BASIS, KEPT = 30, 16


class Top(NamedTuple):
    values: list[RitzValue]
    iterations: int
    converged: bool


def top_eigenvalues(
    count: int, draw: Callable[[int], Vector], times: Callable[[Vector], Vector], most: int
) -> Top:
    """From at `most` that many products. `draw` gives a random vector for each number."""
    basis: list[Vector] = []
    projected, following, iterations, has_repeats = np.zeros((BASIS, BASIS)), draw(0), 0, False
    dimension = sum(part.numel() for part in following)
    while True:
        torch._foreach_div_(following, math.sqrt(dot(following, following)))
        basis.append(following)
        following, size, iterations = times(following), len(basis), iterations + 1
        projected[size - 1, :size] = projected[:size, size - 1] = _orthogonalise(following, basis)
        rest = math.sqrt(dot(following, following))
        values, vectors = (it[..., ::-1] for it in np.linalg.eigh(projected[:size, :size]))
        residuals, largest = rest * abs(vectors[-1]), float(abs(values).max())
        top = [RitzValue(float(values[at]), float(residuals[at])) for at in range(size)[:count]]
        # If one start's vectors run out, an eigenvalue is repeated, and other starts must meet it.
        is_exhausted = rest <= 1e-5 * largest
        has_repeats |= is_exhausted
        are_known = all(it.residual <= max(3e-3 * abs(it.value), 1e-5 * largest) for it in top)
        converged = size == dimension or (are_known and size >= (BASIS if has_repeats else count))
        if converged or iterations >= most:
            return Top(top, iterations, converged)
        if is_exhausted:
            following = draw(iterations)
            _orthogonalise(following, basis)
        if size == BASIS:
            _rotate(basis, vectors[:, :KEPT])
            projected = np.diag([*values[:KEPT], *[0.0] * (BASIS - KEPT)])


def _orthogonalise(vector: Vector, basis: list[Vector]) -> list[float]:
    """Takes the `basis` out of `vector`, and returns how much of each it held."""
    totals = [0.0] * len(basis)
    for index, unit in 2 * list(enumerate(basis)):
        part = dot(unit, vector)
        torch._foreach_add_(vector, unit, alpha=-part)
        totals[index] += part
    return totals


def _rotate(basis: list[Vector], mixtures: NDArray[np.float64]) -> None:
    """Replaces it, a parameter at a time, with the combination in each column of `mixtures`."""
    for place in range(len(basis[0])):
        old = torch.stack([unit[place] for unit in basis])
        new = torch.tensordot(old.new_tensor(mixtures.T.copy()), old, 1)
        for unit, part in zip(basis, new, strict=False):
            unit[place].copy_(part)
    del basis[mixtures.shape[1] :]
