"""What docs/migrating.md says of ONNX Runtime, with both libraries side by side."""

import json
import re
import subprocess
import sys

import ferrule
import numpy as np
import onnx.parser
import onnxruntime
import pytest

from tests.toolchain import ROOT

PAGE = (ROOT / "docs/migrating.md").read_text(encoding="utf-8")
MODEL = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17], producer_name: "test">
    g (float[rows,2] x, float gain) => (float[rows,2] a, float[rows,2] b)
    <float gain = {2}, float shift = {1}> {
        a = Mul(x, gain)
        b = Add(x, shift)
    }""").SerializeToString()
X = np.float32([[1, 2]])
FEEDS = {"x": X}


@pytest.fixture(scope="module")
def peer():
    return onnxruntime.InferenceSession(MODEL)


@pytest.fixture
def session():
    with ferrule.Session(MODEL) as session:
        yield session


def test_the_example_runs(models, monkeypatch):
    monkeypatch.chdir(models)
    (example,) = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
    exec(example, names := {})
    assert len(names["after"]) == 3


def test_results_are_a_dict_where_the_peers_are_a_list(session, peer):
    a, b = session.run(FEEDS)
    assert (a, b) == ("a", "b")
    np.testing.assert_array_equal(list(session.run(FEEDS).values()), peer.run(None, FEEDS))
    with pytest.raises(KeyError):
        session.run(FEEDS)[0]


def test_the_inputs_come_first(session, peer):
    for names in (None, ["b"]):
        with pytest.raises(TypeError):
            session.run(names, FEEDS)
    np.testing.assert_array_equal(session.run(FEEDS, outputs=["b"])["b"], peer.run(["b"], FEEDS)[0])


def test_specs_and_metadata_match_the_peers(session, peer):
    [x], [gain] = peer.get_inputs(), peer.get_overridable_initializers()
    assert (x.shape, x.type) == (["rows", 2], "tensor(float)")
    assert (session.inputs[0].dims, session.inputs[0].dtype) == (("rows", 2), np.float32)
    assert [(spec.name, spec.optional) for spec in session.inputs] == [(x.name, False), (gain.name, True)]
    assert [spec.name for spec in session.outputs] == [spec.name for spec in peer.get_outputs()]
    assert session.metadata["producer"] == peer.get_modelmeta().producer_name


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_missing_provider_is_an_error_unless_a_fallback_is_listed():
    missing = "CANNExecutionProvider"
    assert onnxruntime.InferenceSession(MODEL, providers=[missing]).get_providers() == [
        "CPUExecutionProvider"
    ]
    with pytest.raises(ferrule.Error, match=r"(?i)cann"):
        ferrule.Session(MODEL, provider=[missing])
    with ferrule.Session(MODEL, provider=[missing, "CPUExecutionProvider"]) as session:
        assert list(session.providers) == ["cpu"]


@pytest.mark.parametrize(
    ("code", "prints"),
    [
        ("import onnxruntime; onnxruntime.InferenceSession('unused.onnx')", True),
        ("import ferrule; ferrule.Session('unused.onnx')", False),
        ("import ferrule, logging; logging.basicConfig(); ferrule.Session('unused.onnx')", True),
    ],
)
def test_warnings_are_printed_only_once_logging_is_configured(code, prints, tmp_path):
    text = (
        '<ir_version: 8, opset_import: ["": 17]> g (float x) => (float y) <float idle = {1}> { y = Abs(x) }'
    )
    onnx.save(onnx.parser.parse_model(text), tmp_path / "unused.onnx")
    ran = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert ("idle" in ran.stderr) == prints


def test_a_small_net_runs_on_the_built_in_engine_unless_told_otherwise(models):
    for options, engine in (({}, "builtin"), ({"engine": "onnxruntime"}, "onnxruntime")):
        with ferrule.Session(models / "mlp.onnx", **options) as session:
            assert session.engine == engine


def test_blobs_bound_calls_and_futures_give_the_peers_result(session, peer):
    (expected,), buffer = peer.run(["a"], FEEDS), np.empty_like(X)
    session.bind(FEEDS, {"a": buffer})()
    for actual in (buffer, session.run({"x": ferrule.Blob(X)})["a"], session.submit(FEEDS).result()["a"]):
        np.testing.assert_array_equal(actual, expected)


def test_the_options_stand_for_the_peers(tmp_path):
    options = {
        "threads": 2,
        "inter_threads": 1,
        "optimization": "basic",
        "arena": False,
        "memory_pattern": False,
    }
    with ferrule.Session(
        MODEL,
        **options,
        save_optimized=tmp_path / "optimized.onnx",
        profile=tmp_path / "trace.json",
        config={"session.set_denormal_as_zero": "0"},
        dim={"rows": 1},
        initializer={"shift": np.float32(10)},
    ) as session:
        assert options.items() <= session.options.items()
        assert session.inputs[0].dims == (1, 2)
        np.testing.assert_array_equal(session.run(FEEDS, options=ferrule.RunOptions(tag="t"))["b"], X + 10)
    saved = onnxruntime.InferenceSession(tmp_path / "optimized.onnx")
    np.testing.assert_array_equal(saved.run(["b"], FEEDS)[0], X + 10)
    assert json.loads((tmp_path / "trace.json").read_text())
