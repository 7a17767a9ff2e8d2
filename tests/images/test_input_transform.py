"""A caller's image options, over the model's own transform or over what an input's spec implies."""

import json
import os
import subprocess
from pathlib import Path

import ferrule
import numpy as np
import pytest
from PIL import Image

from tests.models._build import parse

from .samples import mean_file, noise

PIXELS = noise(4, 4, 3)
MEAN = np.float32([104, 117, 123]).reshape(3, 1, 1)
RGB = PIXELS.transpose(2, 0, 1).astype(np.float32)
BGR = RGB[::-1]


@pytest.fixture
def net(tmp_path):
    """A Caffe net with a mean and a scale, whose output is its input."""
    path = tmp_path / "net.prototxt"
    path.write_text("""
        layer { name: "in" type: "Data" top: "data"
            transform_param { crop_size: 4 scale: 0.5 mean_value: [104, 117, 123] } }
        layer { name: "same" type: "Power" bottom: "data" top: "same" }""")
    return path


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (BGR - MEAN) / 2),
        ({"mirror": True}, (BGR - MEAN)[..., ::-1] / 2),
        ({"scale": 2}, (BGR - MEAN) * 2),
        ({"mirror": True, "inherit": False}, RGB[..., ::-1]),
    ],
)
def test_options_override_the_nets_transform_alike_in_a_program_and_in_the_command(net, options, expected):
    with ferrule.Session(net) as session:
        np.testing.assert_array_equal(session.input_transform(**options).apply([PIXELS])[0], expected)

    Image.fromarray(PIXELS).save(photo := net.with_name("photo.png"))
    flags = [f"--image={key}={json.dumps(value)}" for key, value in options.items()]
    program = Path(os.environ["FERRULE_LIBRARY"]).with_name("ferrule")
    found = json.loads(subprocess.check_output([program, "run", net, photo, "--json", *flags]))
    np.testing.assert_array_equal(found["same"][0], expected)


def test_a_mean_file_replaces_the_nets_mean(net):
    planes = noise(3, 4, 4, seed=1)
    with ferrule.Session(net) as session:
        found = session.input_transform(mean_file=mean_file(planes)).apply([PIXELS])
    np.testing.assert_array_equal(found[0], (BGR - planes) / 2)


@pytest.mark.parametrize(
    ("dims", "options", "shape"),
    [
        ("n,3,5,6", {}, (1, 3, 5, 6)),
        ("n,5,6,3", {}, (1, 5, 6, 3)),
        ("n,1,5,6", {}, (1, 1, 5, 6)),
        ("n,5,6,1", {}, (1, 5, 6, 1)),
        ("n,3,h,w", {}, (1, 3, 20, 30)),
        ("n,3,5,3", {"layout": "nhwc"}, (1, 3, 5, 3)),
        ("n,3,5,6", {"shorter_side": 8}, (1, 3, 5, 6)),
        ("n,3,5,6", {"crop_height": 5, "crop_width": 6}, (1, 3, 5, 6)),
    ],
)
def test_the_spec_implies_layout_colour_and_size(dims, options, shape):
    pixels = noise(20, 30, 3) // 2 + 64
    model = parse(f"(float[1] other, float[{dims}] x) => (float[{dims}] y) {{ y = Identity(x) }}")
    with ferrule.Session(model.SerializeToString()) as session:
        found = session.input_transform(**options).apply([pixels])
    assert found.shape == shape
    if "crop_width" in options:
        np.testing.assert_array_equal(found[0], pixels[7:12, 12:18].transpose(2, 0, 1))
    if "shorter_side" in options:
        resized = np.asarray(Image.fromarray(pixels).resize((12, 8), Image.BILINEAR))
        np.testing.assert_allclose(found[0], resized[1:6, 3:9].transpose(2, 0, 1), atol=2)
