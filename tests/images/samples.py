"""Pictures for the tests, in the encodings that users have."""

import io
import struct
import zlib

import ferrule
import numpy as np
from PIL import Image


def picture(width=67, height=45, seed=0):
    """Smooth colours, as in a photograph, with no symmetry."""
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 6, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.BICUBIC)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def encode(image, kind="PNG", **settings):
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def decode(file):
    return Image.open(io.BytesIO(file))


def pixels_of(image, **options):
    """What a transform makes of one image, as [height, width, channels]."""
    return ferrule.ImageTransform(layout="nhwc", **options).apply([image])[0]


def png_that_claims(width, height):
    """A few bytes with the header of a large image."""
    file = encode(picture(1, 1))
    header = b"IHDR" + struct.pack(">II", width, height) + file[24:29]
    return file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]


def mean_file(planes):
    """Caffe's BlobProto of a [channels, height, width] array, with num, channels, height and width."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    data = planes.astype("<f4").tobytes()
    sizes = b"".join(bytes([field << 3]) + varint(size) for field, size in enumerate((1, *planes.shape), 1))
    return sizes + b"\x2a" + varint(len(data)) + data
