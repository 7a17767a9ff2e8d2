"""ONNX Runtime under Ferrule: how often it runs, the settings that it gets, and its threads and locale."""

import ferrule
import numpy as np
import onnx
import onnxruntime
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.models._build import parse

from .loading import in_new_process

RANDOM = "r = RandomUniform<seed=7.0, shape=[4]>()"
RUNS = {
    "fails": (f"(int64[1] i) => (float[1] y) {{ {RANDOM} y = Gather(r, i) }}", [[0]] * 5 + [[9]] + [[0]] * 3),
    "changes shape": (
        f"(int64[1] i) => (float[?] y) {{ {RANDOM} z = Constant<value_ints=[0]>() y = Slice(r, z, i) }}",
        [[2]] * 5 + [[3]] * 3,
    ),
}


@pytest.mark.parametrize(("graph", "inputs"), RUNS.values(), ids=RUNS)
def test_a_small_run_happens_once_so_a_seeded_model_keeps_its_sequence(graph, inputs):
    def outcomes(run):
        for value in inputs:
            try:
                yield run({"i": np.array(value)}).tolist()
            except Exception:
                yield "failed"

    model = parse(graph).SerializeToString()
    ours, oracle = ferrule.Session(model, threads=1), onnxruntime.InferenceSession(model)
    expected = list(outcomes(lambda feeds: oracle.run(None, feeds)[0]))
    assert list(outcomes(lambda feeds: ours.run(feeds)["y"])) == expected
    assert expected.count("failed") <= 1


@pytest.mark.parametrize(
    "key",
    [
        "provider.cuda.enable_cuda_graph",
        "provider.tensorrt.trt_cuda_graph_enable",
        "config.ep.cuda.enable_cuda_graph",
    ],
)
def test_graph_capture_is_refused(key, models):
    options = {"provider": ["tensorrt", "cuda", "cpu"], "log_level": "off"}
    with pytest.raises(ferrule.UnsupportedError, match="host memory") as refusal:
        ferrule.Session(models / "relu.onnx", **options, **{key: True})
    assert refusal.value.option == key
    assert ferrule.Session(models / "relu.onnx", **options, **{key: False}).providers == ["cpu"]


@pytest.mark.parametrize(
    "start",
    [
        "ferrule.Session(sys.argv[1], threads=200)",
        "ferrule.Session(sys.argv[1], threads=1, execution_mode='parallel', inter_threads=200)",
        "ferrule.configure(shared_pool_threads=200); ferrule.Session(sys.argv[1])",
    ],
)
def test_a_pool_whose_threads_cannot_all_start_is_a_limit_error(start, models):
    code = f"""
        # Room for the runtime and for the stacks of some threads.
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (800 << 20),) * 2)
        try:
            {start}
        except ferrule.LimitError as error:
            print(error)
        ferrule.configure(shared_pool_threads=0)
        session = ferrule.Session(sys.argv[1], threads=2)
        session.run(session.sample())
    """
    assert 'lower the option "threads"' in in_new_process(code, models / "relu.onnx")


@pytest.mark.parametrize("locale", [None, "xx_XX.UTF-8"])
@pytest.mark.parametrize("isolated", [False, True])
def test_a_tfidf_pipeline_needs_no_installed_locale(locale, isolated, tmp_path):
    texts = np.array(["Good FILM", "a bad film", "GOOD and Fine", "Bad and dull", "Fine Acting", "DULL plot"])
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, [1, 0, 1, 0, 1, 0])
    options = {LogisticRegression: {"zipmap": False}} | (
        {TfidfVectorizer: {"locale": locale}} if locale else {}
    )
    exported = to_onnx(pipeline, initial_types=[("text", StringTensorType([None, 1]))], options=options)
    session = ferrule.Session(exported.SerializeToString(), isolated=isolated, save_onnx=tmp_path / "m.onnx")
    found = session.run({"text": texts[:, None]})["probabilities"]
    np.testing.assert_allclose(found, pipeline.predict_proba(texts), atol=1e-5)
    assert onnx.load(tmp_path / "m.onnx").graph == exported.graph


def test_letters_beyond_ascii_change_case_without_the_models_locale():
    graph = """(string[2] x, bool c) => (string[2] y) { y = If(c) <
        then_branch = a () => (string[2] l) {
            l = StringNormalizer<case_change_action="LOWER", locale="xx">(x) },
        else_branch = b () => (string[2] u) {
            u = StringNormalizer<case_change_action="UPPER", locale="xx">(x) }> }"""
    session, words = ferrule.Session(parse(graph).SerializeToString()), ["Élan", "МОСКВА"]
    assert list(session.run({"x": words, "c": True})["y"]) == [word.lower() for word in words]
    assert list(session.run({"x": words, "c": False})["y"]) == [word.upper() for word in words]
