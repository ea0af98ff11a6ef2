"""PyTorch's side of `bench_training.py`, in a process of its own: JOB MODEL WIDTH [SIZE...]."""

import json
import sys
import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from flatlab.twin.bench import Settings, make_step
from flatlab.twin.resnet import resnet

BATCH, CLASSES = 128, 100
LAYOUTS = [torch.contiguous_format, torch.channels_last]


def peak(model: nn.Module) -> dict[str, object]:
    """The best FLOP/s of a large matrix product, and the FLOP of one image's training step."""
    work = {"direct": 0.0, "done": 0.0}

    def count(layer: nn.Module, _: object, result: Tensor) -> None:
        assert isinstance(layer, nn.Conv2d)
        # The first layer has no input gradient, and is not taken by Winograd's method.
        is_first = layer.in_channels == 3
        direct = 2 * result.numel() * layer.weight[0].numel() * (2 if is_first else 3)
        is_winograd = layer.kernel_size == (3, 3) and layer.stride == (1, 1) and not is_first
        work["direct"] += direct
        work["done"] += direct / (4 if is_winograd else 1)

    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_hook(count)
    model.eval()(torch.zeros(1, 3, 32, 32))
    matrix, seconds = torch.randn(2048, 2048), []
    for _ in range(20):
        start = time.perf_counter()
        torch.mm(matrix, matrix)
        seconds.append(time.perf_counter() - start)
    return {"peak": 2 * 2048**3 / min(seconds), "work": work}


@torch.inference_mode()
def sharpness(model: nn.Module, count: int, draws: int) -> float:
    """The seconds for the loss, then `draws` perturbed losses, in the faster memory layout."""
    images, labels = torch.randn(count, 3, 32, 32), torch.randint(CLASSES, (count,))
    weights = [parameter.clone() for parameter in model.parameters()]

    def seconds(layout: torch.memory_format) -> float:
        model.eval().to(memory_format=layout)  # type: ignore[call-overload]
        batches = torch.split(images.to(memory_format=layout), BATCH)
        model(batches[0])
        start = time.perf_counter()
        for draw in range(1 + draws):
            for tensor, weight in zip(model.parameters(), weights, strict=True) if draw else ():
                noise = torch.randn_like(weight)
                tensor.copy_(weight + noise * (0.01 * weight.norm() / noise.norm()))
            cross_entropy(torch.cat([model(batch) for batch in batches]), labels).item()
        return time.perf_counter() - start

    return min(seconds(layout) for layout in LAYOUTS)


def main() -> None:
    job, name, width, *sizes = sys.argv[1:]
    if job == "steps":
        settings = Settings(name, int(width), CLASSES, BATCH, 2, [], 0, None, False)
        step = make_step(settings, "sgd", torch.device("cpu"), torch.channels_last)
        for _ in range(settings.steps):
            step()
    else:
        model = resnet(name, int(width), CLASSES)
        print(json.dumps(peak(model) if job == "peak" else sharpness(model, *map(int, sizes))))


if __name__ == "__main__":
    main()
