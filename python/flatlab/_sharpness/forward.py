"""How a batch is given to a model, unless the user says otherwise."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

# From the model and a batch to the model's outputs and the batch's targets.
Forward = Callable[[Any, Any], tuple[Any, Any]]

TARGET_KEYS = ("labels", "label", "targets", "target", "y")
INPUT_KEYS = ("image", "images", "img", "pixel_values", "input", "inputs", "input_ids", "x")
ADVICE = "Say how to run it: forward=lambda model, batch: (outputs, targets)"


def usual_forward(model: nn.Module, batch: Any) -> tuple[Any, Any]:
    """For a pair of inputs and targets, or a dict that holds both."""
    if isinstance(batch, Mapping):
        key = next((key for key in TARGET_KEYS if key in batch), None)
        return _call_with_dict(model, batch, key), batch[key] if key else None
    if not isinstance(batch, tuple | list) or len(batch) != 2:
        size = f" of {len(batch)}" if isinstance(batch, tuple | list) else ""
        raise TypeError(
            f"a batch is a {type(batch).__name__}{size}, and not (inputs, targets) or a dict. "
            f"A loader of one batch is [(inputs, targets)]. {ADVICE}"
        )
    inputs, targets = batch
    if isinstance(inputs, Mapping):
        return _call_with_dict(model, inputs, None), targets
    if isinstance(inputs, tuple | list) and _takes_several(model):
        return model(*inputs), targets
    return model(inputs), targets


def _takes_several(model: nn.Module) -> bool:
    parameters = inspect.signature(model.forward).parameters.values()
    return len(parameters) > 1 or any(it.kind == it.VAR_POSITIONAL for it in parameters)


def _call_with_dict(model: nn.Module, batch: Mapping[str, Any], target: str | None) -> Any:
    parameters = inspect.signature(model.forward).parameters
    takes_any = any(it.kind == it.VAR_KEYWORD for it in parameters.values())
    # Hugging Face's models take `labels`, and return their own loss.
    given = {key: value for key, value in batch.items() if key != target or key == "labels"}
    keywords = {key: value for key, value in given.items() if takes_any or key in parameters}
    first = next(iter(parameters.values()), None)
    is_unfilled = (
        first is not None
        and first.kind in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD)
        and first.default is first.empty
        and first.name not in keywords
    )
    if first is None or not is_unfilled:
        return model(**keywords)
    if first.name == "batch":
        return model(batch)
    keywords = {key: value for key, value in keywords.items() if key in parameters}
    rest = [key for key in given if key != target and key not in keywords]
    tensors = [key for key in rest if isinstance(batch[key], Tensor)]
    inputs = [key for key in tensors if key in INPUT_KEYS] or tensors
    if len(inputs) != 1:
        raise TypeError(f"cannot tell which of {list(batch)} is the model's {first.name}. {ADVICE}")
    return model(batch[inputs[0]], **keywords)
