"""version1.zip was written by the first release, and is never written again: every release must open it.

Its model has external weights, and gives y = flatten(x) @ w + bias and same = text, where w[i, j] is
(32 * i + j) % 7 - 3. The package renames x, y and text, fixes dims, replaces the bias by ones, and carries a
transform whose mean image holds 0 to 11 in BGR order, and two test cases.
"""

import hashlib

import ferrule
import numpy as np

from .support import HERE

VERSION_1 = HERE / "version1.zip"


def test_the_fixture_is_unchanged():
    assert (
        hashlib.sha256(VERSION_1.read_bytes()).hexdigest()
        == "570a45ef0f53655fb787cf2734f67b80b9550ab1ed7e2be9818d3070ae7b86db"
    )


def test_a_version_1_package_opens_with_all_that_it_carries():
    session = ferrule.Session(VERSION_1)
    assert session.metadata["package_name"] == "version1"
    assert [(spec.name, spec.dims) for spec in session.inputs + session.outputs] == [
        ("image", ("batch", 3, 2, 2)),
        ("caption", ("batch",)),
        ("features", ("batch", 32)),
        ("same", (None,)),
    ]
    assert session.check() == 2

    pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    image = (pixels[1:3, 1:3, ::-1].transpose(2, 0, 1) - np.arange(12).reshape(3, 2, 2)) * 0.5
    outputs = session.run({"image": session.transform.apply([pixels]), "caption": ["é"]})
    weights = np.arange(12 * 32).reshape(12, 32) % 7 - 3
    np.testing.assert_array_equal(outputs["features"], image.reshape(1, 12) @ weights + 1)
    assert outputs["same"].tolist() == ["é"]
