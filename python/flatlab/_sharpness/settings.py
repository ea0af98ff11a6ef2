"""What every measure is given, and its random draws, which are the command line's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import _core
from .landscape import Landscape

Outcome = dict[str, Any]


class Settings(NamedTuple):
    samples: int
    radius: float
    iterations: int
    points: int
    span: float
    seed: int


def normals(landscape: Landscape, seed: int, purpose: str, step: int) -> Iterator[Tensor]:
    """A stream's draws, laid over the weights in their order."""
    start = 0
    for weight in landscape.weights:
        draws = _core.normals(seed, purpose, step, start, start + weight.numel())
        start += weight.numel()
        yield torch.from_numpy(np.frombuffer(draws, np.float32)).to(weight).view(weight.shape)
