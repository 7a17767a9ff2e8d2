"""Caffe's LSTM and RNN in NumPy, a step at a time."""

import numpy as np

from .nets import noise


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def recurrent_weights(kind, inputs, size, constants=0, seed=0):
    """Seeded weights, in Caffe's order."""
    width = 4 * size if kind == "LSTM" else size
    shapes = [(width, inputs), (width,), *[(width, constants)] * bool(constants), (width, size)]
    shapes += [(size, size), (size,)] * (kind == "RNN")
    return [noise(*sizes, seed=seed + at) / np.float32(sizes[-1] ** 0.5) for at, sizes in enumerate(shapes)]


def recurrent(kind, weights, x, markers, constant=None, state=None):
    """The results of all steps, and the final state."""
    of_input, bias, *rest = weights
    if constant is not None:
        bias = bias + constant.reshape(len(constant), -1) @ rest.pop(0).T
    of_hidden, results = rest[0], []
    hidden, memory = state or np.zeros((2, x.shape[1], of_hidden.shape[1]), np.float32)
    for step, marker in zip(x.reshape(*x.shape[:2], -1), markers[..., None], strict=True):
        gates = step @ of_input.T + bias + (marker * hidden) @ of_hidden.T
        if kind == "LSTM":
            i, f, o, g = np.split(gates, 4, axis=1)
            memory = marker * sigmoid(f) * memory + sigmoid(i) * np.tanh(g)
            results.append(hidden := sigmoid(o) * np.tanh(memory))
        else:
            hidden = np.tanh(gates)
            results.append(np.tanh(hidden @ rest[1].T + rest[2]))
    return np.stack(results), (hidden, memory)
