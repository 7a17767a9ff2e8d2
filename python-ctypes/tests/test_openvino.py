"""A real plugin provider, from the onnxruntime-ep-openvino wheel.

The plugin offers a device only on an Intel CPU. On another, the last test runs this file again under
`valgrind --tool=none`, whose emulated CPU is an Intel one.
"""

import functools
import subprocess
import sys

import ferrule
import numpy as np
import onnxruntime
import pytest
from ferrule import Session

from tests import target

from .support import build, close, floats, in_threads, model, peer, script

pytestmark = [target.needs_linux_tools, target.needs_openvino]

INPUTS = {"x": floats(3, 16)}


@functools.cache
def has_device():
    """Asks ONNX Runtime's own package, so that a fault of Ferrule's cannot pass for a missing device."""
    import onnxruntime_ep_openvino

    onnxruntime.register_execution_provider_library("openvino", onnxruntime_ep_openvino.get_library_path())
    names = {device.ep_name for device in onnxruntime.get_ep_devices()}
    onnxruntime.unregister_execution_provider_library("openvino")
    return onnxruntime_ep_openvino.get_ep_name() in names


@pytest.fixture
def device():
    if not has_device():
        pytest.skip("the OpenVINO plugin offers no device on this CPU")


def test_the_wheels_plugin_is_loaded_only_when_it_may_be_needed():
    script("""
        def is_loaded(): return "openvino" in open("/proc/self/maps").read()
        ferrule.Session(model("relu")), ferrule.Session(model("relu"), provider=["cpu"])
        assert not is_loaded()
        session = ferrule.Session(model("relu"), provider=["openvino", "cpu"])
        assert is_loaded() and session.run({"x": np.ones((1, 16), np.float32)})["y"].all()
    """)


def test_it_runs_a_model_from_many_threads(device, isolated):
    session = Session(model("mlp"), provider=["cuda", "openvino"], isolated=isolated)
    assert session.providers == ["openvino"] and "openvino" in ferrule.providers()
    (expected,) = peer(model("mlp")).run(None, INPUTS)
    # OpenVINO computes in bfloat16 on a CPU that has it.
    for y in in_threads(4, lambda _: session.run(INPUTS)["y"]):
        close(y, expected, 0.05)
    y = np.zeros_like(expected)
    session.bind(INPUTS, {"y": y})()
    close(y, expected, 0.05)


def test_its_settings_reach_it(device):
    assert Session(model("mlp"), provider={"openvino": {"device": "cpu"}}).providers == ["openvino"]
    with pytest.raises(ferrule.UnsupportedError, match="found no tpu device"):
        Session(model("mlp"), provider={"openvino": {"device": "tpu"}})
    with pytest.raises(ferrule.Error, match=r"(?i)json|load_config"):
        Session(model("mlp"), provider={"openvino": {"load_config": "{not json"}})


def test_it_is_not_reported_when_it_takes_no_operator(device):
    assert Session(model("map"), provider=["openvino", "cpu"]).providers == ["cpu"]


def test_tuning_tries_it_and_drops_it_when_its_outputs_disagree(device, tmp_path):
    # OpenVINO computes doubles as floats, in which this difference vanishes.
    graph = "(double[n] x) => (double[n] y) { big = Add(x, x) sum = Add(big, one) y = Sub(sum, big) }"
    (tmp_path / "model.onnx").write_bytes(build(graph, one=np.ones(1)))
    tuning = ferrule.tune(tmp_path / "model.onnx", {"x": np.full(4, 1e12)}, seconds=0.2, threads=1)
    (candidate,) = (candidate for candidate in tuning.candidates if candidate.provider == "openvino")
    assert tuning["provider"] == ["cpu"] and "disagree" in candidate.dropped


def test_it_runs_on_an_emulated_cpu_where_the_real_one_will_not_do():
    if has_device():
        pytest.skip("the other tests ran on the real CPU")
    command = ["valgrind", "-q", "--tool=none", sys.executable, "-m", "pytest", "-q", __file__]
    chosen = "not (isolated or wheels or emulated)"
    result = subprocess.run([*command, "-k", chosen], capture_output=True, text=True, check=False)
    assert result.returncode == 0 and "4 passed" in result.stdout, result.stdout + result.stderr
