"""Checks flatlab on this machine's card, profiles each choice of kernel, times PyTorch beside it,
and trains. It needs no network, installs nothing, and leaves one report.

The status is 0 if every trial ended well, 1 if not, and 2 if flatlab could not reach the device.
"""

from __future__ import annotations

import argparse
import os
import platform
import signal
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from . import luggage, trials
from .driver import Search, nvidia_smi
from .process import Clock, Outcome, run
from .report import Report

CARD_FACTS = (
    "name,driver_version,memory.total,memory.used,utilization.gpu,clocks.max.sm,power.limit"
)
FIND_PYTORCH = "from importlib.util import find_spec as f; assert f('torch') and f('torchvision')"


class Unreachable(Exception):
    """Says what is missing."""


def say(text: str) -> None:
    # A terminal that has hung up must not cost the report.
    with suppress(OSError):
        print(text, flush=True)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seconds", type=int, default=540, help="the time limit [default: 540]")
    add("--report", type=Path, help="a new file [default: flatlab-report-TIME.md]")
    add("--only", nargs="+", choices=trials.GROUPS, default=trials.GROUPS, help="these trials")
    add("--device", default="gpu", help="gpu, gpu:N, or software for a tiny rehearsal")
    add("--pytorch", metavar="PYTHON", default=sys.executable, help="[default: this Python]")
    flags = parser.parse_args()
    flags.report = flags.report or Path(time.strftime("flatlab-report-%Y%m%d-%H%M%S.md"))
    if flags.seconds < 10:
        parser.error("--seconds must be at least 10")
    if flags.device not in ("gpu", "software") and not flags.device.startswith("gpu:"):
        parser.error("--device must be gpu, gpu:N or software")
    if os.path.lexists(flags.report) or not os.access(flags.report.parent, os.W_OK):
        parser.error(f"{flags.report} exists, or its folder is not writable; give another --report")
    return flags


def reach_device(flags: argparse.Namespace, work: Path, clock: Clock, report: Report) -> Search:
    version = run([work / luggage.BINARY, "--version"], clock.left(20))
    if version.status != 0:
        raise Unreachable(
            f"flatlab does not start here: {version.stderr.strip()}\n\nPack the kit on a Linux "
            "with this kind of processor and a glibc that is no newer. TMPDIR must allow programs."
        )
    report.machine["flatlab"] = version.stdout
    for index, card in enumerate(nvidia_smi(CARD_FACTS, clock)):
        report.machine[f"NVIDIA card {index}"] = ", ".join(
            map("=".join, zip(CARD_FACTS.split(","), card))
        )
    report.write()
    wanted = "gpu:0" if flags.device == "gpu" else flags.device
    # PyTorch leaves a folder of its own in TMPDIR.
    own = {"FLATLAB_CACHE": str(work / "cache"), "TMPDIR": str(work)}
    search = Search(work, wanted, clock, {**os.environ, **own})
    missing = search.find()
    report.machine["Vulkan"] = " ".join(search.notes) or None
    if missing:
        raise Unreachable(missing)
    report.machine["Device"] = f"{search.found['name']}; {search.found['details']}"
    if error := search.found.get("error"):
        raise Unreachable(f"Vulkan lists the device, but it does not start: {error}")
    report.machine["Its kernels"] = ", ".join(search.found["kernels"])
    return search


def carry_out(flags: argparse.Namespace, work: Path, clock: Clock, report: Report) -> None:
    program = Path(sys.argv[0])
    manifest = luggage.unpack_program(program, work)
    report.machine["Packed"] = manifest["packed"]
    search = reach_device(flags, work, clock, report)

    size, data, python = trials.REAL, str(work / luggage.DATA), flags.pytorch
    if flags.device == "software":
        size = trials.REHEARSAL
        report.warnings.append("**A rehearsal on a software adapter: no time here is a GPU's.**")
    if faults := luggage.unpack_data(manifest["parts"], program.parent, work):
        data = "fashion"
        report.warnings.append(f"It trains on the embedded Fashion-MNIST: {'; '.join(faults)}.")
    if run([python, "-c", FIND_PYTORCH], clock.left(20)).status != 0:
        report.warnings.append(f"PyTorch is not timed: {python} has no torch and torchvision.")
        python = None
    say("\n".join([f"device: {report.machine['Device']}", *search.notes, *report.warnings]))

    planned = trials.plan(flags.device, search.found["kernels"], data, python, size, work)
    report.trials = [trial for trial in planned if trial.group in flags.only]

    def watch(trial: trials.Trial, outcome: Outcome) -> None:
        trial.outcome = outcome
        report.write()

    for index, trial in enumerate(report.trials):
        if clock.left() < 1:
            break
        trial.limit = trials.allowance(report.trials[index:], clock.left())
        say(f"[{index + 1}/{len(report.trials)}] {trial.name}, with {clock.left():.0f} s left")
        if trial.takes_fastest and (kernel := trials.fastest_kernel(report.trials)):
            trial.arguments += ["--kernel", kernel]
        watch(trial, Outcome())
        command = [str(work / luggage.BINARY), *trial.arguments]
        run(command, trial.limit, search.environment, partial(watch, trial))


def main() -> None:
    flags = parse_flags()
    clock, report, status = Clock(flags.seconds), Report(flags.report), 1
    report.machine = {
        "Date": time.strftime("%Y-%m-%d %H:%M %Z"),
        "System": f"{platform.platform()}, {len(os.sched_getaffinity(0))} cores",
    }
    report.write()
    say(f"writing {report.path} as results come, for at most {flags.seconds} s")
    stops = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]

    def stop(*_: object) -> None:
        # Schedulers send a signal twice over.
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in stops:
        # Under nohup, a hang-up stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    with tempfile.TemporaryDirectory(prefix="flatlab-kit-") as work:
        try:
            carry_out(flags, Path(work), clock, report)
            unwell = [f"{it.name} ({it.state})" for it in report.trials if it.state != "ok"]
            report.verdict = f"Not every trial ended well: {', '.join(unwell)}."
            if report.trials and not unwell:
                report.verdict, status = "Every trial ended well.", 0
        except KeyboardInterrupt:
            report.verdict = "The kit was cut off by a signal. This is what it had found."
        except Unreachable as missing:
            report.verdict, status = f"**Nothing was run.** {missing}", 2
        except OSError as error:
            report.verdict = f"The kit stopped, after what follows: {error}"
        report.write()
        say("\n\n".join(["", *report.summary(), f"The whole report is {report.path}"]))
    sys.exit(status)
