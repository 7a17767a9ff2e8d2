"""A generated Caffe net and its inner blobs, against OpenCV."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tests.conformance import Case, Failure, Files


def forward(net: Path, data: np.ndarray, **layers: str) -> dict[str, np.ndarray]:
    """Each named blob, as the layer given for it leaves it."""
    peer = cv2.dnn.readNetFromCaffe(str(net), str(net.with_suffix(".caffemodel")))
    peer.setInput(data)
    return dict(zip(layers, peer.forward(list(layers.values())), strict=True))


def cases(files: Files) -> Iterator[Case]:
    net, options = files.models / "convnet.prototxt", {"weights": files.models / "convnet.caffemodel"}
    data = np.random.default_rng(0).standard_normal((3, 3, 8, 8), np.float32)
    inputs, expected = {"data": data}, forward(net, data, prob="prob")
    yield Case("a net", net, inputs, expected, options=options, atol=1e-4)
    yield Case("a net from bytes", net, inputs, expected, options=options, from_bytes=True, atol=1e-4)

    exposing, expected = (
        {**options, "expose": ["conv", "pool"]},
        forward(net, data, prob="prob", conv="relu", pool="pool"),
    )
    yield Case("inner blobs", net, inputs, expected, options=exposing, atol=1e-4)
    only = {"pool": expected["pool"]}
    yield Case("only an inner blob", net, inputs, only, options=exposing, outputs=["pool"], atol=1e-4)
    failure = Failure("NOT_FOUND|BAD_ARGUMENT", '"pol"', '"pool"')
    yield Case("a misspelt inner blob", net, inputs, failure, options={**options, "expose": ["pol"]})
