"""Input just past each limit in the manual is refused, under a cap on memory and processor time."""

import gzip
import io
import json
import re
import subprocess
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from product import BINARY, report_in

from flatlab.twin.resnet import resnet

PAGE = Path(__file__).parents[1] / "fixtures/report-format-1.html"
CAPS = ["prlimit", f"--data={3 << 29}", "--cpu=30"]
TRAIN = "train --device cpu --data data --model resnet8 --out run"
DIAGRAM = "dynamics bifurcation"


def hollow(name, size, opening=b""):
    """A file that takes no room on the disk."""
    with open(name, "wb") as file:
        file.write(opening)
        file.truncate(size)


def table(arms=1, runs=1, metrics=1):
    header = "method" + "".join(f",m{it}" for it in range(metrics))
    rows = [f"a{arm}" + ",1" * metrics for arm in range(arms) for _ in range(runs)]
    Path("t.csv").write_text("\n".join([header, *rows]))


def series(epochs, runs):
    np.save("s.npy", np.ones((epochs, runs), np.float16))


def archive():
    entry = tarfile.TarInfo("cifar/readme")
    entry.size = 4 << 30
    Path("c.tar.gz").write_bytes(gzip.compress(entry.tobuf()))


def inflating():
    header = io.BytesIO()
    layout = {"descr": "<f4", "fortran_order": False, "shape": (2**20, 2**10)}
    np.lib.format.write_array_header_1_0(header, layout)
    with zipfile.ZipFile("l.npz", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("logits.npy", header.getvalue() + bytes(20_000))
        file.getinfo("logits.npy").file_size = (4 << 30) + header.tell()


def page(runs):
    report = report_in(PAGE)
    Path("p.json").write_text(json.dumps(report | {"runs": [{"method": "sgd"}] * runs}))


def classifier(classes):
    torch.save(resnet("resnet8", 1, classes).state_dict(), "w.pt")


def images(count):
    np.random.default_rng(0).integers(100, size=(count, 3074), dtype="u1").tofile("data/train.bin")


def study(runs):
    Path("s.toml").write_text(f"data = 'data'\nmethod = 'sgd'\nseeds = {list(range(runs))}")


FILES = [
    (lambda: hollow("data/train.bin", 500_001 * 3074), "data info data", "500000"),
    (archive, "data info c.tar.gz", "4 GiB"),
    (lambda: hollow("w.pt", (8 << 30) + 1), "eval w.pt --data data", "8 GiB"),
    (lambda: hollow("l.npy", (4 << 30) + 1), "probe l.npy", "4.00 GiB"),
    (inflating, "probe l.npz", "4 GiB"),
    (lambda: hollow("s.toml", (1 << 20) + 1), "study s.toml", "1.00 MiB"),
    (lambda: study(10_001), "study s.toml", "10000"),
    (lambda: hollow("t.csv", (16 << 20) + 1), "compare t.csv", "16.00 MiB"),
    (lambda: table(runs=100_001), "compare t.csv", "100000"),
    (lambda: table(metrics=1000), "compare t.csv", "1000"),
    (lambda: table(arms=10_001), "compare t.csv", "10000"),
    (lambda: table(arms=201, metrics=999), "compare t.csv", "200000"),
    (lambda: table(runs=5006, metrics=999), "compare t.csv", "5000000"),
    (lambda: hollow("p.html", (256 << 20) + 1, b"<html>".ljust(300)), "report p.html", "256"),
    (lambda: page(10_001), "report p.json", "10000"),
    (lambda: hollow("s.csv", (128 << 20) + 1), "dynamics stability s.csv", "128.00 MiB"),
    (lambda: series(10, 1001), "dynamics stability s.npy", "1000"),
    (lambda: series(5001, 1000), "dynamics stability s.npy", "5000000"),
    (lambda: np.save("l.npy", -np.ones((128, 1678))), "probe l.npy --trials 10000", "2147483648"),
    (lambda: classifier(100_001), "eval w.pt --data data", "100000"),
    (lambda: images(269), f"{TRAIN} --method fsfp --trials 10000 --batch-size 269", "268435456"),
]
FLAGS = [
    ("sharpness run --samples 100001", "100000"),
    ("sharpness run --iterations 501", "500"),
    ("sharpness run --points 203", "201"),
    ("dynamics orbit --burn-in 10000001", "10000000"),
    ("dynamics orbit --steps 10000001", "10000000"),
    (f"{DIAGRAM} --rates 10001", "10000"),
    (f"{DIAGRAM} --rows 4001", "4000"),
    (f"{DIAGRAM} --starts 10001", "10000"),
    (f"{DIAGRAM} --steps 1000001", "1000000"),
    (f"{DIAGRAM} --rates 1000 --starts 1000 --steps 20001", "20000000000"),
    (f"{DIAGRAM} --rates 1001 --rows 4000", "4000000"),
    ("dynamics linear --examples 501", "500"),
    ("dynamics linear --inputs 1001", "1000"),
    ("dynamics linear --inputs 1000 --width 20", "20000"),
    ("dynamics linear --examples 500 --inputs 100 --width 100 --steps 200", "1000000000"),
    (f"{TRAIN} --width 1025", "1024"),
    (f"{TRAIN.replace('resnet8', 'resnet18')} --width 430", "500000000"),
    (f"{TRAIN} --epochs 100001", "100000"),
    (f"{TRAIN} --batch-size 65537", "65536"),
    (f"{TRAIN} --method fsfp --trials 10001", "10000"),
    ("bench --device cpu --width 2 --model resnet8 --batch-size 65537", "65536"),
    ("bench --device cpu --width 256 --model resnet50 --batch-size 65536", "this machine's"),
]
CASES = FILES + [(lambda: None, *it) for it in FLAGS]


@pytest.mark.parametrize(("make", "line", "limit"), CASES, ids=[f"{a}: {b}" for _, a, b in CASES])
def test_input_past_a_limit_is_refused_with_that_limit(flatlab, records, make, line, limit):
    make()
    done = subprocess.run([*CAPS, BINARY, *line.split()], capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert re.search(rf"(?<!\d){limit}(?!\d)", re.sub(r"(?<=\d),(?=\d)", "", done.stderr))
