"""Packages of the platform `python`: their layout, their values, their failures and their output."""

import logging
import sys

import ferrule
import numpy as np
import pytest

from tests.packages.support import spec, zipped

from .support import ROWS, WITH_NUMPY, X, python_package, scaler, wait_for


def test_a_package_has_its_code_data_and_operator_modules(tmp_path):
    files = {
        "0/config.json": {"entrypoint_package": "nets.main", "entrypoint": "get_model"},
        "0/code/__init__.py": b"FIRST = 1",
        "0/code/nets/main.py": b"""
import pathlib, operators, plainly
from .. import FIRST
from .near import SECOND
def get_model(data):
    fifth = int(pathlib.Path(data, "fifth").read_text())
    return lambda x: {"y": x + FIRST + SECOND + plainly.THIRD + operators.FOURTH + fifth}
""",
        "0/code/nets/near.py": b"SECOND = 20",
        "0/code/plainly.py": b"THIRD = 300",
        "0/ops/operators.py": b"FOURTH = 4000",
        "0/data/fifth": b"50000",
    }
    folder = python_package(tmp_path / "p", "", files=files, custom_ops=["operators.py"])
    for source in (folder, zipped(folder).read_bytes()):
        with ferrule.Session(source, **WITH_NUMPY) as session:
            np.testing.assert_array_equal(session.run({"x": X})["y"], X + 54321, strict=True)
            assert (session.engine, list(session.providers)) == ("python", ["cpu"])
            assert session.metadata["python"] == sys.executable
            assert session.metadata["numpy_version"] == np.__version__


def test_no_code_runs_without_trust(tmp_path):
    marker = tmp_path / "imported"
    folder = python_package(tmp_path / "p", f"open({str(marker)!r}, 'w')")
    session = ferrule.Session(folder)
    assert (session.engine, session.inputs[0].dims) == ("none", ("rows", 3))
    with pytest.raises(ferrule.UnsupportedError, match="trust_package") as raised:
        session.run({"x": X})
    assert raised.value.option == "trust_package"
    with pytest.raises(ferrule.UnsupportedError, match="trust_package"):
        ferrule.pack(folder, tmp_path / "packed.zip")
    assert not marker.exists()


def test_a_package_cannot_trust_itself(tmp_path):
    folder = scaler(tmp_path, ferrule={"format_version": 2, "options": {"trust_package": "true"}})
    with pytest.raises(ferrule.ModelError, match="if you trust the package"):
        ferrule.Session(folder)


def test_every_dtype_and_shape_comes_back_as_it_went(tmp_path):
    names = [
        "bool",
        "int8",
        "uint8",
        "int16",
        "uint16",
        "int32",
        "uint32",
        "int64",
        "uint64",
        "float16",
        "float32",
        "float64",
        "complex64",
    ]
    names += ["bfloat16", "string"]
    inputs, outputs = ([spec(side + name, "any", name) for name in names] for side in ("in_", "out_"))
    code = "def run(**inputs): return {'out' + name[2:]: value.T for name, value in inputs.items()}"
    session = ferrule.Session(python_package(tmp_path, code, inputs, outputs), **WITH_NUMPY)
    random = np.random.default_rng(0)
    for shape in [(), (0, 3), (2, 3), (2, 3), (3, 2), (1, 40_000), (200, 300), (2, 3)]:
        numbers = random.integers(0, 100, shape)
        for each in session.inputs:
            value = np.asarray(numbers.astype(str if each.dtype == object else each.dtype), each.dtype)
            (result,) = session.run({each.name: value}, ["out" + each.name[2:]]).values()
            np.testing.assert_array_equal(result, value.T, strict=True)


def test_strings_are_numpys_own_and_keep_every_byte(tmp_path):
    code = """
    def run(text):
        encoded = [item.encode(errors="surrogateescape").hex() for item in text]
        return {"same": text, "hex": encoded, "kind": text.dtype.kind}
    """
    outputs = [spec("same", ["n"], "string"), spec("hex", ["n"], "string"), spec("kind", [], "string")]
    folder = python_package(tmp_path, code, [spec("text", ["n"], "string")], outputs)
    session = ferrule.Session(folder, **WITH_NUMPY)
    for texts, kind in ([b"", "Zoë 😀".encode(), b"a\0b"], "U"), ([b"\xff\xd8", b"end\0"], "O"), ([], "U"):
        result = session.run({"text": np.array(texts, object)})
        assert [item.encode(errors="surrogateescape") for item in result["same"]] == texts
        assert (result["hex"].tolist(), result["kind"]) == ([text.hex() for text in texts], kind)


def test_a_model_may_keep_and_change_its_inputs(tmp_path):
    code = """
    seen = []
    def run(x):
        x += 1
        seen.append(x)
        return {"y": seen[0]}
    """
    session, x = ferrule.Session(python_package(tmp_path, code), **WITH_NUMPY), X.copy()
    for given in (x, x * 10):
        np.testing.assert_array_equal(session.run({"x": given})["y"], X + 1)
    np.testing.assert_array_equal(x, X)


@pytest.fixture(scope="module")
def evaluator(tmp_path_factory):
    """Runs any expression as the model, whose one output is y, float32[rows, 3]."""
    code = """
    def fail(depth):
        return (fail, other)[depth % 2](depth - 1) if depth else 1 / 0
    def other(depth):
        return fail(depth)
    def run(x, expression):
        return eval(expression.item())
    """
    inputs = [spec("x", ROWS), spec("expression", [], "string")]
    folder = python_package(tmp_path_factory.mktemp("evaluator"), code, inputs)
    with ferrule.Session(folder, **WITH_NUMPY) as session:
        yield lambda expression: session.run({"x": X, "expression": expression})["y"]


@pytest.mark.parametrize(
    "result",
    [
        "x",
        "(x,)",
        "{'y': x.tolist(), 'other': None}",
        "{'y': x.astype('>f4')}",
        "__import__('collections').namedtuple('Result', 'other y')(0, x)",
        "__import__('scipy.sparse').sparse.csr_matrix(x)",
    ],
)
def test_results_of_other_forms_become_the_declared_output(evaluator, result):
    np.testing.assert_array_equal(evaluator(result), X, strict=True)


@pytest.mark.parametrize(
    ("result", "kind", "words"),
    [
        ("{'z': x}", ferrule.EngineError, 'no output "y"; it gave "z"'),
        ("None", ferrule.EngineError, 'no output "y"; it gave none'),
        ("{'y': object()}", ferrule.EngineError, 'output "y" has dtype object'),
        ("x.astype('M8[s]')", ferrule.EngineError, "dtype datetime64"),
        ("x.astype(float)", ferrule.SpecError, r"float64\[2, 3\].*expected float32\[rows, 3\]"),
        ("x.T", ferrule.SpecError, 'output "y"'),
        ("sys.exit(3)", ferrule.EngineError, "SystemExit: 3"),
        ("input()", ferrule.EngineError, "EOFError"),
        ("1 +", ferrule.EngineError, "^the model raised SyntaxError"),
        ("__import__('absent')", ferrule.EngineError, 'has no module "absent"'),
        ("np.ones(1 << 50)", ferrule.OutOfMemoryError, "Unable to allocate"),
    ],
)
def test_a_failure_names_its_cause_and_the_worker_lives_on(evaluator, result, kind, words):
    process = "np.full((1, 3), os.getpid(), 'f')"
    before = evaluator(process)
    with pytest.raises(kind, match=words):
        evaluator(result)
    np.testing.assert_array_equal(evaluator(process), before)


@pytest.mark.parametrize("depth", [0, 200])
def test_an_exception_has_its_traceback_down_to_the_innermost_frame(evaluator, depth):
    with pytest.raises(ferrule.EngineError) as raised:
        evaluator(f"fail({depth})")
    lines = str(raised.value).splitlines()
    assert lines[:3] == [
        "the model raised ZeroDivisionError: division by zero",
        "Traceback (most recent call last):",
        '  File "0/code/model.py", line 10, in run',
    ]
    assert '  File "0/code/model.py", line 6, in fail' in lines[-4:]
    assert lines[-1] == "ZeroDivisionError: division by zero"


def test_what_the_model_prints_goes_to_the_log(evaluator, caplog, capfd):
    caplog.set_level(logging.WARNING, "ferrule")
    evaluator("(print('Zoë'), print('to stderr', file=sys.stderr), os.system('echo child'), x)[-1]")
    wait_for(lambda: "child" in caplog.messages)
    assert caplog.messages[-3:] == ["Zoë", "to stderr", "child"]
    assert capfd.readouterr() == ("", "")


def test_a_model_may_print_more_than_a_pipe_holds(evaluator, caplog):
    evaluator("([print(str(line) * 100) for line in range(2000)], x)[-1]")
    wait_for(lambda: "1999" * 100 in caplog.messages)


def test_an_input_may_be_left_out_if_the_function_does_without_it(tmp_path):
    code = "def run(x, bias=100): return {'y': x + bias}"
    folder = python_package(tmp_path, code, [spec("x", ROWS), spec("bias", [])])
    session = ferrule.Session(folder, **WITH_NUMPY)
    assert session.run({"x": X})["y"][0, 0] == 100
    assert session.run({"x": X, "bias": 7})["y"][0, 0] == 7
    with pytest.raises(ferrule.SpecError, match='missing input "x"'):
        session.run({"bias": 7})


@pytest.mark.parametrize(
    ("code", "config", "kind", "words"),
    [
        ("", {"entrypoint_package": "model"}, ferrule.ModelError, 'must name an "entrypoint_package" and'),
        ("", {"entrypoint_package": "a.b", "entrypoint": "f"}, ferrule.ModelError, 'no module "a.b"'),
        ("load = 1", None, ferrule.ModelError, 'no function "load"'),
        ("run = 1", None, ferrule.ModelError, "must return a function"),
        ("open('/no/such/weights')", None, ferrule.EngineError, r'(?s)FileNotFoundError.*model.py", line 4'),
        ("import absent", None, ferrule.NotFoundError, 'python" has no module "absent"; install it there'),
        (
            "print('no licence'); os._exit(7)",
            None,
            ferrule.WorkerError,
            "code 7; it last printed: no licence",
        ),
    ],
)
def test_a_package_that_does_not_load_says_why(code, config, kind, words, tmp_path):
    folder = python_package(tmp_path, code, files=config and {"0/config.json": config})
    with pytest.raises(kind, match=words):
        ferrule.Session(folder, **WITH_NUMPY)


def test_threads_and_the_device_reach_the_model(tmp_path):
    code = """
    def load(data, device="unset"):
        return lambda x: [device, os.environ["OMP_NUM_THREADS"]]
    """
    folder = python_package(tmp_path, code, outputs=[spec("settings", [2], "string")])
    session = ferrule.Session(folder, device="cuda:1", threads=3, **WITH_NUMPY)
    assert session.run({"x": X})["settings"].tolist() == ["cuda:1", "3"]


@pytest.mark.parametrize(
    "option", [{"provider": "openvino"}, {"expose": ["h"]}, {"profile": "trace.json"}, {"engine": "builtin"}]
)
def test_options_of_other_engines_are_refused(option, tmp_path):
    with pytest.raises(ferrule.UnsupportedError, match="Python model") as raised:
        ferrule.Session(scaler(tmp_path), **option, **WITH_NUMPY)
    assert [raised.value.option] == list(option)


def test_a_device_is_refused_for_a_model_of_another_engine(models):
    with pytest.raises(ferrule.UnsupportedError, match='for others, set "provider"'):
        ferrule.Session(models / "mlp.onnx", device="cuda")
