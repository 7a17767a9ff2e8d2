"""A pickled copy, and a reload, use the files and options that the original does."""

import pickle

import ferrule
import numpy as np
import pytest
from ferrule import Session

from tests import target
from tests.packages.test_custom_ops import compile_library

from .support import MODELS, floats, model, same

X = floats(1, 4)


def copy_of(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The current folder, which has real weights, and another that has zeros under the same names."""
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir(), second.mkdir()
    weights, data = (MODELS / "colours.caffemodel").read_bytes(), (MODELS / "external.data").read_bytes()
    (first / "net.caffemodel").write_bytes(weights)
    (second / "net.caffemodel").write_bytes(weights.replace(np.float32(1).tobytes(), bytes(4)))
    (first / "weights.data").write_bytes(data)
    (second / "weights.data").write_bytes(bytes(len(data)))
    monkeypatch.chdir(first)
    return first, second


def test_relative_weights_and_cache_mean_what_they_meant_at_open(folders, monkeypatch):
    net, inputs = MODELS / "colours.prototxt", {"data": np.ones((1, 3, 2, 2), np.float32)}
    session = Session(net, weights="net.caffemodel", cache_dir="cache")
    monkeypatch.chdir(folders[1])
    assert copy_of(session).run(inputs)["score"].tolist() == [[1, 2]]
    session.reload(net)
    for each in (session, copy_of(session)):
        assert each.run(inputs)["score"].tolist() == [[1, 2]]
    assert (folders[0] / "cache").exists() and not (folders[1] / "cache").exists()


@pytest.mark.parametrize("form", ["relative path", "bytearray", "memoryview"])
def test_external_data_stays_what_it_was_at_open(form, folders, monkeypatch):
    data, inputs = bytearray((MODELS / "external.data").read_bytes()), {"x": floats(1, 16)}
    given = {"relative path": "weights.data", "bytearray": data, "memoryview": memoryview(data)}[form]
    session = Session(model("external").read_bytes(), external_data={"external.data": given})
    monkeypatch.chdir(folders[1])
    data[:] = bytes(len(data))
    same(copy_of(session).run(inputs)["y"], Session(model("external")).run(inputs)["y"])


def test_an_initializer_stays_what_it_was_at_open():
    factor = np.array(7, np.float32)
    session = Session(model("scale_2"), initializer={"factor": factor})
    factor[...] = 0
    same(copy_of(session).run({"x": X})["y"], 7 * X)


def test_a_reload_onto_the_cpu_drops_the_other_providers_settings_from_the_copy():
    session = Session(model("scale_2"), provider={"cuda": {"device_id": 0}, "cpu": {}})
    session.reload(model("scale_3"), provider="cpu")
    same(copy_of(session).run({"x": X})["y"], 3 * X)


def test_the_result_of_tuning_drops_them_too():
    providers = {"cuda": {"device_id": 0}, "cpu": {}}
    best = ferrule.tune(model("scale_2"), {"x": X}, seconds=0.05, threads=1, provider=providers)
    same(Session(model("scale_2"), **best).run({"x": X})["y"], 2 * X)


@target.needs_linux_tools
def test_a_pickle_does_not_hold_the_paths_of_this_machines_plugin_wheels():
    plugin = pytest.importorskip("onnxruntime_ep_openvino")
    session = Session(model("scale_2"), provider=["cuda", "cpu"])
    assert plugin.get_library_path().encode() not in pickle.dumps(session)


def test_a_packages_copy_keeps_its_defaults_and_its_transform(tmp_path):
    defaults, transform = {"initializer": {"factor": np.float32(4)}}, ferrule.ImageTransform(scale=0.5)
    ferrule.pack(model("scale_2"), tmp_path / "p.zip", session_options=defaults, transform=transform)
    session = Session(tmp_path / "p.zip")
    same(copy_of(session).run({"x": X})["y"], 4 * X)
    assert copy_of(session.transform).options == {"scale": 0.5}


@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_transforms_copy_keeps_its_mean_file(as_bytes, tmp_path, monkeypatch):
    # A Caffe BlobProto with num, channels, height and width of 1, and the one value 3.
    mean = b"\x08\x01\x10\x01\x18\x01\x20\x01\x2a\x04" + np.float32(3).tobytes()
    (tmp_path / "mean.binaryproto").write_bytes(mean)
    monkeypatch.chdir(tmp_path)
    transform = ferrule.ImageTransform(color="gray", mean_file=mean if as_bytes else "mean.binaryproto")
    monkeypatch.chdir("/")
    assert copy_of(transform).apply([np.full((1, 1), 10, np.uint8)]).item() == 7


@target.needs_linux_tools
def test_a_trusted_packages_copy_loads_its_library_and_its_weights(tmp_path):
    marker = tmp_path / "used"
    library = compile_library(tmp_path, "marker.c", f'-DMARKER="{marker}"')
    defaults = {"custom_ops": library, "weights": MODELS / "colours.caffemodel"}
    ferrule.pack(MODELS / "colours.prototxt", tmp_path / "p.zip", session_options=defaults)
    library.unlink()
    pickled = pickle.dumps(Session(tmp_path / "p.zip", trust_package=True, isolated=True))
    marker.rmdir()
    copy = pickle.loads(pickled)
    assert marker.exists() and copy.run(copy.sample())["score"].tolist() == [[1, 2]]
