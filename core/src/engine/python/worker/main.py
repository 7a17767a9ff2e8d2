"""The worker's main thread: setting the interpreter up, and answering the requests of `model.rs`.

The modules that need NumPy or PyTorch are imported late, so that a missing library fails a request.
"""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import io
import json
import os
import re
import signal
import site
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import failures, native
from .failures import Refusal

if TYPE_CHECKING:
    from .package import PythonModel
    from .pytorch import TorchModel

# How often a cancelled run is signalled until it has ended. A signal before the run starts is lost.
CANCEL_INTERVAL = 0.002


class Worker:
    """Each request is a method."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.is_loading, self.is_in_model = folder, True, False

    def handle(self, request: bytes | None) -> None:
        try:
            if request is None:
                self.repeat_run()
            else:
                [(method, arguments)] = json.loads(request).items()
                if (answer := getattr(self, method)(**arguments)) is not None:
                    native.reply(json.dumps(answer).encode())
        except BaseException as error:
            native.fail(json.dumps(failures.describe(error, self.folder, self.is_loading)).encode())

    def start(self, platform: str, threads: int) -> dict[str, Any]:
        # PyTorch, NumPy and scikit-learn size their thread pools by these when they are imported.
        for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ[variable] = str(threads)
        import numpy as np

        self.platform, version = platform, "{}.{}.{}".format(*sys.version_info)
        facts = {"python": sys.executable, "python_version": version, "numpy_version": np.__version__}
        if platform != "python":
            import torch

            facts["torch_version"] = str(torch.__version__)
            version = ".".join(re.findall(r"\d+", torch.__version__)[:3])
        answer: dict[str, Any] = {"facts": facts, "platform_version": version}
        if (lock_file := self.folder / "0/requirements.lock").is_file():
            from .requirements import mismatch

            answer["mismatch"] = mismatch(lock_file)
        return answer

    def load_operators(self, path: str) -> None:
        # `torch.ops.load_library` does the same, but resolves links, which fails for a library in memory.
        try:
            ctypes.CDLL(path)
        except OSError as error:
            raise Refusal("Unsupported", str(error)) from None

    def load(self, **settings: Any) -> dict[str, Any]:
        self.model: PythonModel | TorchModel
        if self.platform == "python":
            from .package import PythonModel

            self.model = PythonModel(self.folder / "0", settings["device"], settings["declared_outputs"])
        else:
            from .torch_export import ExportedModel
            from .torchscript import TorchScriptModel

            kind = TorchScriptModel if self.platform == "torchscript" else ExportedModel
            self.model = kind(self.folder / "0/data", **settings)
        inputs, outputs = self.model.specs
        self.is_loading = False
        return {"inputs": inputs, "outputs": outputs}

    def run(self, inputs: list[list[Any]], outputs: list[tuple[str, str | None]]) -> None:
        self.readers = [(name, self.model.reader(name, *rest)) for name, *rest in inputs]
        self.outputs = outputs
        self.repeat_run()

    def repeat_run(self) -> None:
        model, inputs = self.model, {name: read() for name, read in self.readers}
        try:
            self.is_in_model = True
            results = model.call(inputs)
        finally:
            self.is_in_model = False
        for name, dtype in self.outputs:
            value = results.get(name)
            if value is None:
                given = ", ".join(f'"{key}"' for key, value in results.items() if value is not None)
                raise Refusal("Engine", f'the model gave no output "{name}"; it gave {given or "none"}')
            model.give(name, value, dtype)

    def interrupt(self, *_: object) -> None:
        """The handler of SIGINT. It ignores one that was meant for the host, or for an earlier run."""
        if self.is_in_model and native.is_cancelled():
            self.is_in_model = False
            raise KeyboardInterrupt


def signal_cancellations(main_thread: int) -> None:
    while True:
        native.await_cancellation()
        if hasattr(signal, "pthread_kill"):
            # A real signal also ends a sleep, or a wait for a lock or a socket.
            signal.pthread_kill(main_thread, signal.SIGINT)
        else:
            _thread.interrupt_main()
        time.sleep(CANCEL_INTERVAL)


def detach_standard_streams() -> None:
    """Standard error leads to the host's log. Standard input is the worker's connection to the host."""
    os.dup2(2, 1)
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.stdout, sys.stdin = sys.stderr, io.StringIO()
    with contextlib.suppress(OSError):
        os.set_inheritable(0, False)


def main(folder: Path) -> None:
    detach_standard_streams()
    sys.argv = [""]
    site.main()
    worker = Worker(folder)
    signal.signal(signal.SIGINT, worker.interrupt)
    # The worker outlives a SIGTERM to the host's whole service, but the model's own children must obey one.
    signal.signal(signal.SIGTERM, lambda *_: None)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    threading.Thread(target=signal_cancellations, args=[threading.get_ident()], daemon=True).start()
    native.serve(native.Handler(worker.handle))
