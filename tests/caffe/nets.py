"""Writes Caffe files without Caffe, and runs them with OpenCV."""

import re
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

Weights = Mapping[str, Sequence[np.ndarray]]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def blob(array: np.ndarray, legacy: bool = False) -> bytes:
    """A BlobProto. The legacy form pads the shape to four axes."""
    if legacy:
        sizes = (1,) * (4 - array.ndim) + array.shape
        shape = b"".join(field(number, size) for number, size in enumerate(sizes, 1))
    else:
        shape = field(7, field(1, b"".join(map(varint, array.shape))))
    return shape + field(8 if array.dtype == np.float64 else 5, array.tobytes())


def caffemodel(weights: Weights, v1: bool = False) -> bytes:
    layers, name, blobs = (2, 4, 6) if v1 else (100, 1, 7)
    return field(1, b"net") + b"".join(
        field(layers, field(name, layer.encode()) + b"".join(field(blobs, blob(a, v1)) for a in arrays))
        for layer, arrays in weights.items()
    )


def layer(kind: str, settings: str = "", bottoms: str = "x", tops: str = "y", name: str = "") -> str:
    """One line of a prototxt. Unless it has a name, the layer is named after its first top."""
    ends = [f'bottom: "{end}"' for end in bottoms.split()] + [f'top: "{end}"' for end in tops.split()]
    return f'layer {{ name: "{name or tops.split()[0]}" type: "{kind}" {" ".join(ends)} {settings} }}\n'


def shape(sizes: Sequence[int]) -> str:
    return "shape { " + " ".join(f"dim: {size}" for size in sizes) + " }"


def inputs(**shapes: Sequence[int]) -> str:
    return "".join(layer("Input", f"input_param {{ {shape(s)} }}", "", name) for name, s in shapes.items())


def noise(*sizes: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, *sizes]).standard_normal(sizes, np.float32)


def random_weights(prototxt: str, channels: int, fan_in: Mapping[str, int]) -> Weights:
    """Seeded weights for square convolutions, BatchNorm, Scale, and inner products with these input sizes."""
    weights, widths = {}, {"data": channels}
    for seed, text in enumerate(re.split(r"\blayer \{", prototxt)[1:]):
        fields = dict(reversed(re.findall(r'(\w+): "?([^\s"]+)', text)))
        width = sum(widths.get(bottom, 0) for bottom in re.findall(r'bottom: "(.*?)"', text))
        if "num_output" in fields:
            name, outputs = fields["name"], int(fields["num_output"])
            kernel = [int(fields.get("kernel_size", 0))] * 2
            sizes = [fan_in[name]] if name in fan_in else [width // int(fields.get("group", 1)), *kernel]
            # This scale keeps activations near 1 through any number of layers.
            scale = np.float32(np.sqrt(1.5 / np.prod(sizes)))
            weights[name] = [noise(outputs, *sizes, seed=seed) * scale, noise(outputs, seed=seed) / 10]
            if fields.get("bias_term") == "false":
                weights[name].pop()
            width = outputs
        elif fields["type"] in ("BatchNorm", "Scale"):
            near_0, near_1 = noise(width, seed=seed) / 10, 1 + abs(noise(width, seed=seed + 1)) / 10
            is_scale = fields["type"] == "Scale"
            weights[fields["name"]] = [near_1, near_0] if is_scale else [near_0, near_1, np.float32([1])]
        if width:
            widths[fields["top"]] = width
    return weights


def detector_weights(prototxt: str) -> bytes:
    """Seeded weights for an SSD net, with confidences that are spread widely enough to give detections."""
    weights = dict(random_weights(prototxt, 3, {}))
    weights |= {name: [8 * w for w in blobs] for name, blobs in weights.items() if name.endswith("_conf")}
    return caffemodel(weights)


def opencv(prototxt: bytes, weights: bytes) -> cv2.dnn.Net:
    return cv2.dnn.readNetFromCaffe(np.frombuffer(prototxt, np.uint8), np.frombuffer(weights, np.uint8))


def detections(blob: np.ndarray) -> np.ndarray:
    """The rows of a DetectionOutput, without those that only pad it."""
    return blob[0, 0][blob[0, 0, :, 2] > 0]


def assert_same_detections(actual: np.ndarray, expected: np.ndarray) -> None:
    """Rounding may swap two rows of nearly equal score, so each row is looked for among all of the others."""
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual[..., 2], expected[..., 2], atol=1e-4)
    distances = abs(actual[0, 0, :, None] - expected[0, 0]).max(axis=2)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-4
