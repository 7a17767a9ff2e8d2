"""A trained Caffe net from the test data, the first stage of the MTCNN face detector, against OpenCV."""

from collections.abc import Iterator

import numpy as np

from tests.conformance import Case, Files

from .caffe import forward


def cases(files: Files) -> Iterator[Case]:
    net = files.data("caffe/mtcnn/det1.prototxt")
    options = {"weights": files.data("caffe/mtcnn/det1.caffemodel"), "expose": ["conv3"]}
    for shape in ((1, 3, 12, 12), (2, 3, 37, 50)):
        data = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
        expected = forward(net, data, **{"conv4-2": "conv4-2", "prob1": "prob1", "conv3": "PReLU3"})
        yield Case(f"an image of {list(shape)}", net, {"data": data}, expected, options=options, atol=1e-4)
