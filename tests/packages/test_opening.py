"""Opening packages that were made by hand."""

import json
import random
import shutil
import zipfile

import ferrule
import numpy as np
import onnxruntime
import pytest

from .support import add_manifest, adder, contents, flip, package, spec, write, zipped

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def assert_adds(source, **options):
    with ferrule.Session(source, **options) as session:
        np.testing.assert_array_equal(session.run({"x": X, "y": X * 10})["out"], X * 11)


def test_the_declared_specs_are_the_sessions(tmp_path):
    session = ferrule.Session(adder(tmp_path, unknown_key={"any": 1}, input_tensor_device={"x": "GPU"}))
    assert [(spec.name, spec.dims) for spec in session.inputs] == [
        (name, ("rows", "columns")) for name in "xy"
    ]
    assert (session.metadata["package_name"], session.metadata["package_platform"]) == ("by_hand", "onnx")


@pytest.mark.parametrize("prefix", ["", "./", "my model é/", "a/b/", "0/", "windows\\"])
def test_a_zip_opens_from_any_enclosing_folder(prefix, tmp_path):
    litter = {"__MACOSX/config.json": b"\0\5", f"{prefix}.DS_Store": b"\0", f"{prefix}._config.json": b"\0"}
    path = zipped(add_manifest(adder(tmp_path / "p")), prefix, litter)
    assert_adds(path)
    assert_adds(path.read_bytes())


def test_a_zip_with_folder_entries_and_the_folder_it_unpacks_to(tmp_path):
    adder(tmp_path / "outer/inner")
    assert_adds(shutil.make_archive(tmp_path / "p", "zip", tmp_path / "outer"))
    assert_adds(tmp_path / "outer")


def test_a_config_saved_on_windows(tmp_path):
    config = json.loads((adder(tmp_path) / "config.json").read_text())
    text = json.dumps(config, indent=2).replace("\n", "\r\n")
    assert_adds(write(tmp_path, {"config.json": text.encode("utf-8-sig")}))


def test_a_session_outlives_its_package(tmp_path):
    session = ferrule.Session(adder(tmp_path / "p"))
    shutil.rmtree(tmp_path / "p")
    np.testing.assert_array_equal(session.run({"x": X, "y": X})["out"], X * 2)


def test_a_symbol_binds_separately_for_inputs_and_outputs(tmp_path):
    graph = "(float[?,?] x, float[?,?] y) => (float[?,?] out) { out = Concat<axis=0>(x, y) }"
    assert ferrule.Session(adder(tmp_path, graph)).run({"x": X, "y": X})["out"].shape == (4, 3)


def test_an_output_that_breaks_its_spec_is_an_error(tmp_path):
    session = ferrule.Session(adder(tmp_path, output_spec=[spec("out", ["side", "side"])]))
    assert session.run({"x": X[:, :2], "y": X[:, :2]})["out"].shape == (2, 2)
    with pytest.raises(ferrule.SpecError, match=r'output "out": axis 1 \(side\) is 3'):
        session.run({"x": X, "y": X})


def test_a_declared_input_may_be_left_out_if_the_model_runs_without_it(models, tmp_path):
    inputs = [spec("x", [None, 4]), spec("bias", [4])]
    files = {"0/data/model.onnx": models / "with_default.onnx"}
    session = ferrule.Session(package(tmp_path, "onnx", inputs, [spec("y", [None, 4])], files))
    np.testing.assert_array_equal(session.run({"x": np.zeros((1, 4), np.float32)})["y"], [[1, 2, 3, 4]])
    with pytest.raises(ferrule.SpecError, match='missing input "x"'):
        session.run({"bias": np.zeros(4, np.float32)})


def test_inner_blobs_of_a_package_can_be_exposed(tmp_path):
    graph = "(float[?,?] x, float[?,?] y) => (float[?,?] out) { inner = Neg(y) out = Sub(x, inner) }"
    outputs = ferrule.Session(adder(tmp_path, graph), expose=["inner"]).run({"x": X, "y": X})
    assert list(outputs) == ["out", "inner"]
    np.testing.assert_array_equal(outputs["inner"], -X)


def test_the_version_range_is_held_against_the_runtime(tmp_path):
    major, minor = (int(part) for part in onnxruntime.__version__.split(".")[:2])
    for allowed in ("*", f"^{major}.0.0", f"~{major}.{minor}", f"0.1.0 - {major}.x", f"0.x || >={major} <99"):
        assert_adds(adder(tmp_path, platform_version_semver=allowed))
    for refused in (f"{major}.{minor - 1}.0", f">{major}.{minor}"):
        with pytest.raises(
            ferrule.Error, match=f"asks for ONNX Runtime {refused}, but this is {major}.{minor}"
        ):
            ferrule.Session(adder(tmp_path, platform_version_semver=refused))


@pytest.mark.parametrize("platform", ["torchscript", "python"])
def test_a_package_that_cannot_run_shows_its_specs_and_loads_no_pickle(platform, tmp_path):
    marker = tmp_path / "unpickled"
    files = {"0/data/model.pt": f"cos\nmkdir\n(S'{marker}'\ntR.".encode()}
    inputs, outputs = [spec("x", ["n", None])], [spec("y", [2], "int64")]
    session = ferrule.Session(package(tmp_path / "p", platform, inputs, outputs, files, custom_ops=["op.so"]))
    assert (session.inputs[0].dims, session.outputs[0].dims) == (("n", None), (2,))
    with pytest.raises(ferrule.Error, match=r"cannot run it; export .*torch\.onnx\.export"):
        session.run({"x": X})
    assert not marker.exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": 7}, "expected a string at line 1"),
        ({"platform": "onxx"}, 'unknown platform "onxx"; did you mean "onnx"'),
        ({"input_spec": {"x": 1}}, "expected a sequence"),
        ({"input_spec": [{"dtype": "float32", "shape": []}]}, 'input_spec: entry 0 has no usable "name"'),
        ({"input_spec": [{"name": "x", "dtype": "float32"}]}, '"x": "shape" is missing'),
        ({"input_spec": [spec("x", [1], "float")]}, '"x": unknown dtype "float"'),
        (
            {"input_spec": [spec("x", [2, -1])]},
            '"x": axis 1 is -1; expected a positive size, null or a symbol',
        ),
        ({"input_spec": [spec("x", [0])]}, "axis 0 is 0"),
        ({"input_spec": [spec("x", [1.5])]}, "axis 0 is 1.5"),
        ({"input_spec": [spec("x", [1] * 65)]}, "65 axes"),
        ({"output_spec": [spec("out", [])] * 2}, 'output_spec: "out" is declared twice'),
        ({"platform_version_semver": "latest"}, '"latest" is not a version range'),
        ({"ferrule": {"format_version": 1, "options": {"thread": "1"}}}, 'did you mean "threads"'),
        ({"ferrule": {"format_version": 3, "options": 7}, "name": []}, "format version 3.*upgrade Ferrule"),
    ],
)
def test_a_malformed_config_is_named_with_its_fault(change, words, tmp_path):
    config = json.loads((adder(tmp_path) / "config.json").read_text())
    with pytest.raises(ferrule.Error, match=rf'package "{tmp_path}": config\.json: .*{words}'):
        ferrule.Session(write(tmp_path, {"config.json": config | change}))


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("config.json", b"", "config.json: it seems to be empty"),
        ("config.json", b"{}", "config.json: missing field `name`"),
        ("config.json", b'{"name":\n"a" "b"}', "config.json: .*line 2"),
        ("config.json", b'{"input_spec": [' + b'{"element":' * 10_000, "config.json: .*recursion limit"),
        ("config.json", None, "config.json is missing"),
        ("0/data/model.onnx", None, "0/data/model.onnx is missing"),
        ("0/data/model.onnx", b"version https://git-lfs.github.com/spec/v1\n", "model.onnx .*Git LFS"),
        ("manifest.json", b"[1", "manifest.json: "),
        ("manifest.json", {"manifest_version": 2, "files": []}, "manifest.json: manifest_version is 2"),
        ("manifest.json", {"manifest_version": 1, "files": {"gone": ""}}, "gone is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named(name, data, words, tmp_path):
    (adder(tmp_path) / name).unlink(missing_ok=True)
    with pytest.raises(ferrule.Error, match=words):
        ferrule.Session(write(tmp_path, {} if data is None else {name: data}))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"output_spec": [spec("sum", [None, None])]}, '"sum"'),
        ({"input_spec": [spec("x", [1, 1], "int8")]}, '"x"'),
    ],
)
def test_a_spec_that_the_model_contradicts_is_refused_at_open(change, words, tmp_path):
    with pytest.raises(ferrule.ModelError, match=words):
        ferrule.Session(adder(tmp_path, **change))


@pytest.mark.parametrize("name", ["config.json", "0/data/model.onnx", "manifest.json"])
def test_a_flipped_byte_names_its_file(name, tmp_path):
    folder = add_manifest(adder(tmp_path / "p"))
    archive = zipped(folder, compression=zipfile.ZIP_STORED)
    flip(archive, archive.read_bytes().index(contents(folder)[name]) + 10)
    flip(folder / name, -10)
    for path in (folder, archive):
        with pytest.raises(ferrule.ModelError, match=f"{path}.*{name}"):
            ferrule.Session(path)


def test_a_cut_off_zip_is_named_wherever_it_ends(tmp_path):
    path = zipped(adder(tmp_path / "p"))
    whole = path.read_bytes()
    for length in range(4, len(whole), 17):
        path.write_bytes(whole[:length])
        with pytest.raises(ferrule.ModelError, match=r"p\.zip.*cut off"):
            ferrule.Session(path)


def test_a_zip_with_random_damage_is_refused_or_still_right(tmp_path):
    whole, rng = zipped(add_manifest(adder(tmp_path / "p"))).read_bytes(), random.Random(0)
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= rng.randrange(1, 256)
        try:
            assert_adds(bytes(damaged), threads=1)
        except ferrule.Error as error:
            assert "panic" not in str(error)


def test_things_that_only_look_like_packages_get_their_own_advice(models, tmp_path):
    hub = write(tmp_path / "hub", {"config.json": {"model_type": "bert"}, "model.safetensors": b""})
    loose = write(tmp_path / "loose", {"onnx/model.onnx": models / "relu.onnx"})
    for path, words in (
        (hub, "has no ONNX file"),
        (loose, r"such as .*onnx/model\.onnx"),
        (zipped(write(tmp_path / "torch", {"model/data.pkl": b"\x80\2."})), r"torch\.onnx\.export"),
        (zipped(write(tmp_path / "notes", {"notes.txt": b"hello"})), r"without config\.json"),
        (zipped(adder(tmp_path / "two"), "a/", {"b/config.json": b"{}"}), "more than one model: a/ and b/"),
    ):
        with pytest.raises(ferrule.ModelError, match=words):
            ferrule.Session(path)
