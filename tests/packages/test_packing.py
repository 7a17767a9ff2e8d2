"""Writing packages, and what they carry."""

import dataclasses
import hashlib
import json
import os
import shutil
import zipfile

import cv2
import ferrule
import numpy as np
import onnxruntime
import pytest

from tests.images.samples import encode, mean_file, noise, picture

from .support import adder, contents, python, write

X = np.random.default_rng(0).standard_normal((3, 16), np.float32)
ROW = np.float32([[5.1, 3.5, 1.4, 0.2]])
both_forms = pytest.mark.parametrize("name", ["p", "p.zip"])


def oracle(path, **inputs):
    return onnxruntime.InferenceSession(path).run(None, inputs)


@both_forms
def test_a_package_has_its_own_names_and_dims_and_the_models_results(name, models, tmp_path):
    rename = {"x": "entrée 😀", "y": "scores"}
    ferrule.pack(
        models / "mlp.onnx", tmp_path / name, name="scorer", rename=rename, dims={"entrée 😀": [3, 16]}
    )
    session = ferrule.Session(tmp_path / name)
    specs = [(spec.name, spec.dims) for spec in (*session.inputs, *session.outputs)]
    assert specs == [("entrée 😀", (3, 16)), ("scores", ("batch", 16))]
    assert session.metadata["package_name"] == "scorer"
    np.testing.assert_allclose(
        session.run({"entrée 😀": X})["scores"], oracle(models / "mlp.onnx", x=X)[0], atol=1e-6
    )
    with pytest.raises(ferrule.SpecError, match='input "entrée 😀": axis 0 is 2, not 3'):
        session.run({"entrée 😀": X[:2]})


def test_the_files_follow_neuropods_format(models, tmp_path):
    for name in ("p", "p.zip"):
        ferrule.pack(models / "add.onnx", tmp_path / name, dims={"b": [None, 4]})
    files = contents(tmp_path / "p")
    with zipfile.ZipFile(tmp_path / "p.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files
    manifest, config = json.loads(files.pop("manifest.json")), json.loads(files["config.json"])
    sums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert manifest == {"manifest_version": 1, "files": sums}
    assert files["0/data/model.onnx"] == (models / "add.onnx").read_bytes()
    assert (config["name"], config["platform"], config["ferrule"]["format_version"]) == ("add", "onnx", 1)
    assert config["input_spec"] == [
        {"name": "a", "dtype": "float32", "shape": ["batch", 4]},
        {"name": "b", "dtype": "float32", "shape": [None, 4]},
    ]


def test_external_weights_go_into_the_package(models, tmp_path):
    write(tmp_path / "source", {name: models / name for name in ("external.onnx", "external.data")})
    ferrule.pack(tmp_path / "source/external.onnx", tmp_path / "p.zip")
    shutil.rmtree(tmp_path / "source")
    found = ferrule.Session((tmp_path / "p.zip").read_bytes()).run({"x": X})["y"]
    np.testing.assert_allclose(found, oracle(models / "external.onnx", x=X)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        ("relu_any", {"x": X}),
        ("scalar", {"x": np.float32(2)}),
        ("passthrough", {"x": ROW}),
        ("nonzero", {"x": np.zeros(3, np.float32)}),
        ("strings", {"text": np.array(["a😀b", "a\0b", ""], object)}),
        ("zipmap", {"x": ROW}),
        ("sequence", {"items": ferrule.Blob.sequence([X[0], X[1, :3]])}),
        ("sequence", {"items": [X[0], X[1, :3]]}),
        ("optional", {"x": None}),
        ("map", {"scores": {"a": 1.0, "c": 3.0}}),
        ("with_default", {"x": [[1, 2, 3, 4]]}),
        ("sparse", {"x": ferrule.SparseCoo((3, 4), np.float32([5]), np.array([[1, 2]]))}),
        ("with_default", {"x": ROW}),
    ],
)
def test_specs_and_test_values_of_every_kind_survive(model, inputs, models, tmp_path):
    bare = ferrule.Session(models / f"{model}.onnx")
    ferrule.pack(models / f"{model}.onnx", tmp_path / "p.zip", test_input={"only": inputs})
    packed = ferrule.Session(tmp_path / "p.zip")
    for found, expected in zip(packed.inputs + packed.outputs, bare.inputs + bare.outputs, strict=True):
        assert dataclasses.replace(found, optional=expected.optional) == expected
    assert packed.check() == 1
    np.testing.assert_equal(packed.run(inputs), bare.run(inputs))


def test_the_self_check_notices_another_model(models, tmp_path):
    cases = {"recorded": {"in.put": ROW}, "given": {"in.put": ROW * 2}}
    expected = {"given": {"y": ROW * 4}}
    ferrule.pack(
        models / "scale_2.onnx", tmp_path, rename={"x": "in.put"}, test_input=cases, test_output=expected
    )
    assert ferrule.Session(tmp_path).check() == 2
    (tmp_path / "manifest.json").unlink()
    write(tmp_path, {"0/data/model.onnx": models / "scale_3.onnx"})
    with pytest.raises(ferrule.ModelError, match=r'"given".*"y".*element 0'):
        ferrule.Session(tmp_path).check()


def test_the_tolerance_decides_whether_a_case_passes(models, tmp_path):
    case = {"test_input": {"0": {"x": ROW}}, "test_output": {"0": {"y": ROW * 2 + 0.01}}}
    with pytest.raises(ferrule.ModelError, match="element 0"):
        ferrule.pack(models / "scale_2.onnx", tmp_path / "p", **case)
    ferrule.pack(models / "scale_2.onnx", tmp_path / "p", tolerance=0.02, **case)
    assert ferrule.Session(tmp_path / "p").check() == 1


def test_session_options_become_defaults_under_the_callers(models, tmp_path):
    options = {"threads": 1, "initializer": {"bias": np.float32([9] * 4)}, "cache_dir": tmp_path / "cache"}
    ferrule.pack(models / "with_default.onnx", tmp_path / "p", session_options=options)
    stored = json.loads((tmp_path / "p/config.json").read_text())["ferrule"]["options"]
    assert stored.keys() == {"threads", "initializer.bias"}
    np.testing.assert_array_equal(ferrule.Session(tmp_path / "p").run({"x": ROW})["y"], ROW + 9)
    overridden = ferrule.Session(tmp_path / "p", initializer={"bias": np.float32([5] * 4)})
    np.testing.assert_array_equal(overridden.run({"x": ROW})["y"], ROW + 5)


def test_exposed_blobs_are_packed_and_the_caller_may_add_more(models, tmp_path):
    options = {"expose": ["hidden1"]}
    ferrule.pack(models / "mlp.onnx", tmp_path, rename={"hidden1": "embedding"}, session_options=options)
    expected = ferrule.Session(models / "mlp.onnx", expose=["hidden1", "hidden2"]).run({"x": X})
    found = ferrule.Session(tmp_path, expose=["hidden2"]).run({"x": X})
    assert list(found) == ["y", "embedding", "hidden2"]
    np.testing.assert_array_equal(found["embedding"], expected["hidden1"])


@pytest.mark.parametrize(("at_pack", "at_open"), [({"dense_maps": True}, {}), ({}, {"dense_maps": True})])
def test_dense_maps_keep_their_labels(at_pack, at_open, models, tmp_path):
    rename = {"output_probability": "p"}
    cases = {"0": {"x": ROW}}
    ferrule.pack(models / "zipmap.onnx", tmp_path, rename=rename, test_input=cases, session_options=at_pack)
    session, (expected,) = ferrule.Session(tmp_path, **at_open), oracle(models / "zipmap.onnx", x=ROW)[1]
    assert list(session.outputs[1].labels) == list(expected)
    assert session.check() == 1
    np.testing.assert_allclose(session.run({"x": ROW})["p"], [list(expected.values())], atol=1e-6)


def test_the_transform_travels_with_its_mean_file(models, tmp_path):
    mean, pixels = noise(3, 4, 4), noise(4, 4, 3, seed=1)
    transform = ferrule.ImageTransform(
        color="bgr", scale=0.5, mean_file=write(tmp_path, {"m": mean_file(mean)}) / "m"
    )
    (tmp_path / "m").unlink()
    ferrule.pack(models / "relu_any.onnx", tmp_path / "p.zip", transform=transform)
    expected = (pixels[..., ::-1].transpose(2, 0, 1) - mean.astype(np.float32)) * 0.5
    np.testing.assert_array_equal(ferrule.Session(tmp_path / "p.zip").transform.apply([pixels])[0], expected)


def test_a_caffe_net_keeps_its_transform_and_given_shape(tmp_path):
    net = """layer { name: "data" type: "Data" top: "data"
                     transform_param { mean_file: "mean.binaryproto" scale: 0.5 } }
             layer { name: "relu" type: "ReLU" bottom: "data" top: "out" }"""
    mean, pixels = noise(3, 4, 4), noise(4, 4, 3, seed=1)
    source = write(tmp_path / "source", {"net.prototxt": net.encode(), "mean.binaryproto": mean_file(mean)})
    options = {"input_shape": {"data": [1, 3, 4, 4]}}
    ferrule.pack(source / "net.prototxt", tmp_path / "p.zip", session_options=options)
    shutil.rmtree(source)
    session = ferrule.Session(tmp_path / "p.zip")
    expected = np.maximum(pixels[..., ::-1].transpose(2, 0, 1) - mean.astype(np.float32), 0) * 0.5
    np.testing.assert_array_equal(
        session.run({"data": session.transform.apply([pixels])})["out"][0], expected
    )


def test_a_packed_caffe_net_gives_opencvs_results(test_data, tmp_path):
    net, weights = (
        next((test_data / "caffe/mtcnn").rglob(f"det1.{end}")) for end in ("prototxt", "caffemodel")
    )
    transform = ferrule.ImageTransform(mean=127.5, scale=1 / 128)
    ferrule.pack(net, tmp_path / "p.zip", session_options={"weights": weights}, transform=transform)
    session = ferrule.Session(tmp_path / "p.zip")
    batch = session.transform.apply([encode(picture())])
    peer = cv2.dnn.readNetFromCaffe(str(net), str(weights))
    peer.setInput(batch)
    np.testing.assert_allclose(session.run({"data": batch})["prob1"], peer.forward("prob1"), atol=1e-4)


def test_two_processes_write_the_same_bytes(models, tmp_path):
    script = """
import os
os.umask(int(sys.argv[3], 8))
ferrule.pack(sys.argv[1], sys.argv[2], rename={"x": "a", "y": "b"},
             transform=ferrule.ImageTransform(mirror=True),
             test_input={str(n): {"a": np.full((1, 16), n, np.float32)} for n in range(5)})
"""
    copy = write(tmp_path / "copy", {name: models / name for name in ("external.onnx", "external.data")})
    python(script, models / "external.onnx", tmp_path / "first.zip", "022", TZ="Asia/Tokyo")
    python(script, copy / "external.onnx", tmp_path / "second.zip", "077", TZ="UTC")
    assert (tmp_path / "first.zip").read_bytes() == (tmp_path / "second.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "first.zip") as archive:
        assert {entry.date_time for entry in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}


@both_forms
def test_packing_again_replaces_the_whole_package(name, models, tmp_path):
    ferrule.pack(models / "external.onnx", tmp_path / name)
    ferrule.pack(models / "scale_2.onnx", tmp_path / name)
    assert ferrule.Session(tmp_path / name).metadata["package_name"] == "scale_2"
    assert os.listdir(tmp_path) == [name]
    assert not list(tmp_path.rglob("external.data"))


@both_forms
def test_a_write_that_fails_half_way_leaves_the_old_package(name, models, tmp_path):
    ferrule.pack(models / "scale_2.onnx", tmp_path / name)
    before = contents(tmp_path)
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    ferrule.pack(*sys.argv[1:])
except ferrule.IoError as error:
    print(error)
"""
    assert (
        f'cannot write "{tmp_path / name}"'
        in python(script, models / "mlp_wide.onnx", tmp_path / name).stdout
    )
    assert contents(tmp_path) == before
    assert os.listdir(tmp_path) == [name]


def test_files_that_are_no_package_are_never_replaced(models, tmp_path):
    ferrule.pack(models / "relu.onnx", tmp_path / "noted")
    before = contents(
        write(tmp_path, {"noted/notes.txt": b"mine", "other/config.json": b"{}", "file": b"mine"})
    )
    for name, words in (("noted", "notes.txt"), ("other", "config.json"), ("file", "it is a file")):
        with pytest.raises(ferrule.ArgumentError, match=f"will not replace .*{words}"):
            ferrule.pack(models / "relu.onnx", tmp_path / name)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rename": {"aa": "z"}}, '"rename.aa" names no input or output; did you mean "a"'),
        ({"rename": {"a": "b"}}, 'called "b"'),
        ({"rename": {"a": "sum"}}, 'both called "sum"'),
        ({"rename": {"a": "z"}, "dims": {"a": [1, 4]}}, '"dims.a" names no input'),
        ({"dims": {"a": [1, 5]}}, r"float32\[1, 5\] does not fit the model's float32\[batch, 4\]"),
        ({"dims": {"a": [-1, 4]}}, "-1 is not a positive size"),
        ({"test_input": {"0": {"aa": ROW}}}, 'did you mean "a"'),
        ({"test_input": {"0": {"a": ROW}}}, 'test case "0": missing input "b"'),
        ({"test_input": {"0": {"a": ROW, "b": ROW}}, "dims": {"a": [2, 4]}}, "axis 0 is 1, not 2"),
        ({"tolerance": -1}, "cannot be negative"),
    ],
)
def test_a_wrong_request_writes_nothing(options, words, models, tmp_path):
    with pytest.raises(ferrule.Error, match=words):
        ferrule.pack(models / "add.onnx", tmp_path / "p", **options)
    assert not os.listdir(tmp_path)


def test_a_package_is_not_packed_again(tmp_path):
    with pytest.raises(ferrule.UnsupportedError, match=r"give an ONNX, Caffe, XGBoost or LightGBM model"):
        ferrule.pack(adder(tmp_path / "p"), tmp_path / "again.zip")


def test_the_callers_providers_replace_the_packages_with_their_settings(models, tmp_path):
    defaults = {"provider": {"cuda": {"device_id": 1}, "cpu": {}}}
    ferrule.pack(models / "scale_2.onnx", tmp_path / "p.zip", session_options=defaults)
    assert ferrule.Session(tmp_path / "p.zip", provider="cpu", trust_package=True).providers == ["cpu"]
