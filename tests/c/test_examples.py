"""The programs in examples/ give what ONNX Runtime's own Python package gives."""

import re
import sys

import numpy as np
import onnxruntime

from tests.toolchain import ROOT, build, library, run

EXAMPLES = ROOT / "examples"


def test_the_demo_shows_three_languages_agreeing_with_onnx_runtime(models):
    table = np.loadtxt(models / "digits.txt", np.float32)
    labels, _ = onnxruntime.InferenceSession(models / "digits.onnx").run(None, {"pixels": table[:, 1:]})
    right = (labels == table[:, 0]).sum()
    assert right > 340

    demo = EXAMPLES / "digits/demo.py"
    shown = run(sys.executable, demo, models / "digits.onnx", library().parent, ROOT / "dist/ferrule.jar")
    assert f"agree on all 360 digits, and read {right} of them" in shown
    assert re.findall(r"(\d) \(", shown) == [str(label) for label in labels[:6]] * 3


def test_the_cpp_stream_matches_a_plain_loop_over_ten_thousand_steps(models, tmp_path):
    frames = np.random.default_rng(0).standard_normal((10_000, 1, 8), np.float32)
    frames.tofile(tmp_path / "frames")
    peer, state, expected = (
        onnxruntime.InferenceSession(models / "rnn.onnx"),
        np.zeros((1, 16), np.float32),
        [],
    )
    for x in frames:
        y, state = peer.run(["y", "next_state"], {"x": x, "state": state})
        expected.append(y[0])

    program = build([EXAMPLES / "stream/stream.cpp"], tmp_path / "stream")
    found = np.loadtxt(run(program, models / "rnn.onnx", tmp_path / "frames").splitlines(), np.float32)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_luajit_runs_a_model_from_the_header(models):
    x = np.arange(-8, 8, dtype=np.float32).reshape(1, 16)
    (expected,) = onnxruntime.InferenceSession(models / "mlp.onnx").run(None, {"x": x})
    script = [
        "luajit",
        EXAMPLES / "luajit/run.lua",
        ROOT / "include/ferrule.h",
        library(),
        models / "mlp.onnx",
    ]
    np.testing.assert_allclose(np.loadtxt(run(*script, *x[0]).splitlines()), expected[0], atol=1e-5)
    assert 'input "x": axis 1' in run(*script, 1, 2, status=1)
