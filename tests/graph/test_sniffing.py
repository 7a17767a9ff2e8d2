"""A file that is no model gets an error that says what it seems to be."""

import gzip
import io
import pickle
import struct
import zipfile

import ferrule
import numpy as np
import onnxruntime
import pytest

from tests.models._build import parse

MODEL = parse(
    "(float[n, 4] x) => (float[n, 4] y) { h = Add(x, w) y = Relu(h) }", w=np.ones(4, np.float32)
).SerializeToString()


def torch_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return buffer.getvalue()


FILES = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "cut off": MODEL[: len(MODEL) // 2],
    "PyTorch": torch_archive(),
    "pickle": pickle.dumps({"weights": [1.0]}),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(64),
    "safetensors": struct.pack("<Q", 2) + b"{}",
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(64),
    "gzip": gzip.compress(MODEL, mtime=0),
    "JSON": b'{"error": "not found"}',
    "Entry not found": b"Entry not found",
    "zeros": bytes(5000),
}


@pytest.mark.parametrize("kind", FILES)
def test_the_error_names_the_file_and_its_kind(kind, tmp_path):
    (tmp_path / "model.onnx").write_bytes(FILES[kind])
    with pytest.raises(ferrule.ModelError, match=rf"model\.onnx.*{kind}"):
        ferrule.Session(tmp_path / "model.onnx")
    with pytest.raises(ferrule.ModelError, match=kind):
        ferrule.Session(FILES[kind])


def test_a_model_that_is_cut_off_anywhere_is_a_model_error():
    for size in range(len(MODEL)):
        with pytest.raises(ferrule.ModelError):
            ferrule.Session(MODEL[:size])


def test_a_folder_gets_the_name_of_the_model_in_it(tmp_path):
    (tmp_path / "encoder.onnx").write_bytes(MODEL)
    with pytest.raises(ferrule.ModelError, match=r"is a folder.*encoder\.onnx"):
        ferrule.Session(tmp_path)


def test_names_that_are_not_utf8_are_accepted_as_the_runtime_accepts_them():
    with ferrule.Session(MODEL.replace(b"\x01h", b"\x01\xff")) as session:
        assert session.run({"x": np.zeros((1, 4), np.float32)})["y"].tolist() == [[1] * 4]


def test_the_ort_format_runs_but_is_not_edited(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = path = str(tmp_path / "model.ort")
    onnxruntime.InferenceSession(MODEL, options)
    with ferrule.Session(path, max_batch=4) as session:
        assert session.run({"x": np.zeros((1, 4), np.float32)})["y"].tolist() == [[1] * 4]
    with pytest.raises(ferrule.Error, match=r'"expose".*ORT format'):
        ferrule.Session(path, expose=["h"])
