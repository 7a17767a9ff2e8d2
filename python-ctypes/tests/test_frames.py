"""Each library's tables, in each layout that it has, give what the plain values give."""

import gc
import itertools
from decimal import Decimal

import duckdb
import ferrule
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from .support import same, script
from .test_tables import NAN, echo, failure

NUMBERS = [3, None, 0, 7, 7, 100, None, 1] * 5
TEXTS = ["a", None, "", "longer than twelve bytes", "twelve bytes", "Zürich", "a", None] * 5
LISTS = [[1, 2], None, [3, None], [5, 6], [7, 8]] * 8
NUMBER_TYPES = [
    *(
        pa.from_numpy_dtype(name)
        for name in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
    ),
    *(pa.decimal32(9, 2), pa.decimal64(18, 0), pa.decimal128(30, 20), pa.decimal256(70, 50)),
]
TEXT_TYPES = [
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
]
LIST_TYPES = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view, lambda item: pa.list_(item, 2)]


def layouts(array):
    """The array whole, sliced, in uneven chunks, and in a sliced struct. Each comes with its first row."""
    yield 0, pa.table({"a": array})
    yield 3, pa.record_batch({"a": array[3:]})
    yield 1, pa.table({"a": pa.chunked_array([array[1:2], array[2:2], array[2:29], array[29:]])})
    yield 9, pa.StructArray.from_arrays([array[4:]], ["a"])[5:]


def check(declared, array, expected, **options):
    session = echo(f"{declared} a", **options)
    for first, table in layouts(array):
        same(session.run(table)["a_"], expected[first:])


def filled(values, fill, dtype):
    return np.array([fill if value is None else value for value in values], dtype)


@pytest.mark.parametrize("kind", NUMBER_TYPES, ids=str)
def test_arrow_numbers(kind):
    array = pa.array(NUMBERS, kind if pa.types.is_decimal(kind) else None).cast(kind)
    check("float[n]", array, filled(NUMBERS, NAN, np.float32))
    check("double[n]", array, filled(NUMBERS, NAN, np.float64))
    check("int64[n]", array, filled(NUMBERS, -1, np.int64), fill_null=-1)


def test_a_decimal_is_the_nearest_float():
    rng = np.random.default_rng(0)
    for digits, scale in ((9, 3), (18, 7), (18, 18)):
        values = [
            Decimal(int(units)).scaleb(-scale) for units in rng.integers(1 - 10**digits, 10**digits, 40)
        ]
        check("double[n]", pa.array(values), np.array([float(value) for value in values]))


@pytest.mark.parametrize("kind", TEXT_TYPES, ids=str)
def test_arrow_text(kind):
    check("string[n]", pa.array(TEXTS).cast(kind), filled(TEXTS, "?", object), fill_null="?")


@pytest.mark.parametrize("encode", [pc.dictionary_encode, pc.run_end_encode], ids=["dictionary", "runs"])
def test_encoded_arrow_columns(encode):
    check("string[n]", encode(pa.array(TEXTS)), filled(TEXTS, "?", object), fill_null="?")
    check("float[n]", encode(pa.array(NUMBERS)), filled(NUMBERS, NAN, np.float32))


def test_arrow_booleans_and_nulls():
    flags = [None if number is None else number % 2 == 1 for number in NUMBERS]
    check("float[n]", pa.array(flags), filled(flags, NAN, np.float32))
    check("bool[n]", pa.array(flags), filled(flags, True, bool), fill_null=True)
    check("float[n]", pa.nulls(40), np.full(40, NAN, np.float32))


@pytest.mark.parametrize("kind", LIST_TYPES)
def test_arrow_lists(kind):
    expected = np.array([items or [None, None] for items in LISTS], np.float32)
    check("float[n,2]", pa.array(LISTS, kind(pa.float64())), expected)
    nested = pa.array([[items, items] for items in LISTS], kind(kind(pa.int16())))
    check("float[n,h,w]", nested, np.stack([expected, expected], axis=1))


def test_a_wide_table_of_many_chunks_equals_numpys_matrix():
    rng = np.random.default_rng(0)
    matrix, columns = rng.integers(-99, 99, (3000, 30)).astype(np.float32), {}
    matrix[rng.random(matrix.shape) < 0.05] = NAN
    for at, values in enumerate(matrix.T):
        array = pa.array(values, from_pandas=True).cast(["f4", "f8", "i8", "i4", "i1"][at % 5])
        array = array.dictionary_encode() if at % 4 == 0 else array
        cuts = [0, *sorted(rng.integers(0, 3000, at % 3).tolist()), 3000]
        columns[f"c{at}"] = pa.chunked_array([array[a:b] for a, b in itertools.pairwise(cuts)])
    table, session = pa.table(columns), echo("float[n,30] x")
    same(session.run(table)["x_"], matrix)
    same(session.run(table.to_pandas(types_mapper=pd.ArrowDtype))["x_"], matrix)
    same(session.run(pd.DataFrame(matrix))["x_"], matrix)


def check_frame(table):
    outputs = echo("float[n] number", "string[n] text", "float[n,2] pair", fill_null="?").run(table)
    same(outputs["number_"], filled(NUMBERS, NAN, np.float32))
    same(outputs["text_"], filled(TEXTS, "?", object))
    same(outputs["pair_"], np.array([items or [None, None] for items in LISTS], np.float32))


@pytest.mark.parametrize(
    ("number", "text"),
    [
        ("float64", "str"),
        ("object", "object"),
        ("Int32", "string[python]"),
        ("Float32", "string[pyarrow]"),
        ("category", "category"),
        ("int64[pyarrow]", pd.ArrowDtype(pa.string_view())),
        (pd.SparseDtype(float), "object"),
    ],
    ids=str,
)
def test_pandas(number, text):
    columns = {
        "number": pd.Series(NUMBERS, dtype=number),
        "text": pd.Series(TEXTS, dtype=text),
        "pair": LISTS,
    }
    frame = pd.DataFrame(columns | {"mixed": [1, "a", {}, b""] * 10, "when": pd.Timestamp(0, tz="UTC")})
    check_frame(frame)
    check_frame(pd.concat([frame[:3], frame]).set_axis(range(43, 0, -1))[3:])


@pytest.mark.parametrize("text", [pl.String, pl.Categorical, pl.Enum(sorted(set(TEXTS) - {None}))], ids=str)
def test_polars(text):
    frame = pl.DataFrame({"number": NUMBERS, "text": pl.Series(TEXTS, dtype=text), "pair": LISTS})
    frame = frame.with_columns(none=None, wide=pl.lit(1, pl.Int128), day=pl.date(2020, 1, 1))
    check_frame(frame)
    check_frame(pl.concat([frame[:3], frame[:17], frame[17:]], rechunk=False)[3:])
    check_frame(frame.cast({"number": pl.Decimal(10, 2), "pair": pl.Array(pl.Float32, 2)}))
    same(echo("float[n] none").run(frame)["none_"], np.full(40, NAN, np.float32))
    assert "Date32" in str(failure(echo("float[n] day"), frame))


def test_duckdb():
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("source", pa.table({"number": NUMBERS, "text": TEXTS, "pair": LISTS}))
        check_frame(database.sql("from source"))
        words = "enum('a', '', 'longer than twelve bytes', 'twelve bytes', 'Zürich')"
        casts = (
            f"number::decimal(9, 2) as number, text::{words} as text, pair::float[2] as pair, {{'k': 1}} as s"
        )
        check_frame(database.sql(f"select {casts} from source"))


def test_a_stream_that_fails_gives_its_reason():
    def batches():
        yield pa.record_batch({"a": [1.0]})
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"a": pa.float64()}), batches())
    with pytest.raises(ferrule.IoError, match="the disk is gone"):
        echo("float[n] a").run(reader)


def test_a_key_outside_its_dictionary_is_an_error():
    array = pa.DictionaryArray.from_arrays([0, 0, 0, 5], [1.5], safe=False)
    assert failure(echo("float[n] a"), pa.table({"a": array})).index == 3


def test_arrow_memory_is_given_back_after_a_run_and_after_a_failure():
    gc.collect()
    session, before = echo("uint8[n] a"), pa.total_allocated_bytes()
    session.run(pa.table({"a": list(range(200))}))
    session.submit(pa.table({"a": list(range(200))})).result()
    assert failure(session, pa.table({"a": list(range(300))})).index == 256
    gc.collect()
    assert pa.total_allocated_bytes() == before


def test_pandas_needs_no_pyarrow():
    code = """
        sys.modules["pyarrow"] = None
        import pandas as pd
        frame = pd.read_csv(model("passengers").replace(".onnx", ".csv"))
        for table in (frame, frame.astype({"port": "category", "siblings": "Int64"})):
            found = ferrule.Session(model("passengers")).run(table)["probabilities"][:, 1]
            assert np.allclose(found, frame.expected, atol=1e-5)
    """
    script(code)
