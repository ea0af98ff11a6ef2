"""A ResNet-8's training step in Chromium, on one thread and no GPU: flatlab's, stock burn's and
TensorFlow.js's. All start from the same weights and batch, and must meet the same losses.

It needs npm, and the tools of scripts/bundle: on the PATH, or where `.ci/run` puts them.
"""

import argparse
import base64
import dataclasses
import math
import random
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from browser import chromium, host
from playwright.sync_api import Error, Page
from wasm import WORKER

TFJS = "4.22.0"
CONTENDERS = {
    "flatlab": "flatlab",
    "burn": "stock burn",
    "tfjs-wasm": "TensorFlow.js, wasm with SIMD",
    "tfjs-wasm-completed": "TensorFlow.js, wasm + missing kernel",
    "tfjs-cpu": "TensorFlow.js, cpu (JavaScript)",
}
IMAGE_BYTES = 3 * 32 * 32
# The browser recompiles hot code during these steps.
WARM_UP = 2
# Rounding parts the losses by degrees, so only the first are compared.
COMPARED = 4


def build(folder: Path) -> None:
    dataclasses.replace(WORKER, name="bench_step").build(folder)
    packages = [f"@tensorflow/{name}@{TFJS}" for name in ["tfjs", "tfjs-backend-wasm"]]
    install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(folder)]
    subprocess.run([*install, *packages], check=True)
    shutil.copy(Path(__file__).with_suffix(".html"), folder / "index.html")


def race(pages: dict[str, Page], steps: int, slow_steps: int) -> dict[str, list[list[float]]]:
    """Each step's milliseconds and loss. Contenders take turns, so that drift hits all alike."""
    taken: dict[str, list[list[float]]] = {name: [] for name in pages}
    for number in range(WARM_UP + steps):
        for name in list(taken):
            if name == "tfjs-cpu" and number >= WARM_UP + slow_steps:
                continue
            try:
                taken[name].append(pages[name].evaluate("step()"))
            except Error as error:
                if name != "tfjs-wasm":
                    raise
                print(f"{CONTENDERS[name]}: cannot train. {error.message.splitlines()[0]}")
                del taken[name]
    return taken


def show(taken: dict[str, list[list[float]]]) -> None:
    ours = taken["flatlab"]
    print(f"{'':40}{'steps':>6}{'ms':>9}{'range':>16}{'flatlab leads by':>18}  losses")
    for name, steps in taken.items():
        times = [time for time, _ in steps[WARM_UP:]]
        ratios = [time / own[0] for time, own in zip(times, ours[WARM_UP:], strict=False)]
        losses = [loss for _, loss in steps[:COMPARED]]
        print(
            f"{CONTENDERS[name]:40}{len(times):6}{statistics.median(times):9.1f}"
            f"{f'{min(times):.0f} to {max(times):.0f}':>16}{statistics.median(ratios):17.2f}× ",
            *(f"{loss:.5f}" for loss in losses),
        )
        pairs = zip(losses, ours, strict=False)
        if not all(math.isclose(loss, own[1], rel_tol=2e-4) for loss, own in pairs):
            raise SystemExit(
                f"{name} and flatlab met different losses, so their times mean nothing"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--steps", type=int, default=20, help="timed, after two to warm up")
    parser.add_argument(
        "--slow-steps", type=int, default=2, help="for the JavaScript backend; 0 leaves it out"
    )
    flags = parser.parse_args()
    if min(flags.width, flags.batch_size, flags.steps) < 1:
        parser.error("the width, the batch size and the steps must each be 1 or more")
    pixels = base64.b64encode(random.Random(0).randbytes(flags.batch_size * IMAGE_BYTES)).decode()
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder))
        with host(Path(folder)) as url, chromium() as browser:
            print(f"ResNet-8, width {flags.width}, batch {flags.batch_size}, SGD, f32;", end=" ")
            print(f"Chromium {browser.version}, TensorFlow.js {TFJS}. Medians:", flush=True)
            names = [name for name in CONTENDERS if name != "tfjs-cpu" or flags.slow_steps > 0]
            pages = {name: browser.new_page() for name in names}
            for name, page in pages.items():
                page.goto(url)
                page.evaluate("it => enter(it)", [name, flags.width, pixels])
            show(race(pages, flags.steps, flags.slow_steps))


if __name__ == "__main__":
    main()
