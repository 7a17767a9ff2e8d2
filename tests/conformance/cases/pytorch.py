"""The Python engine, against PyTorch's own results and NumPy's."""

from collections.abc import Iterator

from tests import target
from tests.conformance import Case, Failure, Files, Spec
from tests.packages.support import spec
from tests.pytorch import support
from tests.pytorch.support import WITH_NUMPY, WITH_TORCH, X, python_package, scaler


def cases(files: Files) -> Iterator[Case]:
    inputs = [spec("words", ["n"], "string"), spec("x", ["n", 4])]
    outputs = [spec("doubled", ["n", 4]), spec("greetings", ["n"], "string")]
    folder = support.torchscript_package(files.scratch / "mixed", "mixed", inputs, outputs)
    specs = {"greetings": Spec("string[n]")}
    yield Case(
        "TorchScript", folder, *support.recorded("mixed"), options=WITH_TORCH, specs=specs, isolate=False
    )

    folder = scaler(files.scratch / "scaler")
    yield Case("a Python package", folder, {"x": X}, {"y": X * 2}, options=WITH_NUMPY)
    yield Case("without trust", folder, {"x": X}, Failure("UNSUPPORTED", "trust_package"))
    folder = python_package(files.scratch / "raises", "def run(x): return x[7]")
    source = r"0\code\model.py" if target.SYSTEM == "windows" else "0/code/model.py"
    failure = Failure("ENGINE", "IndexError", f'File "{source}", line 4, in run')
    yield Case("an exception", folder, {"x": X}, failure, options=WITH_NUMPY, isolate=False)
    folder = python_package(files.scratch / "endless", "def run(x): time.sleep(1000)")
    yield Case(
        "a deadline", folder, {"x": X}, Failure("DEADLINE"), options=WITH_NUMPY, timeout=0.05, isolate=False
    )
