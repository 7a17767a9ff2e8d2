"""Finds the native libraries that other installed wheels hold."""

import importlib.machinery
import importlib.util
import os
import pkgutil
import site
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ._library import import_lock
from ._options import items_of
from ._system import TENSORFLOW


def _search_path() -> list[str]:
    """`sys.path` without the working directory, which Python often puts there and anyone may have filled."""
    # A package folder counts even when the program runs in it.
    package_folders = {str(Path(__file__).parents[1]), site.getusersitepackages(), *site.getsitepackages()}

    def is_trusted(folder: object) -> bool:
        if not isinstance(folder, str) or not os.path.isabs(folder):
            return False
        try:
            return folder in package_folders or not os.path.samefile(folder, os.curdir)
        except OSError:
            return os.path.exists(folder)

    return list(filter(is_trusted, sys.path))


def tensorflow() -> Path | None:
    """TensorFlow's C library, found without the seconds that importing TensorFlow takes."""
    paths = (os.path.join(folder, "tensorflow", TENSORFLOW) for folder in _search_path())
    return next((Path(path) for path in paths if os.path.isfile(path)), None)


def plugins() -> list[str]:
    """The libraries of the `onnxruntime_ep_*` packages, each of which holds a plugin provider."""
    with import_lock:
        folders = _search_path()
        names = {found.name for found in pkgutil.iter_modules(folders)}
        chosen = sorted(name for name in names if name.startswith("onnxruntime_ep_"))
        return [_import_from(folders, name).get_library_path() for name in chosen]


def _import_from(folders: list[str], name: str) -> ModuleType:
    """Unlike `import`, this ignores a module of the same name in the working directory."""
    if name not in sys.modules:
        spec = importlib.machinery.PathFinder.find_spec(name, folders)
        if spec is None or spec.loader is None:
            raise ImportError(f"cannot import the plugin package {name}")
        module = importlib.util.module_from_spec(spec)
        try:
            sys.modules[name] = module
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def with_plugins(options: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the wheels' plugins to the `plugins` option."""
    paths = [*items_of(options.get("plugins", [])), *plugins()]
    return {**options, "plugins": list(dict.fromkeys(paths))}


def without_plugins(options: dict[str, Any]) -> dict[str, Any]:
    """Undoes `with_plugins`. Those paths hold on this machine only, and each session finds them by itself."""
    found = plugins() if "plugins" in options else []
    others = [path for path in options.get("plugins", []) if path not in found]
    return {key: value for key, value in options.items() if key != "plugins"} | (
        {"plugins": others} if others else {}
    )


def may_need_plugins(options: Mapping[str, Any]) -> bool:
    """Plugins are slow to load, so they are loaded only when a provider other than the CPU is asked for."""
    return any(str(name).strip().lower() != "cpu" for name in items_of(options.get("provider", [])))
