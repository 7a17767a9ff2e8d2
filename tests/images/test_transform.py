"""The steps from pixels to a blob."""

import os
from concurrent.futures import ThreadPoolExecutor

import cv2
import ferrule
import numpy as np
import pytest
from PIL import Image

from .samples import encode, mean_file, noise, picture, pixels_of

SIZES = [(30, 21), (150, 101), (67, 20), (1, 1)]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
def test_the_smoothing_filters_are_pillows(name, size):
    # Away from 0 and 255, since the two passes are clipped in another order.
    pixels = noise(45, 67, 3) // 2 + 64
    expected = Image.fromarray(pixels).resize(size, Image.Resampling[name.upper()])
    np.testing.assert_allclose(
        pixels_of(pixels, width=size[0], height=size[1], filter=name), expected, atol=2
    )


@pytest.mark.parametrize("size", SIZES)
def test_the_linear_filter_is_opencvs(size):
    pixels = noise(45, 67, 3)
    found = pixels_of(pixels, width=size[0], height=size[1], filter="linear")
    np.testing.assert_allclose(found, cv2.resize(pixels, size), atol=2)


@pytest.mark.parametrize("size", [(31, 21), (151, 101)])
def test_the_nearest_filter_is_pillows_and_opencvs(size):
    pixels = noise(45, 67, 3)
    found = pixels_of(pixels, width=size[0], height=size[1], filter="nearest")
    np.testing.assert_array_equal(found, Image.fromarray(pixels).resize(size, Image.NEAREST))
    np.testing.assert_array_equal(found, cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST_EXACT))


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_alpha_does_not_weigh_a_resize(mode):
    image = Image.fromarray(noise(45, 67, 4)).convert(mode)
    expected = image.convert("RGB").resize((30, 21), Image.BILINEAR)
    np.testing.assert_allclose(pixels_of(encode(image), width=30, height=21), expected, atol=1)


@pytest.mark.parametrize(("size", "resized"), [((67, 45), (47, 32)), ((45, 67), (32, 47))])
def test_the_imagenet_recipe(size, resized):
    image = picture(*size)
    mean, deviation = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
    left, top = (resized[0] - 28) // 2, (resized[1] - 28) // 2
    cropped = image.resize(resized, Image.BILINEAR).crop((left, top, left + 28, top + 28))
    transform = ferrule.ImageTransform(
        shorter_side=32, crop_width=28, crop_height=28, mean=mean, deviation=deviation
    )
    batch = transform.apply([encode(image)])
    assert batch.dtype == np.float32
    np.testing.assert_allclose(
        batch[0], ((np.asarray(cropped) - mean) / deviation).transpose(2, 0, 1), atol=1.01 / 57
    )


def test_the_caffe_recipe_is_opencvs_blob():
    files = [encode(picture(seed=seed)) for seed in range(3)]
    images = [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR) for file in files]
    transform = ferrule.ImageTransform(color="bgr", mean=[104, 117, 123], scale=0.017)
    expected = cv2.dnn.blobFromImages(images, 0.017, mean=(104, 117, 123))
    np.testing.assert_allclose(transform.apply(files), expected, atol=1e-6)


def test_grey_is_pillows():
    pixels = noise(45, 67, 3)
    np.testing.assert_array_equal(
        pixels_of(pixels, color="gray")[..., 0], Image.fromarray(pixels).convert("L")
    )


def test_raw_pixels_of_each_shape_and_layout():
    rgba = noise(5, 7, 4)
    grey = np.repeat(rgba[..., :1], 3, 2)
    images = [rgba, rgba[..., :3], rgba[..., :1], rgba[..., 0], np.asfortranarray(rgba)]
    found = ferrule.ImageTransform(layout="nhwc").apply(images)
    np.testing.assert_array_equal(found, [rgba[..., :3], rgba[..., :3], grey, grey, rgba[..., :3]])


def test_the_mirror_follows_the_crop():
    pixels = noise(6, 9, 3)
    np.testing.assert_array_equal(pixels_of(pixels, crop_width=4, mirror=True), pixels[:, 2:6][:, ::-1])


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("color", ["bgr", "rgb"])
def test_a_mean_file_is_cropped_and_mirrored_with_the_image(color, mirror, tmp_path):
    pixels, mean = noise(9, 12, 3), np.random.default_rng(0).uniform(0, 255, (3, 9, 12))
    path = tmp_path / "mean.binaryproto"
    path.write_bytes(mean_file(mean))
    expected = (pixels[..., ::-1].transpose(2, 0, 1) - mean)[:, 1:7, 3:8] * 0.5
    expected = expected[:: 1 if color == "bgr" else -1, :, :: -1 if mirror else 1]
    options = {"color": color, "mirror": mirror, "crop_width": 5, "crop_height": 6, "scale": 0.5}
    transforms = [ferrule.ImageTransform(mean_file=file, **options) for file in (path, path.read_bytes())]
    path.unlink()
    for transform in transforms:
        np.testing.assert_allclose(transform.apply([pixels])[0], expected, atol=1e-4)


def test_threads_and_callers_do_not_change_the_result():
    files = [encode(picture(40 + seed, 50, seed), "JPEG") for seed in range(9)]
    one_by_one = [pixels_of(file, width=16, height=12) for file in files]
    transform = ferrule.ImageTransform(width=16, height=12, layout="nhwc", threads=4)
    with ThreadPoolExecutor(4) as pool:
        for batch in pool.map(transform.apply, [files] * 8):
            np.testing.assert_array_equal(batch, one_by_one)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_uses_its_parents_transform():
    transform, images = ferrule.ImageTransform(width=8, height=8, threads=2), [noise(20, 20, 3)] * 4
    expected = transform.apply(images)
    if not (child := os.fork()):
        try:
            os._exit(0 if np.array_equal(transform.apply(images), expected) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_an_empty_batch_keeps_its_other_dims():
    assert ferrule.ImageTransform(width=8, height=6).apply([]).shape == (0, 3, 6, 8)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "image 1: it comes to 5×4 pixels, but image 0 to 6×6; set width and height"),
        ({"crop_width": 5, "crop_height": 5}, "image 1: a crop of 5×5 does not fit in 5×4"),
        ({"mean_file": mean_file(np.zeros((3, 2, 2)))}, "image 0: the mean file has 2×2 pixels"),
    ],
)
def test_an_image_of_the_wrong_size_is_named(options, words):
    transform = ferrule.ImageTransform(**options)
    with pytest.raises(ferrule.Error, match=words):
        transform.apply([noise(6, 6), noise(4, 5)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"width": 8}, 'set both "width" and "height"'),
        ({"width": 8, "height": 8, "shorter_side": 8}, '"shorter_side" alone'),
        ({"width": 8, "height": 8, "crop_width": 9}, "a crop of 9×8 does not fit"),
        ({"width": 65536, "height": 65536}, "max_pixels"),
        ({"mean": [1, 2]}, '"mean" has 2 numbers for 3'),
        ({"mean": "red"}, 'expected a number, not "red"'),
        ({"deviation": [1, 0, 1]}, "cannot be 0"),
        ({"mean": 1, "mean_file": mean_file(np.zeros((3, 2, 2)))}, "not both"),
        ({"color": "gray", "mean_file": mean_file(np.zeros((3, 2, 2)))}, "has 3 channels"),
        ({"mean_file": b"not a mean"}, '"mean_file": not a Caffe mean image'),
        ({"like": "torchvision", "mean_file": mean_file(np.zeros((3, 2, 2)))}, "not in the units of"),
        ({"like": "torchvision", "scale": 0}, '"scale": .* cannot be 0'),
        ({"colour": "bgr"}, 'did you mean "color"'),
    ],
)
def test_options_that_cannot_work_are_refused_at_once(options, words):
    with pytest.raises(ferrule.Error, match=words):
        ferrule.ImageTransform(**options)
