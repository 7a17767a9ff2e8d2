"""Weights in files of their own."""

import ferrule
import numpy as np
import onnx
import onnxruntime
import pytest

from tests.models._build import parse, random_weights

WEIGHTS = random_weights(0, w1=(32, 32), w2=(32, 32))
X = random_weights(1, x=(3, 32))
HIDDEN = X["x"] @ WEIGHTS["w1"]
EXPECTED = (HIDDEN @ WEIGHTS["w2"]).reshape(-1, 4, 8)


def split(model, folder, **options):
    """Saves the model with even its smallest tensors outside it."""
    folder.mkdir(exist_ok=True)
    options = {"location": "weights.bin", "size_threshold": 0, "convert_attribute": True, **options}
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, **options)
    return folder / "model.onnx"


def two_layers():
    graph = (
        "(float[n, 32] x) => (float[n, 4, 8] y) { h = MatMul(x, w1) g = MatMul(h, w2) y = Reshape(g, dims) }"
    )
    return parse(graph, **WEIGHTS, dims=np.int64([-1, 4, 8]))


@pytest.fixture
def path(tmp_path):
    return split(two_layers(), tmp_path / "model")


def rewrite(path, **entries):
    """Changes where each tensor says that its data is. None removes an entry."""
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        merged = {entry.key: entry.value for entry in tensor.external_data} | entries
        del tensor.external_data[:]
        for key, value in merged.items():
            if value is not None:
                tensor.external_data.add(key=key, value=value)
    path.write_bytes(model.SerializeToString())


def assert_works(source, **options):
    with ferrule.Session(source, **options) as session:
        np.testing.assert_allclose(session.run(X)["y"], EXPECTED, atol=1e-5)


@pytest.mark.parametrize("entries", [{}, {"length": None}, {"location": "./weights.bin"}])
def test_weights_are_found_beside_the_model(path, entries):
    rewrite(path, **entries)
    assert_works(path)


def test_weights_may_be_in_a_subfolder(path):
    (path.parent / "sub").mkdir()
    (path.parent / "weights.bin").rename(path.parent / "sub" / "weights.bin")
    rewrite(path, location="sub/weights.bin")
    assert_works(path)


def test_a_session_does_not_see_its_weights_change(path):
    with ferrule.Session(path, expose=["h"]) as session:
        (path.parent / "weights.bin").write_bytes(b"")
        path.unlink()
        np.testing.assert_allclose(session.run(X, outputs=["h"])["h"], HIDDEN, atol=1e-5)
        np.testing.assert_allclose(session.run(X)["y"], EXPECTED, atol=1e-5)


def test_a_cut_graph_needs_only_some_of_the_files(tmp_path):
    with ferrule.Session(
        split(two_layers(), tmp_path, all_tensors_to_one_file=False), expose=["h"]
    ) as session:
        np.testing.assert_allclose(session.run(X, outputs=["h"])["h"], HIDDEN, atol=1e-5)


def test_a_model_from_bytes_takes_its_weights_from_an_option(path):
    weights = path.parent / "weights.bin"
    with pytest.raises(ferrule.Error, match=r'"external_data\.weights\.bin"'):
        ferrule.Session(path.read_bytes())
    assert_works(path.read_bytes(), external_data={"weights.bin": weights.read_bytes()})
    assert_works(path.read_bytes(), external_data={"weights.bin": weights})


def test_tensors_in_constants_and_subgraphs_may_be_external(tmp_path):
    model = parse("""(float[n, 32] x) => (float[n, 4, 8] y) {
        w1 = Constant<value = float[1] {0}>()
        yes = Constant<value = bool {1}>()
        h = MatMul(x, w1)
        g = If(yes) <then_branch = a () => (float[n, 32] p) { p = MatMul(h, w2) },
                     else_branch = b () => (float[n, 32] q) { q = Identity(h) }>
        dims = Constant<value = int64[3] {-1, 4, 8}>()
        y = Reshape(g, dims) }""")
    model.graph.node[0].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(WEIGHTS["w1"], "w1"))
    model.graph.node[3].attribute[0].g.initializer.append(onnx.numpy_helper.from_array(WEIGHTS["w2"], "w2"))
    path = split(model, tmp_path)
    assert path.stat().st_size < 1000
    assert_works(path)


def test_the_links_of_a_hugging_face_cache_are_followed(path, tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for number, file in enumerate(list(path.parent.iterdir())):
        (snapshot / file.name).symlink_to(f"../../model/{number}")
        file.rename(file.with_name(str(number)))
    assert_works(snapshot / "model.onnx")


@pytest.mark.parametrize("way", ["parent", "absolute", "link"])
def test_weights_outside_the_models_folder_are_refused(path, tmp_path, way):
    outside = (path.parent / "weights.bin").rename(tmp_path / "weights.bin")
    (path.parent / "link").symlink_to(outside)
    rewrite(path, location={"parent": "../weights.bin", "absolute": str(outside), "link": "link"}[way])
    with pytest.raises(ferrule.ModelError, match="outside the model's folder"):
        ferrule.Session(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": "8000"}, r'"w1" needs 4096 bytes at offset 8000 of "weights\.bin".*cut off'),
        ({"offset": str(2**64 - 1)}, "needs 4096 bytes"),
        ({"offset": "-1"}, 'offset "-1"'),
        ({"length": "12"}, "length 12"),
        ({"location": None}, "names no file"),
        ({"location": "gone.bin"}, r"gone\.bin"),
    ],
)
def test_a_wrong_reference_is_refused(path, entries, message):
    rewrite(path, **entries)
    with pytest.raises(ferrule.Error, match=message):
        ferrule.Session(path)


def test_a_saved_model_works_away_from_the_weights(path, tmp_path):
    assert_works(path, save_onnx=tmp_path / "saved.onnx")
    [actual] = onnxruntime.InferenceSession(tmp_path / "saved.onnx").run(None, X)
    np.testing.assert_allclose(actual, EXPECTED, atol=1e-5)


def test_one_tensor_may_be_over_2_gib(tmp_path):
    size = 2**31 + 4096
    model = parse("(int64[1] i) => (uint8[1] y) { y = Gather(w, i) }")
    table = model.graph.initializer.add(name="w", dims=[size], data_type=onnx.TensorProto.UINT8)
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with (tmp_path / "table.bin").open("wb") as file:
        file.seek(size - 1)
        file.write(b"\7")
    with ferrule.Session(tmp_path / "model.onnx") as session:
        assert session.run({"i": np.int64([size - 1])})["y"] == 7


def test_weights_that_the_runtime_is_told_not_to_copy_stay_alive(tmp_path):
    table = np.arange(1 << 20, dtype=np.float32)
    path = split(parse("(int64[1] i) => (float[1] y) { y = Gather(w, i) }", w=table), tmp_path)
    config = {"session.use_external_initializer_file_buffers_directly": "1"}
    with ferrule.Session(path, config=config) as session:
        ferrule.trim()
        assert session.run({"i": np.int64([777_777])})["y"] == 777_777
