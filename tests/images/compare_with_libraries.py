"""Compares the recipes with torchvision and Transformers themselves, which are too large for `make test`.

Run it where both are installed: `python -m tests.images.compare_with_libraries [MODEL_FOLDER...]`. It
prints the largest difference of each comparison, in levels of 255, and fails if rounding cannot explain one.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import ferrule
import numpy as np
import transformers
from PIL import Image
from torchvision import transforms

from tests.models._build import parse

from .samples import encode, noise

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
MODEL = parse("(float[n,c,h,w] x) => (float[n,c,h,w] y) { y = Identity(x) }").SerializeToString()
IMAGES = [Image.fromarray(noise(*size, 3)) for size in [(300, 400), (375, 500), (427, 333), (101, 130)]]
MODEL_TYPES = [
    "vit",
    "vit_mae",
    "vit_msn",
    "swin",
    "swinv2",
    "swiftformer",
    "dinat",
    "ijepa",
    "deit",
    "beit",
    "data2vec-vision",
    "siglip",
    "blip",
    "segformer",
    "upernet",
    "clip",
    "chinese_clip",
    "bit",
    "dinov2",
    "focalnet",
    "hiera",
    "mobilenet_v1",
    "mobilenet_v2",
    "mobilevit",
    "mobilevitv2",
    "convnext",
    "convnextv2",
    "resnet",
    "regnet",
    "cvt",
]


def report(name, found, expected, deviation):
    levels = max(np.abs(a - np.asarray(b)).max() for a, b in zip(found, expected, strict=True))
    levels *= 255 * np.min(deviation)
    print(f"{name}: {levels:.2f}")
    assert levels < 2.1


def compare_torchvision(name, side, crop):
    steps = transforms.Compose(
        [
            transforms.Resize(side, transforms.InterpolationMode[name.upper()]),
            transforms.CenterCrop(crop),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, DEVIATION),
        ]
    )
    sizes = {"shorter_side": side, "crop_width": crop, "crop_height": crop}
    ours = ferrule.ImageTransform(like="torchvision", filter=name, mean=MEAN, deviation=DEVIATION, **sizes)
    report(f"torchvision {name} {side} {crop}", ours.apply(IMAGES), map(steps, IMAGES), DEVIATION)


def compare_folder(name, folder):
    (folder / "model.onnx").write_bytes(MODEL)
    theirs, session = transformers.AutoImageProcessor.from_pretrained(folder), ferrule.Session(folder)
    found = [session.run({"x": encode(image)})["y"][0] for image in IMAGES]
    expected = [theirs(image, return_tensors="pt")["pixel_values"][0] for image in IMAGES]
    report(name, found, expected, theirs.image_std if theirs.do_normalize else 1)


def main(published):
    for name in ("nearest", "bilinear", "bicubic"):
        for side, crop in [(256, 224), (235, 224), (100, 131)]:
            compare_torchvision(name, side, crop)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for model_type in MODEL_TYPES:
            (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
            for settings in ({"do_resize": True}, {"size": 251}):
                (folder / "preprocessor_config.json").write_text(json.dumps(settings))
                compare_folder(f"{model_type} {settings}", folder)
        for source in map(Path, published):
            for name in ("config.json", "preprocessor_config.json"):
                shutil.copy(source / name, folder)
            compare_folder(source.name, folder)


if __name__ == "__main__":
    main(sys.argv[1:])
