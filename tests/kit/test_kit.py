"""The kit, packed from the binary that FLATLAB names, on a machine whose Vulkan has no driver."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

PACK = Path(__file__).parents[2] / "scripts/pack-kit"
LAVAPIPE = Path(sys.prefix, "lib/libvulkan_lvp.so")
without_a_card = pytest.mark.skipif(
    any(map(os.path.exists, ["/dev/dri", "/dev/nvidiactl"])), reason="the kit would find this GPU"
)


def records(count, seed):
    """In CIFAR-10's layout. A class is told by its brightness."""
    draws = random.Random(seed)
    return b"".join(
        bytes([index % 10, *(index % 10 * 22 + noise // 5 for noise in draws.randbytes(3072))])
        for index in range(count)
    )


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    with tarfile.open(folder / "images.tar.gz", "w:gz") as archive:
        for name, count in [("data_batch_1.bin", 480), ("test_batch.bin", 130)]:
            (folder / name).write_bytes(records(count, name))
            archive.add(folder / name, name)
    flags = ["--binary", os.environ["FLATLAB"], "--data", folder / "images.tar.gz"]
    subprocess.run(
        [sys.executable, PACK, *flags, "--part-mib=1", "--out", folder / "kit"], check=True
    )
    return folder / "kit"


class Machine:
    def __init__(self, folder, kit):
        self.folder, self.libraries = folder, f"{folder}/lib"
        for name in ["bin", "lib", "tmp"]:
            (folder / name).mkdir()
        for part in kit.iterdir():
            (folder / part.name).symlink_to(part)

    def has_card(self, mig):
        row = f"550.54.15, {mig}, Tesla T4"
        (self.folder / "bin/nvidia-smi").write_text(f"""#!/bin/sh
case $1 in *=uuid*) echo 'GPU-1, {row}' ;; *) echo '{row}' ;; esac""")
        (self.folder / "bin/nvidia-smi").chmod(0o755)

    def has_lavapipe_without_a_manifest(self):
        (self.folder / "lib" / LAVAPIPE.name).write_bytes(b"no library")
        (self.folder / "lib" / f"{LAVAPIPE.name}.1").symlink_to(LAVAPIPE)
        # Through a link it does not find its own LLVM.
        self.libraries += f":{LAVAPIPE.parent}"

    def start(self, flags):
        environment = {
            "PATH": f"{self.folder}/bin:/usr/bin:/bin",
            "LD_LIBRARY_PATH": self.libraries,
            "TMPDIR": f"{self.folder}/tmp",
            "VK_DRIVER_FILES": f"{self.folder}/none.json",
            "LP_NUM_THREADS": "1",
        }
        # -S leaves it nothing but Python's own library.
        command = [sys.executable, "-S", "flatlab-kit.pyz", "--report=report.md", *flags.split()]
        return subprocess.Popen(command, cwd=self.folder, env=environment)

    def run(self, flags, status):
        assert self.start(flags).wait(1500) == status, self.report()
        assert not any((self.folder / "tmp").iterdir())
        return self.report()

    def report(self):
        path = self.folder / "report.md"
        return path.read_text() if path.exists() else ""

    def states(self):
        return dict(
            re.findall(
                r"(?m)^\| (.+?) \| (ok|failed|not started|cut off|out of time) \|", self.report()
            )
        )


@pytest.fixture
def machine(tmp_path, packed):
    return Machine(tmp_path, packed)


def test_parts_keep_to_their_size(packed):
    sizes = {part.name: part.stat().st_size for part in packed.iterdir()}
    assert sizes.pop("flatlab-kit.pyz") < 60 << 20
    assert len(sizes) == 2 and max(sizes.values()) == 1 << 20


@without_a_card
@pytest.mark.parametrize(
    ("mig", "library", "expected"),
    [
        (None, None, "No NVIDIA card is visible"),
        ("[N/A]", None, r"driver 550\.54\.15, but its Vulkan driver is missing.*libnvidia-gl-550"),
        ("[N/A]", "libGLX_nvidia.so.550.54.15", r"libGLX_nvidia\S+ does not load: .*too short"),
        ("Enabled", None, "Tesla T4 is divided into MIG instances"),
    ],
)
def test_it_says_what_is_missing(machine, mig, library, expected):
    if mig:
        machine.has_card(mig)
    if library:
        (machine.folder / "lib" / library).write_bytes(b"cut")
    assert re.search(expected, machine.run("", status=2))


def test_it_leaves_an_earlier_report_alone(machine):
    (machine.folder / "report.md").write_text("mine")
    assert machine.run("", status=2) == "mine"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_cut_off_it_has_reported_the_driver_that_it_found_and_the_part_that_is_lost(machine, stop):
    machine.has_lavapipe_without_a_manifest()
    (machine.folder / "data.part2").unlink()
    kit = machine.start("--device software --only profile train --seconds 100")
    while "cut off" not in machine.states().values() and kit.poll() is None:
        time.sleep(0.1)
    kit.send_signal(stop)
    assert kit.wait(10) != 0
    assert list(machine.states().values()) == ["cut off", "not started", "not started"]
    for part in ["was cut off", "wrote a manifest", "llvmpipe", "data.part2 is missing"]:
        assert part in machine.report()


@pytest.mark.skipif("FLATLAB_REHEARSAL" not in os.environ, reason="`.ci/run kit` runs it")
def test_a_whole_rehearsal(machine):
    machine.has_lavapipe_without_a_manifest()
    report = machine.run("--device software --seconds 1400", status=0)
    assert list(machine.states().values()) == ["ok"] * 7
    for part in ["no time here is a GPU's", "beside PyTorch", "The check passed", "| GB/s |"]:
        assert part in report
    assert "Fashion" not in report
    *_, on_adapter, on_cpu = map(json.loads, re.findall(r"(?m)^    ([\[{].*)", report))
    for ours, theirs in zip(on_adapter, on_cpu, strict=True):
        assert ours["train_loss"] == pytest.approx(theirs["train_loss"], rel=0.005)
