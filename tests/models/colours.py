"""A Caffe net and images that are small enough to work through by hand.

colours.prototxt    data[batch,3,2,2] -> score[batch,2]; the inner blob "pool" is the mean of each channel
colours.caffemodel  the scores are the first mean, and the sum of the other two
colours.png, .jpg   4 by 4 pixels of red 10, green 20 and blue 30
"""

import struct
from pathlib import Path

from PIL import Image

NET = """input: "data"
input_shape { dim: 1 dim: 3 dim: 2 dim: 2 }
layer { name: "pool" type: "Pooling" bottom: "data" top: "pool" pooling_param { pool: AVE kernel_size: 2 } }
layer {
  name: "score" type: "InnerProduct" bottom: "pool" top: "score"
  inner_product_param { num_output: 2 bias_term: false }
}
"""
# The protobuf tags of NetParameter.layer, LayerParameter.name, .type and .blobs, BlobProto.data and .shape,
# and BlobShape.dim.
LAYER, NAME, TYPE, BLOBS, DATA, SHAPE, DIM = b"\xa2\x06", b"\x0a", b"\x12", b"\x3a", b"\x2a", b"\x3a", b"\x0a"


def field(tag: bytes, payload: bytes) -> bytes:
    return tag + struct.pack("b", len(payload)) + payload


def generate(folder: Path) -> None:
    (folder / "colours.prototxt").write_text(NET)
    weights = field(DATA, struct.pack("<6f", 1, 0, 0, 0, 1, 1)) + field(SHAPE, field(DIM, bytes([2, 3])))
    layer = field(NAME, b"score") + field(TYPE, b"InnerProduct") + field(BLOBS, weights)
    (folder / "colours.caffemodel").write_bytes(field(LAYER, layer))
    for suffix in ("png", "jpg"):
        Image.new("RGB", (4, 4), (10, 20, 30)).save(folder / f"colours.{suffix}", quality=100)
