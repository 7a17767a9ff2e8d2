"""The subcommands other than `run`, and each of them on every model format."""

import functools
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from tests.conformance import oracle
from tests.models._build import parse, write
from tests.packages import support

QUICK = ("--seconds", "0.05")


def openvino_plugin():
    """Its wheel is for x86-64 only."""
    return pytest.importorskip("onnxruntime_ep_openvino").get_library_path()


@functools.cache
def openvino_has_a_device():
    """It offers one only on Intel's hardware. The runtime's own package is asked in a process of its own."""
    script = """
import onnxruntime, onnxruntime_ep_openvino as plugin
onnxruntime.register_execution_provider_library("openvino", plugin.get_library_path())
print([device.ep_name.lower() for device in onnxruntime.get_ep_devices()])
"""
    return "openvino" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.fixture(params=["onnx", "external data", "ort", "caffe", "zip package", "folder package"])
def any_format(request, ferrule, models, convnet):
    """The words that open a model, and an input for it."""
    mlp, row = models / "mlp.onnx", np.ones((1, 16))
    match request.param:
        case "external data":
            return [models / "external.onnx"], row
        case "caffe":
            return convnet, np.ones((1, 3, 8, 8))
        case "ort":
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.optimized_model_filepath = mlp = "mlp.ort"
            onnxruntime.InferenceSession(models / "mlp.onnx", options)
        case "zip package" | "folder package":
            mlp = "mlp.zip" if request.param == "zip package" else "mlp"
            ferrule.text("pack", models / "mlp.onnx", mlp)
    return [mlp], row


def test_every_format_can_be_inspected_run_timed_tuned_and_checked(ferrule, any_format):
    model, x = any_format
    [spec] = ferrule.json("inspect", *model)["inputs"]
    assert (spec["dtype"], spec["dims"][1:]) == ("float32", list(x.shape[1:]))
    assert [len(rows) for rows in ferrule.json("run", *model, x.tolist()).values()] == [1]
    made_up = [{"name": spec["name"], "type": f"float32{list(x.shape)}"}]
    assert ferrule.json("bench", *model, *QUICK)["inputs"] == made_up
    assert ferrule.json("tune", *model, *QUICK)["best"]["provider"] == "cpu"
    assert ferrule.json("check", *model) == {"test_cases": 0, "inputs": made_up}


def test_a_tensorflow_package_runs_and_a_torchscript_one_shows_its_specs(ferrule, test_data, monkeypatch):
    scripted = test_data / "neuropod/torchscript_addition_model_single_output"
    assert [spec["name"] for spec in ferrule.json("inspect", scripted)["inputs"]] == ["x", "y", "optional"]
    assert "torch.onnx.export" in ferrule.error("check", scripted)

    monkeypatch.setenv("FERRULE_TENSORFLOW", str(support.TENSORFLOW))
    package = test_data / "neuropod/tf_addition_model"
    assert ferrule.json("run", package, "x=[[1, 2]]", "y=[[3, 4]]") == {"out": [[4, 6]]}


def test_a_saved_model_gives_tensorflows_results_and_works_with_the_other_commands(ferrule, monkeypatch):
    monkeypatch.setenv("FERRULE_TENSORFLOW", str(support.TENSORFLOW))
    model, (inputs, expected) = support.tensorflow_models() / "keras", support.recorded("keras")
    np.savez("in.npz", **inputs)
    np.testing.assert_allclose(ferrule.json("run", model, "in.npz")["scores"], expected["scores"], atol=1e-6)
    assert ferrule.json("bench", model, *QUICK)["inputs"] == [{"name": "features", "type": "float32[1, 4]"}]
    assert ferrule.json("tune", model, *QUICK)["best"]["provider"] == "cpu"
    assert "TensorFlow" in ferrule.error("convert", model, "keras.onnx")
    assert [c["works"] for c in ferrule.json("doctor")["checks"] if c["name"] == "tensorflow"] == [True]


def test_inspect_agrees_with_the_runtime(ferrule, models):
    for name in ("digits", "kv_cache", "scalar"):
        found, peer = ferrule.json("inspect", models / f"{name}.onnx"), oracle.load(models / f"{name}.onnx")
        for side, specs in (("inputs", peer.get_inputs()), ("outputs", peer.get_outputs())):
            assert [(spec["name"], spec["dims"]) for spec in found[side]] == [
                (s.name, s.shape) for s in specs
            ]
    assert ferrule.json("inspect", models / "relu_any.onnx")["inputs"][0]["dims"] is None
    assert ferrule.json("inspect", models / "metadata.onnx")["metadata"]["custom.author"] == "Zoë 😀"
    assert "hidden2" in ferrule.json("inspect", models / "mlp.onnx")["inner_blobs"]
    assert '3 classes: "setosa"' in ferrule.text("inspect", models / "zipmap.onnx")


def test_inspect_cuts_long_lists_and_escapes_control_characters(ferrule):
    steps = " ".join(f"v{index + 1} = Neg(v{index})" for index in range(50))
    model = parse(f"(float[1] v0) => (float[1] v50) {{ {steps} }}")
    model.doc_string = "red\x1b[31m\tline\nbreak"
    onnx.save(model, "chain.onnx")
    text = ferrule.text("inspect", "chain.onnx")
    assert r"red\u{1b}[31m\tline\nbreak" in text
    assert "39 more" in text
    assert "v49" in ferrule.text("inspect", "chain.onnx", "--all")


def test_an_exposed_inner_blob_can_be_asked_for_alone(ferrule, convnet):
    data = np.random.default_rng(0).standard_normal((1, 3, 8, 8), np.float32)
    found = ferrule.json("run", *convnet, data.tolist(), "--expose", "pool", "--only", "pool")
    peer = cv2.dnn.readNetFromCaffe(str(convnet[0]), str(convnet[2]))
    peer.setInput(data)
    assert list(found) == ["pool"]
    np.testing.assert_allclose(found["pool"], peer.forward("pool"), atol=1e-4)


def test_bench_counts_every_run_once_and_orders_its_quantiles(ferrule, models):
    found = ferrule.json("bench", models / "mlp.onnx", *QUICK, "--callers", "2", "-O", "threads=1")
    latency, edges = found["latency"], [cell["up_to"] for cell in found["histogram"]]
    assert sum(cell["runs"] for cell in found["histogram"]) == found["runs"] >= 2
    assert 0 < latency["min"] <= latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]
    assert edges == sorted(set(edges))
    assert (edges[-1], found["threads"], found["callers"]) == (latency["max"], 1, 2)


@pytest.mark.parametrize(
    ("words", "rows"), [(["--dim", "batch=3"], 3), (["--dim", "5"], 5), (["a=[[1,2,3,4], [5,6,7,8]]"], 2)]
)
def test_made_up_inputs_follow_dim_and_the_given_inputs(ferrule, models, words, rows):
    found = ferrule.json("bench", models / "add.onnx", *QUICK, *words)
    assert [given["type"] for given in found["inputs"]] == [f"float32[{rows}, 4]"] * 2


def test_a_wrong_symbol_or_a_failure_on_made_up_inputs_says_what_to_do(ferrule, models, tmp_path):
    assert '["batch"]' in ferrule.error("bench", models / "add.onnx", "--dim", "rows=2")
    write(tmp_path, "pairs", "(float[n] x) => (float[2] y) { y = Reshape(x, two) }", two=np.array([2]))
    assert "--dim" in ferrule.error("check", "pairs.onnx", status=3)
    assert "float32[2]" in ferrule.text("check", "pairs.onnx", "--dim", "n=2")


def test_tune_tries_a_plugin_and_its_advice_can_be_pasted(ferrule, models):
    plugin = ("--plugin", openvino_plugin())
    text = ferrule.text("tune", models / "mlp.onnx", *QUICK, *plugin, "-O", "threads=1")
    assert ("openvino" in text) == openvino_has_a_device()
    advice = text.splitlines()[-1].removeprefix("Use ").split()
    found = ferrule.json("inspect", models / "mlp.onnx", *plugin, *advice)
    assert f"provider={found['providers'][0]}" in advice


def test_a_package_carries_names_dims_options_and_tests(ferrule, models):
    Path("case.json").write_text(json.dumps({"row": [[1, 2, 3, 4]]}))
    words = [
        "--rename",
        "x=row",
        "--rename",
        "y=twice",
        "--dims",
        "row=1,4",
        "--name",
        "doubler",
        "-O",
        "threads=1",
    ]
    ferrule.text(
        "pack", models / "scale_2.onnx", "p.zip", *words, "--test", "case.json", "--test", "[[0,0,0,1]]"
    )
    config = json.loads(zipfile.ZipFile("p.zip").read("config.json"))
    assert (config["name"], config["input_spec"][0]["shape"]) == ("doubler", [1, 4])
    assert ferrule.json("run", "p.zip", "case.json") == {"twice": [[2, 4, 6, 8]]}
    assert ferrule.json("check", "p.zip") == {"test_cases": 2, "inputs": None}
    assert ferrule.json("bench", "p.zip", *QUICK)["threads"] == 1


def test_pack_writes_nothing_if_a_test_case_fails(ferrule, models):
    words = ["pack", models / "scale_2.onnx", "p.zip", "--test", "[[1,2,3,4]]", "--expect", "[[2,4,6,8.5]]"]
    assert 'output "y"' in ferrule.error(*words)
    assert not os.listdir()
    ferrule.text(*words, "--tolerance", "0.1")
    assert os.listdir() == ["p.zip"]


def test_a_packed_caffe_net_keeps_its_image_transform(ferrule, convnet):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)).save("photo.png")
    transform = ["--image", "scale=0.004", "--image", "shorter_side=10"]
    ferrule.text("pack", *convnet, "net", *transform, "--test", "photo.png")
    stored = ferrule.json("inspect", "net")["image_transform"]
    assert (stored["scale"], stored["shorter_side"], stored["crop_width"]) == ("0.004", "10", "8")
    assert ferrule.json("run", "net", "photo.png") == ferrule.json("run", *convnet, "photo.png", *transform)


def test_check_names_a_damaged_file(ferrule, models):
    ferrule.text("pack", models / "mlp.onnx", "p")
    shutil.copy(models / "relu.onnx", "p/0/data/model.onnx")
    assert "model.onnx" in ferrule.error("check", "p")


def test_a_converted_net_gives_opencvs_results_on_the_runtime_alone(ferrule, convnet):
    ferrule.text("convert", *convnet, "net.onnx", "--expose", "pool")
    onnx.checker.check_model("net.onnx")
    data = np.random.default_rng(0).standard_normal((2, 3, 8, 8), np.float32)
    peer = cv2.dnn.readNetFromCaffe(str(convnet[0]), str(convnet[2]))
    peer.setInput(data)
    found = oracle.run(Path("net.onnx"), {"data": data})
    for name in ("prob", "pool"):
        np.testing.assert_allclose(found[name], peer.forward(name), atol=1e-4)


@pytest.mark.parametrize("name", ["churn.json", "churn.ubj", "churn.txt"])
def test_boosted_trees_are_run_converted_and_packed(ferrule, models, name):
    ferrule.text("convert", models / name, "churn.onnx")
    ferrule.text("pack", models / name, "churn.zip")
    for model in models / name, "churn.onnx", "churn.zip":
        assert ferrule.json("run", model, "[[25,0],[25,1],[60,2]]")["label"] == [0, 1, 1]


def test_convert_writes_nothing_when_it_fails(ferrule, convnet):
    assert "weights" in ferrule.error("convert", convnet[0], "net.onnx")
    assert ".onnx" in ferrule.error("convert", convnet[0], "net.caffemodel", status=2)
    assert not os.listdir()


def test_doctor_reports_what_works_and_why_the_rest_does_not(ferrule, monkeypatch):
    monkeypatch.setenv("FERRULE_PLUGINS", openvino_plugin())
    monkeypatch.setenv("FERRULE_TENSORFLOW", "/no/such/libtensorflow.so")
    checks = {check["name"]: check for check in ferrule.json("doctor")["checks"]}
    assert checks["onnxruntime"]["detail"].startswith(onnxruntime.__version__)
    assert all(checks[name]["works"] for name in ("provider cpu", "plugin", "isolation"))
    assert checks["provider openvino"]["works"] == openvino_has_a_device()
    assert ("no device" in checks["plugin"]["detail"]) != openvino_has_a_device()
    for name, why in (("provider cuda", "FERRULE_ONNXRUNTIME"), ("tensorflow", "/no/such")):
        assert not checks[name]["works"]
        assert why in checks[name]["detail"]


def test_doctor_fails_and_names_the_path_without_a_runtime(ferrule, monkeypatch):
    monkeypatch.setenv("FERRULE_ONNXRUNTIME", "/no/such/libonnxruntime.so")
    monkeypatch.setenv("FERRULE_TENSORFLOW", "/no/such/libtensorflow.so")
    result = ferrule.start("doctor")
    assert result.returncode == 1
    assert "/no/such/libonnxruntime.so" in result.stdout
