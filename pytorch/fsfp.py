"""The FSFP loss for PyTorch. This file needs only torch, so it can be imported or copied alone.

loss = fsfp_loss(model(images), labels)
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


class Probe(NamedTuple):
    """R_flat, and how many predictions each trial flipped."""

    r_flat: Tensor
    flips: Tensor


def probe(logits: Tensor, sigma: Tensor) -> Probe:
    """Algorithm 1 on `logits` (n x k), given the noise `sigma` (trials x n x k).

    The gradient flows through the probabilities alone. Ties go to the lowest index.
    """
    with torch.no_grad():
        flips = ((logits + sigma).argmax(2) != logits.argmax(1)).sum(1)
    # A one-element index stays on the device, where a scalar one would be read back.
    calmest = sigma[flips.argmin().reshape(1)][0]
    correlations = (calmest * logits.softmax(1)).mean(0).abs()
    # With a dimension, max sends the gradient to one class; without, it shares it among ties.
    return Probe(correlations.max(0).values, flips)


def fsfp_loss(
    logits: Tensor,
    labels: Tensor,
    *,
    weight: float = 0.5,
    noise: float = 0.1,
    trials: int = 20,
    sigma: Tensor | None = None,
) -> Tensor:
    """Cross-entropy plus `weight` times R_flat. The noise is drawn here unless `sigma` gives it."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if sigma is None:
        sigma = noise * torch.randn(trials, *logits.shape, dtype=logits.dtype, device=logits.device)
    return cross_entropy(logits, labels) + weight * probe(logits, sigma).r_flat
