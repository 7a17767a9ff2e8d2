"""Which graphs are refused batching because an operator mixes rows."""

import ferrule
import numpy as np
import onnxruntime
import pytest

from tests.models._build import parse

QUANTIZE = "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"
WEIGHTS = {"w": np.eye(4, dtype=np.float32), "b": np.ones(4, np.float32), "zero": np.int64(0)}


def model(body):
    return parse(f"(float[n, 4] x) => (float[n, 4] y) {{ {body} }}", **WEIGHTS).SerializeToString()


@pytest.mark.parametrize(
    ("operator", "body"),
    [
        ("DynamicQuantizeLinear", QUANTIZE),
        ("BatchNormalization", "y, m, v = BatchNormalization<training_mode = 1>(x, b, b, b, b)"),
        ("Softmax", "h = MatMul(x, w) g = Add(h, b) y = Softmax<axis = 0>(g)"),
        ("Softmax", "y = Softmax<axis = -2>(x)"),
        ("CumSum", "y = CumSum(x, zero)"),
        ("ReduceMean", "m = ReduceMean<axes = [0]>(x) y = Sub(x, m)"),
        ("ReduceMax", "h = Relu(x) m = ReduceMax(h) y = Div(x, m)"),
        ("ReduceSum", "a = Constant<value = int64[1] {0}>() m = ReduceSum(x, a) y = Div(x, m)"),
        (
            "LogSoftmax",
            """c = Cast<to = 9>(zero)
            y = If(c) <then_branch = t () => (float[n, 4] p) { p = Relu(x) },
                       else_branch = e () => (float[n, 4] q) { q = LogSoftmax<axis = 0>(x) }>""",
        ),
    ],
)
def test_an_operator_that_mixes_rows_is_named(operator, body):
    with pytest.raises(ferrule.Error, match=operator):
        ferrule.Session(model(body), max_batch=8)
    ferrule.Session(model(body), max_batch=8, assume_independent_rows=True).close()


@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax(x)",
        "m = ReduceMean<axes = [-1]>(x) y = Sub(x, m)",
        "t = Transpose(x) s = Softmax<axis = 0>(t) y = Transpose(s)",
        "m = ReduceMean<axes = [0]>(w) y = Add(x, m)",
        "y = BatchNormalization(x, b, b, b, b)",
        "s = Shape<start = 1>(x) p = ReduceProd(s) f = Cast<to = 1>(p) y = Div(x, f)",
    ],
)
def test_axis_0_of_something_else_is_no_reason_to_refuse(body):
    x = np.random.default_rng(0).random((3, 4), np.float32)
    peer = onnxruntime.InferenceSession(model(body))
    expected = np.concatenate([peer.run(None, {"x": row[None]})[0] for row in x])
    with ferrule.Session(model(body), max_batch=8) as session:
        np.testing.assert_allclose(session.run({"x": x})["y"], expected, atol=1e-6)


def test_dynamic_quantisation_is_found_in_the_ort_format(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = path = str(tmp_path / "model.ort")
    onnxruntime.InferenceSession(model(QUANTIZE), options)
    with pytest.raises(ferrule.Error, match="DynamicQuantizeLinear"):
        ferrule.Session(path, max_batch=8)
