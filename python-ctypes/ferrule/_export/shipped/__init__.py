"""The code of a package that `ferrule.export` writes for the Python engine.

This folder is copied into the package, and runs where Ferrule is not installed. So it imports only NumPy, and
the libraries that the model itself needs.
"""

from __future__ import annotations

import dataclasses
import importlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .calls import Arrays

PICKLE = "model.pkl"
_ORIGIN = "ferrule._export.shipped"


class _Unpickler(pickle.Unpickler):
    """Finds Ferrule's classes and cloudpickle's functions in the copies that the package holds."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(_ORIGIN):
            return getattr(importlib.import_module(module.removeprefix(_ORIGIN), __name__), name)
        if module.partition(".")[0] == "cloudpickle":
            return getattr(importlib.import_module(".cloudpickle", __name__), name)
        return super().find_class(module, name)


def _move(part: Any, device: str) -> None:
    """Moves the PyTorch module that a call holds, perhaps inside another call."""
    if hasattr(part, "named_parameters"):
        part.to(device)
    elif dataclasses.is_dataclass(part):
        for field in vars(part).values():
            _move(field, device)


def load(data_folder: str, device: str | None = None) -> Callable[..., Arrays]:
    """The package's entry point. `device` is the session's option."""
    with Path(data_folder, PICKLE).open("rb") as file:
        call, arguments = _Unpickler(file).load()
    if device is not None:
        import torch

        torch.set_default_device(device)
        _move(call, device)

    def run(**inputs: Any) -> Arrays:
        outputs: Arrays = call({argument.name: argument.restore(inputs) for argument in arguments})
        return outputs

    return run
