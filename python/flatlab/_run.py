"""A run's folder, written from the user's own loop."""

import json
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Literal
from weakref import WeakValueDictionary

from typing_extensions import Self

from . import _core
from ._messages import note
from ._values import figure, flat_settings, whole

# The run that holds each folder in this process. A notebook's cell may be run again at any time.
_HOLDERS: WeakValueDictionary[Path, "Run"] = WeakValueDictionary()


class Run:
    """Logs one run into a folder that `compare`, `report` and `flatlab serve` read.

    What a call has returned from is on disk, whenever the process is killed. Opening the folder
    again takes the run up; one with another method, seed or settings is refused. The end of a
    `with` block finishes the run, and only finished runs count in statistics.

    Args:
        folder: It is created if need be, and may also hold your own files.
        method: The name under which the run is compared.
        seed: Pairs it with the runs of other methods. It seeds nothing itself.
        settings: Whatever else decides the outcome: a dict, a Namespace or a dataclass.
        overwrite: Discard the run that was logged in this folder, and begin again.
        rank: Only rank 0 writes. By default that of `torch.distributed`, else the variable `RANK`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        method: str,
        seed: int | None = None,
        settings: object = None,
        overwrite: bool = False,
        rank: int | None = None,
    ) -> None:
        if not isinstance(method, str):
            raise TypeError(f"`method` must be a name, not {method!r}")
        seed = None if seed is None else whole("seed", seed)
        identity = {"method": method, "seed": seed, "settings": flat_settings(settings)}
        self.folder = Path(folder).expanduser().resolve()
        self._identity = json.dumps(identity)
        self._writes = (_rank() if rank is None else whole("rank", rank)) == 0
        self._process, self._turn = os.getpid(), threading.RLock()
        self._logger: _core.Logger | None = None
        self._finished = False
        self._last: int | None = None
        if self._writes:
            self._open(bool(overwrite))
        elif not overwrite:
            self._finished, self._last = _core.progress_of(self.folder) or (False, None)

    @property
    def finished(self) -> bool:
        """Whether the run has finished, in this process or an earlier one."""
        return self._finished

    @property
    def next_epoch(self) -> int:
        """One more than the furthest epoch, or step, that is logged; 0 if none is."""
        return 0 if self._last is None else self._last + 1

    def log(self, figures: Mapping[str, object] | None = None, /, **named: object) -> None:
        """Adds figures to an `epoch=` or, in a run that has no epochs, to a `step=`.

        A figure is a number, or a tensor or an array of one; None is skipped. Other values for an
        epoch that is logged already, as after loading a checkpoint, set the later epochs aside.
        """
        if not isinstance(figures, Mapping | None):
            raise TypeError(f"give figures by name, as in log(epoch=0, loss=1.5), not {figures!r}")
        given = {**(figures or {}), **named}
        line = {str(key): figure(key, value) for key, value in given.items() if value is not None}
        at = line.get("epoch", line.get("step"))
        if at is None:
            raise TypeError("log() needs epoch= or step=")
        if self._writes:
            with self._writing() as logger:
                logger.log(json.dumps(line))
        else:
            self._last = max(self._last or 0, int(at))

    def add(
        self,
        found: Mapping[str, Any],
        *,
        split: Literal["train", "test"] | None = None,
        epoch: int | None = None,
    ) -> None:
        """Keeps a result of `sharpness` or `probe`. Those of the last epoch are compared.

        Args:
            split: Which examples it covers. A probe is taken to be of the test examples.
            epoch: The epoch, or step, after which it was measured. By default the furthest logged.
        """
        if not isinstance(found, Mapping):
            kind = type(found).__name__
            raise TypeError(f"add() takes a result of `sharpness` or `probe`, not {kind}")
        if split not in (None, "train", "test"):
            raise ValueError(f"`split` must be 'train' or 'test', not {split!r}")
        at = None if epoch is None else whole("epoch", epoch)
        result = json.dumps({**found, "predictions": getattr(found, "predictions", None)})
        if self._writes:
            with self._writing() as logger:
                logger.add(result, at, split)

    def finish(self) -> None:
        """Marks the run as finished, and lets the folder go. `add` still works afterwards."""
        self._end("finished")

    def close(self, error: BaseException | None = None) -> None:
        """Lets the folder go, without finishing the run. With an `error`, the run has failed."""
        if isinstance(error, Exception):
            self._end("failed", f"{type(error).__name__}: {error}"[:1000])
        elif self._logger:
            self._end(None)

    def __enter__(self) -> Self:
        if self._writes and not self._logger:
            self._open()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if os.getpid() != self._process:
            return
        if error is None:
            # Unless `close` was called, to leave the run for later.
            if self._logger or not self._writes:
                self.finish()
            return
        try:
            self.close(error)
        except (OSError, RuntimeError, ValueError) as cause:
            note(f"cannot record how the run ended: {cause}")

    def __repr__(self) -> str:
        state = "finished" if self.finished else "unfinished"
        return f"<flatlab.Run {self.folder}: {state}, next_epoch={self.next_epoch}>"

    def _open(self, overwrite: bool = False) -> _core.Logger:
        if (holder := _HOLDERS.get(self.folder)) and holder._process == self._process:
            # Its folder may have been deleted, to start afresh.
            with suppress(RuntimeError):
                holder.close()
        self._logger = _core.Logger(self.folder, self._identity, overwrite, note)
        _HOLDERS[self.folder] = self
        self._finished, self._last = self._logger.progress()
        return self._logger

    @contextmanager
    def _writing(self) -> Iterator[_core.Logger]:
        """A run that has let its folder go takes it again, for this one write."""
        if os.getpid() != self._process:
            raise RuntimeError("a Run is written by the process that opened it, not by a fork")
        with self._turn:
            holder, was_open = _HOLDERS.get(self.folder), self._logger is not None
            if not was_open and holder and holder._logger:
                raise RuntimeError(f"{self.folder} has since been opened by another Run")
            logger = self._logger or self._open()
            try:
                yield logger
                if self._logger:
                    self._finished, self._last = logger.progress()
            finally:
                if not was_open and self._logger:
                    self._logger = None
                    logger.close(None, None)

    def _end(self, status: str | None, error: str | None = None) -> None:
        if self._writes:
            with self._writing() as logger:
                self._logger = None
                logger.close(status, error and error.encode(errors="replace").decode())
        elif status == "finished" and not self.folder.exists():
            warnings.warn(
                f"nothing was written to {self.folder} here, as only rank 0 writes. "
                "If each process trains a run of its own, give Run rank=0.",
                stacklevel=3,
            )
        self._finished |= status == "finished"


def _rank() -> int:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    return int(os.environ.get("RANK") or 0) if "WORLD_SIZE" in os.environ else 0
