"""A loader's batches, read once, so that every pass meets the same examples."""

import io
import pickle
import tempfile
from types import FunctionType
from typing import Any

import torch
from torch import Tensor

from .borrow import widened

# Beyond this, the batches lie in a temporary file.
BYTES_IN_MEMORY = 32 << 20


class Batches:
    """Each pass gets fresh copies on `device`, whatever containers their tensors are in."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._file = tempfile.SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        self._starts: list[int] = []
        # Classes and functions, which pickle could not name if they are local.
        self._code: dict[str, object] = {}

    def __len__(self) -> int:
        return len(self._starts)

    def append(self, batch: object) -> None:
        shell = io.BytesIO()
        pickler = _Pickler(shell, self._code)
        pickler.dump(batch)
        self._starts.append(self._file.seek(0, io.SEEK_END))
        try:
            pickle.dump((shell.getvalue(), pickler.tensors), self._file)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"cannot keep the batches in {tempfile.gettempdir()}: {error}. "
                "Measure on fewer with max_batches=, or set TMPDIR to a larger disk"
            ) from error

    def __getitem__(self, index: int) -> Any:
        self._file.seek(self._starts[index])
        shell, tensors = pickle.load(self._file)
        moved = [tensor.to(self._device, widened(tensor.dtype)) for tensor in tensors]
        return _Unpickler(shell, moved, self._code).load()

    def close(self) -> None:
        self._file.close()


class _Pickler(pickle.Pickler):
    """Writes a batch's containers, and sets its tensors aside."""

    def __init__(self, shell: io.BytesIO, code: dict[str, object]) -> None:
        super().__init__(shell)
        self._code = code
        self.tensors: list[Tensor] = []

    def persistent_id(self, part: object) -> int | str | None:
        if isinstance(part, type | FunctionType):
            self._code[str(id(part))] = part
            return str(id(part))
        if not isinstance(part, Tensor):
            return None
        # A slice would bring its whole data set along.
        self.tensors.append(part.detach().to("cpu", copy=True))
        return len(self.tensors) - 1


class _Unpickler(pickle.Unpickler):
    def __init__(self, shell: bytes, tensors: list[Tensor], code: dict[str, object]) -> None:
        super().__init__(io.BytesIO(shell))
        self._tensors, self._code = tensors, code

    def persistent_load(self, key: int | str) -> object:
        return self._code[key] if isinstance(key, str) else self._tensors[key]
