"""Files as cameras and editors write them, whole and damaged."""

import contextlib
import random

import cv2
import ferrule
import numpy as np
import pytest
from PIL import Image, ImageOps

from .samples import decode, encode, noise, picture, pixels_of, png_that_claims


def assert_like_libjpeg(found, expected):
    """Decoders round the inverse DCT and the chroma differently."""
    assert found.shape == np.shape(expected)
    error = np.abs(found - np.asarray(expected))
    assert error.max() <= 6
    assert error.mean() < 0.8


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_a_png_of_any_mode_gives_pillows_rgb(mode):
    file = encode(Image.fromarray(noise(45, 67, 4)).convert(mode))
    np.testing.assert_array_equal(pixels_of(file), decode(file).convert("RGBA").convert("RGB"))


@pytest.mark.parametrize(
    ("kind", "modes", "settings"),
    [
        ("WEBP", "RGB RGBA", {"lossless": True}),
        ("WEBP", "RGB RGBA", {"quality": 80}),
        ("BMP", "1 L P RGB RGBA", {}),
        ("GIF", "L P RGB RGBA", {}),
        ("GIF", "P", {"interlace": False, "transparency": 3}),
        ("TIFF", "1 L RGB RGBA CMYK", {}),
        ("TIFF", "L RGB", {"compression": "tiff_lzw"}),
        ("TIFF", "RGB", {"compression": "tiff_adobe_deflate"}),
        ("TIFF", "RGB", {"compression": "packbits"}),
        ("TIFF", "1", {"compression": "group4"}),
    ],
    ids=str,
)
def test_webp_bmp_gif_and_tiff_give_pillows_rgb(kind, modes, settings):
    for mode in modes.split():
        file = encode(Image.fromarray(noise(45, 67, 4)).convert(mode), kind, **settings)
        expected = decode(file).convert("RGBA").convert("RGB")
        np.testing.assert_allclose(pixels_of(file), expected, atol=mode == "CMYK", err_msg=mode)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "GIF", "TIFF"])
def test_an_animation_or_a_file_of_pages_gives_its_first_image(kind):
    file = encode(picture(), kind, save_all=True, append_images=[picture(seed=1)], lossless=True)
    np.testing.assert_array_equal(pixels_of(file), decode(file).convert("RGB"))


@pytest.mark.parametrize("kind", ["WEBP", "TIFF"])
def test_webp_and_tiff_are_turned_upright_too(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    file = encode(picture(), kind, exif=exif, lossless=True)
    np.testing.assert_array_equal(pixels_of(file), picture().transpose(Image.Transpose.ROTATE_270))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_16_bit_grey_pillow_image_gives_what_its_file_gives(kind):
    deep = np.random.default_rng(0).integers(0, 65536, (9, 11), np.uint16)
    file = encode(Image.fromarray(deep), kind)
    for image in (file, decode(file)):
        np.testing.assert_array_equal(pixels_of(image, color="gray")[..., 0], deep >> 8)


def test_a_ycck_jpeg_gives_pillows_rgb():
    # Pillow writes only plain CMYK, but the flag in Adobe's segment makes any four planes YCCK.
    file = bytearray(encode(picture().convert("CMYK"), "JPEG", quality=95))
    file[file.index(b"Adobe") + 11] = 2
    assert_like_libjpeg(pixels_of(bytes(file)), decode(file).convert("RGB"))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_16_bit_png_gives_what_opencv_reads(channels):
    deep = np.random.default_rng(0).integers(0, 65536, (9, 11, channels), np.uint16)
    file = cv2.imencode(".png", deep)[1]
    np.testing.assert_array_equal(
        pixels_of(file.tobytes(), color="bgr"), cv2.imdecode(file, cv2.IMREAD_COLOR)
    )


@pytest.mark.parametrize("size", [(67, 45), (64, 48), (1, 1), (333, 17)])
@pytest.mark.parametrize(
    ("mode", "settings"),
    [
        ("RGB", {"subsampling": "4:4:4"}),
        ("RGB", {"subsampling": "4:2:2"}),
        ("RGB", {"subsampling": "4:2:0"}),
        ("RGB", {"progressive": True}),
        ("RGB", {"restart_marker_blocks": 3}),
        ("RGB", {"keep_rgb": True}),
        ("L", {}),
        ("CMYK", {}),
    ],
    ids=str,
)
def test_a_jpeg_gives_pillows_rgb(mode, settings, size):
    image = picture(*size).convert(mode)
    if mode == "CMYK":
        image = Image.merge("CMYK", [*image.split()[:3], picture(*size, seed=1).convert("L")])
    file = encode(image, "JPEG", quality=90, **settings)
    assert_like_libjpeg(pixels_of(file), decode(file).convert("RGB"))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_in_grey_is_pillows_grey(mode):
    file = encode(picture().convert(mode), "JPEG", quality=95, subsampling=0)
    assert_like_libjpeg(pixels_of(file, color="gray")[..., 0], decode(file).convert("RGB").convert("L"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_comes_before_the_resize_and_the_crop(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    jpeg, png = (encode(picture(), kind, exif=exif, quality=95) for kind in ("JPEG", "PNG"))
    assert_like_libjpeg(pixels_of(jpeg), ImageOps.exif_transpose(decode(jpeg)))
    upright = ImageOps.exif_transpose(decode(png))
    np.testing.assert_array_equal(pixels_of(png), upright)
    expected = np.asarray(upright.resize((30, 21), Image.BILINEAR))[2:18, 4:25]
    np.testing.assert_allclose(
        pixels_of(png, width=30, height=21, crop_width=21, crop_height=16), expected, atol=1
    )


def test_stray_bytes_around_a_jpegs_segments_change_nothing():
    file = encode(picture(), "JPEG")
    table = file.index(b"\xff\xdb")
    for untidy in (file + b"\0" * 100 + b"trailer", file[:table] + b"\0\0\0\0\0" + file[table:]):
        np.testing.assert_array_equal(pixels_of(untidy), pixels_of(file))


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("settings", [{}, {"progressive": True}, {"restart_marker_blocks": 1}], ids=str)
def test_a_jpeg_needs_all_its_pixels_but_no_end_marker(mode, settings):
    exif = Image.Exif()
    exif[0x927C] = encode(picture(8, 8), "JPEG")  # Cameras put thumbnails in their maker notes.
    file = encode(Image.fromarray(noise(16, 32, 3)).convert(mode), "JPEG", quality=20, exif=exif, **settings)
    transform = ferrule.ImageTransform()
    whole = transform.apply([file])
    for missing in (1, 2):
        np.testing.assert_array_equal(transform.apply([file[:-missing]]), whole)
    for length in range(len(file) - 150, len(file) - 2):
        with contextlib.suppress(ferrule.ArgumentError):
            np.testing.assert_array_equal(transform.apply([file[:length]]), whole, f"cut at {length}")


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "BMP", "GIF", "TIFF"])
def test_a_file_of_any_format_that_lacks_its_second_half_is_an_error(kind):
    file = encode(picture(), kind)
    with pytest.raises(ferrule.ArgumentError, match=r"image 0: .*cut off"):
        pixels_of(file[: len(file) // 2])


@pytest.mark.parametrize(
    ("kind", "settings"), [("PNG", {}), ("JPEG", {}), ("JPEG", {"progressive": True})], ids=str
)
def test_a_cut_off_file_is_an_error_wherever_it_ends(kind, settings):
    file = encode(picture(), kind, **settings)
    for length in range(12, len(file) - 24, 13):
        with pytest.raises(ferrule.Error, match=r"image 0: .*cut off"):
            pixels_of(file[:length])


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("JPEG", {"progressive": True}),
        *((kind, {}) for kind in ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")),
    ],
    ids=str,
)
def test_a_file_with_random_damage_is_decoded_or_blamed(kind, settings):
    file, rng = encode(picture(), kind, **settings), random.Random(0)
    transform = ferrule.ImageTransform(width=8, height=8, max_pixels=100_000)
    for _ in range(300):
        damaged = bytearray(file)
        damaged[rng.randrange(len(file))] = rng.randrange(256)
        try:
            assert transform.apply([bytes(damaged)]).shape == (1, 3, 8, 8)
        except ferrule.Error as error:
            assert error.index == 0
            assert "panic" not in str(error)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (b"", "it is empty"),
        (b"<!DOCTYPE html><html>", 'neither JPEG nor PNG.*: it starts with "<!DOCTYPE'),
        (encode(picture(), "PPM"), "Pnm; convert it"),
        (encode(picture().convert("P"), "TIFF"), "cannot decode this kind of TIFF file"),
        (encode(Image.new("F", (4, 4)), "TIFF"), "TIFF file"),
        (png_that_claims(20000, 20000), '20000×20000 pixels, and the limit "max_pixels" is 134217728'),
        (np.zeros((4, 4, 3), np.float32), "uint8"),
        (noise(4, 4, 2), r"got uint8\[4, 4, 2\]"),
        (noise(0, 4, 3), "it is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_named_by_its_index(image, words):
    good = encode(picture())
    with pytest.raises(ferrule.Error, match=f"image 2: .*{words}") as caught:
        ferrule.ImageTransform(width=8, height=8).apply([good, good, image, good])
    assert caught.value.index == 2


def test_the_lowest_bad_index_is_reported_even_if_it_fails_last():
    slow = encode(picture(600, 600))[:-100]
    with pytest.raises(ferrule.Error) as caught:
        ferrule.ImageTransform(width=8, height=8, threads=4).apply([noise(8, 8), slow, b"", b"", b""])
    assert caught.value.index == 1


def test_the_pixel_limit_holds_to_the_pixel_and_for_the_resized_image():
    assert pixels_of(encode(picture(10, 10)), max_pixels=100).shape == (10, 10, 3)
    with pytest.raises(ferrule.Error, match="10×10 pixels"):
        pixels_of(encode(picture(10, 10), "JPEG"), max_pixels=99)
    with pytest.raises(ferrule.Error, match="resized, it would have 256×2560000 pixels"):
        pixels_of(noise(10000, 1), shorter_side=256, crop_width=224, crop_height=224)


@pytest.mark.parametrize(
    ("width", "words"), [(8_000_000, "limit for a side"), (1_000_000, "halfway through")]
)
def test_a_very_thin_image_is_refused_before_the_resizer_allocates_for_it(width, words):
    with pytest.raises(ferrule.LimitError, match=words):
        ferrule.ImageTransform(width=224, height=224).apply([encode(Image.new("RGB", (width, 1)))])
