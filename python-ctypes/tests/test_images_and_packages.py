"""The Python side of images and packages."""

import io
import pickle

import ferrule
import numpy as np
import pytest
from ferrule import ImageTransform, Session
from PIL import Image

from .support import close, floats, model, same

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def png():
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, "PNG")
    return file.getvalue()


def test_every_form_of_an_image_gives_the_same_values(tmp_path):
    path = tmp_path / "image.png"
    path.write_bytes(png())
    transform = ImageTransform(color="bgr", mean=np.array([1, 2, 3]), scale=0.5)
    forms = [png(), bytearray(png()), memoryview(png()), path, str(path), PIXELS, Image.open(path)]
    expected = ((PIXELS[..., ::-1] - np.float32([1, 2, 3])) / 2).transpose(2, 0, 1)
    close(transform.apply(forms), np.stack([expected] * len(forms)))
    close(pickle.loads(pickle.dumps(transform)).apply(PIXELS[None]), expected[None])
    assert transform.options == {"color": "bgr", "mean": [1, 2, 3], "scale": 0.5}


def test_a_palette_image_gives_its_colours():
    image = Image.fromarray(PIXELS).quantize(4)
    same(ImageTransform(layout="nhwc").apply([image])[0], np.asarray(image.convert("RGB"), np.float32))


@pytest.mark.parametrize("bad", [b"not an image", png()[:60], None, "nowhere.png", PIXELS / 255])
def test_a_bad_image_is_reported_by_its_index(bad):
    with pytest.raises(ferrule.Error, match="image 1") as caught:
        ImageTransform().apply([png(), bad, png()])
    assert caught.value.index == 1


@pytest.mark.parametrize("image", [png(), PIXELS, "image.png"])
def test_one_image_is_not_mistaken_for_a_batch(image):
    with pytest.raises(ferrule.ArgumentError, match=r"\[image\]"):
        ImageTransform().apply(image)


def test_a_package_carries_names_dims_options_a_transform_and_test_cases(tmp_path):
    x = floats(2, 4)
    ferrule.pack(
        model("scale_2"),
        tmp_path / "package.zip",
        session_options={"threads": 3},
        transform=ImageTransform(width=4, height=4),
        rename={"x": "features"},
        dims={"features": ["rows", 4], "y": [None, 4]},
        test_input={"a": {"features": x}, "b": {"features": -x}},
        test_output={"a": {"y": 2 * x}},
    )
    session = Session(tmp_path / "package.zip")
    assert (session.inputs[0].name, session.inputs[0].dims) == ("features", ("rows", 4))
    assert (session.check(), session.stats()["threads"]) == (2, 3)
    assert session.transform.options == {"width": 4, "height": 4}
    same(session.run({"features": x})["y"], 2 * x)


def test_a_bare_model_has_no_transform_and_no_test_case():
    session = Session(model("relu"))
    assert (session.transform, session.check()) == (None, 0)
