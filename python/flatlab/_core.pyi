"""The compiled module, from python/src. It speaks JSON; an array is an .npy file's bytes."""

from collections.abc import Callable
from os import PathLike
from typing import final

from typing_extensions import Self

__all__ = [
    "VERSION",
    "Logger",
    "compare",
    "measure_settings",
    "normals",
    "probe",
    "progress_of",
    "report",
    "sharpness_charts",
    "viewer",
]

VERSION: str

def compare(sources: object) -> dict[str, str]: ...
def report(
    sources: object, out: str | PathLike[str], template: str, note: Callable[[str], object]
) -> dict[str, str]: ...
def viewer() -> bytes: ...
def probe(
    logits: bytes,
    labels: bytes | None,
    sigma: bytes | None,
    options: object,
    advance: Callable[[int], object],
) -> tuple[str, str, str, str]: ...
def measure_settings(given: str) -> str: ...
def normals(seed: int, purpose: str, step: int, start: int, stop: int) -> bytearray: ...
def sharpness_charts(result: str) -> str: ...
def progress_of(folder: str | PathLike[str]) -> tuple[bool, int | None] | None: ...

@final
class Logger:
    def __new__(
        cls,
        folder: str | PathLike[str],
        identity: str,
        overwrite: bool,
        note: Callable[[str], object],
    ) -> Self: ...
    def progress(self) -> tuple[bool, int | None]: ...
    def log(self, line: str) -> None: ...
    def add(self, result: str, at: int | None, split: str | None) -> None: ...
    def close(self, status: str | None, error: str | None) -> None: ...
