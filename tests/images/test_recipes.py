"""The `like` recipes, against Pillow and OpenCV and the few lines that each library puts around them.

tests/images/compare_with_libraries.py checks those lines against torchvision and Transformers themselves.
"""

import logging
import random
import re

import cv2
import ferrule
import numpy as np
import pytest
from PIL import Image, ImageOps

from .samples import decode, encode, noise, pixels_of

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
OPENCV_FILTERS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
}


def sizes(count, largest=90):
    rng = random.Random(0)
    return [[(rng.randint(1, largest), rng.randint(1, largest)) for _ in range(2)] for _ in range(count)]


@pytest.mark.parametrize(
    ("like", "offsets"),
    [
        ("torchvision", [0, 0, 1, 2, 2, 4, 6]),
        ("transformers", [0, 0, 1, 1, 2, 3, 5]),
        ("opencv", [0, 0, 1, 1, 2, 3, 5]),
        (None, [0, 0, 1, 1, 2, 3, 5]),
    ],
)
def test_each_library_rounds_an_odd_margin_its_own_way(like, offsets):
    for margin, offset in zip([0, 1, 2, 3, 5, 7, 11], offsets, strict=True):
        pixels = noise(4 + margin, 4 + margin)
        found = pixels_of(pixels, like=like, crop_width=4, crop_height=4, scale=1, color="gray")
        np.testing.assert_array_equal(found[..., 0], pixels[offset : offset + 4, offset : offset + 4])


@pytest.mark.parametrize("scale", [None, 1 / 255])
@pytest.mark.parametrize(("like", "left"), [("torchvision", 10), ("transformers", 9)])
def test_the_imagenet_recipe_in_the_units_of_pytorch(like, left, scale, caplog):
    image = Image.fromarray(noise(45, 67, 3))
    cropped = image.resize((47, 32), Image.BILINEAR).crop((left, 2, left + 28, 30))
    options = {"shorter_side": 32, "crop_width": 28, "crop_height": 28, "mean": MEAN, "deviation": DEVIATION}
    found = pixels_of(encode(image), like=like, scale=scale, **options)
    np.testing.assert_allclose(found, (np.asarray(cropped) / 255 - MEAN) / DEVIATION, atol=1.01 / 255 / 0.224)
    assert not caplog.records


@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
def test_a_recipe_resizes_as_pillow_does_even_where_the_filter_overshoots(name):
    for (width, height), size in sizes(40):
        pixels = (noise(height, width, 3) > 127) * np.uint8(255)
        found = pixels_of(pixels, like="torchvision", scale=1, width=size[0], height=size[1], filter=name)
        # PyTorch always resizes the width first, and so did Pillow before version 13.
        resample = Image.Resampling[name.upper()]
        expected = Image.fromarray(pixels).resize((size[0], height), resample).resize(size, resample)
        np.testing.assert_allclose(found, expected, atol=2)
        assert np.abs(found - expected).mean() < 0.1 or found.size < 100


@pytest.mark.parametrize("like", [None, "transformers"])
def test_nearest_is_pillows_at_any_size(like):
    for (width, height), size in [[(400, 300), (700, 500)], *sizes(100, 300)]:
        pixels = noise(height, width)
        found = pixels_of(pixels, like=like, scale=1, width=size[0], height=size[1], filter="nearest")
        np.testing.assert_array_equal(found[..., 0], Image.fromarray(pixels).resize(size, Image.NEAREST))


@pytest.mark.parametrize("like", ["torchvision", "transformers"])
def test_a_crop_that_is_larger_than_the_image_pads_it_with_black(like):
    pixels = noise(8, 5, 3)
    expected = np.pad(pixels[2:6], [(0, 0), (1, 2), (0, 0)])
    found = pixels_of(pixels, like=like, crop_width=8, crop_height=4, mean=0.5)
    np.testing.assert_allclose(found, expected / 255 - 0.5, atol=1e-6)


@pytest.mark.parametrize("name", OPENCV_FILTERS)
def test_the_opencv_recipe_resizes_as_opencv_does(name):
    for (width, height), size in sizes(40):
        pixels = noise(height, width, 3)
        found = pixels_of(pixels, like="opencv", color="rgb", width=size[0], height=size[1], filter=name)
        expected = cv2.resize(pixels, size, interpolation=OPENCV_FILTERS[name])
        np.testing.assert_allclose(found, expected, atol=name != "nearest")


@pytest.mark.parametrize("crop", [False, True])
def test_the_opencv_recipe_is_blob_from_image(crop):
    for (width, height), (side, _) in sizes(40):
        file = encode(Image.fromarray(noise(height + 8, width + 8, 3)))
        image = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
        expected = cv2.dnn.blobFromImage(image, 0.017, (side, side), (104, 117, 123), crop=crop)
        cropping = {"shorter_side": side, "crop_width": side, "crop_height": side}
        size = cropping if crop else {"width": side, "height": side}
        transform = ferrule.ImageTransform(like="opencv", scale=0.017, mean=[104, 117, 123], **size)
        np.testing.assert_allclose(transform.apply([file]), expected, atol=0.0171)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize(
    "options",
    [
        {"like": "torchvision", "shorter_side": 20, "crop_width": 15, "crop_height": 13, "filter": "bicubic"},
        {"like": "torchvision", "crop_width": 50, "crop_height": 52},
        {"like": "opencv", "shorter_side": 20, "filter": "nearest"},
        {"like": "opencv", "shorter_side": 20},
        {"width": 30, "height": 10, "filter": "nearest"},
    ],
    ids=str,
)
def test_a_rotated_file_gives_what_the_upright_image_gives(orientation, options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = encode(Image.fromarray(noise(45, 67, 3)), exif=exif)
    upright = ImageOps.exif_transpose(decode(file))
    found, expected = (pixels_of(image, scale=1, **options) for image in (file, upright))
    np.testing.assert_allclose(found, expected, atol=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scale": 1 / 255, "mean": MEAN, "deviation": DEVIATION}, 'pixels of 0 to 255.*set "like"'),
        ({"like": "opencv", "mean": 0.5}, "pixels of 0 to 255"),
        ({"like": "torchvision", "mean": [123.675, 116.28, 103.53]}, 'pixels of 0 to 1;.*leave "like" out'),
    ],
)
def test_a_mean_in_the_wrong_units_draws_a_warning(options, words, caplog):
    ferrule.ImageTransform(**options)
    ferrule.ImageTransform(mean=[104, 117, 123], scale=1 / 255)
    ferrule.ImageTransform(mean=0)
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert re.search(words, record.getMessage())


def test_without_a_recipe_the_mean_still_comes_before_the_scale():
    pixels = noise(4, 4, 3)
    found = pixels_of(pixels, scale=1 / 255, mean=MEAN, deviation=DEVIATION)
    np.testing.assert_allclose(found, (pixels - np.array(MEAN)) / 255 / DEVIATION, atol=1e-6)
