"""What the graph shows of whether rows are independent, against ONNX Runtime's own results."""

import collections

import ferrule
import numpy as np
import onnx
import onnxruntime
import pytest

from tests.caffe.common import open_net
from tests.caffe.nets import inputs, layer, noise
from tests.models._build import parse

from . import random_graphs
from .exports import PIPELINES

QUANTIZE = "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"
COUNT = "s = Shape<end = 1>(x) n = Squeeze(s)"
LISTS = {
    "first": [0],
    "second": [1],
    "last": [-1],
    "end": [2**63 - 1],
    "start": [-(2**63)],
    "sides": [0, 1, 0, -1],
}
WEIGHTS = {
    "w": np.eye(4, dtype=np.float32),
    "b": np.ones(4, np.float32),
    "zero": np.int64(0),
    "one": np.int64(1),
    **{name: np.array(items) for name, items in LISTS.items()},
}
X = np.random.default_rng(0).random((3, 4), np.float32)


def model(body):
    return parse(f"(float[rows, 4] x) => (float[rows, ?] y) {{ {body} }}", **WEIGHTS).SerializeToString()


def answer(source, **options):
    with ferrule.Session(source, threads=1, log_level="error", **options) as session:
        return session.row_independence().answer


def rows_agree(source, feeds):
    """Whether ONNX Runtime gives the first rows the same results alone as together."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    peer = onnxruntime.InferenceSession(source, options)

    def run(rows):
        results = peer.run(None, {name: value[rows] for name, value in feeds.items()})
        return [
            [list(row.values()) for row in result] if isinstance(result, list) else result
            for result in results
        ]

    together, alone = run([0, 1, 2]), zip(*(run([row]) for row in range(3)), strict=True)
    pairs = zip(together, map(np.concatenate, alone), strict=True)
    return all(np.shape(a) == b.shape and np.allclose(a, b, atol=1e-4) for a, b in pairs)


@pytest.mark.parametrize(
    ("operator", "body"),
    [
        ("DynamicQuantizeLinear", QUANTIZE),
        ("BatchNormalization", "y, m, v = BatchNormalization<training_mode = 1>(x, b, b, b, b)"),
        ("Softmax", "h = MatMul(x, w) g = Add(h, b) y = Softmax<axis = 0>(g)"),
        ("Softmax", "y = Softmax<axis = -2>(x)"),
        ("Softmax", "t = Transpose(x) s = Softmax(t) y = Transpose(s)"),
        ("Softmax", "f = Reshape(x, last) p = Softmax(f) s = Shape(x) y = Reshape(p, s)"),
        ("CumSum", "y = CumSum(x, zero)"),
        ("ReduceMean", "m = ReduceMean<axes = [0]>(x) y = Sub(x, m)"),
        ("ReduceMean", "h = Slice(x, second, end, second) m = ReduceMean<axes = [0]>(h) y = Sub(h, m)"),
        ("ReduceMean", "h = Pad(x, sides) m = ReduceMean<axes = [0]>(h) y = Sub(h, m)"),
        ("ReduceMax", "h = Relu(x) m = ReduceMax(h) y = Div(x, m)"),
        ("ReduceSum", "a = Constant<value = int64[1] {0}>() m = ReduceSum(x, a) y = Div(x, m)"),
        ("Slice", "y = Slice(x, last, start, first, last)"),
        ("MatMul", "t = Transpose(x) p = MatMul(x, t) y = MatMul(p, x)"),
        ("Div", COUNT + " f = Cast<to = 1>(n) y = Div(x, f)"),
        (
            "Cast",
            COUNT + " r = Range(zero, n, one) f = Cast<to = 1>(r) u = Unsqueeze(f, second) y = Add(x, u)",
        ),
        (
            "LogSoftmax",
            """c = Cast<to = 9>(zero)
            y = If(c) <then_branch = t () => (float[rows, 4] p) { p = Relu(x) },
                       else_branch = e () => (float[rows, 4] q) { q = LogSoftmax<axis = 0>(x) }>""",
        ),
    ],
)
def test_an_operator_that_mixes_rows_is_named(operator, body):
    assert not rows_agree(model(body), {"x": X})
    with pytest.raises(ferrule.Error, match=f"because of {operator} "):
        ferrule.Session(model(body), max_batch=8)
    assert answer(model(body)) == "no"
    assert answer(model(body), max_batch=8, assume_independent_rows=True) == "yes"


@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax(x)",
        "m = ReduceMean<axes = [-1]>(x) y = Sub(x, m)",
        "t = Transpose(x) s = Softmax<axis = 0>(t) y = Transpose(s)",
        "m = ReduceMean<axes = [0]>(w) y = Add(x, m)",
        "y = BatchNormalization(x, b, b, b, b)",
        "s = Shape<start = 1>(x) p = ReduceProd(s) f = Cast<to = 1>(p) y = Div(x, f)",
        "y = Slice(x, first, end, first)",
        "f = Reshape(x, last) e = Exp(f) s = Shape(x) y = Reshape(e, s)",
        "unused = ReduceMean<axes = [0]>(x) y = Relu(x)",
        "q, s, z = DynamicQuantizeLinear(w) v = DequantizeLinear(q, s, z) y = MatMul(x, v)",
        # The nodes are not in order.
        "y = Exp(h) h = Relu(x)",
        # x[arange(n), argmax(x)], as PyTorch exports it.
        COUNT
        + """ r = Range(zero, n, one) width = Shape<start = 1>(x) starts = Mul(r, width)
        best = ArgMax<axis = 1, keepdims = 0>(x) at = Add(starts, best)
        f = Flatten<axis = 2>(x) y = Gather(f, at)""",
        """y = Loop(one, "", x) <body = step (int64 i, bool go, float[?, 4] g) => (bool on, float[?, 4] h) {
            on = Identity(go)
            h = MatMul(g, w)
        }>""",
    ],
)
def test_rows_are_followed_wherever_they_go(body):
    assert rows_agree(model(body), {"x": X})
    assert answer(model(body), max_batch=8) == "yes"


@pytest.mark.parametrize(
    "body",
    [
        "r = Slice(x, last, start, first, last) y = Slice(r, last, start, first, last)",
        "both = Concat<axis = 0>(x, x) e = Exp(both) a, c = Split<axis = 0>(e) y = Mul(a, c)",
        COUNT + " f = Cast<to = 1>(n) d = Div(x, f) y = Mul(d, f)",
        "m = ReduceMax<axes = [0]>(x) s = Shape(m) z = ConstantOfShape(s) y = Add(x, z)",
        "s = Shape(x) z = ConstantOfShape(s) m = ReduceMax<axes = [0]>(z) y = Add(x, m)",
    ],
)
def test_a_model_that_only_seems_to_mix_rows_opens(body):
    assert rows_agree(model(body), {"x": X})
    assert answer(model(body), max_batch=8) == "unknown"


def test_an_operator_that_is_not_followed_is_named():
    with ferrule.Session(model("noise = RandomUniformLike(x) y = Add(x, noise)")) as session:
        found = session.row_independence()
    assert (found.answer, 'RandomUniformLike (node "noise")' in found.reason) == ("unknown", True)


def test_a_replaced_initializer_counts():
    source = model("y = CumSum(x, one)")
    assert (answer(source), answer(source, initializer={"one": np.array(0)})) == ("yes", "no")


@pytest.mark.parametrize(
    ("name", "expected"), [("fixed_batch", "yes"), ("fixed_mixer", "no"), ("rnn", "unknown")]
)
def test_a_fixed_batch_is_followed_too(name, expected, models):
    assert answer(models / f"{name}.onnx") == expected


def test_a_transformer_is_independent_until_it_is_quantised_dynamically(models):
    assert answer(models / "minilm/model.onnx") == "yes"
    assert answer(models / "minilm/model_quantized.onnx") == "no"


def test_the_runtimes_fused_operators_are_followed():
    graph = """(int32[n, t] ids, int32[n, t] mask) => (float[n, t, 4] y) {
        e, lengths = com.microsoft.EmbedLayerNormalization(ids, "", table, table, "", b, b, mask)
        a = com.microsoft.Attention<num_heads = 2>(e, qkv, qkv_bias, lengths)
        m = com.microsoft.MultiHeadAttention<num_heads = 2>(a, e, e, "", mask)
        s = com.microsoft.SkipLayerNormalization(m, e, b, b)
        p = com.microsoft.FusedMatMul<transB = 1>(s, table)
        y = com.microsoft.BiasGelu(p, b)
    }"""
    fused = parse(graph, table=noise(4, 4), b=noise(4), qkv=noise(4, 12), qkv_bias=noise(12))
    fused.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    feeds = {"ids": np.int32([[0, 1, 2], [3, 1, 0], [2, 2, 1]]), "mask": np.tri(3, dtype=np.int32)}
    assert rows_agree(fused.SerializeToString(), feeds)
    assert answer(fused.SerializeToString()) == "yes"


def test_a_caffe_net_is_independent():
    prototxt = (
        inputs(x=(2, 3, 8, 8))
        + layer("Convolution", "convolution_param { num_output: 2 kernel_size: 3 }", tops="conv")
        + layer("LRN", "", "conv", "normal")
        + layer("Pooling", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }", "normal", "pooled")
        + layer("InnerProduct", "inner_product_param { num_output: 3 }", "pooled", "scores")
        + layer("Softmax", "", "scores")
    )
    with open_net(
        prototxt, {"conv": [noise(2, 3, 3, 3), noise(2)], "scores": [noise(3, 18), noise(3)]}
    ) as session:
        assert session.row_independence().answer == "yes"


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", PIPELINES)
def test_scikit_learn_pipelines_are_independent(name):
    export, feeds = PIPELINES[name]()
    assert rows_agree(export.SerializeToString(), feeds)
    assert answer(export.SerializeToString(), max_batch=8) == "yes"


def test_the_ort_format_shows_only_dynamic_quantisation(tmp_path):
    def saved(body):
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(tmp_path / "model.ort")
        onnxruntime.InferenceSession(model(body), options)
        return options.optimized_model_filepath

    assert answer(saved("y = Relu(x)"), max_batch=8) == "unknown"
    assert answer(saved(QUANTIZE)) == "no"
    with pytest.raises(ferrule.Error, match="DynamicQuantizeLinear"):
        ferrule.Session(saved(QUANTIZE), max_batch=8)


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_no_run_of_a_random_graph_contradicts_independence_or_a_spec(first_seed):
    answers = collections.Counter()
    for case in (case for seed in range(first_seed, first_seed + 50) for case in random_graphs.cases(seed)):
        shown = onnx.printer.to_text(case.model)
        # No tensor here has this rank, so the spec is what the graph shows, if it shows anything.
        case.model.graph.output[0].type.tensor_type.shape.dim.extend([onnx.TensorShapeProto.Dimension()] * 9)
        with ferrule.Session(
            case.model.SerializeToString(), threads=1, optimization="none", log_level="off"
        ) as session:
            found, (x,), (y,) = session.row_independence().answer, session.inputs, session.outputs
        answers[found] += 1
        if found != "yes":
            continue
        sizes = dict(zip(x.dims, case.x.shape, strict=True))
        assert len(y.dims) == case.together.ndim, shown
        for dim, size in zip(y.dims, case.together.shape, strict=True):
            assert dim is None or sizes.get(dim, dim) == size, shown
        for rows in [[2, 0, 1], [1, 1, 1]] if x.dims[0] == random_graphs.ROWS else [[0], [1], [2], [2, 0]]:
            np.testing.assert_allclose(
                case.run(rows), case.together[rows], 1e-3, 1e-3, err_msg=shown, strict=True
            )
    assert min(answers["yes"], answers["no"], answers["unknown"]) > 40
