"""Random graphs, ONNX's own operator cases and real exports give ONNX Runtime's results."""

import contextlib
import warnings
from pathlib import Path

import ferrule
import numpy as np
import onnx
import pytest

from tests.conformance.cases import operators
from tests.models._build import parse

from . import exports, graphs
from .support import assert_same, check, kernel_names, open_with, oracle


@pytest.mark.parametrize("first", range(0, 90, 30))
def test_random_graphs_agree_with_onnx_runtime(first):
    for seed in range(first, first + 30):
        graph = graphs.Graph(seed, is_finite=seed % 2 == 0)
        check(graph.model(), {"x": graph.rows()})


def test_every_operator_case_that_the_engine_accepts_gives_onnxs_outputs():
    accepted = set()
    for _, case in operators.grouped():
        for kernels in kernel_names():
            with contextlib.suppress(ferrule.UnsupportedError, ferrule.ModelError):
                outputs = open_with(kernels, case.model).run(case.inputs)
                accepted.update(node.op_type for node in onnx.load(case.model).graph.node)
                for name, expected in reference_outputs(case).items():
                    assert_same(outputs[name], expected, 1e-5, f"{case.name}, {kernels} kernels")
    assert len(accepted) >= 60 and {"TreeEnsemble", "LabelEncoder", "Softmax", "Concat"} <= accepted


def reference_outputs(case):
    """Those that the case records, or for a model that ONNX Runtime refuses those of ONNX's evaluator."""
    if isinstance(case.expected, dict):
        return case.expected
    evaluator = onnx.reference.ReferenceEvaluator(str(case.model))
    return dict(zip(evaluator.output_names, evaluator.run(None, case.inputs), strict=True))


@pytest.mark.parametrize("make", exports.EXPORTS.values(), ids=exports.EXPORTS)
def test_an_export_runs_on_the_built_in_engine_with_the_same_results_and_description(make):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model, inputs = make()
    check(model, inputs)
    chosen, runtime = (
        ferrule.Session(model.SerializeToString(), engine=name) for name in ("auto", "onnxruntime")
    )
    assert (chosen.engine, chosen.engine_reason, chosen.providers) == ("builtin", "", ["cpu"])
    assert (chosen.inputs, chosen.metadata) == (runtime.inputs, runtime.metadata)
    for own, other in zip(chosen.outputs, runtime.outputs, strict=True):
        assert (own.name, own.dtype, own.labels) == (other.name, other.dtype, other.labels)
        # The built-in engine may know a size that ONNX Runtime leaves open.
        assert all(b is None or a == b for a, b in zip(own.dims or (), other.dims or (), strict=False))


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("catboost").glob("*.onnx")), ids=lambda p: p.stem
)
def test_catboosts_exports(path):
    """Made by CatBoost 1.2.10 with `save_model(format="onnx")`, from 3 trees of depth 3 on `exports.X`."""
    check(onnx.load(path), {"features": exports.WITH_MISSING})
    assert ferrule.Session(path).engine == "builtin"


def test_a_graph_for_a_fixed_number_of_rows():
    model, inputs = exports.pytorch_net(rows=1)
    check(model, inputs, counts=[1])
    session = ferrule.Session(model.SerializeToString())
    assert session.engine == "builtin"
    assert [spec.dims for spec in session.outputs] == [(1, 3)]


def test_rows_may_lie_on_a_later_axis():
    graph = "(float[N,1] x) => (float[1,N] y) { turned = Transpose(x) y = Flatten(turned) }"
    check(parse(graph), {"x": exports.X[:, :1]})


def test_no_rows_give_empty_outputs():
    model, inputs = exports.EXPORTS["one_hot"]()
    outputs = ferrule.Session(model.SerializeToString(), dense_maps=True).run(
        {k: v[:0] for k, v in inputs.items()}
    )
    assert [value.shape for value in outputs.values()] == [(0,), (0, 2)]


def test_an_unknown_category_is_named_with_its_input_and_row():
    model, inputs = exports.EXPORTS["one_hot_strict"]()
    inputs = {name: np.resize(value, (20_000, 1)) for name, value in inputs.items()}
    inputs["town"][[15_000, 19_000]] = [["Zürich"], ["Bern"]]
    with pytest.raises(Exception, match="Unknown Category"):
        oracle(model.SerializeToString()).run(None, inputs)
    with pytest.raises(ferrule.EngineError, match='row 15000: "Zürich" is not a category') as caught:
        ferrule.Session(model.SerializeToString(), threads=3).run(inputs)
    assert caught.value.input == "town"
