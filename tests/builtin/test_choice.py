"""Which engine runs a model, what it says about that, and that serving works the same on the built-in one."""

import json
import re
import time
from pathlib import Path

import ferrule
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests import target, toolchain
from tests.models._build import parse, random_weights

from . import exports, forests
from .support import assert_same, open_with, oracle

ROW = {"x": np.ones((1, 16), np.float32)}


def dense(size, extra="Relu"):
    graph = f"(float[N,{size}] x) => (float[N,{size}] y) {{ h = MatMul(x, w) y = {extra}(h) }}"
    return parse(graph, **random_weights(0, w=(size, size))).SerializeToString()


TWO_INPUTS = "(float[N,2] a, float[N,2] b) => (float[N,2] y) { s = Add(a, b) y = MatMul(s, w) }"
ACROSS_ROWS = "(float[N,2] x) => (float[N,2] y) { h = MatMul(x, w) y = Softmax<axis = 0>(h) }"
LEFT_TO_ONNX_RUNTIME = {
    "the built-in engine lacks Sin": dense(4, "Sin"),
    "as fast on a net of 1048576 weights": dense(1024),
    "no trees, linear model or dense layer": parse("(float[N,2] x) => (float[N,2] y) { y = Relu(x) }"),
    "a Softmax node: it works across rows": parse(ACROSS_ROWS, **random_weights(0, w=(2, 2))),
    "different numbers of rows": parse(TWO_INPUTS, **random_weights(0, w=(2, 2))),
    r'input "x" is float32\[N, M\]': parse("(float[N,M] x) => (float[N,M] y) { y = Relu(x) }"),
}


@pytest.mark.parametrize(("reason", "model"), LEFT_TO_ONNX_RUNTIME.items(), ids=LEFT_TO_ONNX_RUNTIME)
def test_auto_says_why_it_takes_onnx_runtime(reason, model):
    session = ferrule.Session(model if isinstance(model, bytes) else model.SerializeToString())
    assert session.engine == "onnxruntime"
    assert ferrule.Session(dense(4), engine="onnxruntime").engine == "onnxruntime"
    assert re.search(reason, session.engine_reason)


@pytest.mark.parametrize("key", ["profile", "save_optimized", "cache_dir"])
def test_an_option_that_needs_onnx_runtime_gets_it(key, tmp_path):
    options = {key: tmp_path / "made"}
    with ferrule.Session(dense(4), **options) as session:
        assert (session.engine, session.engine_reason) == (
            "onnxruntime",
            f'the option "{key}" needs ONNX Runtime',
        )
    assert options[key].exists()
    with pytest.raises(ferrule.UnsupportedError, match=f'"{key}" needs ONNX Runtime'):
        ferrule.Session(dense(4), engine="builtin", **options)


def test_asking_for_what_cannot_be_had_is_an_error():
    with pytest.raises(ferrule.UnsupportedError, match="lacks Sin") as caught:
        ferrule.Session(dense(4, "Sin"), engine="builtin")
    assert caught.value.option == "engine"
    with pytest.raises(
        ferrule.ArgumentError, match=r'FERRULE_KERNELS is "mmx", but this CPU has only: .*portable'
    ):
        open_with("mmx", dense(4))


def test_the_command_says_which_engine_runs(models):
    command = target.program(toolchain.library().with_name("ferrule"))
    assert (
        json.loads(toolchain.run(*command, "inspect", "--json", models / "mlp.onnx"))["engine"] == "builtin"
    )
    assert "onnxruntime  the graph has no trees" in toolchain.run(*command, "inspect", models / "relu.onnx")


@pytest.mark.parametrize("make", [forests.regressor, forests.ensemble, forests.classifier])
@pytest.mark.parametrize("seed", [0, 4, 5, 9])
def test_a_graph_with_other_operators_still_gets_the_trees(make, seed):
    model, rows = make(seed)
    declines = ferrule.Session(model.SerializeToString()).engine != "builtin"
    model.graph.node[0].input[0] = "tiled"
    model.graph.node.insert(0, helper.make_node("Tile", ["x", "repeats"], ["tiled"]))
    model.graph.initializer.append(helper.make_tensor("repeats", TensorProto.INT64, [2], [1, 2]))
    session = ferrule.Session(model.SerializeToString())
    suffix = "" if declines else "; it runs the trees alone"
    assert (session.engine, session.engine_reason) == (
        "onnxruntime",
        f"the built-in engine lacks Tile{suffix}",
    )
    for count in (1, 300):
        expected = oracle(model.SerializeToString()).run(None, {"x": rows[:count]})
        for found, wanted in zip(session.run({"x": rows[:count]}).values(), expected, strict=True):
            assert_same(found, wanted)


def test_trees_on_an_input_of_any_width():
    model, rows = forests.regressor(1)
    model.graph.input[0].type.tensor_type.shape.dim[1].Clear()
    session = ferrule.Session(model.SerializeToString())
    assert session.engine_reason.endswith("it runs the trees alone")
    assert_same(session.run({"x": rows})["y"], oracle(model.SerializeToString()).run(None, {"x": rows})[0])
    with pytest.raises(ferrule.EngineError, match=r"it is float32\[300, 1\], but the model takes"):
        session.run({"x": rows[:, :1]})


def test_a_large_file_with_a_zip_map_and_external_weights(tmp_path):
    """A large graph keeps its ZipMap, and is read whole only if the built-in engine may take it."""
    model, inputs = exports.EXPORTS["perceptron"]()
    expected = oracle(model.SerializeToString()).run(None, inputs)
    model.doc_string = "x" * (9 << 20)
    onnx.save(model, tmp_path / "large.onnx")
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    onnx.save(model, tmp_path / "external.onnx", save_as_external_data=True, size_threshold=0)
    for name in ("large", "external"):
        session = ferrule.Session(tmp_path / f"{name}.onnx")
        assert session.engine == "builtin"
        for found, wanted in zip(session.run(inputs).values(), expected, strict=True):
            assert_same(found, wanted)


def test_a_deadline_is_seen_between_blocks():
    session, rows = (
        ferrule.Session(dense(2048), engine="builtin", threads=2),
        np.zeros((20_000, 2048), np.float32),
    )
    start = time.process_time()
    session.run({"x": rows[:1000]})
    whole = (time.process_time() - start) * 20
    start = time.process_time()
    with pytest.raises(ferrule.DeadlineError):
        session.run({"x": rows}, timeout=whole / 100)
    assert time.process_time() - start < whole / 2


def test_isolation_reload_and_bound_calls_cross_engines(models):
    path = models / "mlp.onnx"
    expected = oracle(str(path)).run(None, ROW)[0]
    isolated = ferrule.Session(path, isolated=True)
    assert isolated.engine == "builtin"
    assert_same(isolated.run(ROW)["y"], expected)
    session, y = ferrule.Session(path), np.zeros((1, 16), np.float32)
    call = session.bind(ROW, {"y": y})
    for engine in ("builtin", "onnxruntime", "builtin"):
        session.reload(path, engine=engine)
        y[:] = 0
        call()
        assert session.engine == engine
        assert_same(y, expected)


@target.needs_linux_tools
@pytest.mark.parametrize("rows", [1, 1000])
def test_a_bound_call_makes_no_allocation_and_no_system_call(rows, tmp_path):
    program = toolchain.build([Path(__file__).with_name("bound_call.c")], tmp_path / "bound_call")
    for name in ("xgboost_poisson", "pytorch"):
        model, inputs = exports.EXPORTS[name]()
        onnx.save(model, tmp_path / "model.onnx")
        inputs = {"x": np.resize(inputs["x"], (rows, 4))}
        expected = oracle(model.SerializeToString()).run(None, inputs)[0]
        inputs["x"].tofile(tmp_path / "x")
        command = program, "model.onnx", model.graph.output[0].name, *expected.shape
        # The clock is read without a system call, except on machines that offer no other way.
        trace = toolchain.run(
            "strace", "-f", "-e", "trace=!clock_gettime", *command, cwd=tmp_path
        ).splitlines()
        first, second = (at for at, line in enumerate(trace) if "getppid" in line)
        assert trace[first + 1 : second] == []
        assert_same(np.fromfile(tmp_path / "y", np.float32).reshape(expected.shape), expected)
