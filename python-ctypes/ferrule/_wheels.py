"""Native libraries that other installed wheels hold."""

import importlib
import importlib.util
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._options import items_of


def tensorflow() -> Path | None:
    """TensorFlow's C library, found without the seconds that importing TensorFlow takes."""
    try:
        spec = importlib.util.find_spec("tensorflow")
    except ValueError:
        # A stand-in without a spec is in sys.modules.
        return None
    folders = (spec and spec.submodule_search_locations) or ()
    return next((path for folder in folders for path in Path(folder).glob("libtensorflow_cc.so.2")), None)


def plugins() -> list[str]:
    """The libraries of the `onnxruntime_ep_*` packages, each of which holds a plugin provider."""
    names = {module.name for module in pkgutil.iter_modules() if module.name.startswith("onnxruntime_ep_")}
    return [importlib.import_module(name).get_library_path() for name in sorted(names)]


def with_plugins(options: Mapping[str, Any]) -> dict[str, Any]:
    return {**options, "plugins": [*items_of(options.get("plugins", [])), *plugins()]}


def may_need_plugins(options: Mapping[str, Any]) -> bool:
    """Plugins are slow to load, so that waits until a provider other than the CPU is asked for."""
    return any(str(name).strip().lower() != "cpu" for name in items_of(options.get("provider", [])))


def for_session(options: Mapping[str, Any]) -> Mapping[str, Any]:
    return with_plugins(options) if may_need_plugins(options) else options
