"""The commands that the kit runs, and their shares of its time."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .process import Outcome

GROUPS = ["profile", "speed", "check", "train", "follow"]


@dataclass
class Trial:
    group: str
    # What tells it from the others of its group.
    variant: str
    arguments: list[str]
    # Its share of the time.
    weight: float
    # The run folder that it fills, whose epochs count even if it is stopped.
    folder: Path | None = None
    # Whether it is given the kernel that the profiles found fastest.
    takes_fastest: bool = False
    limit: float | None = None
    outcome: Outcome | None = None

    @property
    def name(self) -> str:
        return f"{self.group} {self.variant}".strip()

    @property
    def state(self) -> str:
        if self.outcome is None:
            return "not started"
        if self.outcome.status is None:
            return "cut off"
        if self.outcome.ran_out:
            return "out of time"
        return "ok" if self.outcome.status == 0 else "failed"


@dataclass
class Size:
    network: str
    # Flags for the whole training, and for the part of it that the CPU repeats.
    whole: str
    subset: str
    most_kernels: int | None = None


REAL = Size("--model resnet18", "", "--train-limit 2000 --test-limit 1000")
TINY = "--train-limit 480 --test-limit 128"
REHEARSAL = Size("--model resnet8 --width 4 --batch-size 16", TINY, TINY, most_kernels=2)


def plan(
    device: str, kernels: list[str], data: str, python: str | None, size: Size, work: Path
) -> list[Trial]:
    """In the order of GROUPS. Each kernel has a process of its own, so that one which crashes the
    driver costs one trial. Only `train` leaves the choice to flatlab, as a user would."""

    def flatlab(command: str, *more: str, on: str = device) -> list[str]:
        return [*command.split(), *size.network.split(), "--device", on, *more, "--json"]

    def training(group: str, on: str, limits: str, weight: float, fastest: bool = False) -> Trial:
        folder = work / f"{group}-{on}".replace(":", "")
        command = f"train --method fsfp --epochs 3 {limits}"
        arguments = flatlab(command, "--data", data, "--out", str(folder), on=on)
        return Trial(group, f"on {on}", arguments, weight, folder, fastest)

    # At the usual rate, rounding alone can part two short runs by a tenth of their loss.
    subset = f"{size.subset} --lr 0.005"
    peer = ["--pytorch", python] if python else []
    profile = "bench --profile --method fsfp --precision mixed --kernel"
    # PyTorch has been timed by then, so here it is `false`, which fails at once.
    check = flatlab(f"check {size.whole} --pytorch false", "--data", data)
    return [
        *(
            Trial("profile", kernel, flatlab(f"{profile} {kernel}"), 2)
            for kernel in kernels[: size.most_kernels]
        ),
        Trial("speed", "", flatlab("bench --precision mixed", *peer), 3, takes_fastest=True),
        Trial("check", "", check, 5, takes_fastest=True),
        training("train", device, f"{size.whole} --precision mixed", 4),
        training("follow", device, f"{subset} --precision mixed", 1, fastest=True),
        training("follow", "cpu", subset, 1),
    ]


def fastest_kernel(trials: list[Trial]) -> str | None:
    speeds = {
        trial.variant: trial.outcome.json["results"][0]["images_per_second"]
        for trial in trials
        if trial.group == "profile" and trial.outcome and trial.state == "ok"
    }
    return max(speeds, key=speeds.__getitem__, default=None)


def allowance(trials: list[Trial], seconds: float) -> float:
    """The first trial's part of `seconds`. Most end early, so the later ones count half."""
    return seconds * trials[0].weight / (trials[0].weight + sum(it.weight for it in trials[1:]) / 2)
