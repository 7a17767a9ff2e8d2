"""Packages that carry stages and labels, and the format version that each needs."""

import json
import zipfile

import ferrule
import numpy as np
import pandas as pd
import pytest
import xgboost
from PIL import Image

from tests.images.samples import encode, noise
from tests.images.test_sessions import identity

from .support import adder, package, spec

PIXELS = noise(4, 6, 3)
FILE = encode(Image.fromarray(PIXELS))
ROW = np.float32([[5.1, 3.5, 1.4, 0.2]])


def additions(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("config.json"))["ferrule"]


@pytest.fixture
def model(tmp_path):
    (tmp_path / "m.onnx").write_bytes(identity())
    return tmp_path / "m.onnx"


@pytest.mark.parametrize(
    ("arguments", "version"),
    [
        ({}, 1),
        ({"session_options": {"threads": 1, "dim": {"n": 1}, "image": {"mean": 3}}}, 1),
        ({"test_input": {"0": {"x": np.ones((1, 3, 4, 6), np.float32)}}}, 1),
        ({"session_options": {"image": {"mean": 3}}, "test_input": {"0": {"x": FILE}}}, 2),
        ({"session_options": {"image": {"like": "opencv"}}}, 2),
        ({"session_options": {"labels": {"y": ["r", "g", "b"]}}}, 2),
    ],
)
def test_version_2_is_written_only_for_what_version_1_cannot_hold(arguments, version, model, tmp_path):
    ferrule.pack(model, tmp_path / "p.zip", **arguments)
    written = additions(tmp_path / "p.zip")
    assert written["format_version"] == version
    if version == 1:
        assert set(written) <= {"format_version", "names", "options", "image", "tests"}
        assert set(written["options"]) <= {"threads", "dim.n"}


def test_the_self_check_starts_from_the_file(model, tmp_path):
    (tmp_path / "photo.png").write_bytes(FILE)
    arguments = {"rename": {"x": "photo"}, "test_input": {"0": {"photo": tmp_path / "photo.png"}}}
    ferrule.pack(model, tmp_path / "p", transform=ferrule.ImageTransform(scale=2), **arguments)
    recorded = (PIXELS.transpose(2, 0, 1) * np.float32(2)).tobytes()
    assert (tmp_path / "p/0/ferrule/tensors.bin").read_bytes() == FILE + recorded
    assert ferrule.Session(tmp_path / "p").check() == 1
    with pytest.raises(ferrule.ModelError, match='test case "0": output "y"'):
        ferrule.Session(tmp_path / "p", image={"mirror": True}).check()


def test_the_self_check_starts_from_a_row(models, tmp_path):
    frame = pd.DataFrame({"age": [np.nan], "plan": pd.Categorical(["team"], ["free", "pro", "team"])})
    expected = xgboost.Booster(model_file=models / "churn.json").inplace_predict(frame)
    row = {"plan": "team", "age": None, "unused": True}
    cases = {"test_row": {"0": row}, "test_output": {"0": {"prediction": expected}}}
    ferrule.pack(models / "churn.json", tmp_path / "p.zip", rename={"x": "features"}, **cases)
    written = additions(tmp_path / "p.zip")
    assert written["format_version"] == 2
    assert written["tests"][0]["row"] == {"age": "", "plan": "team", "unused": "true"}
    assert ferrule.Session(tmp_path / "p.zip").check() == 1
    row["age"] = 20
    with pytest.raises(ferrule.ModelError, match='test case "0": output "prediction"'):
        ferrule.pack(models / "churn.json", tmp_path / "p.zip", **cases)
    del row["plan"]
    with pytest.raises(ferrule.SpecError, match=r'test case "0": .*"plan"'):
        ferrule.pack(models / "churn.json", tmp_path / "p.zip", **cases)


def test_a_model_folder_is_packed_with_its_transform_and_labels(models, tmp_path):
    ferrule.pack(models / "image_folder", tmp_path / "p.zip", rename={"logits": "scores"})
    session = ferrule.Session(tmp_path / "p.zip")
    assert session.outputs[0].labels == ("tabby, tabby cat", "tree frog", "jay")
    np.testing.assert_allclose(session.run({"pixel_values": models / "jay.png"})["scores"], [[-1, -1, 1]])
    renamed = ferrule.Session(tmp_path / "p.zip", labels={"scores": ["r", "g", "b"]})
    assert renamed.outputs[0].labels == ("r", "g", "b")


@pytest.mark.parametrize(
    ("dims", "options", "words"),
    [
        (
            "n,3,4,6",
            {"width": 4, "height": 6},
            r"gives \[batch, 3, 6, 4\], but input \"x\" is float32\[n, 3, 4, 6",
        ),
        ("n,3,4,6", {"layout": "nhwc"}, r"gives \[batch, \?, \?, 3\]"),
        ("n,3,h,w", {"color": "gray"}, r"gives \[batch, 1, "),
        ("n,3,4,4", {"shorter_side": 5}, "with a shorter side of 5"),
        ("n,784", {"width": 32, "height": 32, "color": "gray"}, r"is float32\[n, 784\]"),
    ],
)
def test_a_transform_that_gives_another_shape_is_refused(dims, options, words, tmp_path):
    (tmp_path / "m.onnx").write_bytes(identity(dims))
    with pytest.raises(ferrule.ModelError, match=words):
        ferrule.pack(tmp_path / "m.onnx", tmp_path / "p.zip", transform=ferrule.ImageTransform(**options))
    assert not (tmp_path / "p.zip").exists()

    # An earlier release would have written it. It still opens for tensors, but fails its check.
    shape = [int(dim) if dim.isdigit() else dim for dim in dims.split(",")]
    stored = {"format_version": 1, "image": options}
    files = {"0/data/model.onnx": identity(dims)}
    old = package(tmp_path / "old", "onnx", [spec("x", shape)], [spec("y", shape)], files, ferrule=stored)
    session = ferrule.Session(old)
    assert session.run(session.sample())["y"].all()
    with pytest.raises(ferrule.ModelError, match=words):
        session.check()


def test_a_transform_must_fit_the_dims_that_the_package_declares(tmp_path):
    (tmp_path / "m.onnx").write_bytes(identity("n,3,h,w"))
    arguments = {"dims": {"x": ["n", 3, 4, 4]}, "transform": ferrule.ImageTransform(width=8, height=8)}
    with pytest.raises(ferrule.ModelError, match=r"float32\[n, 3, 4, 4\]"):
        ferrule.pack(tmp_path / "m.onnx", tmp_path / "p.zip", **arguments)


def test_a_transform_whose_result_the_caller_flattens_is_accepted(tmp_path):
    (tmp_path / "m.onnx").write_bytes(identity("n,64"))
    transform = ferrule.ImageTransform(width=8, height=8, color="gray")
    ferrule.pack(tmp_path / "m.onnx", tmp_path / "p.zip", transform=transform)
    assert not ferrule.Session(tmp_path / "p.zip").inputs[0].takes_images


@pytest.mark.parametrize("dense", [False, True])
def test_labels_replace_those_of_a_classifiers_maps(dense, models, tmp_path):
    names = ["z, the first", "é\\", "a"]
    options = {"labels": {"output_probability": names}, "dense_maps": dense}
    ferrule.pack(
        models / "zipmap.onnx", tmp_path / "p.zip", session_options=options, test_input={"0": {"x": ROW}}
    )
    session = ferrule.Session(tmp_path / "p.zip")
    assert (session.outputs[1].labels, session.check()) == (tuple(names), 1)
    found = session.run({"x": ROW})["output_probability"][0]
    original = ferrule.Session(models / "zipmap.onnx").run({"x": ROW})["output_probability"][0]
    expected = [original[name] for name in ("setosa", "versicolor", "virginica")]
    assert (list(found) if dense else [found[name] for name in names]) == expected


@pytest.mark.parametrize(
    ("name", "labels", "words"),
    [
        ("digits", {"probabilities": ["a", "b"]}, r'2 labels, but output "probabilities" is float32\[.*10\]'),
        ("digits", {"probability": ["a"]}, 'no output "probability"; did you mean "probabilities"'),
        ("zipmap", {"output_probability": ["a", "b"]}, "2 labels, but .* has 3 classes"),
        ("zipmap", {"output_probability": ["a", "b", "a"]}, '"a" comes twice'),
    ],
)
def test_labels_that_do_not_fit_are_refused(name, labels, words, models, tmp_path):
    with pytest.raises(ferrule.ArgumentError, match=words) as caught:
        ferrule.pack(models / f"{name}.onnx", tmp_path / "p.zip", session_options={"labels": labels})
    assert caught.value.option == f"labels.{next(iter(labels))}"


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ({"stages": {"audio": {}}}, 'a stage "audio".*upgrade Ferrule'),
        ({"labels": {"lost": ["a"]}}, 'labels: there is no output "lost"'),
    ],
)
def test_a_package_with_a_part_that_cannot_be_applied_is_refused(stored, words, tmp_path):
    with pytest.raises(ferrule.Error, match=words):
        ferrule.Session(adder(tmp_path / "p", ferrule={"format_version": 2, **stored}))
