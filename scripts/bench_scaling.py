"""Time and memory on an input of a usual size, and on one of ten times that.

Usage, on Linux: python scripts/bench_scaling.py target/release/flatlab
"""

import os
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from bench_measures import race

RNG = np.random.default_rng(0)


def images(count: int) -> str:
    """Piece by piece, because a child's peak memory starts at its parent's."""
    Path(f"data{count}").mkdir(exist_ok=True)
    for name, size in [("train", count), ("test", 100)]:
        with open(f"data{count}/{name}.bin", "wb") as file:
            for _ in range(size // 100):
                RNG.integers(100, size=(100, 3074), dtype=np.uint8).tofile(file)
    return f"data{count}"


def numbers(rows: int, columns: int) -> str:
    with open(f"{rows}-{columns}.csv", "w") as file:
        for _ in range(rows // 100):
            np.savetxt(file, RNG.normal(size=(100, columns)), "%.6f", ",")
    return file.name


def table(arms: int, seeds: int) -> str:
    with open(f"table{arms}-{seeds}.csv", "w") as file:
        print("method,seed", *(f"m{it}" for it in range(10)), sep=",", file=file)
        for arm, seed in np.ndindex(arms, seeds):
            print(f"arm{arm}" if arm else "sgd", seed, *RNG.random(10), sep=",", file=file)
    return file.name


def log(epochs: int) -> str:
    with open(f"log{epochs}.csv", "w") as file:
        print("method,seed,epoch,lr", *(f"loss{it}" for it in range(5)), sep=",", file=file)
        for arm, seed, epoch in np.ndindex(3, 10, epochs):
            cells = [f"arm{arm}" if arm else "sgd", seed, epoch, 1 / (1 + epoch), *RNG.random(5)]
            print(*cells, sep=",", file=file)
    return file.name


def labelled(rows: int) -> str:
    """Logits, and their labels in another order."""
    with open(f"ids{rows}.csv", "w") as logits, open(f"labels{rows}.csv", "w") as labels:
        print("id", *(f"class{it}" for it in range(10)), sep=",", file=logits)
        print("id,label", file=labels)
        for row in range(rows):
            print(f"image{row}", *RNG.normal(size=10).round(5), sep=",", file=logits)
            print(f"image{rows - 1 - row},{row % 10}", file=labels)
    return f"{logits.name} --labels {labels.name}"


def workbook(rows: int, columns: int) -> str:
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="a" Type="{}" Target="{}"/></Relationships>'
    parts = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": link.format(f"{kind}/officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": link.format(f"{kind}/worksheet", "worksheets/a.xml"),
        "xl/workbook.xml": '<workbook><sheets><sheet name="a" r:id="a"/></sheets></workbook>',
    }
    with zipfile.ZipFile(f"{rows}.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        for name, text in parts.items():
            book.writestr(name, text)
        with book.open("xl/worksheets/a.xml", "w") as sheet:
            sheet.write(b"<worksheet><sheetData>")
            for _ in range(rows):
                cells = "".join(f"<c><v>{it:.6f}</v></c>" for it in RNG.random(columns))
                sheet.write(f"<row>{cells}</row>".encode())
            sheet.write(b"</sheetData></worksheet>")
    return f"{rows}.xlsx"


def study(seeds: int) -> str:
    Path(f"{seeds}.toml").write_text(f"data = '{images(100)}'\nseeds = {list(range(seeds))}")
    return f"{seeds}.toml"


TINY = "--device cpu --model resnet8 --width 2 --epochs 1"
JOBS: dict[str, Callable[[int], str]] = {
    "data info, 50,000 images": lambda times: f"data info {images(50_000 * times)}",
    "train, 5,000 images": lambda times: (
        f"train {TINY} --data {images(5000 * times)} --out {times}"
    ),
    "study, 15 runs": lambda times: f"study {study(5 * times)} {TINY} --samples 1",
    "probe, 10,000 × 100 as text": lambda times: f"probe {numbers(10_000 * times, 100)}",
    "probe, 10,000 labels by id": lambda times: f"probe {labelled(10_000 * times)}",
    "compare, a log of 9,000 rows": lambda times: f"compare {log(300 * times)}",
    "compare, 100 arms": lambda times: f"compare {table(100 * times, 5)}",
    "compare, 1,000 seeds": lambda times: f"compare {table(3, 1000 * times)}",
    "report, 100 arms": lambda times: f"report {table(100 * times, 5)}",
    "stability, 2,000 epochs": lambda times: f"dynamics stability {numbers(2000 * times, 50)}",
    "stability, a workbook": lambda times: f"dynamics stability {workbook(2000 * times, 50)}",
    "stability, 50 runs": lambda times: f"dynamics stability {numbers(2000, 50 * times)}",
}


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    print("job, seconds, MB, then for ten times as much: time and memory, as multiples")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, job in JOBS.items():
            # A second round of training would find its runs done.
            rounds = 1 if name.startswith(("train", "study")) else 5
            usual, large = race([[binary, *job(times).split()] for times in (1, 10)], rounds)
            ratios = [f"{more / less:.1f}" for more, less in zip(large, usual, strict=True)]
            print(name, f"{usual[0]:.2f}", f"{usual[1] / 1e6:.0f}", *ratios, sep="; ", flush=True)


if __name__ == "__main__":
    main()
