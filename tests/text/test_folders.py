"""Opening a Hugging Face folder: which ONNX file runs, and its labels."""

import json

import ferrule
import numpy as np
import onnx
import pytest

X = np.array([[1, 2, 3]], np.float32)


def save(path, operator, output="logits"):
    signature = f"(float[n, 3] x) => (float[n, 3] {output})"
    text = f'<ir_version: 8, opset_import: ["": 17]> g {signature} {{ {output} = {operator}(x) }}'
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.parser.parse_model(text), path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {"2": "c", "0": "a", "1": "b"}}))
    return tmp_path


@pytest.mark.parametrize("name", ["model.onnx", "onnx/model.onnx", "onnx/other.onnx"])
def test_the_only_onnx_file_runs_with_the_labels_of_the_config(folder, name):
    save(folder / name, "Neg")
    session = ferrule.Session(folder)
    assert session.run({"x": X})["logits"].tolist() == [[-1, -2, -3]]
    assert list(session.outputs[0].labels) == ["a", "b", "c"]


def test_labels_that_do_not_fit_the_output_are_left_out(folder):
    (folder / "config.json").write_text(json.dumps({"id2label": {"0": "LABEL_0"}}))
    save(folder / "model.onnx", "Neg", "features")
    assert not ferrule.Session(folder).outputs[0].labels


def test_among_several_files_the_caller_chooses_unless_one_is_model_onnx(folder):
    save(folder / "onnx/minus.onnx", "Neg")
    save(folder / "onnx/plus.onnx", "Abs")
    with pytest.raises(ferrule.ArgumentError, match=r"model_file.*onnx/minus.onnx, onnx/plus.onnx"):
        ferrule.Session(folder)
    with pytest.raises(ferrule.NotFoundError, match=r'did you mean "onnx/plus.onnx"'):
        ferrule.Session(folder, model_file="onnx/plsu.onnx")
    save(folder / "onnx/model.onnx", "Sign")
    for name, first in [("", 1), ("minus.onnx", -2), ("onnx/plus.onnx", 2)]:
        assert ferrule.Session(folder, model_file=name).run({"x": X * 2})["logits"][0, 0] == first


def test_a_folder_without_an_onnx_file_says_how_to_get_one(folder):
    with pytest.raises(ferrule.ModelError, match=r"no ONNX file.*optimum-cli"):
        ferrule.Session(folder)


def test_a_snapshot_in_the_hub_cache_opens_through_its_links(folder):
    save(folder / "weights", "Neg")
    blobs, snapshot = folder / "models--a--b/blobs", folder / "models--a--b/snapshots/1f"
    blobs.mkdir(parents=True)
    (snapshot / "onnx").mkdir(parents=True)
    (snapshot / "onnx/model.onnx").symlink_to((folder / "weights").rename(blobs / "01"))
    (snapshot / "config.json").symlink_to((folder / "config.json").rename(blobs / "02"))
    assert list(ferrule.Session(snapshot).outputs[0].labels) == ["a", "b", "c"]
