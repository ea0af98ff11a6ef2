"""Getting Vulkan to list the card without changing the machine, or saying what it lacks."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .luggage import BINARY, LIBRARIES
from .process import Clock, run

LOADER = "libvulkan.so.1"
# Either of NVIDIA's two is a Vulkan driver. The second needs no X11.
NVIDIA = ["libGLX_nvidia.so", "libEGL_nvidia.so"]
CARDS = [*NVIDIA, "libvulkan_radeon.so", "libvulkan_intel.so"]
SOFTWARE = ["libvulkan_lvp.so"]
# Where Kubernetes, Colab, Apptainer and NixOS put a driver, often without telling the linker.
UNLISTED = [
    "/usr/local/nvidia/lib64",
    "/usr/local/nvidia/lib",
    "/usr/lib64-nvidia",
    "/.singularity.d/libs",
    "/run/opengl-driver/lib",
]
# Prints why each library that it is given does not load.
LOAD = """import ctypes, sys
for name in sys.argv[1:]:
    try: ctypes.CDLL(name)
    except OSError as error: print(name, error, sep="\\t")"""


def listed_libraries() -> dict[str, Path]:
    """The 64-bit ones that this machine's linker knows."""
    lines = run(["/sbin/ldconfig", "-p"], 10).stdout.splitlines()
    pairs = [line.strip().split(" => ") for line in lines if " => " in line]
    return {
        name.split()[0]: Path(path) for name, path in reversed(pairs) if "64" in name.split()[1]
    }


def nvidia_smi(fields: str, clock: Clock) -> list[list[str]]:
    """A row for each card."""
    query = run(["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"], clock.left(15))
    return [line.split(", ") for line in query.stdout.splitlines()] if query.status == 0 else []


def search_path(environment: dict[str, str], *more: Path) -> dict[str, str]:
    folders = [environment.get("LD_LIBRARY_PATH"), *map(str, more)]
    return {**environment, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


@dataclass
class Search:
    """The search for one device, and what it came across."""

    work: Path
    wanted: str
    clock: Clock
    environment: dict[str, str]
    # The device as `flatlab devices` lists it, once it does.
    found: Any = None
    # The devices that were listed in its place.
    others: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # By library: why it does not load, or else why it gave no device.
    failures: dict[str, str] = field(default_factory=dict)

    def find(self) -> str | None:
        """Sets `found` and `environment`, or returns what is missing."""
        if self.lists_it(self.environment):
            self.notes.append("Vulkan worked as the machine had it.")
            return None
        lent = self.with_carried_libraries()
        if lent != self.environment and self.lists_it(lent):
            return None
        if fault := self.load_faults([LOADER], lent).get(LOADER):
            return f"Vulkan's loader is missing, and the kit's does not load here: {fault}."
        for library, environment in self.drivers(lent):
            if fault := self.load_faults([str(library)], environment).get(str(library)):
                self.failures[str(library)] = f"does not load: {fault}"
            elif self.lists_it(self.with_manifests(library, environment), str(library)):
                self.notes.append(f"The kit wrote a manifest for the driver {library}.")
                return None
        return self.diagnosis()

    def lists_it(self, environment: dict[str, str], driver: str | None = None) -> bool:
        command = [str(self.work / BINARY), "devices", "--json"]
        outcome = run(command, self.clock.left(90), {**environment, "VK_LOADER_DEBUG": "error"})
        devices = {device["id"]: device for device in outcome.json.get("devices", [])}
        # Without an `auto`, there is a better card than any that is listed.
        if self.wanted in devices and (outcome.json["auto"] or self.wanted != "gpu:0"):
            self.found, self.environment = devices[self.wanted], environment
            return True
        self.others = sorted({*self.others, *devices})
        complaint = " ".join(dict.fromkeys(outcome.stderr.splitlines()[-4:]))
        if outcome.status != 0:
            end = "ran out of time" if outcome.ran_out else f"ended with status {outcome.status}"
            self.failures[driver or "The machine's own Vulkan"] = f"{end}. {complaint}"
        elif driver:
            self.failures[driver] = f"loads, but lists no {self.wanted}. {complaint}"
        return False

    def load_faults(self, libraries: list[str], environment: dict[str, str]) -> dict[str, str]:
        lines = run([sys.executable, "-c", LOAD, *libraries], self.clock.left(20), environment)
        pairs = (line.partition("\t") for line in lines.stdout.splitlines())
        return {library: fault for library, _, fault in pairs}

    def with_carried_libraries(self) -> dict[str, str]:
        """The machine's own come first, since its driver was built for them."""
        carried, lent = self.work / LIBRARIES, self.work / "lent"
        lacking = self.load_faults(sorted(os.listdir(carried)), self.environment)
        if not lacking:
            return self.environment
        lent.mkdir()
        for name in lacking:
            (lent / name).symlink_to(carried / name)
        self.notes.append(f"The kit lent what the machine lacks: {', '.join(lacking)}.")
        return search_path(self.environment, lent)

    def drivers(self, environment: dict[str, str]) -> Iterator[tuple[Path, dict[str, str]]]:
        """Each library that may drive the device, and what lets it find its siblings."""
        named = [Path(it) for it in environment.get("LD_LIBRARY_PATH", "").split(":") if it]
        known = [*named, *sorted({path.parent for path in listed_libraries().values()})]
        seen = set()
        for folder in [*known, *map(Path, UNLISTED)]:
            for stem in SOFTWARE if self.wanted == "software" else CARDS:
                for library in sorted(folder.glob(f"{stem}*")):
                    if library.resolve() not in seen:
                        seen.add(library.resolve())
                        more = [] if folder in known else [folder]
                        yield library.absolute(), search_path(environment, *more)

    def with_manifests(self, library: Path, environment: dict[str, str]) -> dict[str, str]:
        def manifest(name: str, **driver: str) -> str:
            path = self.work / name
            path.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
            return str(path)

        icd = manifest("vulkan.json", library_path=str(library), api_version="1.3.0")
        # Loaders before 1.3.207 know only the second name.
        environment = {**environment, "VK_DRIVER_FILES": icd, "VK_ICD_FILENAMES": icd}
        # Without a display, NVIDIA's driver reaches the card through EGL.
        egl = sorted(library.parent.glob(f"{NVIDIA[1]}*"))
        if egl and library.name.startswith(tuple(NVIDIA)):
            vendor = manifest("egl.json", library_path=str(egl[0]))
            environment["__EGL_VENDOR_LIBRARY_FILENAMES"] = vendor
        return environment

    def diagnosis(self) -> str:
        if self.clock.left() <= 0:
            return "The time ran out before Vulkan had listed the device."
        tried = "".join(f"\n- {name} {fault}".rstrip() for name, fault in self.failures.items())
        listed = f"flatlab lists {', '.join(self.others) or 'no device'}, and no {self.wanted}."
        return f"{self.what_is_missing()} {listed}" + (f"\n{tried}" if tried else "")

    def what_is_missing(self) -> str:
        if self.wanted == "software":
            return f"A rehearsal needs Mesa's lavapipe, {SOFTWARE[0]}, on LD_LIBRARY_PATH."
        cards = nvidia_smi("driver_version,mig.mode.current,name", self.clock)
        if not cards:
            return (
                "No NVIDIA card is visible: nvidia-smi is missing or lists none. AMD's and Intel's "
                "cards need /dev/dri and Mesa's Vulkan drivers (Debian: mesa-vulkan-drivers)."
            )
        version, mig, name, *_ = cards[0]
        if mig == "Enabled":
            return f"The {name} is divided into MIG instances, which Vulkan cannot use."
        if any(Path(library).name.startswith(tuple(NVIDIA)) for library in self.failures):
            return (
                f"The {name} has a Vulkan driver, which fails as below. Its libraries must be "
                f"complete, and of version {version} like the kernel's module."
            )
        return (
            f"The {name} has CUDA's half of driver {version}, but its Vulkan driver is missing: "
            f"there is no {NVIDIA[0]}.0 or {NVIDIA[1]}.0. It must be of that very version, so the "
            "kit cannot carry it. Start the container with NVIDIA_DRIVER_CAPABILITIES=all; or "
            f"unpack Ubuntu's libnvidia-gl-{version.split('.')[0]} of version {version} anywhere, "
            "and put its libraries on LD_LIBRARY_PATH."
        )
