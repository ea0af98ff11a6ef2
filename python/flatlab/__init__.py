"""Flat minima and stable predictions, for any PyTorch model: measure, train, log and compare."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Comparison",
    "Result",
    "Run",
    "SAM",
    "compare",
    "fsfp_loss",
    "probe",
    "report",
    "sharpness",
]

if TYPE_CHECKING:
    from ._compare import Comparison, compare, report
    from ._probe import probe
    from ._result import Result
    from ._run import Run
    from ._sharpness import sharpness
    from .twin.fsfp import fsfp_loss
    from .twin.sam import SAM

    __version__: str
else:
    # A name's module is imported when the name is first used, so `compare` never waits for PyTorch.
    _MODULES = {
        "Comparison": "._compare",
        "Result": "._result",
        "Run": "._run",
        "compare": "._compare",
        "probe": "._probe",
        "report": "._compare",
        "sharpness": "._sharpness",
        "SAM": ".twin.sam",
        "fsfp_loss": ".twin.fsfp",
    }

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("._core", __name__).VERSION
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
