"""The last resort: a package that holds the model itself, pickled, for the Python engine."""

from __future__ import annotations

import importlib
import importlib.metadata
import io
import json
import pickle
import shutil
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import shipped
from .example import Spec
from .original import Draft, is_instance
from .reference import Call, Reference
from .shipped.arguments import Frame, Tensor
from .shipped.calls import load_torchscript

# The libraries that rebuild an argument, which the model's pickle need not mention.
_CONTAINER_MODULES = {
    "pandas": ["pandas"],
    "polars": ["pandas", "polars", "pyarrow"],
    "records": ["pandas"],
    "series": ["pandas"],
    "sparse": ["scipy"],
    "torch": ["torch"],
}
# NumPy keeps its pickles readable across releases, and the package carries what it needs of the others.
_NEVER_PINNED = {"numpy", "cloudpickle", "ferrule"}


def convert(call: Call, reference: Reference, folder: Path) -> Draft:
    """Writes a package in Neuropod's layout."""
    import cloudpickle

    example = reference.example
    installed = importlib.metadata.packages_distributions()
    pickled, modules, has_bytecode = _pickle(call, example.arguments, lambda name: name in installed)
    modules.update(
        name for argument in example.arguments for name in _CONTAINER_MODULES.get(argument.container, [])
    )
    libraries = {library for name in modules - _NEVER_PINNED for library in installed.get(name, [])}

    code = folder / "0/code/exported"
    shutil.copytree(Path(shipped.__file__).parent, code, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(importlib.import_module(cloudpickle.dumps.__module__).__file__ or "", code / "cloudpickle.py")
    (folder / "0/data").mkdir()
    (folder / "0/data" / shipped.PICKLE).write_bytes(pickled)
    (folder / "0/requirements.lock").write_text("".join(map(_pin, sorted(libraries))), encoding="utf-8")
    _write_json(
        folder / "0/config.json", {"entrypoint_package": code.name, "entrypoint": shipped.load.__name__}
    )
    config = {
        "name": "model",
        "platform": "python",
        "input_spec": _declare(example.inputs),
        "output_spec": _declare(reference.outputs),
    }
    if has_bytecode:
        config["platform_version_semver"] = f"{sys.version_info.major}.{sys.version_info.minor}.x"
    _write_json(folder / "config.json", config)
    return Draft(folder, example.options)


def _pickle(
    call: Call, arguments: list[Tensor | Frame], is_installed: Callable[[str], bool]
) -> tuple[bytes, set[str], bool]:
    """The pickle, the top-level modules that it names, and whether it holds bytecode.

    The code of the caller's own modules goes into the pickle, since the server will not have their files.
    """
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            kinds.add(type(value))
            is_named = isinstance(value, type | types.FunctionType | types.BuiltinFunctionType)
            name = value.__name__ if isinstance(value, types.ModuleType) else is_named and value.__module__
            if name and (top := name.partition(".")[0]) not in modules:
                modules.add(top)
                if is_own(top):
                    cloudpickle.register_pickle_by_value(sys.modules[top])
                    registered.append(sys.modules[top])
            if is_instance(value, "torch", "ScriptModule"):
                return load_torchscript, (_torchscript(value),)
            return super().reducer_override(value)

    def is_own(name: str) -> bool:
        is_library = name in sys.stdlib_module_names or name in _NEVER_PINNED or is_installed(name)
        return (
            name in sys.modules and not is_library and name not in cloudpickle.list_registry_pickle_by_value()
        )

    kinds: set[type] = set()
    modules: set[str] = set()
    registered: list[types.ModuleType] = []
    try:
        Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump((call, arguments))
    finally:
        for module in registered:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue(), modules, types.CodeType in kinds


def _torchscript(module: Any) -> bytes:
    import torch

    torch.jit.save(module, file := io.BytesIO())
    return file.getvalue()


def _pin(library: str) -> str:
    # A local version, such as PyTorch's "+cpu", names a build of the same release.
    return f"{library}=={importlib.metadata.version(library).partition('+')[0]}\n"


def _declare(specs: dict[str, Spec]) -> list[dict[str, Any]]:
    return [
        {"name": name, "dtype": "string" if spec.dtype == object else spec.dtype.name, "shape": spec.dims}
        for name, spec in specs.items()
    ]


def _write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2), encoding="utf-8")
