"""Every dtype and kind of value, and the forms in which Python has them."""

import ferrule
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from ferrule import Session, SparseCoo, SparseCsr, SpecError

from tests import target
from tests.models.values import DTYPES

from .support import build, close, floats, model, peer, same, script

NUMERIC = [name for name in DTYPES if name != "string" and "complex" not in name]


def only(outputs):
    (value,) = outputs.values()
    return value


@pytest.mark.parametrize("name", NUMERIC)
def test_every_dtype_goes_in_and_comes_out(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    session = Session(model(f"identity_{name}"), threads=1)
    assert session.inputs[0].dtype == dtype
    for shape in ((3, 5), (3, 5), (3, 5), (), (0, 2), (257, 301)):
        x = (
            np.random.default_rng(0)
            .integers(-2, 3, shape)
            .astype(np.float32)
            .clip(0 if "u" in name else -2, 1)
        )
        x = np.asarray(x + ("e8m0" in name)).astype(dtype)
        y = only(session.run({"x": x}))
        assert (y.dtype, y.shape) == (dtype, shape)
        same(y.astype(np.float64), x.astype(np.float64))
    assert only(session.run({"x": [1, 1]})).astype(np.float64).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "values"), [("int4", [-8, 7, 1]), ("uint4", [15, 0, 9]), ("int2", [-2, 1, 0, -1, 1])]
)
def test_packed_elements_mean_the_same_inside_the_model(name, values):
    session = Session(build(f"({name}[n] x) => (float[n] y) {{ y = Cast<to = 1>(x) }}", 25))
    assert session.run({"x": np.array(values).astype(getattr(ml_dtypes, name))})["y"].tolist() == values


def unaligned(x):
    copy = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


@pytest.mark.parametrize("rows", [2, 2000])
@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.astype(">f4"),
        lambda x: x.T.copy().T,
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.frombuffer(x.tobytes(), np.float32).reshape(x.shape),
        lambda x: x.view(np.recarray),
        unaligned,
        memoryview,
        pd.DataFrame,
        np.ndarray.tolist,
        list,
        ferrule.Blob,
    ],
)
def test_any_form_of_an_array_gives_the_same_result(form, rows):
    session = Session(model("scale_2"), threads=1)
    for seed in range(3):
        x = floats(rows, 4, seed=seed)
        same(session.run({"x": form(x)})["y"], 2 * x)
    same(session.submit({"x": form(x)}).result()["y"], 2 * x)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("float32", [1, 2.5, True]),
        ("float32", [10**30]),
        ("int8", [[-128], [127.0]]),
        ("bool", (True, 0)),
        ("float16", 0.5),
        ("uint64", [2**64 - 1, 1]),
        ("int64", [2**62 + 1, 1.0]),
        ("int32", range(3)),
        ("int64", []),
    ],
)
def test_plain_lists_and_numbers_take_the_specs_dtype(name, value):
    same(Session(model(f"identity_{name}")).run({"x": value})["y"], np.array(value, name))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("int8", [1, 128]),
        ("uint8", [-1]),
        ("int32", [1.5]),
        ("int64", [2**63]),
        ("int64", [2**70]),
        ("uint64", [2**63, -1]),
        ("float32", [1e39]),
        ("float16", 70000),
        ("float64", [10**400]),
        ("bool", [2]),
        ("int32", [float("nan")]),
        ("float32", [1j]),
    ],
)
def test_a_number_that_the_dtype_cannot_hold_is_refused(name, value):
    with pytest.raises(SpecError, match='input "x"'):
        Session(model(f"identity_{name}")).run({"x": value})


def test_empty_tensors_keep_their_shape(isolated):
    x = np.zeros((1, 2, 0, 128), np.float32)
    same(Session(model("relu_any"), isolated=isolated).run({"x": x})["y"], x)
    detector = Session(model("nonzero"), isolated=isolated)
    for values in ([0, 0], [0, 1], [0, 1], [1, 1], [0, 0], [0, 0]):
        same(detector.run({"x": np.float32(values)})["indices"], np.array(np.nonzero(values)))


@pytest.mark.parametrize("value", [np.array(2, np.float32), np.float32(2), 2, 2.0])
def test_rank_0_stays_rank_0(value):
    session = Session(model("scalar"))
    for _ in range(3):
        y = session.run({"x": value})["y"]
        assert type(y) is np.ndarray and y.shape == () and y == 3


TEXTS = ["a😀b", "a\0b", "a", ""]


@pytest.mark.parametrize(
    "text",
    [
        TEXTS,
        np.array(TEXTS, object),
        np.array(TEXTS),
        np.array(TEXTS, "T"),
        [text.encode() for text in TEXTS],
        pd.Series(TEXTS),
    ],
)
def test_strings_equal_constants_inside_the_model(text):
    outputs = Session(model("strings")).run({"text": text})
    assert outputs["is_emoji"].tolist() == [True, False, False, False]
    assert outputs["is_nul"].tolist() == [False, True, False, False]
    same(outputs["constants"], np.array(TEXTS[:2], object))


def test_strings_keep_their_shape_and_bytes(isolated):
    session = Session(model("identity_string"), isolated=isolated)
    many = np.arange(10_000).astype(str).astype(object).reshape(100, 100).T
    long = [""] * 300, ["", "é😀", ""] * 100, TEXTS * 100, ["\udcc3", "\udca9"] * 150
    for x in ("one", [["trailing\0", "é"]], [], np.empty((2, 0), object), many, *long):
        same(session.run({"x": x})["y"], np.array(x, object))
    (text,) = session.run({"x": [b"\xff\xfe"]})["y"]
    assert text.encode(errors="surrogateescape") == b"\xff\xfe"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (["a", None], "element 1 is None"),
        (["a", 7], "element 1 is of type int"),
        ([["a"], ["b", "c"]], "axis 1"),
        (["\ud800"], "element 0 is not valid"),
    ],
)
def test_a_bad_string_is_named_by_its_index(value, message):
    with pytest.raises(SpecError, match=f'input "x": .*{message}'):
        Session(model("identity_string")).run({"x": value})


@pytest.mark.parametrize("items", [[], [[1, 2], [], [3]], (floats(50_000),)])
@pytest.mark.parametrize("timeout", [None, 30])
def test_sequences_are_lists(items, timeout, isolated):
    arrays = [np.array(item, np.float32) for item in items]
    outputs = Session(model("sequence"), isolated=isolated).run({"items": arrays}, timeout=timeout)
    for array in arrays:
        array.fill(np.nan)
    assert type(outputs["same"]) is list and outputs["count"] == len(items)
    for actual, item in zip(outputs["same"], items, strict=True):
        same(actual, np.array(item, np.float32))


def test_a_bad_element_of_a_sequence_is_named():
    session, closed = Session(model("sequence")), ferrule.Blob(floats(2))
    closed.close()
    with pytest.raises(ferrule.ClosedError, match='input "items": element 1: the blob was closed'):
        session.run({"items": [floats(2), closed]})
    for bad in (None, np.zeros(2)):
        with pytest.raises(SpecError, match='input "items": element 1'):
            session.run({"items": [floats(2), bad]})


def test_an_absent_optional_is_none(isolated):
    session = Session(model("optional"), isolated=isolated)
    assert session.inputs[0].kind == "optional"
    for _ in range(2):
        assert session.run({"x": None}) == {"present": False, "y": None}
        outputs = session.run({"x": [1, 2]})
        assert outputs["present"] and outputs["y"].tolist() == [1, 2]


@pytest.mark.parametrize(("name", "scores"), [("map", {"c": 3, "a": 1.0}), ("map_int64", {3: 3, 1: 1.0})])
def test_maps_are_dicts(name, scores, isolated):
    session = Session(model(name), isolated=isolated)
    assert session.run({"scores": scores})["y"].tolist() == [[1, 0, 3]]
    assert session.run({"scores": {}})["y"].tolist() == [[0, 0, 0]]
    with pytest.raises(SpecError, match='input "scores"'):
        session.run({"scores": {(1, 2): 1.0, None: 2.0}})


DENSE = np.array([[0, 1, 0, 0], [0, 0, 0, 0], [2, 0, 0, 3]], np.float32)


@pytest.mark.parametrize(
    "x",
    [
        SparseCoo((3, 4), [1, 2, 3], [[0, 1], [2, 0], [2, 3]]),
        SparseCsr((3, 4), [1, 2, 3], [1, 0, 3], [0, 1, 1, 3]),
        scipy.sparse.csr_matrix(DENSE),
        scipy.sparse.csc_array(DENSE),
        scipy.sparse.dok_array(DENSE),
        scipy.sparse.coo_array((np.float32([3, 1, 1, 1]), ([2, 2, 0, 2], [3, 0, 1, 0])), (3, 4)),
    ],
)
def test_sparse_inputs(x, isolated):
    y = Session(model("sparse"), isolated=isolated).run({"x": x})["y"]
    same(y, DENSE @ np.arange(1, 9, dtype=np.float32).reshape(4, 2))


def test_a_sparse_index_out_of_range_is_refused():
    with pytest.raises(SpecError, match=r'input "x": .* 4'):
        Session(model("sparse")).run({"x": SparseCoo((3, 4), [1], [[0, 4]])})


@pytest.mark.parametrize(
    ("name", "width", "labels"),
    [("zipmap", 4, ("setosa", "versicolor", "virginica")), ("logistic", 30, (0, 1))],
)
def test_a_classifier_gives_dicts_or_with_dense_maps_one_array(name, width, labels, isolated):
    inputs = {"x": floats(7, width)}
    best, expected = peer(model(name)).run(None, inputs)
    outputs = Session(model(name), isolated=isolated).run(inputs)
    same(outputs["output_label"], best)
    assert outputs["output_probability"] == [pytest.approx(row, abs=1e-6) for row in expected]
    dense = Session(model(name), dense_maps=True, isolated=isolated)
    assert dense.outputs[1].labels == labels and dense.outputs[1].dims[1] == len(labels)
    close(dense.run(inputs)["output_probability"], np.float32([[row[k] for k in labels] for row in expected]))


def test_100_000_classifications_leave_memory_flat():
    # In a process of its own, where no other test has left free pages for the heap to touch again.
    script("""
        import psutil
        def resident(): return psutil.Process().memory_info().rss
        session = ferrule.Session(model("zipmap"), threads=1)
        for run in range(100_000):
            (scores,) = session.run({"x": ROW})["output_probability"]
            assert len(scores) == 3
            if run == 5000:
                before = resident()
        assert resident() - before < 2**20
    """)


@target.needs_linux
def test_a_tensor_over_2_gib_goes_in_and_comes_out_uncopied():
    script("""
        import re
        x = np.zeros(2**31 + 4096, np.uint8)
        x[[0, 2**31, -1]] = 1, 2, 3
        y = ferrule.Session(model("identity_uint8")).run({"x": x}, timeout=100)["y"]
        assert y.shape == x.shape and y[[0, 1, 2**31, -1]].tolist() == [1, 0, 2, 3]
        # The input's untouched pages take no memory, so a copy of either would double this.
        peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
        assert peak < 1.3 * x.size, peak
    """)
