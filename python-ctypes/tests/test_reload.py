"""Swapping the model of a session that is serving."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import ferrule
import numpy as np
import pytest
from ferrule import Session

from .support import FOREVER, MB, build, floats, in_background, model, resident, same

X = floats(1, 4)


def test_results_tell_their_generation_and_bound_calls_move(isolated):
    session, y = Session(model("scale_2"), isolated=isolated), floats(1, 4)
    call = session.bind({"x": X}, {"y": y})
    for generation, (factor, source) in enumerate(
        [(3, model("scale_3")), (2, model("scale_2").read_bytes())], 2
    ):
        session.run({"x": X}), session.run({"x": X}), call()
        session.reload(source)
        call()
        for outputs in (session.run({"x": X}), session.submit({"x": X}).result()):
            assert outputs.generation == session.generation == call.generation == generation
            same(outputs["y"], factor * X)
        same(y, factor * X)
    same(pickle.loads(pickle.dumps(session)).run({"x": X})["y"], 2 * X)


def test_options_are_laid_over_those_of_the_session():
    session = Session(model("scale_2"), dim={"batch": 1})
    session.reload(model("scale_2"), initializer={"factor": np.float32(9)})
    assert session.inputs[0].dims == (1, 4)
    same(session.run({"x": X})["y"], 9 * X)


def test_a_pickle_after_a_reload_does_not_bring_back_the_old_weights():
    zeros = bytes(model("external").with_suffix(".data").stat().st_size)
    session, inputs = Session(model("external"), external_data={"external.data": zeros}), {"x": floats(1, 16)}
    old = session.run(inputs)["y"]
    session.reload(model("external"))
    new = session.run(inputs)["y"]
    assert (new != old).all()
    same(pickle.loads(pickle.dumps(session)).run(inputs)["y"], new)


def test_a_model_that_lists_its_names_in_another_order_is_served_by_name():
    body = "{ difference = Sub(a, b) sum = Add(a, b) }"
    session = Session(build(f"(float[1] a, float[1] b) => (float[1] difference, float[1] sum) {body}"))
    inputs, total = {"a": np.float32([5]), "b": np.float32([2])}, floats(1)
    call = session.bind(inputs, {"sum": total})
    session.reload(build(f"(float[1] b, float[1] a) => (float[1] sum, float[1] difference) {body}"))
    call()
    assert session.run(inputs) == {"difference": 3, "sum": 7} and total == 7


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"not a model", "model"),
        (model("nowhere"), "nowhere"),
        (model("relu"), '"x"'),
        (model("two_outputs"), '"y"'),
        (build("(float[1,4] x) => (float[1,4] y) { y = Neg(x) }"), '"x"'),
        (build("(float[n,4] x) => (double[n,4] y) { y = Cast<to = 11>(x) }"), '"y"'),
        (build("(float[n,4] x, float[4] more) => (float[n,4] y) { y = Add(x, more) }"), '"more"'),
        (build("(float[n,4] x) => (float[n,4] y) { y = Gather(x, at) }", at=np.array([50])), "warm"),
    ],
    ids=["junk", "missing", "wider", "renamed", "narrower", "retyped", "needier", "failing"],
)
def test_a_broken_or_incompatible_model_is_refused_and_the_old_one_serves(source, message):
    session = Session(model("scale_2"))
    with pytest.raises(ferrule.Error, match=message):
        session.reload(source)
    assert session.generation == 1
    same(session.run({"x": X})["y"], 2 * X)


@pytest.mark.parametrize("dense_maps", [False, True])
def test_changed_class_labels_are_refused(dense_maps):
    with pytest.raises(ferrule.Error, match="label"):
        Session(model("zipmap"), dense_maps=dense_maps).reload(model("zipmap_other"))


def test_the_callers_warm_up_is_used():
    session = Session(model("gather"))
    with pytest.raises(ferrule.Error, match="warm"):
        session.reload(model("gather"), warm_up={"index": [99]})
    session.reload(model("gather"), warm_up={"index": [9]})
    assert session.generation == 2


def test_a_reload_does_not_wait_for_running_calls():
    session, options = Session(model("endless")), ferrule.RunOptions()
    running = in_background(session.run, FOREVER, options=options)
    try:
        session.reload(model("endless"))
        assert session.run({"trips": 0}).generation == 2 and not running.done()
    finally:
        options.terminate = True
    assert isinstance(running.exception(20), ferrule.CancelledError)


@pytest.mark.parametrize("bound", [False, True])
def test_a_stream_moves_at_its_next_reset(bound):
    def counter(step):
        graph = """(float[1] x, float[1] last) => (float[1] next, float[1] y) {
            next = Add(last, step)
            y = Add(next, x)
        }"""
        return build(graph, step=np.float32([step]))

    session, inputs, y = Session(counter(1)), {"x": np.float32([0])}, floats(1)
    stream = session.stream({"next": "last"})
    call = stream.bind(inputs, {"y": y}) if bound else None

    def step():
        if call:
            call()
            return y[0], call.generation
        outputs = stream.step(inputs)
        return outputs["y"][0], outputs.generation

    assert step() == (1, 1)
    session.reload(counter(10))
    assert step() == (2, 1)
    stream.reset()
    assert step() == (10, 2)


@pytest.mark.parametrize("max_batch", [0, 8])
def test_200_reloads_under_load_lose_no_call_mix_no_result_and_leave_memory_flat(max_batch):
    graph = """(int64[batch] index) => (float[batch,256] y, float[batch,256] z) {
        y = Gather(table, index)
        z = Neg(y)
    }"""
    # The weights of each model take 2 MB, so 200 that stayed would show.
    sources = [build(graph, table=np.full((2048, 256), parity, np.float32)) for parity in (0, 1)]
    session, stop, kept = Session(sources[1], threads=1, max_batch=max_batch), threading.Event(), []

    def load(index):
        inputs, calls, newest = {"index": np.array([index])}, 0, 0
        while not stop.wait(0.0005):
            outputs = session.submit(inputs).result() if index % 4 == 0 else session.run(inputs)
            assert outputs.generation >= newest
            calls, newest = calls + 1, outputs.generation
            assert (outputs["y"] == newest % 2).all() and (outputs["z"] == -(newest % 2)).all()
        return calls

    with ThreadPoolExecutor(8) as pool:
        callers = [pool.submit(load, index) for index in range(8)]
        try:
            for generation in range(2, 202):
                session.reload(sources[generation % 2])
                # 20 KB, so that the array is the engine's own memory and no copy.
                kept.append(session.run({"index": np.arange(20)}, ["y"]))
                if generation == 40:
                    before = resident()
        finally:
            stop.set()
    assert resident() - before < 40 * MB
    stats = session.stats()
    assert (stats["runs"], stats["errors"]) == (sum(caller.result() for caller in callers) + 200, 0)
    for generation, outputs in enumerate(kept, 2):
        assert outputs.generation == generation and (outputs["y"] == generation % 2).all()
