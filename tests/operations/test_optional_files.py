"""The cache, saved copies and traces: one that cannot be written never fails an open, or passes for whole."""

import json
import signal
import subprocess
import sys
import time

import ferrule
import numpy as np
import onnx
import pytest

from tests.models._build import parse

from .loading import in_new_process, two_weights, version_of

# No file can grow past 2,000 bytes, as on a full disk. The signal for that is fatal, as in a C program.
FULL_DISK = """
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "out").mkdir()
    onnx.save(two_weights(2), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("key", ["cache_dir", "save_optimized", "save_onnx"])
def test_a_full_disk_is_a_warning_that_names_the_cause(key, model, tmp_path):
    code = f"""
session = ferrule.Session(sys.argv[1], {key}=sys.argv[2])
assert session.run(session.sample())["y"][0, 0] == 256
"""
    printed = in_new_process(FULL_DISK + code, model, tmp_path / "out/copy.onnx")
    assert f'option "{key}"' in printed
    assert "File too large" in printed
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file()]


@pytest.mark.parametrize("key", ["cache_dir", "save_optimized", "save_onnx", "profile"])
def test_a_place_that_cannot_be_written_is_a_warning(key, model, caplog):
    session = ferrule.Session(model, **{key: model / "below a file"})
    assert version_of(session) == 2
    assert f'option "{key}"' in caplog.text
    assert "Not a directory" in caplog.text
    if key == "profile":
        with pytest.raises(ferrule.Error, match="Not a directory"):
            session.end_profiling()


def test_a_sparse_initializer_loads_with_a_cache(tmp_path):
    sparse = parse("(float[1,600] x) => (float[1,600] y) { y = MatMul(x, w) }")
    values = onnx.numpy_helper.from_array(np.full(600, 3, np.float32), "w")
    diagonal = onnx.numpy_helper.from_array(np.arange(600) * 601)
    sparse.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, diagonal, [600, 600]))
    x = np.arange(600, dtype=np.float32)[None]
    for _ in range(2):
        session = ferrule.Session(sparse.SerializeToString(), cache_dir=tmp_path)
        np.testing.assert_array_equal(session.run({"x": x})["y"], 3 * x)


def test_a_trace_that_is_cut_off_is_an_error(model, tmp_path):
    code = """
session = ferrule.Session(sys.argv[1], profile=sys.argv[2])
for _ in range(20):
    session.run(session.sample())
try:
    session.end_profiling()
except ferrule.Error as error:
    print(type(error).__name__, error)
"""
    trace = tmp_path / "out/trace.json"
    assert "File too large" in in_new_process(FULL_DISK + code, model, trace)
    assert not list(trace.parent.iterdir())
    assert not in_new_process(code, model, trace)
    assert json.loads(trace.read_text())


def test_a_later_load_removes_the_draft_of_a_killed_one_but_not_of_a_live_one(tmp_path):
    small, large, cache = tmp_path / "small.onnx", tmp_path / "large.onnx", tmp_path / "cache"
    onnx.save(two_weights(1), small)
    onnx.save(two_weights(1, 2000), large)
    code = "import ferrule, sys; ferrule.Session(sys.argv[1], cache_dir=sys.argv[2])"
    drafts = []
    while not drafts:
        cache = cache.with_name(cache.name + "+")
        with subprocess.Popen([sys.executable, "-c", code, large, cache]) as loader:
            while loader.poll() is None and not list(cache.glob(".*/*")):
                time.sleep(0.001)
            loader.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
            drafts = list(cache.glob(".*"))
            try:
                ferrule.Session(small, cache_dir=cache).close()
                assert list(cache.glob(".*")) == drafts
            finally:
                loader.kill()
    ferrule.Session(small, cache_dir=cache).close()
    assert not list(cache.glob(".*"))
