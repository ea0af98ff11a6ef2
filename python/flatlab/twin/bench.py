"""Times PyTorch for `flatlab bench --pytorch`: settings as a JSON argument, results as JSON."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn.functional import cross_entropy

from .fsfp import fsfp_loss
from .networks import network
from .sam import SAM

RHO = {"sam": 0.05, "asam": 1.0}
KNOWN = {"sgd", "fsfp", *RHO}


@dataclass
class Settings:
    model: str
    width: int
    classes: int
    batch_size: int
    steps: int
    methods: list[str]
    threads: int
    card: str | None
    mixed: bool
    side: int = 32


def find_device(card: str | None) -> torch.device:
    """The CUDA device with the name of flatlab's card, or the only one there is."""
    if card is None:
        return torch.device("cpu")
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    if card not in names and len(names) != 1:
        sys.exit(f"PyTorch does not see {card}; its CUDA devices are {names}")
    return torch.device("cuda", names.index(card) if card in names else 0)


def make_step(
    settings: Settings, method: str, device: torch.device, layout: torch.memory_format
) -> Callable[[], object]:
    model = network(settings.model, settings.width, settings.classes)
    model.to(device, memory_format=layout)  # type: ignore[call-overload]
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    mixed = settings.mixed and device.type == "cuda"
    scaler = torch.amp.GradScaler(device.type, init_scale=1024, enabled=mixed)
    shape = (settings.batch_size, 3, settings.side, settings.side)
    images = torch.randn(shape, device=device).to(memory_format=layout)
    labels = torch.randint(settings.classes, (settings.batch_size,), device=device)

    def loss() -> torch.Tensor:
        with torch.autocast(device.type, torch.float16, enabled=mixed):
            logits = model(images)
            return fsfp_loss(logits, labels) if method == "fsfp" else cross_entropy(logits, labels)

    def step() -> None:
        optimiser.zero_grad()
        torch.autograd.backward(scaler.scale(loss()))
        scaler.step(optimiser)
        scaler.update()

    if method in RHO:
        sam = SAM(model, optimiser, RHO[method], adaptive=method == "asam", scaler=scaler)
        return lambda: sam.step(loss)
    return step


def seconds_per_step(step: Callable[[], object], steps: int, device: torch.device) -> float:
    """The median over rounds, after one to warm up. On a GPU a round is ten steps."""
    burst = min(steps, 10) if device.type == "cuda" else 1
    rounds: list[float] = []
    for _ in range(1 + math.ceil(steps / burst)):
        start = time.perf_counter()
        for _ in range(burst):
            step()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        rounds.append((time.perf_counter() - start) / burst)
    return statistics.median(rounds[1:])


def main() -> None:
    settings = Settings(**json.loads(sys.argv[1]))
    device = find_device(settings.card)
    torch.set_num_threads(settings.threads)
    torch.backends.cudnn.benchmark = True
    layouts = [torch.contiguous_format]
    # PyTorch 2.13 can loop for ever on a CPU, given channels-last with only a few channels.
    if settings.width >= 16:
        layouts.append(torch.channels_last)
    speeds: dict[str, float] = {}
    for method in KNOWN.intersection(settings.methods):
        seconds = min(
            seconds_per_step(make_step(settings, method, device, layout), settings.steps, device)
            for layout in layouts
        )
        speeds[method] = settings.batch_size / seconds
    on_card = device.type == "cuda"
    place = torch.cuda.get_device_name(device) if on_card else "the CPU"
    precision = "autocast" if on_card and settings.mixed else "f32"
    description = (
        f"PyTorch {torch.__version__} on {place}, {precision}, in its faster memory layout"
    )
    print(json.dumps({"description": description, "images_per_second": speeds}))
