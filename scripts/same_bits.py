"""Shows that two builds of flatlab compute the very same numbers on the CPU.

Each trains every method and several networks briefly, and measures them. NEW also finishes a run
in which OLD was stopped. Only times, the commit and the kernel's name may differ.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

METHODS = (
    "sgd fsfp sam asam fsfp-random fsfp-worst fsfp-sign fsfp-expected logit-noise smoothing"
    " fsfp-scalar fsfp-adaptive"
)
# The last batch is short. The noise is large enough for trials to differ in their flips.
TRAIN = (
    "train --data fashion --train-limit 70 --test-limit 20 --batch-size 16 --lr 0.02 --noise 0.3"
    " --augment --label-noise 0.2 --seed 1"
)
# Each run's folder, and its flags.
RUNS = {
    **{method: f"--model resnet8 --method {method}" for method in METHODS.split()},
    "mixed-fsfp": "--model resnet8 --method fsfp --precision mixed",
    "mixed-sam": "--model resnet8 --method sam --precision mixed",
    "tracked": "--model resnet8 --curvature-every 2 --curvature-examples 8 --leave-out 3",
    "resnet18": "--model resnet18 --width 8 --method fsfp --schedule step",
    "resnet50": "--model resnet50 --width 4 --method asam",
    "vgg16": "--model vgg16 --width 8 --method sam",
}
MEASURED = ["fsfp", "resnet18", "resnet50", "vgg16"]
FEW = "--train-limit 10 --samples 2"
MEASURES = [
    "eval",
    f"sharpness {FEW} --iterations 5 --points 3 --sweep 0.003,0.03"
    " --measure absolute,normalized,adaptive,hessian,slice,surface,flips",
    f"bounds {FEW} --beta 0.01 --loss-cap 2",
    f"rescale {FEW} --iterations 3 --alpha 4 --measure flips,absolute,normalized,adaptive,hessian",
]
STOPPED = f"{TRAIN} --model resnet8 --width 8 --method fsfp --epochs 30"
# Each takes about a second.
TIMED = [
    "bench --model resnet8 --steps 4",
    "bench --model resnet18 --batch-size 16 --steps 1",
    "sharpness fsfp --again --measure normalized,adaptive,hessian --samples 5 --iterations 10",
]
MAY_DIFFER = {"seconds", "commit", "kernel", "resumed"}


def command(binary: Path, line: str) -> list[str]:
    return [str(binary), *line.split(), "--device=cpu", "--json"]


def run(binary: Path, folder: Path, line: str) -> Any:
    done = subprocess.run(command(binary, line), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{binary} {line}\n{done.stderr}")
    return json.loads(done.stdout)


def contents(folder: Path) -> dict[str, Any]:
    """What a run's files hold. Headers are left out, since a checkpoint's has the times."""
    found: dict[str, Any] = {
        **{
            file: {
                name: (tensor.dtype, tensor.shape, tensor.tobytes())
                for name, tensor in load_file(folder / file).items()
            }
            for file in ("model.safetensors", "checkpoint.safetensors")
        },
        "config.toml": tomllib.loads((folder / "config.toml").read_text()),
        "metrics.jsonl": list(map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())),
    }
    for path in folder.rglob("*.json"):
        found[path.relative_to(folder).as_posix()] = json.loads(path.read_text())
    return found


def differences(old: Any, new: Any, place: str = "") -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if key not in MAY_DIFFER:
                pair = old.get(key, "absent"), new.get(key, "absent")
                yield from differences(*pair, f"{place} {key}")
    # As text, which tells 0.0 from -0.0, and 1 from 1.0.
    elif repr(old) != repr(new):
        yield f"{place}: {old!r:.40} against {new!r:.40}" if len(repr(old)) < 100 else place


def stop_midway(binary: Path, folder: Path, line: str) -> None:
    pipes: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command(binary, line), cwd=folder, text=True, **pipes) as child:
        assert child.stderr
        if any("train loss" in note for note in child.stderr):
            child.send_signal(signal.SIGTERM)
        child.communicate()
    if child.returncode != 130:
        sys.exit(f"{binary} {line}\nended with {child.returncode} before it could be stopped")


def pairs(sides: list[tuple[Path, Path]]) -> Iterator[tuple[str, list[Any]]]:
    """Each case's name, and what the two sides made of it."""
    for name, flags in RUNS.items():
        printed = [run(*side, f"{TRAIN} --epochs 3 {flags} --out {name}") for side in sides]
        yield f"train {name}", printed
        for line in MEASURES if name in MEASURED else []:
            verb, _, settings = line.partition(" ")
            yield f"{verb} {name}", [run(*side, f"{verb} {name} {settings}") for side in sides]
        yield f"the files of {name}", [contents(folder / name) for _, folder in sides]

    (old, folder), (new, _) = sides
    run(old, folder, f"{STOPPED} --out whole")
    stop_midway(old, folder, f"{STOPPED} --out stopped")
    run(new, folder, f"{STOPPED} --out stopped")
    yield "a run that OLD began", [contents(folder / name) for name in ["whole", "stopped"]]


def speeds(binary: Path, folder: Path, line: str) -> dict[str, float]:
    start = time.perf_counter()
    printed = run(binary, folder, line)
    if "results" not in printed:
        return {"the whole command": 1 / (time.perf_counter() - start)}
    return {result["method"]: result["images_per_second"] for result in printed["results"]}


def race(sides: list[tuple[Path, Path]], rounds: int) -> None:
    print(f"NEW's speed over OLD's: the median of {rounds} rounds, and their range")
    for line in TIMED:
        ratios: dict[str, list[float]] = {}
        for number in range(rounds):
            # They take turns to go first, so that drift favours neither.
            order = -1 if number % 2 else 1
            old, new = [speeds(*side, line) for side in sides[::order]][::order]
            for name, speed in old.items():
                ratios.setdefault(name, []).append(new[name] / speed)
        print(line)
        for name, values in ratios.items():
            spread = f"{min(values):.3f} to {max(values):.3f}"
            print(f"  {name}: {statistics.median(values):.3f}× ({spread})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--speed", action="store_true", help="time both too, on an idle machine")
    parser.add_argument("--rounds", type=int, default=10, help="of timing")
    flags = parser.parse_args()
    for binary in (flags.old, flags.new):
        if not binary.is_file():
            parser.error(f"there is no {binary}")
    cases = unequal = 0
    with tempfile.TemporaryDirectory() as old, tempfile.TemporaryDirectory() as new:
        sides = [(flags.old.resolve(), Path(old)), (flags.new.resolve(), Path(new))]
        for name, made in pairs(sides):
            cases += 1
            if found := list(differences(*made)):
                unequal += 1
                print(f"{name}: {len(found)} differences", *found[:5], sep="\n ", flush=True)
        print(f"{cases - unequal} of {cases} comparisons are the same, bit for bit", flush=True)
        if flags.speed:
            race(sides, flags.rounds)
    sys.exit(bool(unequal))


if __name__ == "__main__":
    main()
