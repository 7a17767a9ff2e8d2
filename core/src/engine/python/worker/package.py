"""A package of the platform `python`: a function that takes arrays by name, and returns a dict of them."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import json
import sys
from pathlib import Path
from typing import Any, Callable, Mapping

import numpy as np

from .failures import Refusal
from .values import Reader, array_at, found, give_array, give_other, name_outputs, strings_at

# The package's code folder is imported under this name.
CODE_PACKAGE = "ferrule_model"


class PythonModel:
    def __init__(self, root: Path, device: str | None, declared_outputs: list[str]) -> None:
        self.declared_outputs, self.specs = declared_outputs, (found(), found())
        load = find_entrypoint(root)
        takes_device = device is not None and "device" in inspect.signature(load).parameters
        if device is not None and device != "cpu" and not takes_device:
            from .pytorch import set_default_device

            set_default_device(device)
        data = root / "data"
        data.mkdir(exist_ok=True)
        self.function = load(str(data), device=device) if takes_device else load(str(data))
        if not callable(self.function):
            kind = type(self.function).__name__
            raise Refusal("BadModel", f"the entrypoint must return a function, but returned a {kind}")

    def reader(self, name: str, dtype: str, shape: list[int], data: Any) -> Reader:
        if dtype != "string":
            return array_at(data, dtype, shape).copy
        strings = strings_at(*data)
        # NumPy's own strings would lose the NULs at their ends.
        kind = object if any(string.endswith("\0") for string in strings) else str
        return lambda: np.array(strings, kind).reshape(shape)

    def call(self, inputs: dict[str, Any]) -> Mapping[str, Any]:
        return name_outputs(self.function(**inputs), self.declared_outputs)

    def give(self, name: str, value: Any, dtype: str | None) -> None:
        if type(value) is np.ndarray:
            give_array(name, value)
        elif isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
            from .pytorch import give_tensor

            give_tensor(value)
        else:
            give_other(name, value, dtype)


def import_folder(code: Path) -> None:
    """Imports a folder as the package `CODE_PACKAGE`."""
    code.mkdir(exist_ok=True)
    (code / "__init__.py").touch()
    spec = importlib.util.spec_from_file_location(CODE_PACKAGE, code / "__init__.py")
    assert spec and spec.loader
    package = sys.modules[CODE_PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


def find_entrypoint(root: Path) -> Callable[..., Any]:
    config = json.loads((root / "config.json").read_bytes())
    module_name, function_name = config.get("entrypoint_package"), config.get("entrypoint")
    if not isinstance(module_name, str) or not isinstance(function_name, str):
        raise Refusal("BadModel", '0/config.json must name an "entrypoint_package" and an "entrypoint"')
    # The code may import its modules relatively, as in Neuropod, or by their plain names, as pickles do.
    sys.path[:0] = [str(root / "ops"), str(root / "code")]
    import_folder(root / "code")
    full_name = f"{CODE_PACKAGE}.{module_name}"
    try:
        module = importlib.import_module(full_name)
    except ModuleNotFoundError as error:
        if f"{full_name}.".startswith(f"{error.name}."):
            raise Refusal(
                "BadModel", f'0/code has no module "{module_name}", which 0/config.json names'
            ) from None
        raise
    function: Callable[..., Any] | None = getattr(module, function_name, None)
    if not callable(function):
        raise Refusal(
            "BadModel", f'"{module_name}" has no function "{function_name}", which 0/config.json names'
        )
    return function
