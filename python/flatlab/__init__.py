"""Flat minima and stable predictions, for any PyTorch model: measure, train, log and compare."""

from ._result import Result

__all__ = ["Result"]
