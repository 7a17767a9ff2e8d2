"""Dynamic batching."""

import contextlib

import ferrule
import numpy as np
import pytest
from ferrule import RunOptions, Session

from .support import build, close, floats, in_threads, model, peer, same, until

# Each row of y is that of the table that its index names, plus zeros for each column of x. A negative x makes
# the run endless, so that a test can fill the queue behind it, and `rows` tells how many rows ran together.
GRAPH = """(int64[batch] index, float[batch,width] x) => (float[batch,width] y, int64[batch] rows) {
    least = ReduceMin<keepdims = 0>(x)
    go = Less(least, zero)
    nothing = Loop(most, go, zero) <body = step (int64 i, bool was, float last) => (bool on, float next) {
        on = Identity(was)
        next = Identity(last)
    }>
    picked = Gather(table, index)
    sum = Add(x, picked)
    y = Add(sum, nothing)
    count = Shape(index)
    rows = Expand(count, count)
}"""
TABLE = np.arange(10, dtype=np.float32)[:, None] * 100
SOURCE = build(GRAPH, table=TABLE, zero=np.array(0, np.float32), most=np.array(2**62))


def request(*indices, width=2, value=1):
    return {"index": np.array(indices, np.int64), "x": np.full((len(indices), width), value, np.float32)}


@pytest.fixture
def session(isolated):
    with Session(
        SOURCE, max_batch=8, assume_independent_rows=True, threads=1, concurrency=1, isolated=isolated
    ) as it:
        yield it


@contextlib.contextmanager
def gathering(session):
    """What is submitted meanwhile waits in the queue."""
    blocker = session.submit(request(0, value=-1))
    try:
        until(lambda: session.stats()["queue_depth"] == 0)
        yield
    finally:
        blocker.cancel()


def check(future, inputs, rows):
    outputs = future.result(20)
    same(outputs["y"], inputs["x"] + TABLE[inputs["index"]])
    assert outputs["rows"].tolist() == [rows] * len(inputs["index"])


def test_queued_runs_are_joined_up_to_max_batch_and_split_again(session):
    requests = [
        request(1),
        request(2, 3, 4),
        request(5, 6, 7, 8),
        request(9, 1),
        request(*[3] * 9),
    ]
    with gathering(session):
        futures = [session.submit(inputs) for inputs in requests]
    for future, inputs, rows in zip(futures, requests, [8, 8, 8, 2, 9], strict=True):
        check(future, inputs, rows)
    assert session.stats()["batch_size.max"] == 9


def test_only_runs_that_agree_are_joined(session):
    tagged = RunOptions(tag="a")
    with gathering(session):
        kinds = 2 * [(request(1), {}), (request(2, width=3), {}), (request(3), {"options": tagged})]
        futures = [session.submit(inputs, **keywords) for inputs, keywords in kinds]
        alone = session.submit(request(4), ["rows"])
        reordered = session.submit(dict(reversed(request(5).items())))
    for future, (inputs, _), rows in zip(futures, kinds, [3, 2, 2] * 2, strict=True):
        check(future, inputs, rows)
    assert alone.result(20) == {"rows": 1}
    check(reordered, request(5), 3)


def test_one_callers_bad_input_deadline_or_cancel_fails_no_other(session):
    with gathering(session):
        first, bad, cancelled = (session.submit(request(index)) for index in (1, 99, 2))
        late, last = session.submit(request(3), timeout=0.001), session.submit(request(4))
        cancelled.cancel()
        assert isinstance(late.exception(20), ferrule.DeadlineError)
    assert isinstance(bad.exception(20), ferrule.EngineError)
    assert (first.result(20)["y"][0, 0], last.result(20)["y"][0, 0]) == (101, 401)


def test_rows_that_disagree_within_one_request_never_reach_another_caller():
    session, rows = Session(model("add"), max_batch=64, threads=1, concurrency=1), floats(3, 4)
    requests = [{"a": rows, "b": rows[:1]}, {"a": rows[:1], "b": rows}] * 100
    for future in [session.submit(inputs) for inputs in requests]:
        same(future.result(20)["sum"], rows + rows[:1])


def test_blocking_callers_each_get_their_own_rows(isolated):
    session, x = (
        Session(model("mlp_wide"), max_batch=16, threads=1, concurrency=1, isolated=isolated),
        floats(24, 256),
    )
    (expected,) = peer(model("mlp_wide")).run(None, {"x": x})

    def work(index):
        own = slice(index, index + 1 + index % 2)
        for _ in range(40):
            close(session.run({"x": x[own]})["y"], expected[own], 1e-4)

    in_threads(16, work)
    stats = session.stats()
    assert stats["runs"] == 640 > stats["batches"] and 2 < stats["batch_size.max"] <= 16


@pytest.mark.parametrize(("name", "width"), [("relu", 16), ("mlp_wide", 256)])
def test_callers_get_their_own_rows_while_the_session_finds_the_faster_way(name, width):
    session, x = Session(model(name), max_batch=16, threads=1), floats(16, width)
    (expected,) = peer(model(name)).run(None, {"x": x})

    def work(index):
        results = [session.run({"x": x[index : index + 1]})["y"] for _ in range(150)]
        close(np.concatenate(results), np.tile(expected[index], (150, 1)), 1e-4)

    in_threads(16, work)
    stats = session.stats()
    assert (stats["runs"], stats["errors"], stats["queue_depth"]) == (2400, 0, 0)


@pytest.mark.parametrize(
    ("engine", "rows", "is_joined"),
    [("builtin", 127, True), ("builtin", 128, False), ("onnxruntime", 128, True)],
)
def test_runs_that_the_built_in_engine_takes_at_full_speed_are_not_joined(engine, rows, is_joined):
    session = Session(model("mlp_wide"), engine=engine, max_batch=512, threads=1, concurrency=1)
    requests = [{"x": x} for x in floats(8, rows, 256)]
    # The long run keeps the only worker busy while the others are queued.
    blocker = session.submit({"x": floats(400, 256)})
    futures = [session.submit(inputs) for inputs in requests]
    blocker.result(60)
    oracle = peer(model("mlp_wide"))
    for future, inputs in zip(futures, requests, strict=True):
        close(future.result(60)["y"], oracle.run(None, inputs)[0])
    assert (session.stats()["batches"] < 1 + len(requests)) == is_joined


def test_one_callers_output_shares_no_memory_with_anothers(session):
    with gathering(session):
        futures = [session.submit(request(index, width=20_000)) for index in (1, 2)]
    first, second = (future.result(20)["y"] for future in futures)
    first.fill(0)
    assert (second == 201).all()


@pytest.mark.parametrize("dense_maps", [False, True])
def test_classifiers_with_zipmap_batch(dense_maps):
    session, x = (
        Session(model("zipmap"), max_batch=32, concurrency=1, dense_maps=dense_maps),
        floats(300, 4) * 3,
    )
    labels, scores = peer(model("zipmap")).run(None, {"x": x})
    futures = [session.submit({"x": row[None]}) for row in x]
    for future, label, expected in zip(futures, labels, scores, strict=True):
        (actual_label,), (actual,) = future.result(20).values()
        assert actual_label == label
        assert actual == pytest.approx(list(expected.values()) if dense_maps else expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("rnn", '"x"'),
        ("scalar", '"x"'),
        ("nonzero", '"indices"'),
        ("dynamic_quantized", "DynamicQuantizeLinear"),
    ],
)
def test_a_model_that_cannot_be_batched_is_refused_with_the_reason(name, reason):
    with pytest.raises(ferrule.Error, match=reason):
        Session(model(name), max_batch=8)


def test_the_refusal_of_an_operator_can_be_overridden():
    session = Session(model("dynamic_quantized"), max_batch=8, assume_independent_rows=True)
    assert session.run({"x": floats(1, 16)})["y"].shape == (1, 16)


def test_a_batch_with_the_wrong_number_of_output_rows_gives_no_wrong_result():
    graph = "(float[batch] x) => (float[batch] y) { keep = Greater(x, zero) y = Compress<axis = 0>(x, keep) }"
    source = build(graph, zero=np.array(0, np.float32))
    session = Session(source, max_batch=64, concurrency=1, assume_independent_rows=True)
    values = [float(n if n % 3 else -n) for n in range(1, 300)]
    for value, future in zip(
        values, [session.submit({"x": np.float32([value])}) for value in values], strict=True
    ):
        if not future.exception(20):
            assert future.result()["y"].tolist() == [value] * (value > 0)
