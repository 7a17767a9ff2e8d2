"""What a session reports about its model, and what an error reports about its cause."""

import pickle
import shutil

import ferrule
import numpy as np
import pytest
from ferrule import Session

from .support import MODELS, build, close, floats, model, same

X = floats(1, 4)


def test_options_come_back_as_keywords_with_absolute_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"threads": 2, "arena": False, "optimization": "basic", "provider": ["cpu"], "dim.batch": 1}
    session = Session(model("scale_2"), cache_dir="cache", initializer={"factor": np.float32(5)}, **given)
    options = session.options
    same(Session(model("scale_2"), **options).run({"x": X})["y"], 5 * X)
    same(options.pop("initializer.factor"), np.array(5, np.float32))
    assert options == given | {"cache_dir": str(tmp_path / "cache")}


def test_options_merge_a_packages_defaults_the_callers_and_a_reloads(tmp_path):
    ferrule.pack(model("scale_2"), tmp_path / "p.zip", session_options={"threads": 3, "deterministic": True})
    session = Session(tmp_path / "p.zip", threads=2)
    session.reload(tmp_path / "p.zip", arena=False)
    assert session.options == {"threads": 2, "deterministic": True, "arena": False}


def test_writing_to_a_reported_initializer_does_not_change_the_model():
    weights = floats(20_000)
    source = build("(float[1] x) => (float[20000] y) { y = Add(x, w) }", w=0 * weights)
    session = Session(source, initializer={"w": weights}, optimization="none")
    session.options["initializer.w"][:] = 0
    same(session.run({"x": [0]})["y"], weights)
    same(session.options["initializer.w"], weights)


def test_files_are_those_that_the_model_was_read_from(monkeypatch):
    folder = MODELS.resolve()
    monkeypatch.chdir(folder)
    assert Session("external.onnx").files == [str(folder / "external.onnx"), str(folder / "external.data")]
    session = Session("scale_2.onnx")
    session.reload("scale_3.onnx")
    assert session.files == [str(folder / "scale_3.onnx")]
    assert Session(model("relu").read_bytes()).files == []


def test_row_independence_is_read_from_the_graph():
    assert Session(model("mlp")).row_independence() == ferrule.RowIndependence("yes", "")
    found = Session(model("dynamic_quantized")).row_independence()
    assert found.answer == "no" and "DynamicQuantizeLinear" in found.reason
    assert (
        Session(model("dynamic_quantized"), assume_independent_rows=True).row_independence().answer == "yes"
    )


@pytest.mark.parametrize(("step", "answer"), [("Neg(v)", "yes"), ("Softmax<axis = 0>(v)", "no")])
def test_a_sample_settles_what_the_graph_leaves_unknown(step, answer):
    graph = f"""(float[n,4] x) => (float[n,4] y) {{
        y = Loop(once, "", x) <body = b (int64 i, bool go, float[n,4] v) => (bool more, float[n,4] w) {{
            more = Identity(go)
            w = {step}
        }}>
    }}"""
    session = Session(build(graph, once=np.array(1)))
    assert session.row_independence({"x": floats(3, 4).tolist()}).answer == answer


def test_an_input_transform_follows_the_spec_and_the_callers_options():
    session = Session(build("(float[n,2,5,3] x) => (float[n,2,5,3] y) { y = Neg(x) }"))
    image = np.full((7, 9, 3), (10, 20, 30), np.uint8)
    close(session.input_transform().apply([image]), np.tile(np.float32([10, 20, 30]), (1, 2, 5, 1)))
    transform = pickle.loads(pickle.dumps(session.input_transform("x", color="bgr", scale=0.5)))
    close(transform.apply([image]), np.tile(np.float32([15, 10, 5]), (1, 2, 5, 1)))
    with pytest.raises(ferrule.Error, match='"z"'):
        session.input_transform("z")


def fields_of(action):
    """The fields that are set on the error that `action` raises, which a pickled copy must share."""
    with pytest.raises(ferrule.Error) as caught:
        action()
    found, copied = (
        {name: getattr(error, name) for name in ("input", "output", "file", "option", "index", "detail")}
        for error in (caught.value, pickle.loads(pickle.dumps(caught.value)))
    )
    assert found == copied
    return {name: value for name, value in found.items() if value is not None}


@pytest.mark.parametrize("value", [floats(1, 3), np.ones((1, 4)), [[1], []], np.zeros(1, "M8[s]"), "text"])
def test_an_error_names_its_input_whether_the_library_or_python_found_it(value, isolated):
    session = Session(model("scale_2"), isolated=isolated)
    for use in (session.run, session.submit):
        assert fields_of(lambda use=use: use({"x": value})) == {"input": "x"}


def test_an_error_names_its_output_or_option():
    session = Session(model("scale_2"))
    assert fields_of(lambda: session.run({"x": X}, ["z"])) == {"output": "z"}
    assert fields_of(lambda: session.bind({"x": X}, {"y": [0]})) == {"output": "y"}
    for value in (-1, [1]):
        assert fields_of(lambda value=value: Session(model("relu"), threads=value)) == {"option": "threads"}
    session.close()
    assert fields_of(session.stats) == {}


def test_the_fields_of_missing_external_data_say_how_to_supply_it(tmp_path):
    path = shutil.copy(model("external"), tmp_path)
    fields = fields_of(lambda: Session(path))
    assert fields == {"file": str(tmp_path / "external.data"), "option": "external_data.external.data"}
    assert Session(path, **{fields["option"]: MODELS / "external.data"}).generation == 1


def test_the_advice_in_the_packages_own_messages_works():
    def refused(words):
        return pytest.raises((ferrule.Error, TypeError), match=words)

    session, y = Session(model("scale_2")), np.zeros((1, 4), np.float32)
    with refused("dtype is object, so cast it to float32"):
        session.run({"x": X.astype(object)})
    same(session.run({"x": X.astype(object).astype(np.float32)})["y"], 2 * X)

    with refused("bind one that is C-contiguous, aligned and in native byte order"):
        session.bind({"x": X.astype(">f4")}, {"y": y})
    session.bind({"x": np.require(X.astype(">f4"), "=f4", "CA")}, {"y": y})()
    same(y, 2 * X)

    blob = ferrule.Blob({1: 2.5})
    with refused(r"use value\(\)"):
        blob.numpy()
    with refused(r"pickle its value\(\)"):
        pickle.dumps(blob)
    assert pickle.loads(pickle.dumps(blob.value())) == {1: 2.5}

    image = np.zeros((2, 2), np.uint8)
    with refused(r"pass one image as \[image\]"):
        ferrule.ImageTransform().apply(image)
    assert ferrule.ImageTransform().apply([image]).shape == (1, 3, 2, 2)

    with refused("give a positive number"):
        ferrule.tune(model("scale_2"), {"x": X}, seconds=float("nan"))
    assert ferrule.tune(model("scale_2"), {"x": X}, seconds=0.01, threads=1, provider="cpu")["threads"] == 1


def test_a_bad_image_has_its_index_and_detail(tmp_path):
    good, transform = np.zeros((2, 2), np.uint8), ferrule.ImageTransform()
    for bad in (b"junk", None, tmp_path / "absent.png"):
        fields = fields_of(lambda bad=bad: transform.apply([good, bad]))
        with pytest.raises(ferrule.Error) as caught:
            transform.apply([good, bad])
        assert fields["index"] == 1 and str(caught.value) == f"image 1: {fields['detail']}"
    assert fields["file"] == str(tmp_path / "absent.png")
