"""A model folder's preprocessor_config.json supplies the transform, and its config.json the labels."""

import json
import re
import shutil
from pathlib import Path

import ferrule
import numpy as np
import pytest
from PIL import Image

from .samples import encode, noise
from .test_sessions import identity

IMAGE = Image.fromarray(noise(45, 67, 3))
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def folder_with(path, preprocessor, **config):
    (path / "model.onnx").write_bytes(identity("n,c,h,w"))
    (path / "config.json").write_text(json.dumps(config))
    (path / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return path


def pillow(size, resample, box=None, image_mean=0.5, image_std=0.5):
    resized = IMAGE.resize(size, resample)
    return (np.asarray(resized.crop(box) if box else resized) / 255 - image_mean) / image_std


@pytest.mark.parametrize(
    ("preprocessor", "model_type", "expected"),
    [
        # The oldest files name no class, and give the size as one number.
        ({"size": 24}, "vit", pillow((24, 24), Image.BILINEAR)),
        (
            {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 28, "crop_pct": 0.875, **IMAGENET},
            "resnet",
            pillow((47, 32), Image.BICUBIC, (9, 2, 37, 30), **IMAGENET),
        ),
        ({"size": {"shortest_edge": 384}}, "convnext", pillow((384, 384), Image.BICUBIC)),
        (
            {
                "image_processor_type": "CLIPImageProcessorFast",
                "size": 32,
                "crop_size": {"height": 20, "width": 30},
                "resample": 2,
                **IMAGENET,
            },
            None,
            pillow((47, 32), Image.BILINEAR, (8, 6, 38, 26), **IMAGENET),
        ),
        (
            {"size": {"height": 10, "width": 20}, "resample": 0, "do_rescale": False, "do_normalize": False},
            "swin",
            np.asarray(IMAGE.resize((20, 10), Image.NEAREST)),
        ),
        (
            {"do_resize": False, "rescale_factor": 0.5, "image_mean": 2, "image_std": 4, "size": None},
            "vit",
            (np.asarray(IMAGE) * 0.5 - 2) / 4,
        ),
        (
            {"image_processor_type": "MobileViTImageProcessor", "size": 32, "crop_size": 28},
            None,
            pillow((47, 32), Image.BICUBIC, (9, 2, 37, 30), 0, 1)[..., ::-1],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_steps_are_those_of_the_processors_class(preprocessor, model_type, expected, tmp_path):
    session = ferrule.Session(folder_with(tmp_path, preprocessor, model_type=model_type))
    found = session.run({"x": encode(IMAGE)})["y"][0].transpose(1, 2, 0)
    np.testing.assert_allclose(found, expected, atol=2.01 / 255 / 0.224)


@pytest.mark.parametrize(
    ("preprocessor", "words"),
    [
        ({"image_processor_type": "DetrImageProcessor"}, "does not know the steps of DetrImageProcessor"),
        ({"size": 224}, "does not name its class"),
        ({"image_processor_type": "ViTImageProcessor", "resample": 1}, "Pillow's filter 1"),
        ({"image_processor_type": "ViTImageProcessor", "do_pad": True}, "pads"),
        ({"image_processor_type": "ViTImageProcessor", "size": {"longest_edge": 9}}, "its size is neither"),
        ({"image_processor_type": "ViTImageProcessor", "do_resize": "yes"}, "expected a boolean"),
    ],
)
def test_steps_that_are_not_known_are_not_guessed(preprocessor, words, tmp_path):
    session = ferrule.Session(folder_with(tmp_path, preprocessor))
    assert session.run({"x": np.ones((1, 3, 2, 2), np.float32)})["y"].sum() == 12
    with pytest.raises(ferrule.SpecError, match=f"preprocessor_config.json: .*{words}"):
        session.run({"x": [encode(IMAGE)]})
    with pytest.raises(ferrule.Error, match=words):
        session.input_transform()
    found = ferrule.Session(tmp_path, image={"like": "transformers"}).run({"x": IMAGE})["y"][0]
    np.testing.assert_allclose(found.transpose(1, 2, 0), np.asarray(IMAGE) / 255, atol=1e-6)


def test_the_python_examples_of_the_manual_run(models, tmp_path, monkeypatch, capsys):
    shutil.copytree(models / "image_folder", tmp_path / "resnet-50")
    shutil.copy(models / "image_folder/model.onnx", tmp_path / "resnet18.onnx")
    for name in ("cat.jpg", "jay.png"):
        shutil.copy(models / name, tmp_path)
    (tmp_path / "classes.txt").write_text("cat\nfrog\njay\n")
    monkeypatch.chdir(tmp_path)
    page, names = (Path(__file__).parents[2] / "docs/images.md").read_text(encoding="utf-8"), {}
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", page)
    assert len(blocks[0].splitlines()) <= 5
    for block in blocks:
        exec(block, names)
    assert capsys.readouterr().out.splitlines() == re.findall("# prints (.*)", "".join(blocks))
