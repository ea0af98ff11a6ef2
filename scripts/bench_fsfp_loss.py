"""Times what `fsfp_loss` adds to a step of ResNet-18 in PyTorch, at batch 128, on one thread.

Usage: python scripts/bench_fsfp_loss.py

Two whole steps differ by less than their own noise, so each loss is timed alone, with its gradient.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from flatlab.twin.bench import Settings, make_step
from flatlab.twin.fsfp import fsfp_loss

BATCH, CLASSES, ROUNDS = 128, 100, 3


def seconds(action: Callable[[], object], times: int) -> float:
    """Of processor time, for one call."""
    start = time.process_time()
    for _ in range(times):
        action()
    return (time.process_time() - start) / times


def main() -> None:
    torch.set_num_threads(1)
    settings = Settings("resnet18", 64, CLASSES, BATCH, 1, [], 1, None, False)
    step = make_step(settings, "sgd", torch.device("cpu"), torch.channels_last)
    logits = torch.randn(BATCH, CLASSES, requires_grad=True)
    labels = torch.randint(CLASSES, (BATCH,))
    step()
    steps, extras = [], []
    for _ in range(ROUNDS):
        steps.append(seconds(step, 1))
        plain = seconds(lambda: torch.autograd.grad(cross_entropy(logits, labels), logits), 100)
        fsfp = seconds(lambda: torch.autograd.grad(fsfp_loss(logits, labels), logits), 100)
        extras.append(fsfp - plain)
    whole, extra = statistics.median(steps), statistics.median(extras)
    print(f"fsfp_loss adds {extra * 1e3:.2f} ms to a step of {whole:.2f} s: {extra / whole:.3%}")


if __name__ == "__main__":
    main()
