"""The operator cases of ONNX's own test suite."""

import hashlib
import pickle
import shutil
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.conformance import Case, Failure, Files, oracle
from tests.conformance.case import ROOT
from tests.conformance.compare import difference
from tests.conformance.values import dtype_name

# A Python under Wine writes other paths into the cases, so it needs a folder of its own.
CACHE = ROOT / "build" / f"operator-cases-{sys.platform}"

# What ONNX Runtime's Python package makes of a case, as docs/conformance.md words it.
REPRODUCED = "reproduces ONNX's outputs"
UNSUPPORTED_DTYPES = "loads the model but cannot pass or return its dtypes"
DIFFERS = "gives other outputs than ONNX"
FAILS = "fails while running"
DOES_NOT_LOAD = "cannot load the model"


def cases(files: Files) -> Iterator[Case]:
    """All of them, of which the first with each kind and dtype of value also runs isolated."""
    seen: set[str] = set()
    for _, case in grouped():
        outputs = case.expected.values() if isinstance(case.expected, dict) else ()
        kinds = {f"in {kind(v)}" for v in case.inputs.values()} | {f"out {kind(v)}" for v in outputs}
        yield replace(case, isolate=not kinds <= seen)
        seen |= kinds


def kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{dtype_name(value)} scalar={not value.ndim} empty={not value.size}"
    return f"sequence of {[kind(item) for item in value[:1]]}" if isinstance(value, list) else "absent"


def grouped() -> list[tuple[str, Case]]:
    """Every case with its group. Collecting and trying them is slow, so they are kept under build/."""
    helpers = ("case.py", "compare.py", "oracle.py", "values.py")
    sources = [Path(__file__), *(Path(oracle.__file__).with_name(name) for name in helpers)]
    recipe = [str(CACHE), version("onnx"), version("onnxruntime"), *(p.read_text() for p in sources)]
    index = CACHE / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()}.pickle"
    if not index.exists():
        from onnx.backend.test.case.node import collect_testcases

        shutil.rmtree(CACHE, ignore_errors=True)
        CACHE.mkdir(parents=True)
        with warnings.catch_warnings():
            # The cases overflow and divide by zero on purpose.
            warnings.simplefilter("ignore")
            everything = [classify(test) for test in collect_testcases(None)]
        (CACHE / "partial").write_bytes(pickle.dumps(everything))
        (CACHE / "partial").rename(index)
    return pickle.loads(index.read_bytes())


def classify(test: Any) -> tuple[str, Case]:
    path = CACHE / f"{test.name}.onnx"
    onnx.save(test.model, path)
    try:
        session = oracle.load(with_c_locale(test.model, path))
    except Exception:
        return DOES_NOT_LOAD, Case(test.name, path, {}, Failure("BAD_MODEL|UNSUPPORTED"))

    [(given, wanted)] = test.data_sets
    inputs = {port.name: plain(v) for port, v in zip(test.model.graph.input, given, strict=True)}
    expected = {port.name: plain(v) for port, v in zip(test.model.graph.output, wanted, strict=True)}
    case = Case(test.name, path, inputs, expected, options={"threads": 1}, rtol=test.rtol, atol=test.atol)
    # NumPy marks the dtypes that ml_dtypes adds with a 2.
    has_unsupported_dtypes = any(
        isinstance(v, np.ndarray) and v.dtype.isbuiltin == 2 for v in [*inputs.values(), *expected.values()]
    )
    try:
        outputs = (oracle.run_on_memory if has_unsupported_dtypes else oracle.run)(session, inputs)
    except Exception as error:
        if "Non-zero status code returned while running" not in str(error):
            raise
        return FAILS, replace(case, expected=Failure("ENGINE"))
    if difference(outputs, expected, test.rtol, test.atol):
        return DIFFERS, replace(case, expected=outputs)
    return UNSUPPORTED_DTYPES if has_unsupported_dtypes else REPRODUCED, case


def with_c_locale(model: onnx.ModelProto, path: Path) -> Path:
    """The file for the oracle. Unlike Ferrule, it needs the en_US locale unless a node names another."""
    if not any(node.op_type == "StringNormalizer" for node in model.graph.node):
        return path
    edited = onnx.load(path)
    for node in edited.graph.node:
        if node.op_type == "StringNormalizer":
            node.attribute.append(onnx.helper.make_attribute("locale", "C"))
    onnx.save(edited, copy := path.with_suffix(".c-locale.onnx"))
    return copy


def plain(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if value is None else np.asarray(value)
