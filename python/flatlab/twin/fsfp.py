"""The FSFP loss: cross-entropy plus a penalty on how noise on the logits meets the predictions."""

import hashlib
import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

MAX_TRIALS = 10_000
# The label that cross-entropy leaves out.
IGNORED = -100


class Probe(NamedTuple):
    """R_flat, and how many predictions each trial flipped."""

    r_flat: Tensor
    flips: Tensor


def probe(logits: Tensor, sigma: Tensor, counted: Tensor | None = None) -> Probe:
    """Algorithm 1 on `logits` (n x k), given the noise `sigma` (trials x n x k).

    The gradient flows through the probabilities alone. Ties go to the lowest index. Rows that are
    false in `counted` take no part.
    """
    if counted is None:
        counted = torch.ones_like(logits[:, 0], dtype=torch.bool)
    with torch.no_grad():
        flips = (((logits + sigma).argmax(2) != logits.argmax(1)) & counted).sum(1)
    # A one-element index stays on the device, where a scalar one would be read back.
    calmest = sigma[flips.argmin().reshape(1)][0] * counted[:, None]
    correlations = (calmest * logits.softmax(1)).sum(0).abs() / counted.sum().clamp(min=1)
    # With a dimension, max sends the gradient to one class; without, it shares it among ties.
    return Probe(correlations.max(0).values, flips)


def fsfp_loss(
    logits: Tensor,
    labels: Tensor,
    *,
    lambda_: float = 0.5,
    noise: float = 0.1,
    trials: int = 20,
    label_smoothing: float = 0.0,
    generator: torch.Generator | None = None,
    sigma: Tensor | None = None,
) -> Tensor:
    """Cross-entropy plus `lambda_` times R_flat, in at least 32 bits, with nothing read back.

    Args:
        logits: Examples x classes, and then any further axes, as for `cross_entropy`.
        labels: Class indices, of which -100 is left out, or each class's probability.
        lambda_: The weight of R_flat. At 0 this is cross-entropy.
        noise: The standard deviation of the noise on the logits.
        trials: How many times the noise is drawn. The draw that flips fewest predictions is used.
        label_smoothing: As for `cross_entropy`.
        generator: Draws the noise. Without one, a private generator is seeded from the global
            one's state. That never moves, so FSFP and its baseline meet the same batches.
        sigma: The noise itself, trials x rows x classes, in place of any draw.
    """
    _check(logits, labels, lambda_, noise, trials)
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    fit = cross_entropy(logits, labels, label_smoothing=label_smoothing)
    rows = logits.movedim(1, -1).flatten(0, -2)
    if sigma is None:
        sigma = noise * _normals(rows.detach(), trials, generator)
    elif sigma.shape[1:] != rows.shape:
        raise ValueError(f"sigma must be trials x {tuple(rows.shape)}, not {tuple(sigma.shape)}")
    counted = None if labels.is_floating_point() else labels.flatten() != IGNORED
    return fit + lambda_ * probe(rows, sigma, counted).r_flat


def _check(logits: object, labels: object, lambda_: float, noise: float, trials: int) -> None:
    if not isinstance(logits, Tensor):
        raise TypeError(f"logits must be a tensor, not {type(logits).__name__}; try its .logits")
    if not isinstance(labels, Tensor):
        raise TypeError(f"labels must be a tensor, not {type(labels).__name__}")
    if logits.ndim < 2 or logits.shape[1] < 2:
        shape = tuple(logits.shape)
        raise ValueError(f"logits must be examples x classes, with two or more; got {shape}")
    for name, value in [("lambda_", lambda_), ("noise", noise)]:
        if not 0 <= value < math.inf:
            raise ValueError(f"{name} must be finite and 0 or more, not {value}")
    if not isinstance(trials, int) or not 1 <= trials <= MAX_TRIALS:
        raise ValueError(f"trials must be a whole number from 1 to {MAX_TRIALS}, not {trials}")


def _normals(rows: Tensor, trials: int, generator: torch.Generator | None) -> Tensor:
    if generator is not None:
        shape = (trials, *rows.shape)
        draws = torch.randn(shape, generator=generator, dtype=rows.dtype, device=generator.device)
        return draws.to(rows.device)
    draw = _own_normals_operator if torch.compiler.is_compiling() else _own_normals
    return draw(rows, trials)


# For each device, the global generator's state when last seen, and the generator seeded from it.
_followers: dict[torch.device, tuple[Tensor, torch.Generator]] = {}


def _own_normals(rows: Tensor, trials: int) -> Tensor:
    """Draws from a generator that is seeded from the global one's state, whenever that has moved.

    So seeding the global generator, or restoring it from a checkpoint, does the same for the noise.
    """
    state, follower = torch.get_rng_state(), _followers.get(rows.device)
    if follower is None or not torch.equal(state, follower[0]):
        seed = int.from_bytes(hashlib.sha256(bytes(state.tolist())).digest()[:8], "little")
        follower = _followers[rows.device] = state, torch.Generator(rows.device).manual_seed(seed)
    return _normals(rows, trials, follower[1])


# `torch.compile` cannot trace a generator, but calls an operator without breaking its graph.
_own_normals_operator = torch.library.custom_op(
    "flatlab::normals",
    _own_normals,
    mutates_args=(),
    tags=(torch.Tag.nondeterministic_seeded, torch.Tag.cudagraph_unsafe),
)
_own_normals_operator.register_fake(lambda rows, trials: rows.new_empty(trials, *rows.shape))
