"""Times training, evaluation and sharpness beside PyTorch on the CPU, and reads their peak memory.

Usage, on an idle Linux machine: python scripts/bench_training.py target/release/flatlab [PART...]
The parts are steps, networks, methods, measures, memory and growth. The two sides take turns, and
every figure is a median over the rounds.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from bench_measures import run

ROUNDS, BATCH = 3, 128
# Each model's width, and the steps that are timed in a round.
MODELS = {"resnet8": (16, 20), "resnet18": (64, 2), "resnet50": (64, 1)}
# These are only timed.
OTHERS = {"wrn16-4": 3, "preact-resnet18": 2, "vit-tiny": 2}
IMAGES, DRAWS = 512, 3
PEER = [sys.executable, str(Path(__file__).resolve().with_name("pytorch_peer.py"))]


def output(command: list[str]) -> Any:
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def spread(values: list[float], digits: int = 2) -> str:
    middle, least, most = statistics.median(values), min(values), max(values)
    return f"{middle:.{digits}f} ({least:.{digits}f} to {most:.{digits}f})"


def bench(flatlab: str, *flags: str) -> list[str]:
    return [flatlab, "bench", "--json", "--device=cpu", *flags]


def train(flatlab: str, model: str, steps: int) -> tuple[float, int]:
    """The images a second in the second epoch of a real run, and the run's peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--model={model}", f"--train-limit={steps * BATCH}", f"--out={folder}/run"]
        _, memory = run([flatlab, "train", "--device=cpu", "--data=.", "--epochs=2", *flags])
        last = Path(folder, "run", "metrics.jsonl").read_text().splitlines()[-1]
    return steps * BATCH / json.loads(last)["seconds"], memory


def beside_pytorch(flatlab: str, model: str, count: int) -> tuple[list[float], str]:
    """flatlab's speed in each round, and a line on both sides'."""
    flags = [f"--model={model}", f"--steps={count}", "--method=sgd"]
    command = bench(flatlab, *flags, f"--pytorch={sys.executable}")
    rounds = [output(command)["results"][0] for _ in range(ROUNDS)]
    keys = ("images_per_second", "pytorch_images_per_second", "speed_relative_to_pytorch")
    ours, theirs, ratios = ([result[key] for result in rounds] for key in keys)
    speeds = f"{spread(ours, 1)} images/s, PyTorch {spread(theirs, 1)}"
    return ours, f"{model}: {speeds}: {spread(ratios)}×"


def networks(flatlab: str) -> None:
    for model, count in OTHERS.items():
        print(beside_pytorch(flatlab, model, count)[1], flush=True)


def steps(flatlab: str) -> None:
    for model, (width, count) in MODELS.items():
        ours, line = beside_pytorch(flatlab, model, count)
        peak = output([*PEER, "peak", model, str(width)])
        shares = {
            key: statistics.median(ours) * work / peak["peak"] for key, work in peak["work"].items()
        }
        print(
            f"{line}; of a peak of {peak['peak'] / 1e9:.0f} GFLOP/s, {shares['done']:.0%} as done, "
            f"{shares['direct']:.0%} counted as direct convolutions"
        )


def methods(flatlab: str) -> None:
    for model, count in [("resnet8", 100), ("resnet18", 12)]:
        results = output(bench(flatlab, f"--model={model}", f"--steps={count}"))["results"]
        print(
            model,
            *(f"{result['method']} {result['cost_relative_to_sgd']:.3f}×" for result in results),
        )


def measures(flatlab: str) -> None:
    """flatlab's times include starting and reading its files. PyTorch's do not."""
    flags = ["--device=cpu", "--data=."]
    run([flatlab, "train", *flags, "--train-limit=8", "--epochs=1", "--lr=0.001", "--out=run"])
    flags += ["run/model.safetensors", "--split=train"]
    draws = [f"--train-limit={IMAGES}", "--measure=normalized", f"--samples={DRAWS}"]
    for name, own, sizes in [
        ("eval", [f"--train-limit={(DRAWS + 1) * IMAGES}"], [(DRAWS + 1) * IMAGES, 0]),
        ("sharpness", draws, [IMAGES, DRAWS]),
    ]:
        peer = [*PEER, "sharpness", "resnet18", "64", *map(str, sizes)]
        ratios = [output(peer) / run([flatlab, name, *flags, *own])[0] for _ in range(ROUNDS)]
        print(f"{name}, resnet18: {spread(ratios)}× PyTorch's speed")


def memory(flatlab: str) -> None:
    for model, (width, count) in MODELS.items():
        speed, ours = train(flatlab, model, count)
        timed = output(bench(flatlab, f"--model={model}", f"--steps={count}", "--method=sgd"))
        ratio = speed / timed["results"][0]["images_per_second"]
        _, theirs = run([*PEER, "steps", model, str(width)])
        print(
            f"train, {model}: {ratio:.2f}× bench's speed; "
            f"{ours / 1e9:.2f} GB, PyTorch {theirs / 1e9:.2f} GB"
        )


def growth(flatlab: str) -> None:
    for width, batch in [(64, 32), (64, 128), (64, 512), (16, 128), (32, 128), (128, 128)]:
        command = bench(flatlab, f"--width={width}", f"--batch-size={batch}", "--method=sgd")
        child = subprocess.Popen(
            [*command, "--steps=2"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert child.stdout
        speed = json.load(child.stdout)["results"][0]["images_per_second"]
        peak = os.wait4(child.pid, 0)[2].ru_maxrss * 1024
        print(f"resnet18, width {width}, batch {batch}: {batch / speed:.2f} s, {peak / 1e9:.2f} GB")


PARTS: list[Callable[[str], None]] = [steps, networks, methods, measures, memory, growth]


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    if len(sys.argv) < 2 or not parts.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    flatlab = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        records = np.random.default_rng(0).integers(256, size=(20 * BATCH, 3074), dtype="u1")
        records[:, 1] = np.arange(len(records)) % 100
        records.tofile("train.bin")
        records[:100].tofile("test.bin")
        for name in sys.argv[2:] or parts:
            start = time.perf_counter()
            parts[name](flatlab)
            print(f"({name}: {time.perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
