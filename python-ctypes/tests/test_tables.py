"""Matching a table's columns to a model's inputs, and converting them."""

import datetime
import json
import pickle
import re
import shutil
from decimal import Decimal
from pathlib import Path

import ferrule
import numpy as np
import onnx
import pandas as pd
import pytest
from ferrule import Session

from tests.models._build import parse

from .support import MODELS, build, close, model, same

NAN = float("nan")


def echo(*inputs, metadata=None, **options):
    """A session that gives back each input, such as `float[n,1] age`, as an output of that name plus `_`."""
    names = [declaration.split()[1] for declaration in inputs]
    body = " ".join(f"{name}_ = Identity({name})" for name in names)
    proto = parse(f"({', '.join(inputs)}) => ({'_, '.join(inputs)}_) {{ {body} }}")
    onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in (metadata or {}).items()})
    return Session(proto.SerializeToString(), threads=1, **options)


def rows_of(**columns):
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def failure(session, table):
    with pytest.raises(ferrule.Error) as caught:
        session.run(table)
    return caught.value.with_traceback(None)


@pytest.fixture
def passengers():
    return pd.read_csv(MODELS / "passengers.csv")


def test_a_pipeline_gives_what_scikit_learn_gives(passengers, isolated):
    session = Session(model("passengers"), isolated=isolated)
    shuffled = passengers[passengers.columns[::-1]].assign(boarded=pd.Timestamp(2020, 1, 1), note=object())
    for table in (shuffled, shuffled.to_dict("records"), shuffled[:3], shuffled[:3].to_dict("records")):
        expected = passengers.expected[: len(table)].to_numpy(np.float32)
        close(session.run(table)["probabilities"][:, 1], expected)
        close(session.submit(table, ["probabilities"]).result()["probabilities"][:, 1], expected)
    assert session.column_names == ["age", "fare_paid", "siblings", "port"]


def test_a_frame_is_not_taken_for_a_dict_of_the_same_names():
    session = echo("float[n] a")
    session.run({"a": np.ones(2, np.float32)})
    same(session.run(pd.DataFrame({"a": [1, 2]}))["a_"], np.float32([1, 2]))


@pytest.mark.parametrize("name", ["fare_paid", "fare paid", "fare-paid", " Fare Paid ", "FARE.PAID"])
def test_a_name_matches_as_exporters_rewrite_it(name):
    assert echo("float[n] fare_paid", "float[n] b").run([{"b": 1, name: 2}])["fare_paid_"] == [2]


def test_the_closest_name_wins_and_a_tie_is_refused():
    session = echo("float[n] a_b", "float[n] _2nd")
    assert session.run([{"A B": 1, "a b": 2, "a_b": 3, "2nd": 0}])["a_b_"] == [3]
    assert session.run([{"A B": 1, "a b": 2, "2nd": 0}])["a_b_"] == [2]
    assert '"a b" and "a-b" both match' in str(failure(session, [{"a b": 1, "a-b": 2, "2nd": 0}]))
    assert "both match" in str(failure(session, pd.DataFrame([[1, 2, 3]], columns=["a_b", "a_b", "2nd"])))


def test_a_missing_column_is_named_with_the_nearest():
    error = failure(echo("float[n] age", "float[n] fare", "float[n] c"), [{"agee": 1, "fare": 2}])
    assert (type(error), error.column, error.input) == (ferrule.SpecError, "age", "age")
    assert str(error) == 'the table has no column "age" (also missing: "c"); did you mean "agee"?'


def test_a_matrix_takes_columns_by_feature_names_or_else_in_order():
    table = rows_of(z=[1, 4], x=[2, 5], y=[3, 6])
    same(echo("float[n,3] x").run(table)["x_"], np.float32([[1, 2, 3], [4, 5, 6]]))
    named = echo("float[n,2] x", metadata={"feature_names": ["y", "z"]})
    same(named.run(table)["x_"], np.float32([[3, 1], [6, 4]]))
    same(named.run(pd.DataFrame(np.eye(2)))["x_"], np.eye(2, dtype=np.float32))
    same(named.run([{"id": 7, "x": [1, 2]}])["x_"], np.float32([[1, 2]]))
    assert failure(named, rows_of(a=[1], b=[2])).column == "y"
    renamed = echo("float[n,2] x", metadata={"feature_names": ["y", "z"]}, feature_names=["x", "y"])
    same(renamed.run(table)["x_"], np.float32([[2, 3], [5, 6]]))
    assert failure(echo("float[n,2] x"), table).option == "feature_names"


def test_lists_and_plain_columns_join_in_order():
    same(echo("float[n,3] x").run([{"a": 1, "b": [2, 3]}])["x_"], np.float32([[1, 2, 3]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_names": ["a"]}, "lists 1 features.*has 2"),
        ({"feature_names": ["a", "a"]}, "named twice"),
        ({"feature_names": ["age", "b"], "fill_null": {"agee": 0}}, 'did you mean "age"'),
        ({"feature_names": ["a", "b"], "fill_null": {"a": "many"}}, '"many", not a number'),
    ],
)
def test_an_option_that_cannot_work_is_refused_at_open(options, message):
    with pytest.raises(ferrule.Error, match=message):
        echo("float[n,2] x", **options)


def test_unreadable_feature_names_stop_only_tables():
    session = echo("float[n,2] x", metadata={"feature_names": "a,b"})
    assert session.run({"x": [[1, 2]]})["x_"].shape == (1, 2)
    assert "custom.feature_names" in str(failure(session, [{"b": 1, "a": 2}]))


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        ("float[n]", "1e3", np.float32([1000])),
        ("float[n,1]", " ", np.float32([[NAN]])),
        ("float16[n,1,1]", True, np.float16([[[1]]])),
        ("double[n]", Decimal("0.1"), np.float64([0.1])),
        ("int64[n]", 2**62 + 1, np.int64([2**62 + 1])),
        ("uint64[n]", 2**64 - 1, np.uint64([2**64 - 1])),
        ("int8[n]", -3.0, np.int8([-3])),
        ("bool[n]", "TRUE", np.array([True])),
        ("string[n]", 10115, np.array(["10115"], object)),
        ("string[n]", "naïve\0", np.array(["naïve\0"], object)),
        ("float[n,2,2]", [1, 2, 3, None], np.float32([[[1, 2], [3, NAN]]])),
        ("float[n,1,h,w]", np.ones((2, 3)), np.ones((1, 1, 2, 3), np.float32)),
        ("float[n,2]", None, np.float32([[NAN, NAN]])),
        ("string[n,k]", ("a", "b"), np.array([["a", "b"]], object)),
    ],
)
@pytest.mark.parametrize("count", [1, 40])
def test_a_value_gets_the_dtype_and_shape_of_its_input(declared, value, expected, count):
    same(echo(f"{declared} a").run([{"a": value}] * count)["a_"], np.repeat(expected, count, axis=0))


def test_a_model_without_a_batch_axis_takes_one_row():
    outputs = echo("float a", "float[2] b").run([{"a": 1, "b": [2, 3]}])
    assert (outputs["a_"].shape, outputs["b_"].tolist()) == ((), [2, 3])


@pytest.mark.parametrize(
    ("declared", "good", "bad", "detail"),
    [
        ("float[n]", 1.0, 1e39, "it is 1e39, which float32 cannot hold"),
        ("double[n]", "1", "1e999", 'it is "1e999", which float64 cannot hold'),
        ("uint8[n]", 1, 256, "it is 256, which uint8 cannot hold"),
        ("int64[n]", 1.0, 1.5, "it is 1.5, which int64 cannot hold"),
        ("int64[n]", 1, None, "it is null, which int64 cannot hold; set the option fill_null"),
        ("string[n]", "a", NAN, "it is null, which string cannot hold; set the option fill_null"),
        ("string[n]", "a", 1.5, "it is 1.5, but the input takes strings"),
        ("float[n]", "1", "1,5", 'it is "1,5", not a number'),
        ("float[n]", 1, datetime.date(2020, 1, 1), "it is a value of type date, not a number"),
        ("float[n,k]", [1, 2], [1], "it is a list of 1, but others in the column are lists of 2"),
    ],
)
@pytest.mark.parametrize("row", [2, 70])
def test_a_bad_value_is_an_error_with_its_row_and_column(declared, good, bad, detail, row):
    rows = [{"A": good}] * row + [{"A": bad}, {"A": good}]
    for table in (rows, pd.DataFrame(rows)):
        error = failure(echo(f"{declared} a"), table)
        assert (error.index, error.column, error.input) == (row, "A", "a")
        assert str(error) == f"row {row}: {error.detail}" == f'row {row}: column "A": {detail}'


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    assert type(failure(echo("float[n,1] a"), [{"a": endless}])) is ferrule.LimitError


def test_the_options_fill_nulls():
    inputs = ("float[n] a", "int64[n] b", "string[n] c")
    for table in (
        [{"a": 1, "b": 1, "c": "x"}, {}],
        pd.DataFrame({"a": [1, NAN], "b": [1, NAN], "c": ["x", None]}),
    ):
        general = echo(*inputs, fill_null=-1).run(table)
        same(general["a_"], np.float32([1, NAN]))
        assert (general["b_"].tolist(), general["c_"].tolist()) == ([1, -1], ["x", "-1"])
        session = pickle.loads(
            pickle.dumps(echo(*inputs, fill_null="", **{"fill_null.A": 0.5, "fill_null.b": 7}))
        )
        assert [output[1] for output in session.run(table).values()] == [0.5, 7, ""]
        assert failure(echo(*inputs, fill_null="none"), table).option == "fill_null"


def test_values_become_the_codes_of_the_models_own_categories():
    session = Session(model("features"))
    frame = pd.DataFrame({"deck": [10, 20, 40, NAN], "port": ["Southampton", "Oslo", None, "Cherbourg"]})
    frame = pd.concat([frame.assign(fare_paid=0.5)] * 10)
    expected = np.tile(np.float32([[0.5, 2, 1], [0.5, NAN, 2], [0.5, NAN, NAN], [0.5, 0, NAN]]), (10, 1))
    as_text = frame.assign(deck=["10", "20.0", "40", ""] * 10)
    for table in (frame, frame.astype("category"), as_text, frame.to_dict("records")):
        same(session.run(table)["y"], expected)
    assert "the categories are text" in str(failure(session, frame.assign(port=1)))
    error = failure(Session(model("features"), unseen_category="error"), frame)
    assert (error.index, error.column, error.option) == (1, "port", "unseen_category")
    assert Session(model("features"), fill_null={"port": "Queenstown"}).run(frame)["y"][2, 1] == 1


@pytest.mark.parametrize("table", [[], pd.DataFrame({"a": [], "b": []})], ids=["list", "frame"])
def test_a_table_of_no_rows_gives_no_rows(table):
    assert [output.shape for output in echo("float[n,3] a", "string[n] b").run(table).values()] == [
        (0, 3),
        (0,),
    ]


def test_an_optional_input_is_fed_only_if_it_has_a_column():
    session = Session(build("(float[n] x, float[n] k) => (float[n] y) { y = Mul(x, k) }", k=np.float32([2])))
    assert session.run([{"x": 3}])["y"] == [6]
    assert session.run([{"k": 5, "x": 3}])["y"] == [15]


def test_a_package_keeps_the_names_of_features(tmp_path):
    options = {"feature_names": ["d", "c", "b, a", "e"], "fill_null": {"c": 9}}
    ferrule.pack(model("scale_2"), tmp_path / "scale.zip", session_options=options)
    assert Session(tmp_path / "scale.zip").run([{"b, a": 1, "c": None, "d": 3, "e": 4}])["y"].tolist() == [
        [6, 18, 2, 8]
    ]
    ferrule.pack(model("features"), tmp_path / "features.zip")
    row = {"deck": 20, "port": "Queenstown", "fare paid": 7}
    assert Session(tmp_path / "features.zip").run([row])["y"].tolist() == [[7, 1, 2]]


def test_callers_with_tables_are_batched(passengers):
    session = Session(model("passengers"), max_batch=64, concurrency=1)
    futures = [session.submit([row]) for row in passengers.to_dict("records")]
    found = np.array([future.result()["probabilities"][0, 1] for future in futures])
    close(found, passengers.expected.to_numpy(np.float32))


def counting(names):
    """Counts up to its first feature, which takes long if that is large, and gives its features back."""
    proto = parse(
        """(float[n,2] x) => (float[n,2] y) {
          most = ReduceMax <keepdims = 0> (x)
          trips = Cast <to = 7> (most)
          y = Loop(trips, , x) <body = body (int64 i, bool go, float[n,2] a) => (bool on, float[n,2] b) {
            on = Identity(go)
            b = Identity(a)
          }>
        }"""
    )
    onnx.helper.set_model_props(proto, {"feature_names": json.dumps(names)})
    return proto.SerializeToString()


def test_a_timeout_stops_a_run_on_a_table():
    with pytest.raises(ferrule.DeadlineError):
        Session(counting(["a", "b"])).run([{"a": 1e15, "b": 0}], timeout=0.1)


def test_a_queued_table_is_not_misread_by_a_model_with_other_features():
    session, row = Session(counting(["a", "b"]), concurrency=1), [{"a": 1, "b": 2}]
    blocker, queued = session.submit([{"a": 1e15, "b": 0}]), session.submit(row)
    session.reload(counting(["b", "a"]), warm_up=row)
    blocker.cancel()
    assert (queued.result().generation, queued.result()["y"].tolist()) == (1, [[1, 2]])
    assert session.run(row)["y"].tolist() == [[2, 1]]


def test_the_tensors_of_a_table_can_be_had_without_a_run():
    tensors = Session(model("features")).convert_table([{"port": "Queenstown", "deck": 30, "fare_paid": 2}])
    same(tensors["x"], np.float32([[2, 1, 0]]))


def test_the_manuals_examples_print_what_they_say(tmp_path, monkeypatch, capsys):
    for name in ("churn.ubj", "zipmap.onnx", "passengers.onnx"):
        shutil.copy(MODELS / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/tables.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"(?ms)^```python\n(.*?)^```", page))
    exec(code, names := {})
    names.clear()
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
