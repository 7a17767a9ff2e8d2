"""How `ferrule run` shows and saves results, and how every command ends."""

import json
import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.conformance import oracle


def test_every_way_out_gives_the_runtimes_own_results(ferrule, models):
    model, pixels = models / "digits.onnx", np.loadtxt(models / "digits.txt", np.float32)[:, 1:]
    np.save("in.npy", pixels)
    ferrule.text("run", model, "in.npy", "--save", "out.npz")
    ferrule.text("run", model, "in.npy", "--save", "out.json")
    ferrule.text("run", model, "in.npy", "--only", "label", "--save", "out.npy")

    expected = oracle.run(model, {"pixels": pixels})
    for found in (
        np.load("out.npz"),
        json.loads(Path("out.json").read_text()),
        ferrule.json("run", model, "in.npy"),
    ):
        assert list(found) == list(expected)
        for name in expected:
            np.testing.assert_allclose(found[name], expected[name], atol=1e-6)
    np.testing.assert_array_equal(np.load("out.npy"), expected["label"], strict=True)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("float16", np.array([1.5], np.float16)),
        ("bfloat16", np.array([1.5], np.float32)),
        ("int4", np.array([-8, 7, 1], np.int8)),
        ("uint64", np.array(2**64 - 1, np.uint64)),
        ("bool", np.array([[True], [False]])),
        ("string", np.array([["a😀b", ""], ["a\0b", "é"]])),
        ("float32", np.empty((2, 0), np.float32)),
    ],
)
def test_npy_keeps_dtype_and_shape_and_widens_what_numpy_lacks(ferrule, models, dtype, expected):
    ferrule.text(
        "run", models / f"identity_{dtype}.onnx", f"x={json.dumps(expected.tolist())}", "-o", "y.npy"
    )
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)


def test_strings_that_are_not_text_are_saved_as_bytes(ferrule, models):
    np.save("x.npy", np.array([b"\xff\xfe", b"a"]))
    ferrule.text("run", models / "identity_string.onnx", "x.npy", "-o", "y.npy")
    assert np.load("y.npy").tolist() == [b"\xff\xfe", b"a"]
    assert "not UTF-8" in ferrule.error("run", models / "identity_string.onnx", "x.npy", "--json")


def test_npz_holds_the_parts_of_sequences_and_maps(ferrule, models):
    x = np.array([[5.1, 3.5, 1.4, 0.2], [6.7, 3, 5.2, 2.3]], np.float32)
    rows = oracle.run(models / "zipmap.onnx", {"x": x})["output_probability"]
    ferrule.text("run", models / "zipmap.onnx", x.tolist(), "-o", "out.npz")
    found = np.load("out.npz")
    assert found["output_probability.keys"].tolist() == list(rows[0])
    np.testing.assert_allclose(
        found["output_probability.values"], [list(r.values()) for r in rows], atol=1e-6
    )

    ferrule.text("run", models / "split.onnx", "[[1, 2], [3, 4]]", "-o", "out.npz")
    assert {name: a.tolist() for name, a in np.load("out.npz").items()} == {
        "rows.0": [1, 2],
        "rows.1": [3, 4],
    }


def test_the_terminal_gets_aligned_numbers_and_the_ends_of_a_long_axis(ferrule, models):
    model = models / "identity_float32.onnx"
    assert ferrule.text("run", model, "[[1, -20.5], [0.1, 3]]").splitlines() == [
        "y: float32[2, 2]",
        "  [[  1.0  -20.5]",
        "   [  0.1    3.0]]",
    ]
    assert ferrule.text("run", models / "identity_int32.onnx", list(range(1000))).splitlines() == [
        "y: int32[1000]",
        "  [  0    1    2  ...  997  998  999]",
        "  min 0, mean 499.5, max 999",
    ]


def test_a_failure_leaves_the_earlier_file_and_no_other(ferrule, models):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    for name in ("out.npz", "out.json", "out.npy"):
        Path(name).write_text("earlier")
        assert "99" in ferrule.error("run", models / "gather.onnx", "[99]", "-o", name)
        message = ferrule.error("run", models / "gather.onnx", [1] * 999, "-o", name, preexec_fn=small_disk)
        assert f'cannot write "{name}"' in message
        assert Path(name).read_text() == "earlier"
    assert "NUL" in ferrule.error("run", models / "identity_string.onnx", r'["a\u0000"]', "-o", "new.npz")
    assert "--only" in ferrule.error("run", models / "two_outputs.onnx", "[[1, 2, 3, 4]]", "-o", "new.npy")
    assert sorted(os.listdir()) == ["out.json", "out.npy", "out.npz"]


@pytest.mark.parametrize(("name", "cause"), [("out.txt", ".npz, .npy or .json"), ("gone/out.npz", "folder")])
def test_a_bad_destination_is_refused_before_the_run(ferrule, models, name, cause):
    assert cause in ferrule.error("run", models / "endless.onnx", 2**62, "-o", name, status=2)


def test_a_closed_pipe_is_no_error_but_a_full_disk_is(ferrule, models):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed, open("/dev/full", "w") as full:
        result = ferrule.start("inspect", models / "mlp.onnx", stdout=closed)
        assert (result.returncode, result.stderr) == (0, "")
        assert ferrule.start("inspect", "gone.onnx", stderr=closed).returncode == 1
        assert "No space left" in ferrule.error("inspect", models / "mlp.onnx", stdout=full)


def test_with_json_an_error_carries_its_status(ferrule, models):
    message = ferrule.error("run", models / "endless.onnx", 2**62, "--timeout", "0.05", "--json")
    assert json.loads(message)["status"] == "deadline"


def test_an_isolated_model_that_crashes_gives_an_error(ferrule, models):
    assert "SIGFPE" in ferrule.error(
        "run", models / "div.onnx", "a=[-2147483648]", "b=[-1]", "-O", "isolated=true"
    )


def test_progress_shows_on_a_terminal_only(ferrule, models):
    words = ["bench", models / "relu.onnx", "--seconds", "0.4"]
    assert ferrule.start(*words).stderr == ""
    screen, device = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(device, "wb") as stderr:
        ferrule.start(*words, stdout=subprocess.DEVNULL, stderr=stderr, env={**os.environ, "TERM": "xterm"})
        os.set_blocking(screen, False)
        assert b"measuring" in shown.read(1 << 16)
