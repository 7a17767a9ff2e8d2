"""ONNX Runtime's own Python package, as a source of expected outputs."""

import ctypes
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from tests.models import DTYPES

from .values import pack, unpack


def load(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def run(model: Path | onnxruntime.InferenceSession, inputs: Mapping[str, Any]) -> dict[str, Any]:
    session = load(model) if isinstance(model, Path) else model
    return dict(zip([spec.name for spec in session.get_outputs()], session.run(None, inputs), strict=True))


def run_on_memory(session: onnxruntime.InferenceSession, inputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Like `run`, for the dtypes that the package cannot convert: it reads and writes the tensors' memory."""
    values = {}
    for name, array in inputs.items():
        code, data = DTYPES.index(array.dtype.name) + 1, pack(array)
        values[name] = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(array.shape), code)
        ctypes.memmove(values[name].data_ptr(), data, len(data))
    outputs = {}
    for spec, value in zip(session.get_outputs(), session.run_with_ort_values(None, values), strict=True):
        data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
        outputs[spec.name] = unpack(DTYPES[value.element_type() - 1], tuple(value.shape()), data)
    return outputs
