"""What a package may not do unless its caller allows it."""

import os
import stat
import struct
import zipfile

import ferrule
import numpy as np
import onnx
import pytest

from .support import adder, package, spec, write, zipped


def additions(**more):
    return {"format_version": 1, **more}


@pytest.mark.parametrize("name", ["../escaped", "0/../../escaped", "..\\escaped", "{folder}/escaped"])
def test_a_zip_entry_cannot_lead_outside(name, tmp_path):
    path = zipped(adder(tmp_path / "p"), extra={name.format(folder=tmp_path): b"out"})
    with pytest.raises(ferrule.ModelError, match=r"escaped.* leads outside the package"):
        ferrule.Session(path, trust_package=True)
    assert not (tmp_path / "escaped").exists()


def test_a_zip_cannot_hold_a_link_or_two_files_of_one_name(tmp_path):
    link = zipfile.ZipInfo("0/data/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    for extra, words in (
        ({link: b".."}, "0/data/link is a link"),
        ({"./config.json": b"{}"}, "config.json twice"),
    ):
        with pytest.raises(ferrule.ModelError, match=words):
            ferrule.Session(zipped(adder(tmp_path / "p"), extra=extra))


def test_a_package_cannot_expand_past_the_limit(tmp_path):
    folder = write(adder(tmp_path / "p"), {"0/data/zeros": bytes(4 << 20)})
    for path in (folder, zipped(folder)):
        with pytest.raises(ferrule.Error, match='the limit "max_package_size" is 1000000'):
            ferrule.Session(path, max_package_size=1_000_000)
        ferrule.Session(path, max_package_size=5_000_000).close()


def test_a_zip_cannot_pass_the_limit_by_understating_a_size(tmp_path):
    data = zipped(adder(tmp_path / "p"), extra={"zeros": bytes(4 << 20)}).read_bytes()
    with pytest.raises(ferrule.ModelError, match="zeros cannot be unzipped"):
        ferrule.Session(
            data.replace(struct.pack("<I", 4 << 20), struct.pack("<I", 9)), max_package_size=10_000
        )


def test_tensors_cannot_multiply_by_sharing_bytes(tmp_path):
    tensor = {"kind": "tensor", "dtype": "uint8", "shape": [100], "offset": 0, "size": 100}
    test = {
        "name": "0",
        "tolerance": 0,
        "inputs": {"x": {"kind": "sequence", "parts": [tensor] * 9}},
        "outputs": {},
    }
    write(adder(tmp_path, ferrule=additions(tests=[test])), {"0/ferrule/tensors.bin": bytes(100)})
    with pytest.raises(ferrule.ModelError, match=r"tensors\.bin is missing or too short"):
        ferrule.Session(tmp_path)


def test_a_link_out_of_a_folder_needs_trust(tmp_path):
    model = adder(tmp_path / "p") / "0/data/model.onnx"
    model.symlink_to(model.rename(tmp_path / "elsewhere"))
    with pytest.raises(ferrule.ModelError, match=r"model\.onnx is a link .*trust_package"):
        ferrule.Session(tmp_path / "p")
    ferrule.Session(tmp_path / "p", trust_package=True).close()


def test_the_links_of_a_hugging_face_cache_need_no_trust(tmp_path):
    model = adder(tmp_path / "snapshots/abc") / "0/data/model.onnx"
    (tmp_path / "blobs").mkdir()
    model.symlink_to(model.rename(tmp_path / "blobs/123"))
    assert ferrule.Session(tmp_path / "snapshots/abc").outputs[0].name == "out"


def test_a_pipe_or_a_loop_of_links_does_not_hang(tmp_path):
    os.mkfifo(adder(tmp_path / "a") / "0/pipe")
    (adder(tmp_path / "b") / "0/loop").symlink_to(".")
    for name, words in (("a", "0/pipe is not a regular file"), ("b", "folders deep")):
        with pytest.raises(ferrule.Error, match=words):
            ferrule.Session(tmp_path / name)


@pytest.mark.parametrize("location", ["../../../external.data", "{folder}/external.data", "external.data"])
def test_external_weights_come_only_from_the_package(location, models, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"external.data": models / "external.data"}))
    model = onnx.load(models / "external.onnx", load_external_data=False)
    for entry in (entry for weight in model.graph.initializer for entry in weight.external_data):
        entry.value = location.format(folder=tmp_path) if entry.key == "location" else entry.value
    files = {"0/data/model.onnx": model.SerializeToString()}
    with pytest.raises(ferrule.Error, match=r"model\.onnx: .*external\.data"):
        ferrule.Session(package(tmp_path / "p", "onnx", [spec("x", [1, 16])], [spec("y", [1, 16])], files))


@pytest.mark.parametrize(
    "key",
    [
        *("cache_dir", "profile", "save_optimized", "save_onnx", "plugins", "custom_ops", "weights"),
        *("external_data.w", "config.session.any", "provider.cpu.any", "trust_package", "max_package_size"),
    ],
)
def test_an_option_that_reaches_out_needs_trust(key, tmp_path):
    folder = adder(tmp_path / "p", ferrule=additions(options={key: str(tmp_path / "target")}))
    with pytest.raises(ferrule.ModelError, match=f'sets the option "{key}".*trust_package'):
        ferrule.Session(folder)
    assert not (tmp_path / "target").exists()


def test_a_trusted_package_sets_such_an_option(tmp_path):
    folder = adder(tmp_path / "p", ferrule=additions(options={"save_onnx": str(tmp_path / "saved.onnx")}))
    ferrule.Session(folder, trust_package=True).close()
    assert onnx.load(tmp_path / "saved.onnx").graph.node[0].op_type == "Add"


def test_the_path_of_a_mean_file_needs_trust(tmp_path):
    with pytest.raises(ferrule.ModelError, match=r'"mean_file".*trust_package'):
        ferrule.Session(adder(tmp_path, ferrule=additions(image={"mean_file": str(tmp_path / "mean")})))


def test_a_custom_operator_cannot_be_named_outside_its_folder(tmp_path):
    with pytest.raises(ferrule.ModelError, match="leads outside the package"):
        ferrule.Session(adder(tmp_path, custom_ops=["../../../library.so"]), trust_package=True)


def test_a_tensorflow_graph_that_writes_files_needs_trust(tf, tmp_path):
    specs = [spec("path", [], "string")], [spec("same", [], "string")]
    folder = package(tmp_path / "p", "tensorflow", *specs, {"0/data/savedmodel": tf / "writer"})
    with pytest.raises(ferrule.ModelError, match=r"touch files with WriteFile.*trust_package"):
        ferrule.Session(folder)
    with pytest.raises(ferrule.ModelError, match=r"touch files with WriteFile.*trust_package"):
        ferrule.Session(zipped(write(tmp_path / "bare", {"writer": tf / "writer"})))
    ferrule.Session(folder, trust_package=True).run({"path": np.array(str(tmp_path / "note"), object)})
    assert (tmp_path / "note").read_text() == "written"
