"""Models on which a shortcut of the core would give a wrong result rather than an error."""

import time

import ferrule
import numpy as np
import onnx
import onnx.parser
import pytest

from tests import target
from tests.models import default_folder


def model(text):
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 18]>' + text).SerializeToString()


def test_an_optional_output_that_was_often_present_can_still_be_absent():
    maybe = model("""g (bool c, float[2] x) => (optional(float[2]) y) {
        y = If(c) <then_branch = a () => (optional(float[2]) t) { t = Optional(x) },
                   else_branch = b () => (optional(float[2]) e) { e = Optional<type = float[2]>() }> }""")
    with ferrule.Session(maybe) as session:
        for _ in range(10):
            assert session.run({"c": True, "x": [7, 7]})["y"].tolist() == [7, 7]
        assert session.run({"c": False, "x": [7, 7]})["y"] is None


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (
            "g (float[q,4] a, float[d,4] b) => (float[q,d] y) { y = Gemm<transB = 1>(a, b) }",
            "are not axis 0",
        ),
        (
            """g (float[time,1,1] x) => (float[time,1,1,1] y) <float[1,1,1] w = {0.5}> {
                y = RNN<hidden_size = 1>(x, w, w) }""",
            "RNN",
        ),
    ],
)
def test_a_model_whose_axis_0_is_no_batch_is_not_batched(graph, reason):
    with pytest.raises(ferrule.UnsupportedError, match=reason):
        ferrule.Session(model(graph), max_batch=8)


def test_a_batch_mate_that_loops_for_ever_does_not_hold_up_the_others():
    # Every row counts down to zero, and the loop goes on while any has not.
    countdown = model("""g (float[n] x) => (float[n] y) <bool yes = {1}> {
        y = Loop("", yes, x) <body = b (int64 i, bool c, float[n] v) => (bool more, float[n] w) {
            one = Constant<value_float = 1.0>()
            less = Sub(v, one)
            w = Relu(less)
            top = ReduceMax<keepdims = 0>(w)
            more = Cast<to = 9>(top) }> }""")
    with ferrule.Session(
        countdown, threads=1, concurrency=1, max_batch=8, assume_independent_rows=True
    ) as session:
        blocker = session.submit({"x": [1e30]})
        while session.stats()["batches"] == 0:
            time.sleep(0.001)
        endless, short = session.submit({"x": [1e30]}), session.submit({"x": [3]})
        blocker.cancel()
        while session.stats()["batches"] == 1:
            time.sleep(0.001)
        assert session.stats()["batch_size.max"] == 2
        endless.cancel()
        assert short.result(timeout=30)["y"].tolist() == [0]


def test_a_reload_does_not_inherit_the_old_models_external_data(tmp_path):
    graph = onnx.load_from_string(
        model("g (float[1] x) => (float[1] y) <float[1] w = {0}> { y = Mul(x, w) }")
    )
    weight = graph.graph.initializer[0]
    weight.ClearField("float_data")
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="w.bin")
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
    (tmp_path / "w.bin").write_bytes(np.float32(3).tobytes())
    with ferrule.Session(
        graph.SerializeToString(), external_data={"w.bin": np.float32(2).tobytes()}
    ) as session:
        assert session.run({"x": [1]})["y"] == 2
        session.reload(tmp_path / "m.onnx")
        assert session.run({"x": [1]})["y"] == 3


def test_a_reload_cannot_loosen_an_output():
    with ferrule.Session(model("g (float[n,2] x) => (float[n,2] y) { y = Relu(x) }")) as session:
        looser = model("g (float[n,2] x) => (float[a,b] y) { s = Shape(x) f = Abs(s) y = Reshape(x, f) }")
        with pytest.raises(ferrule.ModelError, match='output "y"'):
            session.reload(looser)


def test_a_made_up_symbol_does_not_make_a_batch_of_state_empty():
    cell = model("g (float[batch,2] x, float[other,2] h) => (float[Addhn_dim_0,2] hn) { hn = Add(x, h) }")
    with ferrule.Session(cell) as session:
        assert session.stream({"hn": "h"}).step({"x": [[1, 2]]})["hn"].tolist() == [[1, 2]]


@target.needs_linux_tools
def test_idle_memory_gives_way_under_a_workers_cap():
    fill = model("""g (int64[1] n) => (float y) {
        ones = ConstantOfShape<value = float[1] {1}>(n)
        y = ReduceMax<keepdims = 0>(ones) }""")
    with ferrule.Session(
        fill, threads=1, memory_pattern=False, isolated=True, worker_memory=400 << 20
    ) as session:
        for mebibytes in (200, 220):
            assert session.run({"n": [mebibytes << 18]})["y"] == 1


def test_a_large_model_is_packed_whole(tmp_path):
    source = default_folder() / "mlp_wide.onnx"
    ferrule.pack(source, tmp_path / "wide")
    assert (tmp_path / "wide/0/data/model.onnx").read_bytes() == source.read_bytes()


def test_rows_that_are_swapped_by_split_and_concat_are_not_batched():
    swap = model("""g (float[n,2] x) => (float[n,2] y) {
        a, b = Split<axis = 0, num_outputs = 2>(x)
        y = Concat<axis = 0>(b, a) }""")
    with pytest.raises(ferrule.UnsupportedError, match="Split"):
        ferrule.Session(swap, max_batch=2)
