"""Models that fail, crash or never finish when asked to. Each is NAME.onnx.

endless  trips int64[] -> y float32[], the result of that many steps of y = cos(y) from 1. Each step takes a
         few microseconds, so 2**62 trips never finish
div      a int32[n], b int32[n] -> y int32[n] = a / b. -2147483648 / -1 raises SIGFPE
gather   index int64[batch] -> y float32[batch,4], row i being 4i, 4i+1, 4i+2, 4i+3. The engine fails on an
         index outside -10 to 9. It can be batched
"""

from pathlib import Path

import numpy as np

from ._build import write


def generate(folder: Path) -> None:
    graph = """(int64 trips) => (float y) {
        y = Loop(trips, always, one) <body = step (int64 i, bool go, float last) => (bool on, float next) {
            on = Identity(go)
            next = Cos(last)
        }>
    }"""
    write(folder, "endless", graph, always=np.array(True), one=np.array(1, np.float32))
    write(folder, "div", "(int32[n] a, int32[n] b) => (int32[n] y) { y = Div(a, b) }")
    graph = "(int64[batch] index) => (float[batch,4] y) { y = Gather(table, index) }"
    write(folder, "gather", graph, table=np.arange(40, dtype=np.float32).reshape(10, 4))
