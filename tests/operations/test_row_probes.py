"""With `max_batch`, a model whose rows are unknown is probed before any caller gets a batch's results."""

import contextlib
import time

import ferrule
import numpy as np
import onnx
import pytest

from tests.caffe.nets import field
from tests.models._build import OPSET, parse
from tests.packages.support import TENSORFLOW

ROWS = np.random.default_rng(0).random((48, 4), np.float32)
CENTRED = "mean = ReduceMean<axes = [0]>(x) y = Sub(x, mean)"
DOUBLED = "y = Add(x, x)"


def hidden(body, rows="rows"):
    """A model with `body` in a function, which Ferrule does not follow. A negative x makes it endless."""
    function = f"""<domain: "local", opset_import: ["" : {OPSET}]> Hidden (given) => (y) {{
        zero = Constant<value = float {{0}}>()
        least = ReduceMin<keepdims = 0>(given)
        go = Less(least, zero)
        nothing = Loop("", go, zero) <body = step (int64 i, bool was, float last) => (bool on, float next) {{
            on = Identity(was)
            next = Identity(last)
        }}>
        x = Add(given, nothing)
        {body}
    }}"""
    model = parse(f"(float[{rows}, 4] x) => (float[{rows}, ?] y) {{ y = local.Hidden(x) }}")
    model.functions.append(onnx.parser.parse_function(function))
    model.opset_import.append(onnx.helper.make_opsetid("local", 1))
    return model.SerializeToString()


def batching(source, **options):
    return ferrule.Session(source, max_batch=4, concurrency=1, threads=1, **options)


def until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.002)


@contextlib.contextmanager
def gathering(session):
    """What is submitted meanwhile waits in the queue."""
    blocker = session.submit({"x": -np.ones((1, 4), np.float32)})
    try:
        until(lambda: session.stats()["queue_depth"] == 0)
        yield
    finally:
        blocker.cancel()


def run_in_batches(session, rows=ROWS):
    with gathering(session):
        futures = [session.submit({"x": row[None]}) for row in rows]
    return np.concatenate([future.result(60)["y"] for future in futures])


@pytest.mark.parametrize("isolated", [False, True])
def test_no_caller_gets_a_mixed_result(isolated, caplog):
    with batching(hidden(CENTRED), isolated=isolated) as session:
        for _ in range(2):
            np.testing.assert_array_equal(run_in_batches(session), 0)
        assert session.stats()["batch_size.max"] == 1
        found = session.row_independence()
    assert (found.answer, 'output "y"' in found.reason) == ("no", True)
    until(lambda: "will not be joined" in caplog.text)
    assert caplog.text.count("will not be joined") == 1


def test_slight_mixing_of_small_numbers_is_not_taken_for_rounding():
    body = """mean = ReduceMean<axes = [0]>(x) slight = Constant<value = float {0.01}>()
        part = Mul(mean, slight) y = Add(x, part)"""
    with batching(hidden(body)) as session:
        np.testing.assert_allclose(run_in_batches(session, ROWS * 1e-6), ROWS * 1.01e-6, rtol=1e-5)


def test_equal_rows_vouch_for_no_others():
    with batching(hidden(CENTRED)) as session:
        np.testing.assert_array_equal(run_in_batches(session, np.ones_like(ROWS)), 0)
        assert session.row_independence().answer == "unknown"
        np.testing.assert_array_equal(run_in_batches(session), 0)


def test_one_batch_that_agrees_is_not_enough():
    # The first four rows differ, but have the same largest element.
    rows = np.concatenate([np.eye(4, dtype=np.float32), ROWS])
    with batching(hidden("largest = ReduceMax(x) y = Div(x, largest)")) as session:
        np.testing.assert_allclose(
            run_in_batches(session, rows), rows / rows.max(1, keepdims=True), rtol=1e-6
        )


def engine_runs(trace):
    return trace.read_text().count('"model_run"')


@pytest.mark.parametrize(
    ("rows", "options", "probed_batches"),
    [(ROWS, {}, 5), (np.ones_like(ROWS), {}, 5), (ROWS, {"assume_independent_rows": True}, 0)],
)
def test_a_model_that_passes_is_batched(rows, options, probed_batches, tmp_path):
    with batching(hidden(DOUBLED), profile=tmp_path / "trace.json", **options) as session:
        np.testing.assert_array_equal(run_in_batches(session, rows), 2 * rows)
        assert session.stats()["batch_size.max"] == 4
        session.end_profiling()
    # The blocker may be cancelled before it reaches the engine.
    assert engine_runs(tmp_path / "trace.json") - (12 + 4 * probed_batches) in (0, 1)


def test_one_callers_bad_input_is_not_blamed_on_the_model():
    body = "at = Cast<to = 7>(x) table = Constant<value = float[2] {5, 6}>() y = Gather(table, at)"
    with batching(hidden(body)) as session:
        with gathering(session):
            bad, good = (session.submit({"x": np.full((1, 4), value, np.float32)}) for value in (9, 1))
        assert isinstance(bad.exception(60), ferrule.EngineError)
        np.testing.assert_array_equal(good.result(60)["y"], 6)
        assert session.row_independence().answer == "unknown"


def test_a_reload_starts_afresh():
    with batching(hidden(DOUBLED)) as session:
        np.testing.assert_array_equal(run_in_batches(session), 2 * ROWS)
        session.reload(hidden(CENTRED))
        np.testing.assert_array_equal(run_in_batches(session), 0)
        session.reload(hidden(DOUBLED))
        assert session.row_independence().answer == "unknown"


@pytest.mark.parametrize(
    ("body", "rows", "sample", "expected"),
    [
        (DOUBLED, "rows", ROWS, "yes"),
        (CENTRED, "rows", ROWS, "no"),
        (CENTRED, "rows", ROWS[:1], "unknown"),
        (CENTRED, "rows", np.ones_like(ROWS), "unknown"),
        (CENTRED, "rows", np.concatenate([np.ones_like(ROWS), ROWS]), "no"),
        (DOUBLED, 3, ROWS[:3], "yes"),
        (CENTRED, 3, ROWS[:3], "no"),
        ("one_row = Constant<value = int64[2] {1, 4}>() y = Reshape(x, one_row)", "rows", ROWS, "no"),
        ("at = Cast<to = 7>(x) y = GatherElements<axis = 1>(x, at)", "rows", ROWS + 9, "unknown"),
    ],
)
def test_a_sample_is_probed(body, rows, sample, expected):
    with ferrule.Session(hidden(body, rows), threads=1) as session:
        assert session.row_independence({"x": sample}).answer == expected
        assert session.row_independence().answer == ("no" if expected == "no" else "unknown")


def tensorflow_sum_so_far():
    """A frozen graph in which y is the cumulative sum of x, float32[?, 4], over axis 0."""

    def node(name, op, inputs, **attributes):
        entries = [field(5, field(1, key.encode()) + field(2, value)) for key, value in attributes.items()]
        return field(
            1, b"".join([field(1, name), field(2, op), *(field(3, each) for each in inputs), *entries])
        )

    float32, int32 = field(6, 1), field(6, 3)
    shape = field(7, field(2, field(1, 2**64 - 1)) + field(2, field(1, 4)))
    zero = field(8, field(1, 3) + field(2, b"") + field(7, 0))
    return (
        node(b"x", b"Placeholder", [], dtype=float32, shape=shape)
        + node(b"axis", b"Const", [], dtype=int32, value=zero)
        + node(b"y", b"Cumsum", [b"x", b"axis"], T=float32, Tidx=int32)
    )


def test_a_tensorflow_graph_is_probed(monkeypatch):
    monkeypatch.setenv("FERRULE_TENSORFLOW", str(TENSORFLOW))
    with batching(tensorflow_sum_so_far()) as session:

        def has_probed():
            futures = [session.submit({"x": row[None]}) for row in ROWS]
            np.testing.assert_array_equal(
                np.concatenate([future.result(60)["y"] for future in futures]), ROWS
            )
            return session.row_independence().answer == "no"

        until(has_probed)


def test_inputs_with_uneven_rows_are_named():
    graph = """(float[?, 1] age, float[?, 1] fare, float[?, 1] size) => (float[?, 3] y) {
        y = Concat<axis = 1>(age, fare, size)
    }"""
    message = r'^input "age": .* is 2, but that of "fare" is 1'
    with (
        ferrule.Session(parse(graph).SerializeToString()) as session,
        pytest.raises(ferrule.SpecError, match=message) as caught,
    ):
        session.run({"age": ROWS[:2, :1], "fare": ROWS[:1, :1], "size": ROWS[:1, :1]})
    assert caught.value.input == "age"
