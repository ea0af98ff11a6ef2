"""Every command that the README, the manual or a `--help` prints is run, at a reduced size."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from product import BINARY

from flatlab.twin.resnet import resnet

ROOT = Path(__file__).parents[2]
NETWORK = {"--data": "data", "--width": "2", "--epochs": "4", "--batch-size": "50"}
LIMITS = {"--train-limit": "100", "--test-limit": "100"}
SMALLER = {
    "train": NETWORK | LIMITS,
    "study": NETWORK | LIMITS | {"--seeds": "0,1", "--samples": "2", "--model": "resnet8"},
    "sharpness": {"--train-limit": "10", "--samples": "2", "--points": "3", "--iterations": "10"},
    "rescale": {"--train-limit": "10", "--samples": "2"},
    "bench": {"--width": "2", "--batch-size": "4", "--steps": "1"},
}
STABILITY = {"--leave-one-out": "2", "--run-up": "1", "--seeds": "0", "--epochs": "4"}
# These need a GPU, a cluster, the network or a minute, or never end. Other suites run them.
ONLY_PARSED = re.compile(
    r"^flatlab (check|demo|data fetch|serve(?! --export))|--(slurm|pytorch|profile|count)"
)


def run(arguments, folder=None):
    options = {"capture_output": True, "text": True, "timeout": 300}
    # A mirror that is no URL keeps a mistake here off the network.
    done = subprocess.run(
        arguments, cwd=folder, env=os.environ | {"FLATLAB_MIRROR": "-"}, **options
    )
    assert done.returncode == 0, f"{shlex.join(map(str, arguments))}\n{done.stderr}"
    return done.stdout


def helps(*command):
    text = run([BINARY, *command, "--help"])
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    found = {command: text}
    for name in re.findall(r"^  (?!help)(\S+)", listed, re.MULTILINE):
        found |= helps(*command, name)
    return found


HELPS = helps()


def printed():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("findings/**/README.md")]
    blocks = [it for page in pages for it in page.read_text().split("```")[1::2]]
    # scripts/transcripts.py runs these, and a line of their output may start with the name.
    blocks = [it for it in blocks if not it.startswith("console\n")]
    blocks += [it.partition("\nExample")[2] for it in HELPS.values()]
    lines = re.findall(r"^ *(flatlab .*)", "\n".join(blocks), re.MULTILINE)
    return sorted({re.sub(r" +[#>|].*", "", part) for it in lines for part in it.split(" && ")})


def reduced(line):
    words = ["data" if it == "cifar100" else it for it in shlex.split(line)[1:]]
    flags = SMALLER.get(words[0], {})
    if words[0] == "study" and words[1].startswith("stability"):
        flags = flags | STABILITY
    for flag, value in flags.items():
        place = words.index(flag) if flag in words else len(words)
        words[place : place + 2] = [flag, value]
    return [BINARY, *words]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with every file that the examples name."""
    folder, rng = tmp_path_factory.mktemp("desk"), np.random.default_rng(0)
    (folder / "findings").symlink_to(ROOT / "findings")
    (folder / "data").mkdir()
    for split in ("train", "test"):
        records = rng.integers(256, size=(100, 3074), dtype=np.uint8)
        records[:, 1] = range(100)
        records.tofile(folder / f"data/{split}.bin")
    for line in ["study laptop --out study", "study stability-laptop --out stability"]:
        run(reduced(f"flatlab {line}"), folder)
    for name, original in {
        "again": "study",
        "my-images": "data",
        "my-study": "study",
        "runs": "study/runs",
        "runs/fsfp": "study/runs/fsfp-seed0",
        "run": "runs/fsfp",
        "small": "stability",
        "stability-study": "stability",
    }.items():
        shutil.copytree(folder / original, folder / name)
    shutil.copy(folder / "study/runs.csv", folder / "mine.csv")
    (folder / "CIFAR-100-C").mkdir()
    np.save(folder / "CIFAR-100-C/fog.npy", rng.integers(256, size=(500, 32, 32, 3), dtype="u1"))
    np.save(folder / "CIFAR-100-C/labels.npy", np.tile(range(100), 5))
    for name in ("weights", "trained", "initial"):
        torch.save(resnet("resnet8", 2, 100).state_dict(), folder / f"{name}.pt")
    logits, labels = rng.normal(size=(30, 4)), rng.integers(4, size=30)
    np.save(folder / "logits.npy", logits)
    np.savetxt(folder / "labels.csv", labels, "%d")
    for name in ("sgd", "fsfp"):
        np.savez(folder / f"{name}.npz", logits=logits, labels=labels)
    for name in ("logits", "points"):
        np.savetxt(folder / f"{name}.csv", logits, delimiter=",")
    for name in ("losses", "clean", "noisy"):
        options = {"delimiter": ",", "header": "run0,run1,run2", "comments": ""}
        np.savetxt(folder / f"{name}.csv", rng.random((300, 3)), **options)
    for name, line in [("diagram", "bifurcation"), ("stability", "stability losses.csv")]:
        text = run([BINARY, "dynamics", *line.split(), "--json"], folder)
        (folder / f"{name}.json").write_text(text)
    return folder


def test_every_help_has_an_example_of_its_own_command():
    assert ("dynamics", "orbit") in HELPS
    for command, text in HELPS.items():
        ending = re.split(r"\nExample|\nStart with", text, maxsplit=1)[1:]
        assert ending and " ".join(["flatlab", *command]) in ending[0], command


@pytest.mark.parametrize("line", printed())
def test_a_printed_command_works(line, desk, tmp_path):
    if ONLY_PARSED.search(line):
        run([BINARY, *shlex.split(line)[1:], "--help"])
        return
    folder = shutil.copytree(desk, tmp_path / "desk", symlinks=True)
    if out := re.search(r"--out (\S+)", line):
        shutil.rmtree(folder / out[1], ignore_errors=True)
    if out := re.search(r"--save-logits (\S+)", line):
        (folder / out[1]).unlink(missing_ok=True)
    assert run(reduced(line), folder).strip()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("flatlab stu", "study"), ("flatlab train --lam", "--lambda"), ("flatlab data i", "info")],
)
def test_bash_completes_public_commands_and_flags(typed, offered):
    *_, before, last = words = typed.split()
    script = f"""
        source <("$0" completions bash)
        COMP_WORDS=({typed}) COMP_CWORD={len(words) - 1}
        _flatlab flatlab {last} {before}
        echo "${{COMPREPLY[@]}}"
    """
    assert run(["bash", "-c", script, BINARY]).split() == [offered]
