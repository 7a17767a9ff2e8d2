"""Caffe nets from their own files, against OpenCV's dnn module on as many threads.

The two detectors are published nets under FERRULE_TEST_DATA, and are left out without it.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import ferrule
import numpy as np

from tests.caffe.googlenet import googlenet
from tests.caffe.nets import assert_same_detections, detector_weights, noise, opencv

from . import harness


def check(ours: list[np.ndarray], peers: list[np.ndarray]) -> None:
    for own, other in zip(ours, peers, strict=True):
        if own.shape[-1] == 7:
            assert_same_detections(own, other)
            continue
        # Most of a classifier's probabilities are below any fixed absolute tolerance.
        np.testing.assert_allclose(own, other, rtol=1e-3, atol=1e-4 * np.median(abs(other)))


def compare(name: str, prototxt: bytes, weights: bytes, image: np.ndarray, threads: int) -> harness.Row:
    cv2.setNumThreads(threads)
    net = opencv(prototxt, weights)
    last_layers = net.getUnconnectedOutLayersNames()

    def peer() -> list[np.ndarray]:
        net.setInput(image)
        return list(net.forward(last_layers))

    with ferrule.Session(prototxt, weights=weights, threads=threads) as session:
        feeds = {session.inputs[0].name: image}
        return harness.compare(
            f"Caffe {name}, one image, {threads} thread{'s' * (threads > 1)}",
            "OpenCV dnn",
            lambda: list(session.run(feeds).values()),
            peer,
            target=0.7,
            seconds=5,
            pause=0.05 * (threads > 1),
            check=check,
        )


def nets() -> Iterator[tuple[str, bytes, bytes, np.ndarray]]:
    yield "GoogLeNet", *googlenet(), noise(1, 3, 224, 224)
    if folder := os.environ.get("FERRULE_TEST_DATA"):
        faces = Path(folder, "caffe/rfb-320/RFB-320")
        prototxt, weights = (faces.with_suffix(end).read_bytes() for end in (".prototxt", ".caffemodel"))
        yield "RFB-320", prototxt, weights, noise(1, 3, 240, 320) / 2
        text = Path(folder, "caffe/mobilenet-ssd/deploy.prototxt").read_text(encoding="utf-8")
        yield "MobileNet-SSD", text.encode(), detector_weights(text), noise(1, 3, 300, 300)


def rows() -> Iterator[harness.Row]:
    for net in nets():
        for threads in (1, 2):
            yield compare(*net, threads)
