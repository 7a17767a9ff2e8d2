"""GoogLeNet from its Caffe files, against OpenCV's dnn module on as many threads."""

from collections.abc import Iterator

import cv2
import ferrule
import numpy as np

from tests.caffe.googlenet import googlenet
from tests.caffe.nets import noise, opencv

from . import harness


def compare(prototxt: bytes, weights: bytes, threads: int) -> harness.Row:
    image = noise(1, 3, 224, 224)
    cv2.setNumThreads(threads)
    net = opencv(prototxt, weights)

    def peer() -> np.ndarray:
        net.setInput(image)
        return net.forward()

    with ferrule.Session(prototxt, weights=weights, threads=threads) as session:
        return harness.compare(
            f"Caffe GoogLeNet, one image, {threads} thread{'s' * (threads > 1)}",
            "OpenCV dnn",
            lambda: session.run({"data": image})["prob"],
            peer,
            target=0.7,
            seconds=5,
            pause=0.05 * (threads > 1),
            # Most probabilities are below any useful absolute tolerance.
            check=lambda ours, other: np.testing.assert_allclose(ours, other, rtol=1e-3),
        )


def rows() -> Iterator[harness.Row]:
    files = googlenet()
    for threads in (1, 2):
        yield compare(*files, threads)
