"""Session options, run options and logs."""

import importlib.util
import json
import logging
import re
from pathlib import Path

import ferrule
import numpy as np
import onnx
import onnxruntime
import pytest
from ferrule import RunOptions, Session

from tests import target
from tests.models._build import parse

from .support import AT_ONCE, FOREVER, build, close, floats, in_background, model, peer, same, script, until


@pytest.mark.parametrize(
    "options",
    [
        {"threads": 3, "config": {"session.intra_op.allow_spinning": False}},
        {"execution_mode": "parallel", "inter_threads": np.int64(2)},
        {"optimization": "none", "deterministic": True, "cache_dir": None},
        {"arena": False, "memory_pattern": False},
        {"provider": "cpu"},
    ],
)
def test_options_leave_the_result_alone(options):
    inputs = {"x": floats(40, 256)}
    close(
        Session(model("mlp_wide"), **options).run(inputs)["y"], peer(model("mlp_wide")).run(None, inputs)[0]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thread": 1}, 'unknown session option "thread".*"threads"'),
        ({"tag": "x"}, "run options"),
        ({"threads": -1}, '"threads".*-1'),
        ({"threads": True}, '"threads"'),
        ({"threads": [1]}, '"threads".*list'),
        ({"optimization": "most"}, "basic, extended"),
        ({"dim": {"btach": 2}}, '"btach".*"batch"'),
        ({"cache_dir": "a\0b"}, "NUL"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ferrule.Error, match=message):
        Session(model("relu"), **options)


def test_a_fixed_dim_shows_in_the_specs_and_is_enforced():
    session = Session(model("relu"), dim={"batch": 3})
    assert session.inputs[0].dims == session.outputs[0].dims == (3, 16)
    with pytest.raises(ferrule.SpecError, match="axis 0 is 2, not 3"):
        session.run({"x": floats(2, 16)})


def test_an_initializer_is_replaced_by_a_copy(isolated):
    factor, x = np.array(7, np.float32), floats(1, 4)
    session = Session(model("scale_2"), initializer={"factor": factor}, isolated=isolated)
    factor[...] = 0
    same(session.run({"x": x})["y"], 7 * x)


@pytest.mark.parametrize(
    ("initializer", "message"),
    [({"factr": np.float32(1)}, '"factor"'), ({"factor": np.float64(1)}, "float64")],
)
def test_an_initializer_that_does_not_fit_is_refused(initializer, message):
    with pytest.raises(ferrule.Error, match=message):
        Session(model("scale_2"), initializer=initializer)


def test_the_optimisation_level_shows_in_the_saved_model(tmp_path):
    def operators(level):
        Session(model("mlp"), optimization=level, save_optimized=tmp_path / "saved.onnx")
        return [node.op_type for node in onnx.load(tmp_path / "saved.onnx").graph.node]

    assert "Relu" in operators("none")
    assert "Relu" not in operators("extended")
    assert [path.name for path in tmp_path.iterdir()] == ["saved.onnx"]


@pytest.mark.parametrize("yes", ["1", "true", True])
def test_a_raw_switch_takes_true_for_1(yes):
    with pytest.raises(ferrule.Error, match=r"(?i)fallback"):
        Session(model("mlp"), config={"session.disable_cpu_ep_fallback": yes})


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        ({"execution_mode": "parallel"}, "execution_mode:1"),
        ({"deterministic": True}, "use_deterministic_compute:1"),
        ({"memory_pattern": False}, "enable_mem_pattern:0"),
        ({"log_verbosity": 7}, "session_log_verbosity_level:7"),
        ({"execution_mode": "parallel", "inter_threads": 5}, r"inter_op_param:[^}]*thread_pool_size: 5"),
    ],
)
def test_the_runtime_says_that_it_got_an_option(options, setting, caplog):
    caplog.set_level("INFO", "ferrule")
    Session(model("relu"), log_level="info").close()
    until(lambda: "Session Options" in caplog.text)
    assert not re.search(setting, caplog.text)
    Session(model("relu"), log_level="info", **options).close()
    assert until(lambda: re.search(setting, caplog.text))


@target.needs_linux_tools
def test_a_custom_operator_library():
    (folder,) = importlib.util.find_spec("onnxruntime_extensions").submodule_search_locations
    proto = parse("(string[n] x) => (string[n] y) { y = ai.onnx.contrib.StringUpper(x) }")
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.contrib", 1))
    with pytest.raises(ferrule.Error, match="StringUpper"):
        Session(proto.SerializeToString())
    library = next(Path(folder).glob("*.so"))
    # Twice, because the runtime unloads the library with the session.
    for _ in range(2):
        with Session(proto.SerializeToString(), custom_ops=[library]) as session:
            assert session.run({"x": ["quiet"]})["y"].tolist() == ["QUIET"]


def test_a_missing_library_is_named(tmp_path):
    for key in ("custom_ops", "plugins"):
        with pytest.raises(ferrule.Error, match=r"a,b\\c\.so"):
            Session(model("relu"), **{key: tmp_path / "a,b\\c.so"})


@pytest.mark.parametrize("end", [Session.end_profiling, Session.close])
def test_profiling_writes_a_chrome_trace(tmp_path, end, isolated):
    session = Session(model("relu"), profile=tmp_path / "trace.json", isolated=isolated)
    for _ in range(3):
        session.run({"x": floats(1, 16)})
    end(session)
    events = json.loads((tmp_path / "trace.json").read_text())
    assert sum(event["args"].get("op_name") == "Relu" for event in events) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["trace.json"]


def test_ending_a_profile_that_was_never_begun_names_the_option():
    with pytest.raises(ferrule.Error, match="profile"):
        Session(model("relu")).end_profiling()


def test_run_options_have_getters_and_setters():
    options = RunOptions(tag="première", log_verbosity=2, config={"a.b": 1})
    assert (options.tag, options.log_verbosity, options["config.a.b"]) == ("première", 2, "1")
    assert (options.terminate, options.adapters) == (False, [])
    options.log_level, options.tag = "info", "long" * 100
    assert (options.log_level, options.tag) == ("info", "long" * 100)
    options.config, options.tag = {"a.c": True}, None
    assert (options["config.a.c"], options.tag) == ("1", "")
    with pytest.raises(ferrule.ArgumentError, match='"terminate"'):
        options.terminat = True
    options.close()
    with pytest.raises(ferrule.ClosedError):
        Session(model("endless")).run(AT_ONCE, options=options)


def test_terminate_stops_every_run_with_those_options_until_it_is_lifted(isolated):
    session, options = Session(model("endless"), isolated=isolated), RunOptions()
    runs = [session.submit(FOREVER, options=options), session.submit(FOREVER, options=options, timeout=100)]
    if not isolated:
        runs.append(in_background(session.run, FOREVER, options=options))
    options.terminate = True
    assert all(isinstance(run.exception(20), ferrule.CancelledError) for run in runs)
    with pytest.raises(ferrule.CancelledError):
        session.run(AT_ONCE, options=options)
    options.terminate = False
    assert session.run(AT_ONCE, options=options)["y"] == 1


@pytest.mark.parametrize("max_batch", [0, 8])
def test_a_lora_adapter_applies_to_the_runs_that_name_it(tmp_path, max_batch, isolated):
    graph = """(float[n,4] x, float[4,r] down, float[r,4] up) => (float[n,4] y) {
        low = MatMul(x, down)
        change = MatMul(low, up)
        y = Add(x, change)
    }"""
    source = build(graph, down=floats(4, 0), up=floats(0, 4))
    weights, x, path = (
        {"down": floats(4, 2), "up": floats(2, 4, seed=1)},
        floats(3, 4),
        tmp_path / "a.onnx_adapter",
    )
    adapter = onnxruntime.AdapterFormat()
    adapter.set_parameters({name: onnxruntime.OrtValue.ortvalue_from_numpy(w) for name, w in weights.items()})
    adapter.export_adapter(str(path))
    options = RunOptions(adapters=[path])
    path.write_bytes(b"damaged")
    session = Session(source, isolated=isolated, max_batch=max_batch)
    close(session.run({"x": x}, options=options)["y"], x + x @ weights["down"] @ weights["up"])
    # On the main thread, a long timeout makes the run use a private copy of the options.
    same(session.run({"x": x}, options=options, timeout=60)["y"], session.run({"x": x}, options=options)["y"])
    same(session.run({"x": x})["y"], x)
    with pytest.raises(ferrule.Error, match=r"a\.onnx_adapter"):
        session.run({"x": x}, options=RunOptions(adapters=path))
    options.adapters = []
    for timeout in (None, 60):
        same(session.run({"x": x}, options=options, timeout=timeout)["y"], x)


NOISY = build("(float[n] x) => (float[n] y) { y = Neg(x) }", unused=floats(1))


def test_warnings_reach_logging(caplog, isolated):
    Session(NOISY, isolated=isolated)
    (record,) = (record for record in caplog.records if "unused" in record.message)
    assert (record.name, record.levelno, record.tag) == ("ferrule", logging.WARNING, "")
    caplog.clear()
    Session(NOISY, log_level="error", isolated=isolated)
    assert not caplog.records


@pytest.mark.parametrize("timeout", [None, 60])
def test_a_runs_messages_carry_its_tag(caplog, isolated, timeout):
    caplog.set_level(logging.DEBUG, "ferrule")
    # The runtime warns of an output whose shape differs from the declared one.
    session = Session(build("(float[n] x) => (int64[1,1] y) { y = NonZero(x) }"), isolated=isolated)
    caplog.clear()
    session.run({"x": [1, 1]}, options=RunOptions(tag="request 7", log_level="debug"), timeout=timeout)
    tagged = [record for record in caplog.records if record.tag == "request 7"]
    assert tagged and all(record.message.startswith("[request 7] ") for record in tagged), caplog.text


def test_an_error_that_is_raised_is_not_logged_as_well(caplog, isolated):
    caplog.set_level(logging.WARNING, "ferrule")
    with pytest.raises(ferrule.EngineError):
        Session(model("gather"), isolated=isolated).run({"index": [99]})
    with pytest.raises(ferrule.DeadlineError):
        Session(model("endless"), isolated=isolated).run(FOREVER, timeout=0.01)
    with pytest.raises(ferrule.ModelError):
        Session(build("(float[n] x) => (float[n] y) { y = Nonsense(x) }"), isolated=isolated)
    assert not caplog.records


def test_nothing_is_printed_by_default(isolated):
    done = script(f"""
        ferrule.Session({NOISY!r}, isolated={isolated}).run({{"x": [1]}})
        session = ferrule.Session(model("gather"), isolated={isolated})
        raises(ferrule.EngineError, lambda: session.run({{"index": [99]}}))
    """)
    assert done.stdout + done.stderr == ""
