"""Streams."""

import ferrule
import numpy as np
import pytest
from ferrule import Session

from .support import build, close, floats, in_background, model, peer, same

STATE = {"next_state": "state"}
ONES = np.ones((1, 4), np.float32)


@pytest.mark.parametrize("bound", [False, True])
def test_a_stream_matches_a_plain_onnx_runtime_loop(bound, isolated):
    stream, oracle = Session(model("rnn"), threads=1, isolated=isolated).stream(STATE), peer(model("rnn"))
    x, y, state = floats(1, 8), floats(1, 4), np.zeros((1, 16), np.float32)
    call = stream.bind({"x": x}, {"y": y}) if bound else None
    for step in floats(101, 1, 8):
        x[:] = step
        expected, state = oracle.run(None, {"x": x, "state": state})
        if call:
            call()
        close(y if call else stream.step({"x": x})["y"], expected)
    close(stream.state("state"), state)
    stream.reset()
    assert not stream.state("state").any()


def test_initial_state_constants_and_reset():
    session, initial = Session(model("accumulator")), 10 * ONES
    stream, other = session.stream(STATE, {"state": initial, "x": [[1, 1, 1, 1]]}), session.stream(STATE)
    initial.fill(0)
    for _ in range(2):
        assert [stream.step({}, ["y"])["y"][0, 0] for _ in range(3)] == [11, 12, 13]
        stream.reset()
    assert other.step({"x": ONES})["y"][0, 0] == 1


def test_state_goes_by_the_name_of_its_output_too():
    stream = Session(model("kv_cache")).stream({"present": "past"})
    stream.step({"x": ONES[None]})
    same(stream.state("present"), ONES[None])
    with pytest.raises(ferrule.Error, match='output "y" is not state of this stream; did you mean "past"'):
        stream.state("y")


def test_a_cache_grows_from_empty_and_no_output_can_corrupt_it():
    stream = Session(model("kv_cache")).stream({"present": "past"})
    assert stream.state("past").shape == (1, 0, 4)
    for step in range(1, 1200):
        outputs = stream.step({"x": ONES[None]})
        assert outputs["present"].shape == (1, step, 4) and outputs["y"][0, 0] == step
        if outputs["present"].flags.writeable:
            outputs["present"].fill(0)


def test_a_state_that_is_a_borrowed_input_is_kept_as_a_copy():
    source = build("(float[4] x, float[4] last) => (float[4] x, float[4] y) { y = Sub(x, last) }")
    stream, x = Session(source).stream({"x": "last"}), np.ones(4, np.float32)
    stream.step({"x": x})
    x += 2
    assert stream.step({"x": x})["y"].tolist() == [2] * 4


FALLIBLE = build(
    """(int64[1] index, float[1] state) => (float[1] next_state, float[1] y) {
        next_state = Add(state, one)
        picked = Gather(table, index)
        y = Add(picked, next_state)
    }""",
    one=np.ones(1, np.float32),
    table=np.zeros(2, np.float32),
)


@pytest.mark.parametrize("bound", [False, True])
def test_a_failed_step_leaves_the_state_as_it_was(bound, isolated):
    stream, index = Session(FALLIBLE, isolated=isolated).stream(STATE), np.array([0])
    step = stream.bind({"index": index}, {"y": floats(1)}) if bound else lambda: stream.step({"index": index})
    for count in (1, 2, 3):
        index[0] = 0
        step()
        index[0] = 99
        with pytest.raises(ferrule.EngineError):
            step()
        assert stream.state("state") == count


@pytest.mark.parametrize(
    ("state", "message"),
    [({"next_stat": "state"}, '"next_state"'), ({"next_state": "stat"}, '"state"'), ({"y": "state"}, '"y"')],
)
def test_state_that_cannot_be_fed_back_is_refused(state, message):
    with pytest.raises(ferrule.Error, match=message):
        Session(model("rnn")).stream(state)


def test_a_second_thread_is_busy():
    graph = """(int64 trips, float state) => (float next_state) {
        next_state = Loop(trips, always, state) <body = f (int64 i, bool go, float a) => (bool on, float b) {
            on = Identity(go)
            b = Cos(a)
        }>
    }"""
    stream, options = Session(build(graph, always=np.array(True))).stream(STATE), ferrule.RunOptions()
    running = in_background(stream.step, {"trips": 2**62}, options=options)
    try:
        for use in (lambda: stream.step({"trips": 1}), stream.reset):
            with pytest.raises(ferrule.BusyError):
                use()
    finally:
        options.terminate = True
    assert isinstance(running.exception(20), ferrule.CancelledError)
    with pytest.raises(ferrule.DeadlineError):
        stream.step({"trips": 2**62}, timeout=0.01)
    same(stream.state("state"), np.array(0, np.float32))


def test_a_bound_call_outlives_its_stream_but_not_its_session():
    session, y = Session(model("accumulator")), floats(1, 4)
    with session.stream(STATE) as stream:
        call = stream.bind({"x": ONES}, {"y": y})
        call()
    call()
    same(y, 2 * ONES)
    other = session.stream(STATE)
    session.close()
    for use in (call, lambda: other.step({"x": ONES}), other.reset):
        with pytest.raises(ferrule.ClosedError):
            use()
