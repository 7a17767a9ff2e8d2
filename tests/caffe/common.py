"""What the Caffe tests share."""

import ferrule
import numpy as np

from .nets import caffemodel


def open_net(prototxt, weights=None, **options):
    if weights is not None:
        options["weights"] = weights if isinstance(weights, bytes) else caffemodel(weights)
    return ferrule.Session(prototxt.encode(), threads=1, **options)


def assert_close(actual, expected):
    assert actual.dtype == np.float32
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def assert_specs_hold(session, outputs):
    for spec in session.outputs:
        sizes = outputs[spec.name].shape
        assert len(spec.dims) == len(sizes)
        assert all(dim == size for dim, size in zip(spec.dims, sizes, strict=True) if isinstance(dim, int))
