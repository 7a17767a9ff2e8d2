"""Models for the tests of the compiled languages. Each is NAME.onnx.

adaptable     x float32[batch,4] -> y = x + delta, where delta[4] is zeros unless adaptable.onnx_adapter
              sets it to 10, 20, 30, 40
late_failure  x float32[batch,4] -> y, which the engine fails to compute for an x above 9. The inner value
              doubled = 2x comes before that
ends          x uint8[n] -> y uint8[2], the first element and the last
"""

from pathlib import Path

import numpy as np
import onnxruntime

from ._build import write


def generate(folder: Path) -> None:
    graph = "(float[batch,4] x, float[4] delta) => (float[batch,4] y) { y = Add(x, delta) }"
    write(folder, "adaptable", graph, delta=np.zeros(4, np.float32))
    adapter = onnxruntime.AdapterFormat()
    delta = np.array([10, 20, 30, 40], np.float32)
    adapter.set_parameters({"delta": onnxruntime.OrtValue.ortvalue_from_numpy(delta)})
    adapter.export_adapter(str(folder / "adaptable.onnx_adapter"))

    graph = """(float[batch,4] x) => (float[batch,4] y) {
        doubled = Add(x, x)
        index = Cast<to = 7>(doubled)
        y = Gather(table, index)
    }"""
    write(folder, "late_failure", graph, table=np.arange(20, dtype=np.float32))
    write(folder, "ends", "(uint8[n] x) => (uint8[2] y) { y = Gather(x, at) }", at=np.array([0, -1]))
