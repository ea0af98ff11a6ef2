"""Times `probe` beside NumPy, and sharpness beside plain evaluation, on an otherwise idle machine.

Usage, on Linux: python scripts/bench_measures.py target/release/flatlab
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROWS, CLASSES, TRIALS, BATCH = 50_000, 1_000, 20, 128
IMAGES, DRAWS = 256, 50
ROUNDS = 3


def run(command: list[str]) -> tuple[float, int]:
    """A command's seconds, and its peak memory in bytes."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def race(commands: list[list[str]], rounds: int) -> list[tuple[float, int]]:
    """Each command's median time and peak memory. They take turns, so that drift hits all alike."""
    results = zip(*([run(command) for command in commands] for _ in range(rounds)), strict=True)
    return [(statistics.median(t for t, _ in taken), max(m for _, m in taken)) for taken in results]


def algorithm_1(path: str) -> None:
    logits, rng = np.load(path), np.random.default_rng(0)
    for first in range(0, len(logits), BATCH):
        z = logits[first : first + BATCH]
        sigma = rng.standard_normal((TRIALS, *z.shape), dtype=np.float32) * np.float32(0.1)
        flips = ((z + sigma).argmax(2) != z.argmax(1)).sum(1)
        odds = np.exp(z - z.max(1, keepdims=True))
        abs((sigma[flips.argmin()] * odds / odds.sum(1, keepdims=True)).mean(0)).max()


def write_logits(name: str, rows: int, spread: float) -> None:
    """Piece by piece, because a child's peak memory starts at its parent's."""
    rng = np.random.default_rng(0)
    with open(name, "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, CLASSES)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(rows // 1000):
            file.write(rng.normal(0, spread, (1000, CLASSES)).astype("<f4").tobytes())


def time_probe(flatlab: str, script: str) -> None:
    # Where logits lie close together, every class could win, and no draw can be skipped.
    for kind, spread in [("spread out", 3.0), ("all but tied", 0.1)]:
        write_logits("long.npy", ROWS, spread)
        write_logits("short.npy", ROWS // 10, spread)
        probe = [flatlab, "probe", "--json"]
        commands = [
            [*probe, "long.npy"],
            [*probe, "short.npy"],
            [*probe, "long.npy", "--threads=1"],
        ]
        commands.append([sys.executable, script, "--numpy", "long.npy"])
        (long, memory), (short, _), (alone, _), (peer, _) = race(commands, ROUNDS)
        print(
            f"probe, logits {kind}: {long:.2f} s, {peer / long:.1f}× NumPy's speed "
            f"({peer / alone:.1f}× on one thread); "
            f"memory {memory / os.path.getsize('long.npy'):.2f}× "
            f"the file; ten times the rows take {long / short:.1f}× as long",
            flush=True,
        )


def time_sharpness(flatlab: str) -> None:
    Path("data").mkdir()
    records = np.random.default_rng(0).integers(256, size=((DRAWS + 1) * IMAGES, 3074), dtype="u1")
    records[:, 1] = np.arange(len(records)) % 100
    records.tofile("data/train.bin")
    records[:100].tofile("data/test.bin")
    flags = ["--device=cpu", "--data=data"]
    run([flatlab, "train", *flags, "--train-limit=8", "--epochs=1", "--lr=0.001", "--out=run"])
    flags += ["run/model.safetensors", "--split=train"]
    draws = [f"--train-limit={IMAGES}", "--measure=normalized", f"--samples={DRAWS}"]
    commands = [[flatlab, "sharpness", *flags, *draws], [flatlab, "eval", *flags]]
    (sharpness, _), (evaluation, _) = race(commands, 1)
    print(
        f"sharpness, ResNet-18 on {IMAGES} images: {DRAWS} draws take {sharpness:.0f} s, "
        f"{sharpness / evaluation:.3f}× as long as {DRAWS + 1} evaluations"
    )


def main() -> None:
    match sys.argv[1:]:
        case ["--numpy", path]:
            algorithm_1(path)
        case [binary]:
            flatlab, script = os.path.abspath(binary), os.path.abspath(__file__)
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                time_probe(flatlab, script)
                time_sharpness(flatlab)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
