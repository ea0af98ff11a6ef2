"""Unpacking what travelled."""

from __future__ import annotations

import hashlib
import json
import tarfile
import zipfile
from pathlib import Path
from typing import Any

FORMAT = 1
PROGRAM = "flatlab-kit.pyz"
MANIFEST = "kit.json"
# Names within the program, and within the archive that the other parts make up.
BINARY, LIBRARIES, DATA = "flatlab", "libraries", "data"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def unpack_program(program: Path, work: Path) -> Any:
    """Returns the manifest."""
    with zipfile.ZipFile(program) as archive:
        archive.extractall(work)
    (work / BINARY).chmod(0o755)
    return json.loads((work / MANIFEST).read_text())


def unpack_data(parts: dict[str, str], folder: Path, work: Path) -> list[str]:
    """Joins the `parts` in `folder` into `work / DATA`, or returns what is wrong with them."""
    joined, faults = work / "data.tar.gz", []
    with joined.open("wb") as whole:
        for name, expected in parts.items():
            if not (folder / name).is_file():
                faults.append(f"{name} is missing")
            elif digest(content := (folder / name).read_bytes()) != expected:
                faults.append(f"{name} is damaged, or is another kit's")
            else:
                whole.write(content)
    if not faults:
        with tarfile.open(joined) as archive:
            # The checksums show it to be the packer's own, and early Pythons have no filters.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(work)
    joined.unlink()
    return faults
