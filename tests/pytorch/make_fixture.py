"""Trains in PyTorch, in float64, and records what `tests/parity.rs` holds flatlab against.

    python tests/pytorch/make_fixture.py tests/fixtures/parity   # the committed fixture
    python tests/pytorch/make_fixture.py --large FOLDER          # every family, wider

Rounding flips ReLUs and training amplifies that, so the learning rate is small, and updates are
compared rather than weights. Each planted fault is a run that flatlab must be told apart from.
"""

import argparse
import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
from streams import probe_noise

from flatlab.twin.fsfp import fsfp_loss, probe
from flatlab.twin.resnet import resnet
from flatlab.twin.sam import SAM, norm

CLASSES, EPOCHS, BATCH_SIZE, SEED = 10, 2, 6, 3
LR, MOMENTUM, WEIGHT_DECAY = 1e-4, 0.9, 0.5
# At the paper's weight, FSFP's gradient would hide under the tolerance.
LAMBDA, NOISE, TRIALS = 2.0, 0.7, 7
RHO = {"sam": 0.05, "asam": 0.5}

Figures = dict[str, float]
Split = tuple[Tensor, Tensor]


@dataclass
class Case:
    model: str
    width: int
    method: str
    faults: list[str] = field(default_factory=list)


SMALL = [
    Case("resnet8", 3, "sgd", ["dampening", "no-decay"]),
    Case("resnet8", 3, "fsfp", ["no-penalty", "first-trial"]),
    Case("resnet8", 3, "sam", ["norm-per-tensor", "statistics-twice"]),
    Case("resnet8", 3, "asam", ["not-adaptive"]),
]
LARGE = [
    *(Case("resnet18", 8, case.method, case.faults) for case in SMALL),
    Case("resnet20", 8, "fsfp"),
    Case("resnet50", 4, "sgd"),
]


def write_data(folder: Path) -> list[Split]:
    """Random images in CIFAR-10's binary layout; returns both splits, normalised."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    splits: list[Split] = []
    for name, count in [("data_batch_1.bin", 16), ("test_batch.bin", 4)]:
        labels = rng.integers(CLASSES, size=(count, 1))
        # Each channel has a brightness of its own, so that images differ by more than grain.
        pixels = rng.integers(128, size=(count, 3, 1024)) + rng.integers(128, size=(count, 3, 1))
        np.hstack([labels, pixels.reshape(count, -1)]).astype(np.uint8).tofile(folder / name)
        images = torch.tensor(pixels / 255).reshape(count, 3, 32, 32)
        splits.append((images, torch.tensor(labels[:, 0])))
    std, mean = torch.std_mean(splits[0][0], (0, 2, 3), correction=0, keepdim=True)
    return [((images - mean) / std, labels) for images, labels in splits]


def initial_model(case: Case) -> nn.Module:
    """Every tensor is random and exact in f32, so that no two roles can be mixed up unseen."""
    model = resnet(case.model, case.width, CLASSES)
    rng = np.random.default_rng(1)
    for name, tensor in model.state_dict().items():
        if tensor.ndim > 1:
            values = rng.normal(0, tensor[0].numel() ** -0.5, tensor.shape)
        elif name.endswith("bn3.weight"):
            # At full strength, fifty layers amplify rounding until PyTorch disagrees with itself.
            values = rng.uniform(0.05, 0.1, tensor.shape)
        elif name.endswith(("weight", "var")):
            values = rng.uniform(0.5, 1.0, tensor.shape)
        else:
            values = rng.uniform(-0.2, 0.2, tensor.shape)
        tensor.copy_(torch.tensor(values))
    return model.double()


class NormPerTensor(SAM):
    def perturbations(self, weights: list[Tensor], gradients: list[Tensor]) -> list[Tensor]:
        return [self.rho * gradient / norm([gradient]) for gradient in gradients]


def fsfp_pass(logits: Tensor, labels: Tensor, step: int, fault: str) -> tuple[Tensor, Figures]:
    sigma = NOISE * torch.tensor(probe_noise(SEED, step, (TRIALS, *logits.shape)))
    r_flat, flips = probe(logits, sigma)
    penalty, fit = (
        float(torch.autograd.grad(term, logits, retain_graph=True)[0].norm())
        for term in (LAMBDA * r_flat, cross_entropy(logits, labels))
    )
    sums = {
        "flips": float(flips.sum()),
        "r_flat": r_flat.item(),
        "ties": float((flips == flips.min()).sum() > 1),
        "penalty": penalty,
        "fit": fit,
    }
    weight = 0 if fault == "no-penalty" else LAMBDA
    sigma = sigma[:1] if fault == "first-trial" else sigma
    return fsfp_loss(logits, labels, lambda_=weight, sigma=sigma), sums


def take_step(
    model: nn.Module, optimiser: Optimizer, method: str, batch: Split, step: int, fault: str
) -> Figures:
    """Takes one step, and returns the sums of its first pass."""
    images, labels = batch
    passes: list[Figures] = []

    def closure() -> Tensor:
        logits = model(images)
        loss = cross_entropy(logits, labels)
        hits = float((logits.argmax(1) == labels).sum())
        passes.append({"loss": loss.item() * len(labels), "hits": hits})
        if method == "fsfp":
            loss, more = fsfp_pass(logits, labels, step, fault)
            passes[-1] |= more
        return loss

    if fault == "statistics-twice":
        model(images)
    optimiser.zero_grad()
    if method in RHO:
        kind = NormPerTensor if fault == "norm-per-tensor" else SAM
        adaptive = method == "asam" and fault != "not-adaptive"
        kind(model, optimiser, RHO[method], adaptive=adaptive).step(closure)
    else:
        torch.autograd.backward(closure())
        optimiser.step()
    return passes[0]


def evaluate(model: nn.Module, split: Split) -> Figures:
    images, labels = split
    logits = model.eval()(images).detach()
    confidence, predicted = logits.softmax(1).max(1)
    hits = (predicted == labels).double()
    bins = torch.bucketize(confidence, torch.arange(1, 15).double() / 15)
    gaps = torch.bincount(bins, weights=hits - confidence)
    return {
        "test_accuracy": float(hits.mean()),
        "test_nll": float(cross_entropy(logits, labels)),
        "test_ece": float(gaps.abs().sum() / len(labels)),
    }


def train(case: Case, splits: list[Split], fault: str) -> tuple[dict[str, Tensor], list[Figures]]:
    """How far every tensor moves, and each epoch's figures."""
    model = initial_model(case)
    optimiser = torch.optim.SGD(
        model.parameters(),
        lr=LR,
        momentum=MOMENTUM,
        dampening=0.1 if fault == "dampening" else 0,
        weight_decay=0 if fault == "no-decay" else WEIGHT_DECAY,
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    images, labels = splits[0]
    starts = range(0, len(labels), BATCH_SIZE)
    batches = [(images[at : at + BATCH_SIZE], labels[at : at + BATCH_SIZE]) for at in starts]
    epochs: list[Figures] = []
    for epoch in range(EPOCHS):
        model.train()
        steps: list[Figures] = []
        for step, batch in enumerate(batches, epoch * len(batches)):
            steps.append(take_step(model, optimiser, case.method, batch, step, fault))
        schedule.step()
        sums = {name: sum(step[name] for step in steps) for name in steps[0]}
        figures = {
            "train_loss": sums["loss"] / len(labels),
            "train_accuracy": sums["hits"] / len(labels),
        }
        if case.method == "fsfp":
            figures["flip_rate"] = sums["flips"] / (TRIALS * len(labels))
            figures["r_flat"] = sums["r_flat"] / len(steps)
            figures["tie_share"] = sums["ties"] / len(steps)
            figures["gradient_ratio"] = sums["penalty"] / sums["fit"]
        epochs.append(figures | evaluate(model, splits[1]))
    start = initial_model(case).state_dict()
    return {name: end - start[name] for name, end in model.state_dict().items()}, epochs


def save(tensors: dict[str, Tensor], folder: Path, name: str) -> str:
    narrow = {
        key: value.float() if value.is_floating_point() else value for key, value in tensors.items()
    }
    save_file(narrow, folder / f"{name}.safetensors")
    return f"{name}.safetensors"


def write_case(case: Case, splits: list[Split], folder: Path) -> dict[str, object]:
    name = f"{case.model}-{case.method}"
    flags: dict[str, object] = {
        "method": case.method,
        "seed": SEED,
        "epochs": EPOCHS,
        "batch-size": BATCH_SIZE,
        "lr": LR,
        "weight-decay": WEIGHT_DECAY,
    }
    if case.method == "fsfp":
        flags |= {"lambda": LAMBDA, "noise": NOISE, "trials": TRIALS}
    update, epochs = train(case, splits, "")
    return {
        "flags": " ".join(f"--{flag} {value}" for flag, value in flags.items()),
        "init": save(initial_model(case).state_dict(), folder, case.model),
        "update": save(update, folder, name),
        # For ResNet-18, PyTorch's own f32 update is 0.04% from its f64 one, and 1% with SAM.
        "tolerance": 0.03 if case.method in RHO else 0.01,
        "faults": [
            save(train(case, splits, fault)[0], folder, f"{name}-{fault}") for fault in case.faults
        ],
        "epochs": epochs,
    }


def write_fixture(folder: Path, cases: list[Case]) -> None:
    splits = write_data(folder / "data")
    written = [write_case(case, splits, folder) for case in cases]
    (folder / "cases.json").write_text(json.dumps(written, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Record PyTorch's training steps.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true", help="every family, wider")
    arguments = parser.parse_args()
    write_fixture(arguments.folder, LARGE if arguments.large else SMALL)


if __name__ == "__main__":
    main()
