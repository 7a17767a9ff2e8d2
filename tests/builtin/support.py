"""Runs a model on the built-in engine with each set of kernels, and compares it with ONNX Runtime."""

import functools
import os
from unittest import mock

import ferrule
import numpy as np
import onnxruntime

from tests.models._build import parse

# One row, rows one at a time, a partial vector, a block for a scan, and more than one block.
ROW_COUNTS = (1, 7, 19, 130, 300)


def open_with(kernels, model, **options):
    with mock.patch.dict(os.environ, FERRULE_KERNELS=kernels):
        return ferrule.Session(model, **{"engine": "builtin", "threads": 1, **options})


@functools.cache
def kernel_names():
    """The sets of kernels that this CPU has."""
    model = parse("(float[N,1] x) => (float[N,1] y) { y = Relu(x) }").SerializeToString()
    names = []
    for name in ("avx512", "avx2", "neon", "portable"):
        try:
            open_with(name, model).close()
            names.append(name)
        except ferrule.ArgumentError:
            assert name != "portable"
    return names


def oracle(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def assert_same(found, expected, tolerance=2e-5, note=""):
    """Floats agree within the tolerance, relative or absolute. A tolerance of zero asks for the same bits."""
    if isinstance(expected, list):
        assert [list(row) for row in found] == [list(row) for row in expected], note
        found, expected = (np.array([list(row.values()) for row in rows]) for rows in (found, expected))
    found = np.asarray(found)
    assert found.shape == expected.shape, note
    if expected.dtype.kind == "O":
        assert found.tolist() == expected.tolist(), note
        return
    assert found.dtype == expected.dtype, note
    tolerance = tolerance if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=note)


def check(model, inputs, tolerance=2e-5, counts=ROW_COUNTS, **options):
    """Compares the two on the first rows of `inputs`, which are repeated as needed."""
    model = model.SerializeToString()
    peer = oracle(model)
    sessions = {name: open_with(name, model, **options) for name in kernel_names()}
    for count in counts:
        rows = {name: np.resize(value, (count, *value.shape[1:])) for name, value in inputs.items()}
        expected = peer.run(None, rows)
        for name, session in sessions.items():
            for (output, found), wanted in zip(session.run(rows).items(), expected, strict=True):
                assert_same(found, wanted, tolerance, f"{output}, {count} rows, {name} kernels")
