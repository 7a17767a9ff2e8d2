"""Specs, blocking runs, and the errors of inputs that do not fit."""

import gc
import pickle
import tracemalloc

import ferrule
import numpy as np
import pytest
from ferrule import Session, SpecError

from .support import AT_ONCE, FOREVER, MB, build, close, floats, in_background, in_threads, model, peer, same


@pytest.mark.parametrize(
    "form",
    [str, lambda path: path, lambda path: path.read_bytes(), lambda path: bytearray(path.read_bytes())],
)
def test_a_model_from_a_path_or_bytes_matches_onnx_runtime(form):
    x = floats(5, 16)
    with Session(form(model("mlp"))) as session:
        close(session.run({"x": x})["y"], peer(model("mlp")).run(None, {"x": x})[0])


def test_specs_tell_sizes_symbols_and_any():
    (spec,) = Session(build("(int64[batch,?,384] x) => (int64[] y) { y = Abs(x) }")).inputs
    assert (spec.name, spec.kind, spec.dtype, spec.dims) == ("x", "tensor", np.int64, ("batch", None, 384))
    assert (spec.optional, spec.element, spec.labels) == (False, None, None)
    assert repr(spec) == "<TensorSpec 'x': int64[batch, ?, 384]>"
    assert pickle.loads(pickle.dumps(spec)) == spec


def test_unknown_rank_differs_from_rank_0_and_any_rank_runs():
    assert Session(model("scalar")).inputs[0].dims == ()
    session = Session(model("relu_any"))
    assert session.inputs[0].dims is None
    for rank in (0, 1, 8, 9, 3, 20, 0):
        x = np.asarray(floats(*[2, 1][: min(rank, 2)], *[1] * (rank - 2)))
        for _ in range(3):
            same(session.run({"x": x})["y"], np.asarray(np.maximum(x, 0)))


def test_specs_of_nested_values():
    spec = Session(model("zipmap")).outputs[1]
    assert (spec.kind, spec.dtype, spec.type) == ("sequence", None, "sequence<map<string, float32>>")
    assert (spec.element.kind, spec.element.dtype, spec.element.element.dtype) == ("map", object, np.float32)


def test_long_names_in_other_scripts():
    name = "вход 😀" * 100
    session = Session(build(f'(float["{name}"] "{name}") => (float[?] y) {{ y = Neg("{name}") }}'))
    assert (session.inputs[0].name, session.inputs[0].dims) == (name, (name,))
    assert session.run({name: [1]})["y"] == -1


def test_a_sample_fits_the_specs():
    sample = Session(model("with_default")).sample(3)
    assert list(sample) == ["x"]
    same(sample["x"], np.ones((3, 4), np.float32))


def test_5000_inputs():
    session = Session(model("inputs_5000"))
    assert [spec.name for spec in session.inputs] == [f"x{index}" for index in range(5000)]
    assert session.run({f"x{index}": [index] for index in reversed(range(5000))})["y"] == 4999 * 2500


def test_outputs_come_in_the_models_order_or_the_one_asked_for():
    session, x = Session(model("two_outputs")), floats(2, 4)
    assert list(session.run({"x": x})) == list(session.run({"x": x}, [])) == ["double", "negative"]
    assert list(session.run({"x": x}, iter(["negative", "double"]))) == ["negative", "double"]
    for names in (["negative"], "negative"):
        outputs = session.run({"x": x}, outputs=names)
        assert isinstance(outputs, dict) and len(outputs) == outputs.generation == 1
        same(outputs["negative"], -x)
    assert pickle.loads(pickle.dumps(outputs)).generation == 1


def test_an_input_with_a_default_may_be_left_out(isolated):
    session, x = Session(model("with_default"), isolated=isolated), np.zeros((1, 4), np.float32)
    assert [(spec.name, spec.optional) for spec in session.inputs] == [("x", False), ("bias", True)]
    assert session.run({"x": x})["y"].tolist() == [[1, 2, 3, 4]]
    assert session.run({"bias": [5, 6, 7, 8], "x": x})["y"].tolist() == [[5, 6, 7, 8]]


def test_outputs_survive_later_runs_their_inputs_and_the_session(isolated):
    rng, kept = np.random.default_rng(1), []
    with Session(model("passthrough"), isolated=isolated) as session:
        # Sizes on both sides of each threshold between copying and sharing, with and without repeats.
        for seed, rows in enumerate(rng.choice([0, 1, 1, 1, 2, 128, 129, 1024, 1025, 9000], 120)):
            x = floats(rows, 4, seed=seed)
            kept.append(
                (x.copy(), session.run({"x": x}, timeout=[None, 0.05, 30][seed % 3] if rows > 2 else None))
            )
            x.fill(np.nan)
    gc.collect()
    ferrule.trim()
    for x, outputs in kept:
        same(outputs["x"], x)
        same(outputs["y"], -x)
        outputs["y"] += 1


def test_large_inputs_and_outputs_are_not_copied_by_python():
    session, x = Session(model("relu")), floats(1 << 17, 16)
    x.flags.writeable = False
    tracemalloc.start()
    try:
        y = session.run({"x": x})["y"]
        assert tracemalloc.get_traced_memory()[1] < MB
    finally:
        tracemalloc.stop()
    same(y, np.maximum(x, 0))
    view, before = y[5:], ferrule.counters().live_bytes
    del y
    assert ferrule.counters().live_bytes == before
    del view
    assert ferrule.counters().live_bytes == before - x.nbytes


def test_many_threads_run_one_session(isolated):
    session = Session(model("scale_2"), isolated=isolated)

    def work(index):
        for step in range(200):
            x = np.full((1 + step // 50, 4), index * 1000 + step, np.float32)
            assert (session.run({"x": x})["y"] == 2 * x).all()

    in_threads(8, work)
    assert session.stats()["runs"] == 1600


def test_a_run_releases_the_gil_and_holds_no_lock():
    session, options = Session(model("endless")), ferrule.RunOptions()
    running = in_background(session.run, FOREVER, options=options)
    assert session.run(AT_ONCE)["y"] == 1
    options.terminate = True
    assert isinstance(running.exception(20), ferrule.CancelledError)


ROW = np.ones((1, 4), np.float32)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": ROW}, r'missing input "b"; expected float32\[batch, 4\]'),
        ({}, 'missing input "a".*"b"'),
        ({"a": ROW, "B": ROW}, '"B".*"b"'),
        ({"a": ROW, "b": ROW.astype(np.float64)}, 'input "b": dtype is float64, so cast it to float32'),
        ({"a": ROW, "b": ROW.astype(object)}, 'input "b": dtype is object, so cast it to float32'),
        ({"a": ROW, "b": ROW.astype("datetime64[s]")}, 'input "b": dtype is datetime64'),
        ({"a": ROW, "b": ROW[0]}, 'input "b": rank is 1'),
        ({"a": ROW, "b": ROW[:, :3]}, r'input "b": axis 1 is 3, not 4; expected float32\[batch, 4\]'),
        ({"a": ROW, "b": None}, 'input "b"'),
        ({"a": ROW, "b": {"k": 1.0}}, 'input "b"'),
        ({"a": ROW, "b": object()}, 'input "b": the value is of type object'),
        ({"a": ROW, "b": [[1, 2, None, 4]]}, 'input "b": element 2 is None'),
        ({"a": ROW, "b": [["1", "2", "3", "4"]]}, 'input "b": dtype is string'),
        ({"a": ROW, "b": [[1, 2, 3, 4], [1, 2]]}, 'input "b": .*ragged: axis 1'),
        ({"a": ROW, "b": [[1, 2, 3, [4]]]}, 'input "b": .*ragged: axis 2'),
        ({"a": floats(2, 4), "b": floats(3, 4)}, r'^input "b": axis 0 \(batch\) is 3, but "a" has batch = 2'),
    ],
)
@pytest.mark.parametrize("way", ["run", "timeout", "submit"])
def test_a_spec_error_says_what_to_fix(inputs, message, way):
    session = Session(model("add"), threads=1)
    session.run({"a": ROW, "b": ROW})
    with pytest.raises(SpecError, match=message):
        if way == "submit":
            session.submit(inputs).result()
        else:
            session.run(inputs, timeout=30 if way == "timeout" else None)
    same(session.run({"a": ROW, "b": ROW})["sum"], 2 * ROW)


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(SpecError, match='input "x"'):
        Session(model("relu_any")).run({"x": loop})


def test_an_unknown_or_repeated_output_is_refused():
    session = Session(model("two_outputs"))
    with pytest.raises(SpecError, match=r'"negativ".*"negative"'):
        session.run({"x": ROW}, ["negativ"])
    with pytest.raises(SpecError, match="twice"):
        session.run({"x": ROW}, ["double", "double"])


def test_symbols_are_advisory_unless_strict():
    inputs = {"a": floats(3, 4), "b": ROW}
    same(Session(model("add")).run(inputs)["sum"], inputs["a"] + 1)
    with pytest.raises(SpecError, match=r'axis 0 \(batch\) is 1, but "a" has batch = 3'):
        Session(model("add"), strict_symbols=True).run(inputs)


def test_a_failure_of_the_engine_leaves_the_session_working(isolated):
    session = Session(model("gather"), isolated=isolated)
    with pytest.raises(ferrule.EngineError, match="Gather"):
        session.run({"index": [99]})
    assert session.run({"index": [1]})["y"].tolist() == [[4, 5, 6, 7]]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda session: session.run(None, {"x": ROW}), "inputs must be a dict"),
        (lambda session: session.run(["y"], {"x": ROW}), "inputs must be a dict"),
        (lambda session: session.run(ROW), "inputs must be a dict"),
        (lambda session: session.run(["x"]), "inputs must be a dict"),
        (lambda session: session.run({0: ROW}), "must be a str"),
        (lambda session: session.run({"x\0y": ROW}), "NUL"),
        (lambda session: session.run({"x": ROW}, timeout=float("nan")), "timeout"),
        (lambda session: session.run({"x": ROW}, options=session), "RunOptions, not Session"),
        (lambda session: Session(42), "a path or bytes"),
    ],
)
def test_a_misused_argument_is_named(misuse, message):
    session = Session(model("scale_2"))
    session.run({"x": ROW})
    with pytest.raises(ferrule.ArgumentError, match=message):
        misuse(session)
