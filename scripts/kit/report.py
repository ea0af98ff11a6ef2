"""The report: one Markdown file, written again whenever there is more to say."""

from __future__ import annotations

import json
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .trials import Trial

LOG_LINES = 25


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else " ".join(str(value).split()).replace("|", "\\|")


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(cell, row))} |" for row in [heads, ["---"] * len(heads), *rows]]
    return "\n".join(lines) if len(lines) > 2 else ""


def records(rows: list[dict[str, Any]], keys: Sequence[str] = ()) -> str:
    keys = keys or list(dict.fromkeys(key for row in rows for key in row))
    return table([key.replace("_", " ") for key in keys], ([*map(row.get, keys)] for row in rows))


def verbatim(text: str) -> str:
    return textwrap.indent(text.strip(), "    ")


def scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def result(trial: Trial) -> Any:
    return trial.outcome.json if trial.outcome else {}


def epochs(trial: Trial) -> list[dict[str, Any]]:
    path = trial.folder and trial.folder / "metrics.jsonl"
    return [*map(json.loads, path.read_text().splitlines())] if path and path.exists() else []


def kernel_table(profile: Any) -> str:
    def row(kernel: Any) -> list[object]:
        size, seconds = kernel["bytes"], kernel["seconds"]
        rate = scaled(size, 1e-9 / seconds) if seconds else None
        times = [scaled(seconds, 1e3), scaled(kernel["share"], 100)]
        return [kernel["name"], kernel["launches"], *times, scaled(size, 1e-6), rate]

    heads = ["kernel", "launches", "ms", "% of the step", "MB", "GB/s"]
    return table(heads, map(row, profile["kernels"]))


def choices_table(trials: list[Trial]) -> str:
    def row(trial: Trial) -> list[object]:
        timing, profile = result(trial)["results"][0], result(trial)["profiles"][0]
        speed = timing["images_per_second"]
        step = result(trial)["batch_size"] / speed
        times = [
            scaled(it, 1e3) for it in (step, profile["device_seconds"], profile["host_seconds"])
        ]
        return [trial.variant, speed, *times, profile["launches"], profile["clock"]]

    heads = ["choice", "images/s", "step, ms", "kernels, ms", "host, ms", "launches", "clock"]
    return table(heads, (row(trial) for trial in trials if trial.state == "ok"))


def following_table(trials: list[Trial]) -> str:
    keys = ["train_loss", "test_nll"]
    heads = [f"{key.replace('_', ' ')} {trial.variant}" for key in keys for trial in trials]
    rows = (
        [pair[0]["epoch"], *(epoch[key] for key in keys for epoch in pair)]
        for pair in zip(*map(epochs, trials))
    )
    return table(["epoch", *heads], rows)


def findings(group: str, trials: list[Trial]) -> Iterator[str]:
    """What a group has found, if anything, under a sentence that says what it is."""
    first = result(trials[0])
    if group == "speed" and "results" in first:
        peer = f"beside {first['pytorch']}" if first["pytorch"] else "without PyTorch"
        yield f"Training steps with the kernel {first['kernel']}, {peer}:"
        yield records(first["results"])
    elif group == "check" and "passed" in first:
        failed = [part for part in first["parity"] if not part["passed"]]
        yield (
            f"The check {'passed' if first['passed'] else '**FAILED**'}: {len(failed)} of "
            f"{len(first['parity'])} comparisons with the CPU were past their tolerance, and its "
            f"short run {'learnt' if first['run']['passed'] else 'did not learn'}."
        )
        yield records(failed)
    elif group == "profile" and (choices := choices_table(trials)):
        yield from ["A mixed step of FSFP with each choice of convolution kernel:", choices]
    elif group == "train" and (trained := epochs(trials[0])):
        keys = "epoch seconds train_loss test_nll test_accuracy loss_scale skipped_steps"
        yield "FSFP, epoch by epoch:"
        yield records(trained, [*keys.split(), "device_reserved_bytes"])
    elif group == "follow" and (following := following_table(trials)):
        yield from ["One run on a subset, on the device and on the CPU:", following]


def details(trial: Trial) -> Iterator[str]:
    assert trial.outcome
    yield f"### {trial.name}: {trial.state}"
    yield verbatim(shlex.join(["flatlab", *trial.arguments]))
    yield from map(kernel_table, result(trial).get("profiles", []))
    if log := trial.outcome.stderr.splitlines()[-LOG_LINES:]:
        yield from ["The end of its log:", verbatim("\n".join(log))]
    if figures := epochs(trial) or result(trial):
        yield from ["All its figures:", verbatim(json.dumps(figures))]


@dataclass
class Report:
    path: Path
    verdict: str = "The kit was cut off, or is still running. This is what it had found."
    # What a reader must know before the figures.
    warnings: list[str] = field(default_factory=list)
    machine: dict[str, object] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)

    def summary(self) -> list[str]:
        blocks = [self.verdict, *self.warnings]
        for group in dict.fromkeys(trial.group for trial in self.trials):
            blocks += findings(group, [trial for trial in self.trials if trial.group == group])
        times = (
            [
                it.name,
                it.state,
                it.outcome and round(it.outcome.seconds),
                it.limit and round(it.limit),
            ]
            for it in self.trials
        )
        return [*filter(None, [*blocks, table(["trial", "state", "seconds", "limit"], times)])]

    def write(self) -> None:
        machine = table(["what", "here"], self.machine.items())
        blocks = ["# flatlab on a card", *self.summary(), "## The machine", machine]
        started = [block for trial in self.trials if trial.outcome for block in details(trial)]
        blocks += ["## Each trial", *started] if started else []
        partial = self.path.with_name(f".{self.path.name}.partial")
        partial.write_text("\n\n".join(filter(None, blocks)) + "\n", "utf-8")
        partial.replace(self.path)
