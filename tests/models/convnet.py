"""A small Caffe net with seeded weights.

convnet.prototxt, convnet.caffemodel  data float32[batch,3,8,8] -> prob[batch,5], with the inner blobs
                                      conv[batch,4,6,6], pool[batch,4,3,3] and scores[batch,5]
"""

from pathlib import Path

import numpy as np

NET = """name: "convnet"
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 1 dim: 3 dim: 8 dim: 8 } } }
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 4 kernel_size: 3 }
}
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer {
  name: "pool" type: "Pooling" bottom: "conv" top: "pool"
  pooling_param { pool: MAX kernel_size: 2 stride: 2 }
}
layer {
  name: "scores" type: "InnerProduct" bottom: "pool" top: "scores"
  inner_product_param { num_output: 5 }
}
layer { name: "prob" type: "Softmax" bottom: "scores" top: "prob" }
"""


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, *parts: bytes) -> bytes:
    """A length-delimited protobuf field, the only kind that a .caffemodel needs."""
    return varint(number << 3 | 2) + varint(sum(map(len, parts))) + b"".join(parts)


def generate(folder: Path) -> None:
    rng = np.random.default_rng(0)

    def blob(shape: tuple[int, ...]) -> bytes:
        data = rng.normal(0, 0.2, shape).astype("<f4").tobytes()
        return field(7, field(7, field(1, *map(varint, shape))), field(5, data))

    def layer(name: bytes, kind: bytes, *shapes: tuple[int, ...]) -> bytes:
        return field(100, field(1, name), field(2, kind), *map(blob, shapes))

    weights = layer(b"conv", b"Convolution", (4, 3, 3, 3), (4,))
    weights += layer(b"scores", b"InnerProduct", (5, 36), (5,))
    (folder / "convnet.prototxt").write_text(NET)
    (folder / "convnet.caffemodel").write_bytes(field(1, b"convnet") + weights)
