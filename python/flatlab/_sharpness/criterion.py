"""A batch's loss, and how much that batch counts in the loss of all the data."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ..twin.fsfp import IGNORED

# From the model's outputs and the batch's targets to their mean loss.
Loss = Callable[[Any, Any], Tensor]

CROSS_ENTROPY = "cross-entropy"
OWN = "the model's own"
ADVICE = "Give the loss: loss=lambda outputs, targets: …"


class Predictions(NamedTuple):
    """A row of logits for each example or token, and its class or its classes' probabilities."""

    logits: Tensor
    targets: Tensor

    def labelled(self) -> "Predictions":
        if self.targets.is_floating_point():
            return self
        kept = self.targets != IGNORED
        return Predictions(self.logits[kept], self.targets[kept])


class Assessment(NamedTuple):
    """What the first pass finds of a batch."""

    loss: float
    # What its mean loss is multiplied by, and what it adds to the divisor of the total.
    weight: float
    divisor: float
    predictions: Predictions | None


class Criterion:
    """The user's loss; or else the one that the model returns; or else cross-entropy."""

    def __init__(self, loss: Loss | None) -> None:
        if isinstance(loss, type) or not (loss is None or callable(loss)):
            raise TypeError(f"loss must be a function of outputs and targets, not {loss!r}")
        self._loss = None if _is_cross_entropy(loss) else loss
        self.name = CROSS_ENTROPY if self._loss is None else _name_of(self._loss)
        self._class_axis: int | None = None

    def __call__(self, outputs: Any, targets: Any) -> Tensor:
        if self._loss is None:
            own = _field(outputs, "loss")
            return (
                cross_entropy(*self._rows(_logits(outputs), targets)) if own is None else own.mean()
            )
        # PyTorch's own losses take a tensor, where the user's get whatever the model returned.
        is_pytorchs = getattr(self._loss, "__module__", "").startswith("torch.")
        loss = self._loss(_logits(outputs) if is_pytorchs else outputs, targets)
        if not isinstance(loss, Tensor):
            raise TypeError(f"the loss must return a tensor, not {type(loss).__name__}")
        return loss.mean()

    def assess(self, outputs: Any, targets: Any, examples: int) -> Assessment:
        """Checks what `__call__` assumes."""
        if self._loss is not None:
            return self._assess_given(outputs, targets, examples)
        if (own := _field(outputs, "loss")) is not None:
            return self._assess_own(own.mean().item(), _field(outputs, "logits"), targets, examples)
        predictions = self._rows(_logits(outputs), targets).labelled()
        if fault := _fault(predictions):
            raise ValueError(f"{fault}, so cross-entropy does not apply. {ADVICE}")
        count = len(predictions.logits)
        return Assessment(cross_entropy(*predictions).item(), count, count, predictions)

    def _assess_given(self, outputs: Any, targets: Any, examples: int) -> Assessment:
        loss, count = self(outputs, targets).item(), float(examples)
        if isinstance(self._loss, nn.CrossEntropyLoss | nn.NLLLoss) and _is_whole(targets):
            kept, weights = targets[targets != self._loss.ignore_index], self._loss.weight
            is_weighted = weights is not None and self._loss.reduction == "mean"
            count = weights[kept].sum().item() if weights is not None and is_weighted else len(kept)
        is_sum = getattr(self._loss, "reduction", None) == "sum"
        logits = outputs if isinstance(outputs, Tensor) else _field(outputs, "logits")
        predictions = None
        if (
            logits is not None
            and _is_whole(targets)
            and logits.shape[:-1] == targets.shape == (examples,)
        ):
            predictions = Predictions(logits, targets.long()).labelled()
            predictions = None if _fault(predictions) else predictions
        return Assessment(loss, 1 if is_sum else count, count, predictions)

    def _assess_own(
        self, loss: float, logits: Tensor | None, targets: Any, examples: int
    ) -> Assessment:
        """Finds whether it is the cross-entropy of each label, or of each next token."""
        if logits is not None and _is_whole(targets) and logits.shape[:-1] == targets.shape:
            readings = [(logits, targets)]
            if targets.ndim == 2:
                readings.append((logits[:, :-1], targets[:, 1:]))
            for rows, labels in readings:
                found = Predictions(rows.flatten(0, -2), labels.flatten().long()).labelled()
                count = len(found.logits)
                if (
                    count == 0
                    or not _fault(found)
                    and _is_close(cross_entropy(*found).item(), loss)
                ):
                    return Assessment(loss, count, count, found)
        self.name = OWN
        return Assessment(loss, examples, examples, None)

    def _rows(self, logits: Tensor, targets: Any) -> Predictions:
        if not isinstance(targets, Tensor):
            raise TypeError(
                f"a batch's targets are {type(targets).__name__}, not a tensor. {ADVICE}"
            )
        if logits.ndim == 2 and targets.is_floating_point() and targets.shape == logits.shape:
            return Predictions(logits, targets)
        if targets.ndim == logits.ndim > 1:
            targets = targets.squeeze(1)
        axes = {
            axis % logits.ndim
            for axis in (1, -1)
            if logits.ndim > 1 and logits.movedim(axis, -1).shape[:-1] == targets.shape
        }
        if len(axes) == 1:
            self._class_axis = min(axes)
        if self._class_axis not in axes or targets.is_floating_point():
            cause = "either axis could be the classes" if len(axes) > 1 else "they are not classes"
            raise ValueError(
                f"outputs of shape {tuple(logits.shape)} meet {targets.dtype} targets of shape "
                f"{tuple(targets.shape)}, and {cause}. {ADVICE}"
            )
        assert self._class_axis is not None
        rows = logits.movedim(self._class_axis, -1).flatten(0, -2)
        return Predictions(rows, targets.flatten().long())


def _is_cross_entropy(loss: Loss | None) -> bool:
    return loss is cross_entropy or (
        type(loss) is nn.CrossEntropyLoss and _name_of(loss) == "CrossEntropyLoss"
    )


def _name_of(loss: Loss) -> str:
    """With any options that change its value, so that unlike figures never share a column."""
    name = str(getattr(loss, "__name__", type(loss).__name__))
    usual = {"reduction": "mean", "label_smoothing": 0, "ignore_index": IGNORED}
    options = [
        f"{key}={getattr(loss, key)}"
        for key in usual
        if getattr(loss, key, usual[key]) != usual[key]
    ]
    options += ["weighted"] * (getattr(loss, "weight", None) is not None)
    return f"{name}({', '.join(options)})" if options else name


def _field(outputs: Any, name: str) -> Tensor | None:
    value = outputs.get(name) if isinstance(outputs, Mapping) else getattr(outputs, name, None)
    return value if isinstance(value, Tensor) else None


def _logits(outputs: Any) -> Tensor:
    if isinstance(outputs, Tensor):
        return outputs
    for name in ("logits", "out"):
        if (logits := _field(outputs, name)) is not None:
            return logits
    raise TypeError(f"the model returns a {type(outputs).__name__} that names no logits. {ADVICE}")


def _is_whole(targets: Any) -> bool:
    return isinstance(targets, Tensor) and not targets.is_floating_point()


def _is_close(ours: float, theirs: float) -> bool:
    return abs(ours - theirs) <= 1e-5 * abs(theirs) + 1e-7


def _fault(predictions: Predictions) -> str | None:
    """Why these are no classifier's, if they are not."""
    logits, targets = predictions
    if (classes := logits.shape[1]) < 2:
        return "the model has one output for each example"
    if targets.is_floating_point():
        fits = (targets >= 0).all() and torch.all((targets.sum(1) - 1).abs() < 1e-2)
        return None if fits else "the targets are neither classes nor their probabilities"
    strays = targets[(targets < 0) | (targets >= classes)]
    return f"a label is {strays[0]}, but the model has {classes} classes" if len(strays) else None
