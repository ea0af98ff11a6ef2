"""A Lightning callback that logs a `flatlab.Run`."""

import os
import time
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ._run import Run

__all__ = ["RunCallback"]

if TYPE_CHECKING:
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    # Lightning comes as two packages, and each takes only callbacks of its own class.
    _NAMES = [("lightning", "lightning.pytorch"), ("pytorch_lightning", "pytorch_lightning")]
    _BASES = [import_module(module).Callback for package, module in _NAMES if find_spec(package)]
    if not _BASES:
        raise ModuleNotFoundError("flatlab.lightning needs Lightning: pip install lightning")
    Callback = type("Callback", tuple(_BASES), {})


class RunCallback(Callback):
    """Logs what the module gives `self.log`, and the seconds of training, after each epoch.

    It takes `flatlab.Run`'s arguments. The end of `fit` finishes the run, and the figures of a
    later `test` join its last epoch.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        method: str,
        seed: int | None = None,
        settings: object = None,
        overwrite: bool = False,
    ) -> None:
        self._open = partial(Run, folder, method=method, seed=seed, settings=settings)
        self._overwrite = overwrite
        self._rank: int | None = None
        self._run: Run | None = None
        self._logged: dict[str, object] = {}
        self._started, self._seconds = 0.0, 0.0
        self._is_whole_epoch = False

    @property
    def run(self) -> Run:
        """The run, to which you may `add` measures during `fit` or after it."""
        if self._run is None:
            self._run = self._open(rank=self._rank)
        return self._run

    def __getstate__(self) -> Mapping[str, Any]:
        """A spawned process opens the run for itself."""
        if self._run:
            self._run.close()
        return {**vars(self), "_run": None, "_logged": {}}

    def on_train_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        if not getattr(trainer, "fast_dev_run", False):
            self._rank = trainer.global_rank
            self._run = self._open(overwrite=self._overwrite, rank=self._rank)
            self._overwrite = False

    def on_train_batch_start(
        self, trainer: "Trainer", pl_module: "LightningModule", batch: Any, batch_idx: int
    ) -> None:
        if batch_idx == 0:
            self._started, self._is_whole_epoch = time.perf_counter(), True

    def on_validation_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self._seconds = time.perf_counter() - self._started

    def on_validation_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self._started = time.perf_counter() - self._seconds
        # A checkpoint may be saved next, and the epoch is not to be lost if the process then dies.
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._log(trainer, trainer.current_epoch)

    def on_train_epoch_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        seconds = time.perf_counter() - self._started if self._is_whole_epoch else None
        self._is_whole_epoch = False
        self._log(trainer, trainer.current_epoch, seconds)

    def on_train_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        if self._run:
            self._run.finish()

    def on_test_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self._rank = trainer.global_rank
        self._log(trainer)

    def on_exception(
        self, trainer: "Trainer", pl_module: "LightningModule", exception: BaseException
    ) -> None:
        if self._run:
            self._run.close(exception)

    def _log(
        self, trainer: "Trainer", epoch: int | None = None, seconds: float | None = None
    ) -> None:
        if getattr(trainer, "fast_dev_run", False):
            return
        metrics = dict(trainer.callback_metrics)
        # Lightning keeps a figure until it is logged again, and offers `loss` as `loss_step` and
        # `loss_epoch` too.
        figures: dict[str, object] = {
            name: value
            for name, value in metrics.items()
            if value is not self._logged.get(name)
            and not (name.endswith(("_step", "_epoch")) and name.rpartition("_")[0] in metrics)
        }
        self._logged = dict(metrics)
        if epoch is None:
            self.run.log(figures, epoch=max(self.run.next_epoch - 1, 0))
        else:
            self.run.log({"seconds": seconds} | figures, epoch=epoch)
