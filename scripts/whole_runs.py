"""Trains a study file's SGD and SAM runs in PyTorch alone, and prints a CSV row for each."""

import argparse
import sys
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from flatlab.twin.resnet import resnet
from flatlab.twin.sam import SAM

CLASSES = 100
METHODS = ["sgd", "sam"]
Split = tuple[Tensor, Tensor]


def read(path: Path) -> Split:
    """A record of CIFAR-100's binary version is a coarse label, a fine one and the pixels."""
    records = torch.from_numpy(np.fromfile(path, np.uint8).reshape(-1, 2 + 3 * 32 * 32))
    return records[:, 2:].reshape(-1, 3, 32, 32) / 255, records[:, 1].long()


def load(folder: Path, limit: int) -> tuple[Split, Split]:
    """The first training images of each class, and every test image."""
    (images, labels), (test, answers) = read(folder / "train.bin"), read(folder / "test.bin")
    std, mean = torch.std_mean(images, (0, 2, 3), correction=0, keepdim=True)
    firsts = [torch.where(labels == label)[0][: limit // CLASSES] for label in range(CLASSES)]
    kept = torch.cat(firsts)
    return ((images[kept] - mean) / std, labels[kept]), ((test - mean) / std, answers)


def scores(model: nn.Module, images: Tensor) -> Tensor:
    logits: Tensor = model(images.contiguous(memory_format=torch.channels_last))
    return logits


def train(study: dict[str, Any], method: str, seed: int, split: Split) -> nn.Module:
    torch.manual_seed(seed)
    model = resnet(study["model"], study["width"], CLASSES)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            # As torchvision's ResNet does.
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.SGD(
        model.parameters(), study["lr"], study["momentum"], weight_decay=study["weight-decay"]
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, study["epochs"])
    sam = SAM(model, optimiser, study["rho"])
    images, labels = split

    def loss(batch: Tensor) -> Tensor:
        return cross_entropy(scores(model, images[batch]), labels[batch])

    for _ in range(study["epochs"]):
        for batch in torch.split(torch.randperm(len(labels)), study["batch-size"]):
            if method == "sam":
                sam.step(partial(loss, batch))
            else:
                optimiser.zero_grad()
                torch.autograd.backward(loss(batch))
                optimiser.step()
        schedule.step()
    return model.eval()


@torch.inference_mode()
def evaluate(model: nn.Module, split: Split) -> tuple[float, float]:
    """The accuracy and the NLL."""
    images, labels = split
    logits = torch.cat([scores(model, batch) for batch in torch.split(images, 128)])
    correct = int((logits.argmax(1) == labels).sum())
    return correct / len(labels), cross_entropy(logits, labels).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="the study file")
    parser.add_argument("data", type=Path, help="the folder cifar-100-binary")
    parser.add_argument("--seeds", type=int, nargs="+", help="by default, the study's")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    arguments = parser.parse_args()
    study = tomllib.loads(arguments.study.read_text())
    training, test = load(arguments.data, study["train-limit"])
    print("method,seed,test_accuracy,test_nll")
    for seed in arguments.seeds or study["seeds"]:
        for method in arguments.methods:
            accuracy, nll = evaluate(train(study, method, seed, training), test)
            print(method, seed, accuracy, nll, sep=",", flush=True)


if __name__ == "__main__":
    main()
