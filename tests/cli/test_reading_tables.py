"""How `ferrule run` reads CSV, TSV and JSON records, in the forms that people and programs save them."""

import csv
import gzip
import io
import json
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CLEAN = "id,fare paid,seats,port\n1,1234.5,2,Köln\n2,-0.25,1000,Le Havre\n3,7,3,Cobh\n"
RESULT = "fare,count,city\n1234.5,2,Köln\n-0.25,1000,Le Havre\n7.0,3,Cobh\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
RECORDS = [
    {"id": 1, "fare paid": 1234.5, "seats": 2, "port": "Köln"},
    {"id": 2, "fare paid": -0.25, "seats": 1000, "port": "Le Havre"},
    {"port": "Cobh", "seats": 3, "fare paid": 7, "notes": {"a": ["}", '"']}},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
HEADER, ROWS = CLEAN.split("\n", 1)


def save(contents):
    Path("rows.csv").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return "rows.csv"


def rewritten(text, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "byte order mark": re.sub(r"(?m)^\w+,", "", CLEAN).encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n   \n"),
    "rows of commas": CLEAN.replace("\n2", "\n,,,\n2") + ",,,\n,,,\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas in rows only": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": rewritten(CLEAN, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "all quoted": rewritten(CLEAN, quoting=csv.QUOTE_ALL),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": rewritten(CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"')),
    "thousands points": SEMICOLONS.replace("1234", "1.234").replace("1000", "1.000"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\xa0234").replace("1000", "1\u202f000"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1000", '"1,000"'),
    "exponents and a minus sign": SEMICOLONS.replace("1234,5", "1,2345E+03").replace("-", "\u2212"),
    "whole numbers with a point": CLEAN.replace("1000", "1000.0"),
    "title": "Fares, by port,,\n,,,\n" + CLEAN,
    "comments": "# Exported: 2024-01-31\n# Rows: 3\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "grouped header": "Ticket,Price,Price,Route\n" + CLEAN,
    "upper case": HEADER.upper() + "\n" + ROWS,
    "bracketed name": "[id]" + CLEAN[2:],
    "name like a zip file": "PK" + CLEAN[2:],
    "other order": "".join(",".join(reversed(line.split(","))) + "\n" for line in CLEAN.splitlines()),
    "index from pandas": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
    "JSON lines": LINES,
    "JSON lines in UTF-16 with CRLF": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "JSON array": json.dumps(RECORDS),
    "indented JSON": "// it's exported\n" + json.dumps(RECORDS, indent=2).replace("\n]", ", /* } */\n]"),
    "JSON numbers as text": LINES.replace("1234.5", '"1234.5"'),
}


@pytest.mark.parametrize("contents", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_table_gives_the_same_results_however_it_was_saved(ferrule, echo, contents):
    assert ferrule.text("run", echo, save(contents)) == RESULT


@pytest.mark.parametrize("contents", [CLEAN, LINES])
def test_a_table_may_come_from_standard_input(ferrule, echo, contents):
    assert ferrule.text("run", echo, "-", input=contents) == RESULT


def test_one_record_is_a_table_but_named_tensors_are_not(ferrule, echo, models):
    assert ferrule.text("run", echo, json.dumps(RECORDS[0])) == "fare,count,city\n1234.5,2,Köln\n"
    assert ferrule.text("run", models / "scalar.onnx", '{"x": 1}').startswith("y: float32[]")
    assert ferrule.text("run", models / "scale_2.onnx", '{"x": [[1, 2, 3, 4]]}').startswith(
        "y: float32[1, 4]"
    )


def test_a_record_may_hold_a_vector(ferrule, models):
    records = '{"id": "a", "x": [1, 2, 3, 4]}\n{"id": "b", "x": [0, NaN, null, -1]}\n'
    found = ferrule.text("run", models / "scale_2.onnx", save(records), "--keep", "id")
    assert found == "id,y_0,y_1,y_2,y_3\na,2.0,4.0,6.0,8.0\nb,0.0,NaN,NaN,-2.0\n"


REFUSED = {
    "not a number": (
        CLEAN.replace("-0.25", "#DIV/0!"),
        'line 3, column "fare paid": it is "#DIV/0!"',
    ),
    "after blank lines": (CLEAN.replace("\n", "\r\n\r\n").replace("1000", "x"), 'line 5, column "seats"'),
    "after CR": (CLEAN.replace("\n", "\r").replace("1000", "x"), 'line 3, column "seats"'),
    "after a field of two lines": (
        CLEAN.replace("Köln", '"a\nb"').replace("1000", "x"),
        'line 4, column "seats"',
    ),
    "fraction": (CLEAN.replace("1000", "1.5"), 'line 3, column "seats": it is 1.5, which int64 cannot hold'),
    "missing integer": (CLEAN.replace("1000", "NA"), 'line 3, column "seats": it is null'),
    "missing text": (CLEAN.replace("Cobh", ""), "fill_null"),
    "units": (HEADER + "\n,EUR,-,\n" + ROWS, 'line 2, column "fare paid"'),
    "missing column": (CLEAN.replace("seats", "sets"), 'no column "seats"; did you mean "sets"'),
    "column twice": ("seats" + CLEAN[2:], 'both match "seats"'),
    "short row": (CLEAN[:-8], "line 4 has 2 values, but the table has 4 columns"),
    "long row": (CLEAN.replace("1234.5", "1234,5"), "line 2 has 5 values, but the table has 4 columns"),
    "open quote": (CLEAN.replace("Köln", '"Köln'), "line 2: a quote is not closed"),
    "stray quote": (
        CLEAN.replace("Köln", '"Köln').replace("Cobh", '"Cobh"'),
        "line 2: a quote is not closed",
    ),
    "1,234": (
        HEADER + '\n1,"1,234",2,a\n',
        "1,234 is 1234 with --decimal point, and 1.234 with --decimal comma",
    ),
    "1.234": (
        "fare paid;seats;port\n1.234;2;a\n",
        'line 2, column "fare paid": 1.234 is 1.234 with --decimal',
    ),
    "both marks": (
        SEMICOLONS.replace("-0,25", "0.25"),
        "0.25 is not a number with a decimal comma, though line 2",
    ),
    "Windows-1252": (CLEAN.encode("cp1252"), "line 2: the text is not UTF-8; name its encoding"),
    "UTF-16 without a mark": (CLEAN.encode("utf-16-le"), "--encoding utf-16le"),
    "gzip": (gzip.compress(CLEAN.encode(), mtime=0), "gzip -dc"),
    "JSON value": (LINES.replace("1000", "[]"), 'line 2, column "seats"'),
    "JSON syntax": (json.dumps(RECORDS, indent=1).replace("1000", "1 0"), "line 11: invalid JSON"),
    "JSON key twice": (
        LINES.replace('"id": 2', '"seats": 2'),
        'line 2: the record has the key "seats" twice',
    ),
    "JSON key missing": (LINES.replace('"seats": 3, ', ""), 'line 3, column "seats": it is null'),
    "cut-off record": (LINES[:-3], "line 3: the record is cut off"),
    "cut-off array": (json.dumps(RECORDS)[:-1], "cut off before the end of its array"),
    "no record": (LINES + "5\n", "line 4: a record must be an object"),
}


@pytest.mark.parametrize(("contents", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_or_ambiguous_table_is_refused_with_its_line_and_column(ferrule, echo, contents, message):
    found = ferrule.error("run", echo, save(contents))
    assert 'error: "rows.csv": ' in found
    assert message in found


def test_an_error_in_json_names_the_file_and_the_column(ferrule, echo):
    found = json.loads(ferrule.error("run", echo, save(CLEAN.replace("1000", "x")), "--json"))
    assert (found["file"], found["column"]) == ("rows.csv", "seats")
    assert 'line 3, column "seats"' in found["error"]


def test_a_workbook_is_named_as_one(ferrule, echo):
    with zipfile.ZipFile("rows.xlsx", "w") as workbook:
        workbook.writestr("[Content_Types].xml", "<Types/>")
    assert "save its sheet as CSV" in ferrule.error("run", echo, "rows.xlsx")


def test_a_row_has_a_limit(ferrule, echo):
    found = ferrule.error("run", echo, save(CLEAN + "," * (1 << 21)))
    assert "line 5: the row has more than 64 MiB or 1048576 columns" in found


@pytest.mark.parametrize(
    ("contents", "flags", "row"),
    [
        ("fare paid;seats;port\n1.234;2;a\n", "--decimal comma", "1234.0,2,a"),
        ("fare paid;seats;port\n1.234;2;a\n", "--decimal point", "1.234,2,a"),
        ("fare paid\tseats\tport\n1.234\t2\tNA\n", "", "1.234,2,NA"),
        ("fare paid,seats,port\n1,2,Köln\n".encode("cp1252"), "--encoding windows-1252", "1.0,2,Köln"),
        ("fare paid,seats,port\n1,2,東京\n".encode("shift_jis"), "--encoding shift_jis", "1.0,2,東京"),
        ("fare paid,seats,port\n1,2,a\n".encode("utf-16-le"), "--encoding utf-16le", "1.0,2,a"),
        ("fare paid:seats:port\n1:2:a\n", "--delimiter :", "1.0,2,a"),
        ("fare paid, seats, port\n1, 2, a\n", "--no-trim", "1.0,2, a"),
        ("fare paid,seats,port\nn/a,,a\n", "-O fill_null=9", "NaN,9,a"),
        ("a,b,c\n1,2,x\n", "--columns seats=a,fare_paid=B --columns port=c", "2.0,1,x"),
        ("1,2,x\n", "--header none", "1.0,2,x"),
        ("x,1,2\n", "--header none --columns port=1,seats=2,fare_paid=3", "2.0,1,x"),
        (CLEAN + "fare paid,seats,port\n5,6,z\n", "--header 5", "5.0,6,z"),
    ],
)
def test_flags_settle_what_the_file_leaves_open(ferrule, echo, contents, flags, row):
    assert ferrule.text("run", echo, save(contents), *flags.split()) == f"fare,count,city\n{row}\n"


@pytest.mark.parametrize(
    ("contents", "note"),
    [
        ("Fares\n\n" + CLEAN, "starts on line 3"),
        (CLEAN.replace("\n2", "\n,,,\n2"), "skipped 1 row without values, from line 3"),
        (CLEAN + "Total,1241.25,1005,all\n", "line 5 looks like a row of totals"),
    ],
)
def test_what_is_skipped_or_doubtful_gets_a_note(ferrule, echo, contents, note):
    assert note in ferrule.start("run", echo, save(contents)).stderr
    assert ferrule.start("run", echo, save(CLEAN)).stderr == ""


X = np.array([[1.5, 2, 3, 4], [5, 6, 7, 8.25]])
DOUBLED = "y_0,y_1,y_2,y_3\n3.0,4.0,6.0,8.0\n10.0,12.0,14.0,16.5\n"
NUMBERS = "1.5,2,3,4\n5,6,7,8.25\n"


@pytest.mark.parametrize(
    "contents",
    [
        "a,b,c,d\n" + NUMBERS,
        "Sizes,,,\n,,,\na,b,c,d\n" + NUMBERS,
        NUMBERS,
        NUMBERS.replace(",", ";").replace(".", ","),
        "# a,b,c,d\n" + NUMBERS,
        pd.DataFrame(X).to_csv(index=False),
        pd.DataFrame(X).to_csv(),
    ],
)
def test_a_model_without_feature_names_takes_the_columns_in_order(ferrule, models, contents):
    result = ferrule.start("run", models / "scale_2.onnx", save(contents))
    assert result.stdout == DOUBLED
    assert "in order" in result.stderr or "read as a row" in result.stderr


def test_a_kept_id_is_no_feature_of_a_model_that_takes_columns_in_order(ferrule, models):
    words = "run", models / "scale_2.onnx", save("id,a,b,c,d\n9,1,2,3,4\n")
    assert ferrule.text(*words, "--keep", "id") == "id,y_0,y_1,y_2,y_3\n9,2.0,4.0,6.0,8.0\n"
    assert ferrule.text(*words, "--columns", "d,c,b,a", "--keep", "a").endswith("\n1,8.0,6.0,4.0,2.0\n")
    assert "--columns" in ferrule.error(*words)


def test_a_first_line_of_names_and_numbers_is_ambiguous(ferrule, models):
    found = ferrule.error("run", models / "scale_2.onnx", save("a,2023,2024,2025\n" + NUMBERS))
    assert "--header 1 or --header none" in found


@pytest.mark.parametrize(
    ("dtype", "contents", "expected"),
    [
        ("string", 'x\nWell, yes\n\nNo; never, ever\n""\n', 'y\n"Well, yes"\n"No; never, ever"\n?\n'),
        ("float64", "x\n1,5\n2,25\n", "y\n1.5\n2.25\n"),
        ("float64", "size\n1,5\n2,25\n", "y\n1.5\n2.25\n"),
        ("bool", "x\nTRUE\nfalse\n", "y\ntrue\nfalse\n"),
    ],
)
def test_each_line_of_a_table_with_one_column_is_one_value(ferrule, models, dtype, contents, expected):
    fill = ["-O", "fill_null=?"] * (dtype == "string")
    assert ferrule.text("run", models / f"identity_{dtype}.onnx", save(contents), *fill) == expected


@pytest.mark.parametrize(("delimiter", "line_end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r\n")])
def test_any_text_that_python_writes_comes_back(ferrule, echo, delimiter, line_end):
    generator = random.Random(0)
    texts = [
        "<" + "".join(generator.choices("a,;|\t\"'\r\n é😀#=", k=generator.randrange(30)))
        for _ in range(9000)
    ]
    rows = [["fare_paid", "seats", "port"], *([0, at, text] for at, text in enumerate(texts))]
    with Path("rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(
            file, delimiter=delimiter, lineterminator=line_end, quoting=csv.QUOTE_NONNUMERIC
        ).writerows(rows)
    ferrule.text("run", echo, "rows.csv", "--no-trim", "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        assert [row["city"] for row in csv.DictReader(file)] == texts


def test_other_subcommands_and_formats_take_a_table_whole(ferrule, echo):
    save(SEMICOLONS)
    assert ferrule.json("run", echo, "rows.csv")["count"] == [[2], [1000], [3]]
    ferrule.text("run", echo, "rows.csv", "-o", "out.npz")
    assert np.load("out.npz")["fare"].tolist() == [[1234.5], [-0.25], [7]]
    ferrule.text("check", echo, "rows.csv")
    ferrule.text("pack", echo, "echo.zip", "--test", "rows.csv", "--rename", "port=harbour")
    assert "passes its 1 test case" in ferrule.text("check", "echo.zip")
    assert "the only input" in ferrule.error("run", echo, "rows.csv", "seats=[[1]]")
    assert "leave out seats=" in ferrule.error("run", echo, "seats=rows.csv")
