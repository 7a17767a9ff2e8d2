"""Models whose outputs feed their next run. Each is NAME.onnx, in float32.

rnn          x[1,8], state[1,16] -> y[1,4], next_state[1,16]; next_state = tanh(x @ wx + state @ wh)
accumulator  x[1,4], state[1,4] -> y[1,4], next_state[1,4]; both are state + x
kv_cache     x[1,1,4], past[1,past_length,4] -> y[1,4], present[1,length,4]; present is past with x appended,
             and y its sum over axis 1
"""

from pathlib import Path

import numpy as np

from ._build import random_weights, write


def generate(folder: Path) -> None:
    graph = """(float[1,8] x, float[1,16] state) => (float[1,4] y, float[1,16] next_state) {
        from_input = MatMul(x, wx)
        from_state = MatMul(state, wh)
        total = Add(from_input, from_state)
        next_state = Tanh(total)
        y = MatMul(next_state, wy)
    }"""
    write(folder, "rnn", graph, **random_weights(0, wx=(8, 16), wh=(16, 16), wy=(16, 4)))
    graph = """(float[1,4] x, float[1,4] state) => (float[1,4] y, float[1,4] next_state) {
        y = Add(state, x)
        next_state = Identity(y)
    }"""
    write(folder, "accumulator", graph)
    graph = """(float[1,1,4] x, float[1,past_length,4] past) => (float[1,4] y, float[1,length,4] present) {
        present = Concat<axis = 1>(past, x)
        y = ReduceSum<keepdims = 0>(present, axes)
    }"""
    write(folder, "kv_cache", graph, axes=np.array([1]))
