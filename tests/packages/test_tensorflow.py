"""The TensorFlow engine, against results that TensorFlow itself recorded."""

import contextlib
import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrule
import ml_dtypes
import numpy as np
import pytest

from .support import TENSORFLOW, flip, package, python, recorded, spec, twin_classifiers, zipped

ENDLESS = {"trips": np.array(2**62)}


def assert_gives(session, name):
    inputs, expected = recorded(name)
    for key, found in session.run(inputs).items():
        assert (found.dtype, found.shape) == (expected[key].dtype, expected[key].shape)
        if found.dtype == np.float32:
            np.testing.assert_allclose(found, expected[key], atol=1e-6)
        else:
            np.testing.assert_array_equal(found, expected[key])


def counter(tf, folder, **graph_config):
    graph_config = {
        "node_name_mapping": {"by": "step:0", "total": "sum:0"},
        "init_op_names": ["start"],
        **graph_config,
    }
    files = {"0/data/model.pb": tf / "counter.pb", "0/config.json": graph_config}
    return package(folder, "tensorflow", [spec("by", [])], [spec("total", [])], files)


def test_a_saved_model_opens_as_a_folder_a_file_a_zip_and_bytes(tf, tmp_path):
    archive = zipped(Path(shutil.copytree(tf / "keras", tmp_path / "keras")), "export/")
    for source in (tf / "keras", tf / "keras/saved_model.pb", archive, archive.read_bytes()):
        session = ferrule.Session(source)
        assert [(spec.name, spec.dims) for spec in (*session.inputs, *session.outputs)] == [
            ("features", (None, 4)),
            ("scores", (None, 3)),
        ]
        assert_gives(session, "keras")


def test_a_saved_model_leaves_no_file_and_needs_none(tf, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    session = ferrule.Session(shutil.copytree(tf / "vocabulary", tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    assert not list((tmp_path / "temporary").iterdir())
    assert_gives(session, "vocabulary")


def test_another_signature_can_be_chosen(tf):
    session = ferrule.Session(tf / "vocabulary", signature="lengths")
    assert session.run({"words": ["a\0b", "😀", ""]})["bytes"].tolist() == [3, 4, 0]
    with pytest.raises(ferrule.Error, match='no "length"; did you mean "lengths"'):
        ferrule.Session(tf / "vocabulary", signature="length")


def test_a_frozen_graph_has_its_placeholders_and_sinks_as_specs(tf):
    session = ferrule.Session((tf / "frozen.pb").read_bytes(), expose=["hidden"])
    assert [(s.name, s.dims, s.optional) for s in session.inputs] == [
        ("x", (None, 4), False),
        ("gain", (), True),
    ]
    assert [spec.name for spec in session.outputs] == ["y", "halves", "halves:1", "hidden"]
    assert_gives(session, "frozen")
    inputs, expected = recorded("frozen")
    found = session.run({**inputs, "gain": np.float32(6)}, outputs=["y"])
    np.testing.assert_allclose(found["y"], expected["y"] * 3, atol=1e-5)


def test_every_dtype_and_shape_comes_back_as_it_went_in(tf, tmp_path):
    dtypes = [spec.name for spec in ferrule.Session(tf / "identities.pb").inputs]
    assert len(dtypes) == 16
    inputs, outputs = ([spec(name + end, "any", name) for name in dtypes] for end in ("", "_out"))
    # In a package, the inputs that an output does not need may be left out.
    session = ferrule.Session(
        package(tmp_path, "tensorflow", inputs, outputs, {"0/data/model.pb": tf / "identities.pb"})
    )
    for name in dtypes:
        for shape in ((), (2, 3), (1, 0, 2), (200, 200)):
            numbers = (np.arange(np.prod(shape, dtype=int)) % 100).reshape(shape)
            if name == "string":
                value = np.array(["é\0" * int(n) for n in numbers.flat], object).reshape(shape)
            else:
                value = np.array(numbers, ml_dtypes.bfloat16 if name == "bfloat16" else name)
            found = session.run({name: value}, outputs=[f"{name}_out"])[f"{name}_out"]
            np.testing.assert_array_equal(found, value, strict=True)


def test_an_input_can_also_be_an_output(tf):
    inputs, _ = recorded("frozen")
    session = ferrule.Session(tf / "frozen.pb", expose=["x"])
    for outputs in (["x"], ["x", "y"]):
        np.testing.assert_array_equal(session.run(inputs, outputs=outputs)["x"], inputs["x"])


@pytest.mark.parametrize("isolated", [False, True])
def test_a_frozen_graphs_tables_are_filled_at_open(tf, monkeypatch, caplog, isolated):
    monkeypatch.chdir(tf)
    inputs, expected = recorded("tables")
    with ferrule.Session("tables.pb", init_ops=["start"], isolated=isolated) as session:
        for name, found in session.run(inputs, outputs=list(expected)).items():
            np.testing.assert_array_equal(found, expected[name])
    assert not caplog.records


def test_a_table_that_cannot_be_filled_fails_only_the_runs_that_need_it(tf, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    inputs, expected = recorded("tables")
    with ferrule.Session(tf / "tables.pb") as session:
        assert "colours.txt" in caplog.text
        np.testing.assert_array_equal(session.run(inputs, outputs=["listed"])["listed"], expected["listed"])
        with pytest.raises(ferrule.EngineError, match=r"(?s)Table not initialized.*colours\.txt"):
            session.run(inputs, outputs=["read"])


def test_the_option_init_ops_names_operators_of_a_bare_graph(tf):
    with ferrule.Session(tf / "counter.pb", init_ops=["start"]) as session:
        step = {"step": np.array(2, np.float32)}
        assert [session.run(step, outputs=["sum"])["sum"] for _ in range(2)] == [102, 104]
    with pytest.raises(ferrule.Error, match=r'init_ops.*did you mean "start"'):
        ferrule.Session(tf / "counter.pb", init_ops=["stort"])


def test_init_ops_run_once_and_variables_keep_their_values(tf, tmp_path):
    session = ferrule.Session(counter(tf, tmp_path))
    assert [session.run({"by": 5.0})["total"] for _ in range(2)] == [105, 110]
    with pytest.raises(ferrule.SpecError, match='missing input "by"'):
        session.run({})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"node_name_mapping": {"by": "step:0"}}, '0/config.json: node_name_mapping lacks "total"'),
        ({"node_name_mapping": {"by": "step:0", "total": "summ:0"}}, '0/config.json: .*did you mean "sum"'),
        (
            {"node_name_mapping": {"by": "step:0", "total": "sum:1"}},
            r'"total" \(sum:1\): its node has 1 outputs',
        ),
        ({"node_name_mapping": []}, "0/config.json: .*expected a map"),
        ({"init_op_names": ["stort"]}, '0/config.json: init_op_names: .*did you mean "start"'),
    ],
)
def test_a_wrong_graph_config_is_named(change, words, tf, tmp_path):
    with pytest.raises(ferrule.ModelError, match=words):
        ferrule.Session(counter(tf, tmp_path, **change))


def test_damaged_models_are_named(tf, tmp_path):
    cut, flipped = (Path(shutil.copytree(tf / "keras", tmp_path / name)) for name in ("cut", "flipped"))
    os.truncate(cut / "saved_model.pb", 1000)
    flip(flipped / "variables/variables.data-00000-of-00001", 3)
    os.truncate(counter(tf, tmp_path / "frozen") / "0/data/model.pb", 30)
    for path, words in (
        (cut, r"saved_model\.pb: .*cut off"),
        (flipped, "(?s)flipped.*[cC]hecksum"),
        (tmp_path / "frozen", r"0/data/model\.pb: .*cut off"),
        (tf / "classifier.keras", r"Keras archive.*model\.export"),
    ):
        with pytest.raises(ferrule.ModelError, match=words):
            ferrule.Session(path)


def test_the_version_range_is_held_against_tensorflow(tf, tmp_path):
    def with_range(versions):
        files = {"0/data/savedmodel": tf / "keras"}
        specs = [spec("features", [None, 4])], [spec("scores", [None, 3])]
        return package(tmp_path / versions, "tensorflow", *specs, files, platform_version_semver=versions)

    assert_gives(ferrule.Session(with_range("2.x")), "keras")
    with pytest.raises(ferrule.Error, match=r"asks for TensorFlow 1\.15\.0, but this is 2\."):
        ferrule.Session(with_range("1.15.0"))
    assert_gives(ferrule.Session(with_range("1.x"), ignore_versions=True), "keras")


def test_one_client_serves_both_engines_and_reloads_from_one_to_the_other(tf, tmp_path):
    on_tensorflow, on_onnx = twin_classifiers(tmp_path)
    session = ferrule.Session(on_tensorflow)
    specs = session.inputs, session.outputs
    assert_gives(session, "keras")
    session.reload(on_onnx)
    assert (session.inputs, session.outputs) == specs
    assert session.metadata["package_platform"] == "onnx"
    assert_gives(session, "keras")


@pytest.mark.parametrize("isolated", [False, True])
def test_a_session_works_after_a_deadline(isolated, tf):
    session = ferrule.Session(tf / "loop.pb", isolated=isolated)
    with pytest.raises(ferrule.DeadlineError):
        session.run(ENDLESS, timeout=0.1)
    assert session.run({"trips": np.array(7)}, timeout=60)["count"] == 7


def test_a_deadline_stops_a_batch_and_frees_its_other_callers(tf, tmp_path):
    specs = [spec("x", ["batch"], "int64")], [spec("y", ["batch"], "int64")]
    folder = package(tmp_path, "tensorflow", *specs, {"0/data/model.pb": tf / "countdown.pb"})
    session, endless = ferrule.Session(folder, max_batch=8, concurrency=1), {"x": [2**62]}
    session.submit(endless, timeout=0.3)
    while not session.stats()["batches"]:
        time.sleep(0.001)
    late, short = session.submit(endless, timeout=1), session.submit({"x": [3]})
    assert short.result(timeout=60)["y"].tolist() == [0]
    assert isinstance(late.exception(), ferrule.DeadlineError)


def test_an_isolated_run_can_be_cancelled(tf):
    session, options = ferrule.Session(tf / "loop.pb", isolated=True), ferrule.RunOptions()
    threading.Timer(0.3, setattr, (options, "terminate", True)).start()
    with pytest.raises(ferrule.CancelledError):
        session.run(ENDLESS, options=options, timeout=30)
    assert session.run({"trips": np.array(7)})["count"] == 7


@pytest.mark.parametrize("model", ["keras", "vocabulary"])
def test_batched_callers_each_get_their_own_rows(model, tf):
    (name, rows), (output, expected) = (next(iter(side.items())) for side in recorded(model))
    session = ferrule.Session(tf / model, max_batch=8, concurrency=1)
    futures = [session.submit({name: rows[[at % len(rows)]]}) for at in range(60)]
    for at, future in enumerate(futures):
        np.testing.assert_allclose(future.result()[output], expected[[at % len(rows)]], atol=1e-6)
    assert session.stats()["batch_size.max"] > 1


def test_many_threads_share_a_session(tf):
    session = ferrule.Session(tf / "vocabulary")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: assert_gives(session, "vocabulary"), range(64)))


def test_a_killed_worker_is_replaced_without_the_files(tf, tmp_path):
    def children():
        return {
            pid
            for task in Path("/proc/self/task").iterdir()
            for pid in (task / "children").read_text().split()
        }

    before = children()
    session = ferrule.Session(shutil.copytree(tf / "keras", tmp_path / "model"), isolated=True)
    shutil.rmtree(tmp_path / "model")
    (worker,) = children() - before
    os.kill(int(worker), signal.SIGKILL)
    with contextlib.suppress(ferrule.WorkerError):
        session.run(recorded("keras")[0])
    assert_gives(session, "keras")


def test_options_that_would_do_nothing_are_refused(tf, tmp_path):
    for options, words in (
        ({"provider": "cuda"}, '"cpu" only'),
        ({"save_onnx": tmp_path / "a"}, "save_onnx"),
    ):
        with pytest.raises(ferrule.Error, match=words):
            ferrule.Session(tf / "frozen.pb", **options)


OPEN = """
try:
    print(ferrule.Session(sys.argv[1]).metadata["tensorflow_version"])
except ferrule.Error as error:
    print(error)
"""
NOWHERE = {
    "FERRULE_TENSORFLOW": None,
    "VIRTUAL_ENV": None,
    "CONDA_PREFIX": None,
    "PATH": "",
    "HOME": "/nonexistent",
}


@pytest.mark.parametrize(
    "environment",
    [{"VIRTUAL_ENV": TENSORFLOW}, {"PATH": TENSORFLOW / "bin"}, {"FERRULE_TENSORFLOW": "{file}"}],
    ids=["VIRTUAL_ENV", "PATH", "FERRULE_TENSORFLOW"],
)
def test_the_library_is_found_and_keeps_quiet(environment, tf):
    (file,) = TENSORFLOW.glob("lib/*/site-packages/tensorflow/libtensorflow_cc.so.2")
    environment = {key: str(value).format(file=file) for key, value in environment.items()}
    # Whether TensorFlow turns oneDNN on, and so announces it, otherwise depends on the CPU.
    environment |= {"TF_ENABLE_ONEDNN_OPTS": 0, "TF_CPP_MIN_LOG_LEVEL": None}
    result = python(OPEN, tf / "keras", **NOWHERE | environment)
    assert result.stdout.startswith("2.")
    assert result.stderr == ""


def test_with_onednn_only_its_notice_is_printed(tf):
    """TensorFlow prints it while its library loads, before it reads TF_CPP_MIN_LOG_LEVEL."""
    result = python(OPEN, tf / "keras", TF_ENABLE_ONEDNN_OPTS=1, TF_CPP_MIN_LOG_LEVEL=None)
    assert result.stdout.startswith("2.")
    notice = ("before absl::InitializeLog() is called", "oneDNN custom operations are on")
    assert [line for line in result.stderr.splitlines() if not any(part in line for part in notice)] == []


@pytest.mark.parametrize(
    ("named", "words"),
    [
        (None, "was not found"),
        ("/nonexistent/tf.so", "/nonexistent/tf.so"),
        (__file__, "cannot load"),
        ("libm.so.6", "lacks TF_Version"),
    ],
    ids=["unset", "missing", "no library", "another library"],
)
def test_without_the_library_the_error_says_how_to_get_it(named, words, tf):
    if named is None and any(Path("/usr/local/lib").glob("python3*/*/tensorflow")):
        pytest.skip("TensorFlow is installed for the whole system")
    said = python(OPEN, tf / "frozen.pb", **NOWHERE | {"FERRULE_TENSORFLOW": named}).stdout
    assert words in said
    assert "pip install tensorflow-cpu" in said


@pytest.mark.parametrize("first", ["tensorflow", "ferrule"])
def test_it_shares_a_process_with_tensorflows_own_python_package(first, tf):
    script = """
if sys.argv[2] == "tensorflow":
    import tensorflow
session = ferrule.Session(sys.argv[1])
import tensorflow
x = np.ones((2, 4), np.float32)
theirs = tensorflow.saved_model.load(sys.argv[1])
np.testing.assert_allclose(session.run({"features": x})["scores"], theirs.serve(x)["scores"], atol=1e-6)
"""
    python(script, tf / "keras", first, interpreter=TENSORFLOW / "bin/python", **NOWHERE)


def test_a_forked_child_gets_an_error_rather_than_a_hang(tf):
    script = """
import os
session, x = ferrule.Session(sys.argv[1]), {"x": np.ones((1, 4), np.float32)}
session.run(x)
if not os.fork():
    for attempt in (lambda: session.run(x), lambda: ferrule.Session(sys.argv[1])):
        try:
            attempt()
        except ferrule.ForkedError:
            print("refused")
    session.close()
    print(ferrule.Session(sys.argv[1], isolated=True).run(x)["y"].shape)
    sys.exit()
assert os.wait()[1] == 0
"""
    assert python(script, tf / "frozen.pb").stdout == "refused\nrefused\n(1, 6)\n"
