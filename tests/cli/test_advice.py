"""Follows the advice in the command's messages, and reads the fields of its errors."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.models._build import write
from tests.packages import support
from tests.packages.test_custom_ops import compile_library


@pytest.mark.parametrize("name", ["p.zip", "p"])
def test_an_untrusted_package_shows_its_specs_without_loading_its_code(ferrule, models, tmp_path, name):
    marker = tmp_path / "used"
    library = compile_library(tmp_path, "marker.c", f'-DMARKER="{marker}"')
    ferrule.text("pack", models / "scale_2.onnx", name, "-O", f"custom_ops={library}", "--rename", "x=row")
    marker.rmdir()

    found, text = ferrule.json("inspect", name), ferrule.text("inspect", name)
    assert [spec["name"] for spec in found["inputs"] + found["outputs"]] == ["row", "y"]
    assert "marker.so is native code" in found["needs_trust"]
    assert json.loads(ferrule.error("run", name, "[[1,2,3,4]]", "--json"))["option"] == "trust_package"
    assert not marker.exists()

    advice = text.split("To load or run it, add ")[1].split()
    assert ferrule.json("run", name, "[[1,2,3,4]]", *advice) == {"y": [[2, 4, 6, 8]]}
    trusted = ferrule.json("inspect", name, *advice)
    assert (trusted["inputs"], trusted["outputs"]) == (found["inputs"], found["outputs"])
    assert trusted["needs_trust"] is None


def test_inspecting_an_untrusted_package_applies_none_of_its_options(ferrule, tmp_path):
    additions = {"format_version": 1, "options": {"save_onnx": str(tmp_path / "saved.onnx")}}
    found = ferrule.json("inspect", support.adder(tmp_path / "p", ferrule=additions))
    assert [spec["type"] for spec in found["outputs"]] == ["float32[rows, columns]"]
    assert os.listdir() == ["p"]


def test_doctor_without_tensorflow_speaks_of_no_model_and_its_advice_works(ferrule, tmp_path):
    def tensorflow(**variables):
        checks = ferrule.json("doctor", env={"HOME": str(tmp_path), **variables})["checks"]
        return next(check for check in checks if check["name"] == "tensorflow")

    missing = tensorflow()
    if missing["works"]:
        pytest.skip("TensorFlow is installed under /usr/local")
    assert missing["detail"].startswith("TensorFlow was not found")
    assert 'FERRULE_TENSORFLOW to the wheel\'s "tensorflow" folder' in missing["detail"]
    (wheel,) = support.TENSORFLOW.glob("lib/*/site-packages/tensorflow")
    assert tensorflow(FERRULE_TENSORFLOW=str(wheel))["works"]


def test_an_error_in_json_names_what_is_at_fault(ferrule, models, convnet):
    def fields(*words):
        report = json.loads(ferrule.error(*words, "--json"))
        return {key: value for key, value in report.items() if key not in ("error", "status")}

    add = ["run", models / "add.onnx", "a=[[1,2,3,4]]"]
    assert fields(*add, "b=[[1,2,3]]") == fields(*add, 'b=[["text"]]') == {"input": "b"}
    assert fields(*add, "b=[[1,2,3,4]]", "--only", "total") == {"output": "total"}
    assert fields(*add, "b=gone.npy") == {"file": "gone.npy"}
    assert fields(*add, "-O", "threads=many") == {"option": "threads"}
    assert Path(fields("inspect", "gone.onnx")["file"]).name == "gone.onnx"
    assert fields("inspect", convnet[0]) == {"option": "weights"}
    assert fields("inspect", *convnet, "-O", "input_shape.dta=1") == {"option": "input_shape.dta"}
    Image.new("RGB", (8, 8)).save("a.png")
    assert fields("run", *convnet, "a.png", "--image", "mean=1,2") == {"option": "mean"}


def test_inspect_shows_rows_files_and_options(ferrule, models, convnet, tmp_path):
    found = ferrule.json("inspect", *convnet, "-O", "threads=1")
    assert found["row_independence"] == {"answer": "yes", "reason": ""}
    assert [Path(file).resolve() for file in found["files"]] == [convnet[0].resolve(), convnet[2].resolve()]
    assert found["options"] == {"threads": "1", "weights": str(convnet[2])}

    write(tmp_path, "across", "(float[n,2] x) => (float[n,2] y) { y = Softmax<axis=0>(x) }")
    rows = ferrule.json("inspect", "across.onnx")["row_independence"]
    assert rows["answer"] == "no"
    assert "Softmax" in rows["reason"]
    assert f"Independent rows\n  no  {rows['reason']}\n" in ferrule.text("inspect", "across.onnx")


def test_the_advice_on_names_outputs_and_image_sizes_works(ferrule, models, tmp_path):
    names = ferrule.error("run", models / "div.onnx", "[6]").split("before it: ")[1].strip().split(", ")
    assert ferrule.json("run", models / "div.onnx", names[0] + "[6]", names[1] + "[3]") == {"y": [2]}

    words = ["run", models / "add.onnx", "a=[[1,2,3,4]]", "b=[[1,1,1,1]]"]
    assert 'did you mean "sum"' in ferrule.error(*words, "--only", "sun")
    assert ferrule.json(*words, "--only", "sum") == {"sum": [[2, 3, 4, 5]]}

    write(tmp_path, "any", "(float[n,3,h,w] x) => (float[n,3,h,w] y) { y = Identity(x) }")
    Image.new("RGB", (4, 4)).save("small.png")
    Image.new("RGB", (9, 7)).save("large.png")
    words = ["run", "any.onnx", "small.png", "large.png"]
    assert "set width and height, or a crop" in ferrule.error(*words)
    assert np.shape(ferrule.json(*words, "--image", "width=2", "--image", "height=3")["y"]) == (2, 3, 3, 2)
    words += ["--image", "crop_width=6", "--image", "crop_height=6"]
    assert "resize to at least that" in ferrule.error(*words)
    assert np.shape(ferrule.json(*words, "--image", "shorter_side=6")["y"]) == (2, 3, 6, 6)
