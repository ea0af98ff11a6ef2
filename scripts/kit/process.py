"""Running programs within a time limit."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The seconds between asking a program to stop, and killing it.
GRACE = 3


@dataclass
class Outcome:
    """What a program has printed so far, and its status once it has ended."""

    status: int | None = None
    seconds: float = 0.0
    stdout: str = ""
    stderr: str = ""
    ran_out: bool = False

    @property
    def json(self) -> Any:
        with suppress(ValueError):
            return json.loads(self.stdout)
        return {}


def run(
    command: Sequence[str | Path],
    seconds: float,
    environment: Mapping[str, str] | None = None,
    watch: Callable[[Outcome], None] = lambda _: None,
) -> Outcome:
    """Tells `watch` of the outcome every second, and at the end."""
    # `timeout` also ends the program's children, and does so even if this process is killed.
    seconds = max(seconds, 0.1)
    limited = ["timeout", f"--kill-after={GRACE}", f"{seconds:.1f}", *map(str, command)]
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("stdout", "stderr")]
        with paths[0].open("wb") as stdout, paths[1].open("wb") as stderr:
            child = subprocess.Popen(
                limited, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=environment
            )
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(1)
                status, taken = child.returncode, time.monotonic() - start
                printed, logged = (path.read_text("utf-8", "replace") for path in paths)
                ran_out = bool(status) and taken >= seconds - 0.05
                outcome = Outcome(status, taken, printed, logged, ran_out)
                watch(outcome)
                if status is not None:
                    return outcome
        finally:
            child.terminate()
            child.wait()


class Clock:
    """The time that the whole kit has left."""

    def __init__(self, seconds: float) -> None:
        # What is held back lets the last program stop, and the report be written.
        self.deadline = time.monotonic() + seconds - GRACE - 1

    def left(self, at_most: float = float("inf")) -> float:
        return min(self.deadline - time.monotonic(), at_most)
