"""Users' tensors, arrays and settings, as the compiled module takes them."""

import dataclasses
import io
import math
import numbers
import operator
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_DEPTH = 20


def is_tensor(value: object) -> bool:
    """Nobody has a tensor without having imported PyTorch."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def array(name: str, value: Any) -> NDArray[Any]:
    """A tensor on any device, or whatever NumPy takes, with no value rounded."""
    try:
        if is_tensor(value):
            value = value.detach().cpu()
            # NumPy has neither bfloat16 nor the floats of 8 bits.
            is_narrow = value.is_floating_point() and value.element_size() < 4
            value = (value.float() if is_narrow else value).numpy(force=True)
        values = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as cause:
        raise TypeError(f"`{name}` is not an array of numbers: {cause}") from None
    if values.dtype.kind not in "biuf":
        what = type(value).__name__ + (f" of {values.dtype}" if values.ndim else "")
        raise TypeError(f"`{name}` must hold real numbers, but its type is {what}")
    return values


def npy(values: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def whole(name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"`{name}` must be a whole number, not {value!r}") from None
    if not 0 <= number < 2**64:
        raise ValueError(f"`{name}` must be from 0 to 2**64 - 1, not {number}")
    return number


def figure(name: str, value: object) -> float | None:
    """One number. It is None, as in JSON, if it is not finite."""
    values = array(name, value)
    if values.size != 1:
        raise ValueError(f"`{name}` must be one number, but has shape {values.shape}")
    number = float(values.item())
    return number if math.isfinite(number) else None


def flat_settings(settings: object) -> dict[str, object]:
    """A dict, a Namespace or a dataclass as JSON, with `outer.inner` for what is nested."""
    if settings is not None and _fields(settings) is None:
        kind = type(settings).__name__
        raise TypeError(f"`settings` must be a dict, a Namespace or a dataclass, not {kind}")
    flat: dict[str, object] = {}
    for key, value in _leaves((), settings or {}):
        if flat.setdefault(key, value) != value:
            raise ValueError(f"the setting `{key}` is given twice")
    return flat


def _fields(value: object) -> Mapping[Any, object] | None:
    if isinstance(value, Namespace | SimpleNamespace):
        return vars(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else None


def _leaves(path: tuple[str, ...], value: Any) -> Iterator[tuple[str, object]]:
    key = ".".join(path)
    if len(path) > MAX_DEPTH:
        raise ValueError(f"the setting `{path[0]}` is nested more than {MAX_DEPTH} deep")
    if is_tensor(value) or isinstance(value, np.ndarray):
        values = array(key, value)
        value = list(values) if values.ndim else values[()]
    if isinstance(value, Set):
        value = sorted(value, key=repr)
    fields = _fields(value)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        if all(isinstance(item, numbers.Real) for item in value):
            yield key, [_plain(key, item) for item in value]
            return
        fields = dict(enumerate(value))
    if fields is None:
        yield key, _plain(key, value)
    for name, inner in (fields or {}).items():
        yield from _leaves((*path, str(name)), inner)


def _plain(key: str, value: Any) -> object:
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, np.generic):
        # By its own digits, so that float32's 0.1 stays 0.1.
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    text = getattr(value, "__qualname__", None) or str(value)
    if " at 0x" in text or "<lambda>" in text:
        raise TypeError(
            f"the setting `{key}` is {text}, which would not tell one run from another. "
            "Give it as a number or a name, or leave it out."
        )
    return text
