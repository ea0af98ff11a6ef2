"""How long a bifurcation diagram of 1,000 rates, 100 starts and 2,000 steps takes.

Usage: python scripts/bench_diagram.py target/release/flatlab
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 5
DIAGRAM = "dynamics bifurcation --s 4 --rates 1000 --starts 100 --steps 2000 --json"


def seconds(command: list[str]) -> float:
    """From starting the program to its end, with the data printed and the picture written."""
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    print("threads, then seconds: median, least, most")
    with tempfile.TemporaryDirectory() as scratch:
        for threads in (1, 2):
            flags = [f"--threads={threads}", f"--plot={Path(scratch, 'diagram.svg')}"]
            times = [seconds([sys.argv[1], *DIAGRAM.split(), *flags]) for _ in range(ROUNDS)]
            print(threads, *(f"{of(times):.2f}" for of in (statistics.median, min, max)), sep=", ")


if __name__ == "__main__":
    main()
