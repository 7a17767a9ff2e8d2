"""Bound calls."""

import weakref

import ferrule
import numpy as np
import pytest
from ferrule import Blob, Session

from .support import floats, in_background, model, same


def test_a_call_reruns_on_what_the_buffers_hold(isolated):
    x, y = floats(2, 4), Blob.zeros((2, 4))
    call = Session(model("two_outputs"), isolated=isolated).bind({"x": x}, {"negative": y})
    assert call.generation == 0
    for seed in range(3):
        x[:] = floats(2, 4, seed=seed)
        call()
        same(y.numpy(), -x)
    assert call.generation == 1


def test_a_call_keeps_its_buffers_until_it_is_closed():
    x, y = floats(2, 4), floats(2, 4)
    call, alive = Session(model("scale_2")).bind({"x": x}, {"y": y}), weakref.ref(x)
    del x
    call()
    same(y, 2 * alive())
    call.close()
    assert alive() is None
    with pytest.raises(ferrule.ClosedError):
        call()


def test_an_output_that_is_also_an_input_is_written():
    x, copy, y = floats(2, 4), np.zeros((2, 4), np.float32), np.zeros((2, 4), np.float32)
    Session(model("passthrough")).bind({"x": x}, {"x": copy, "y": y})()
    same(copy, x)
    same(y, -x)


SHARED = floats(5, 4)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (SHARED, SHARED, "overlap"),
        (SHARED[:3], SHARED[2:], "overlap"),
        (floats(4, 4).T, floats(4, 4), 'input "x".*converting'),
        (floats(4, 4), floats(4, 4).astype(">f4"), 'output "y".*converting'),
        ([[1, 2, 3, 4]], floats(1, 4), 'input "x".*not list'),
        (np.zeros((1, 4)), floats(1, 4), 'input "x".*float64'),
        (floats(1, 4), np.zeros((1, 4)), 'output "y".*float64'),
        (floats(1, 4), floats(1, 5), 'output "y".*axis 1'),
        (floats(1, 4), np.frombuffer(bytes(16), np.float32).reshape(1, 4), "read-only"),
    ],
)
def test_binding_refuses_buffers_that_cannot_work(x, y, message):
    with pytest.raises((ferrule.ArgumentError, ferrule.SpecError), match=message):
        Session(model("scale_2")).bind({"x": x}, {"y": y})


def test_an_output_of_the_wrong_size_is_an_error_and_no_overrun(isolated):
    x, memory = np.float32([1, 0, 0]), np.full((1, 9), -1)
    call = Session(model("nonzero"), isolated=isolated).bind({"x": x}, {"indices": memory[:, :1]})
    call()
    x[:] = 1
    with pytest.raises(ferrule.Error):
        call()
    x[:] = 0, 0, 1
    call()
    assert memory.tolist() == [[2] + [-1] * 8]


def test_a_second_thread_is_busy_and_close_during_a_call_is_safe():
    options, trips = ferrule.RunOptions(), np.array(2**62)
    call = Session(model("endless")).bind({"trips": trips}, {"y": np.zeros((), np.float32)}, options=options)
    alive, running = weakref.ref(trips), in_background(call)
    del trips
    try:
        with pytest.raises(ferrule.BusyError):
            call()
        call.close()
        assert alive() is not None
    finally:
        options.terminate = True
    assert isinstance(running.exception(20), ferrule.CancelledError)


def test_the_timeout_holds_for_every_call():
    trips, y = np.array(2**62), np.zeros((), np.float32)
    call = Session(model("endless")).bind({"trips": trips}, {"y": y}, timeout=0.2)
    for _ in range(2):
        trips[...] = 2**62
        with pytest.raises(ferrule.DeadlineError):
            call()
        trips[...] = 1
        call()
        assert y == pytest.approx(np.cos(1))
