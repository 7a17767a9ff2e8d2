"""LSTM and RNN, against Caffe's definition, and their state as a stream."""

import ferrule
import numpy as np
import onnx
import pytest

from .common import assert_close, assert_specs_hold, open_net
from .nets import caffemodel, inputs, layer, noise, shape
from .recurrent import recurrent, recurrent_weights

# Three sequences side by side, two of which start anew part of the way.
MARKERS = np.float32([[0, 0, 0], [1, 1, 1], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
SETTINGS = "recurrent_param { num_output: 4 }"
PARTS = {"LSTM": "hc", "RNN": "h"}
each_kind = pytest.mark.parametrize("kind", PARTS)


@each_kind
@pytest.mark.parametrize("has_constant", [False, True])
def test_any_number_of_steps_and_sequences_runs(kind, has_constant, caplog, tmp_path):
    feeds = {"x": noise(5, 3, 2, 3), "cont": MARKERS} | ({"image": noise(3, 7)} if has_constant else {})
    weights = recurrent_weights(kind, 6, 4, 7 * has_constant)
    prototxt = inputs(x=(1, 1, 2, 3), cont=(1, 1), image=(1, 7)) + layer(kind, SETTINGS, " ".join(feeds))
    with open_net(prototxt, {"y": weights}, strict_symbols=True, save_onnx=tmp_path / "net.onnx") as session:
        assert session.inputs[0].dims == ("steps", "batch", 2, 3)
        outputs = session.run(feeds)
        assert_specs_hold(session, outputs)
    expected, state = recurrent(kind, weights, *feeds.values())
    assert list(outputs) == ["y", *(f"y/{part}_T" for part in PARTS[kind])]
    for actual, wanted in zip(outputs.values(), [expected, state[0][None], state[1][None]], strict=False):
        assert_close(actual, wanted)
    assert not caplog.records
    onnx.checker.check_model(tmp_path / "net.onnx", full_check=True)


@each_kind
@pytest.mark.parametrize("isolated", [False, True])
def test_a_stream_carries_the_state_from_run_to_run(kind, isolated):
    x, weights = noise(5, 3, 6), recurrent_weights(kind, 6, 4)
    prototxt = inputs(x=(1, 1, 6), cont=(1, 1)) + layer(kind, SETTINGS, "x cont")
    with open_net(prototxt, {"y": weights}, isolated=isolated) as session:
        stream = session.stream({f"y/{part}_T": f"y/{part}_0" for part in PARTS[kind]})
        steps = [stream.step({"x": x[t : t + 1], "cont": MARKERS[t : t + 1]})["y"] for t in range(5)]
    assert_close(np.concatenate(steps), recurrent(kind, weights, x, MARKERS)[0])


@each_kind
def test_expose_hidden_makes_the_state_bottoms_and_tops(kind):
    x, markers, state = noise(5, 3, 6), np.ones((5, 3), np.float32), noise(2, 1, 3, 4)
    weights, parts = recurrent_weights(kind, 6, 4, 7), PARTS[kind]
    prototxt = inputs(x=(2, 1, 6), cont=(2, 1), image=(1, 7), h=(1, 1, 4), c=(1, 1, 4)) + layer(
        kind,
        "recurrent_param { num_output: 4 expose_hidden: true }",
        "x cont image " + " ".join(parts),
        "y " + " ".join(f"last_{part}" for part in parts),
    )
    feeds = {"x": x, "cont": markers, "image": noise(3, 7)}
    with open_net(prototxt, {"y": weights}) as session:
        outputs = session.run(feeds | dict(zip(parts, state, strict=False)))
    expected, final = recurrent(kind, weights, *feeds.values(), tuple(state[:, 0]))
    assert len(outputs) == 1 + len(parts)
    for actual, wanted in zip(outputs.values(), [expected, final[0][None], final[1][None]], strict=False):
        assert_close(actual, wanted)


def test_frames_that_are_reshaped_into_steps_fix_the_sizes():
    prototxt = (
        inputs(frames=(15, 6), cont=(5, 3))
        + layer("Reshape", f"reshape_param {{ {shape([5, 3, 6])} }}", "frames", "x")
        + layer("LSTM", SETTINGS, "x cont")
    )
    x, weights = noise(5, 3, 6), recurrent_weights("LSTM", 6, 4)
    with open_net(prototxt, {"y": weights}) as session:
        assert [spec.dims for spec in session.inputs] == [(15, 6), (5, 3), (1, 3, 4), (1, 3, 4)]
        actual = session.run({"frames": x.reshape(15, 6), "cont": MARKERS})["y"]
    assert_close(actual, recurrent("LSTM", weights, x, MARKERS)[0])


def test_a_recurrent_net_is_packed_and_pruned_but_not_batched(tmp_path):
    prototxt = (
        inputs(x=(1, 1, 6), cont=(1, 1)) + layer("LSTM", SETTINGS, "x cont") + layer("TanH", "", "y", "z")
    )
    x, weights = noise(5, 3, 6), recurrent_weights("LSTM", 6, 4)
    (tmp_path / "net.prototxt").write_text(prototxt)
    options = {"weights": caffemodel({"y": weights}), "expose": ["y"]}
    ferrule.pack(tmp_path / "net.prototxt", tmp_path / "net.zip", session_options=options)
    with ferrule.Session(tmp_path / "net.zip") as session:
        actual = session.run({"x": x, "cont": MARKERS}, outputs=["y"])["y"]
    assert_close(actual, recurrent("LSTM", weights, x, MARKERS)[0])
    with pytest.raises(ferrule.Error, match='layer "y"'):
        open_net(prototxt, {"y": weights}, max_batch=8)
