"""The CSV that `ferrule run` writes, and how it streams a long table."""

import contextlib
import csv
import io
import os
import pty
import subprocess
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from tests.models._build import write
from tests.models.text import LABELS
from tests.text import oracle as text_oracle

HEADER = "id,fare_paid,seats,port\n"
# More than two batches.
LONG = 10_000


def save_long(last_row=""):
    Path("rows.csv").write_text(
        HEADER + "".join(f"{at},{at}.5,{at},p{at}\n" for at in range(LONG)) + last_row
    )
    return "rows.csv"


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize(
    "classifier", [LogisticRegression(max_iter=500), RandomForestClassifier(5, random_state=0)]
)
def test_probabilities_are_columns_named_by_their_labels(ferrule, classifier, zipmap):
    iris = load_iris()
    features, species = iris.data.astype(np.float32), iris.target_names[iris.target]
    classifier.fit(features, species)
    onnx.save(to_onnx(classifier, features, options={"zipmap": zipmap}, target_opset=17), "iris.onnx")
    pd.DataFrame(features, columns=iris.feature_names).assign(species=species).to_csv("iris.csv", index=False)

    found = pd.read_csv(io.StringIO(ferrule.text("run", "iris.onnx", "iris.csv", "--keep", "species")))
    label, scores = ("output_label", "output_probability") if zipmap else ("label", "probabilities")
    assert list(found) == ["species", label, *(f"{scores}_{name}" for name in classifier.classes_)]
    assert found["species"].tolist() == species.tolist()
    assert found[label].tolist() == classifier.predict(features).tolist()
    np.testing.assert_allclose(found.iloc[:, 2:], classifier.predict_proba(features), atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_float_reads_back_as_it_was(ferrule, models, dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(16_000), dtype)
    values = np.concatenate([values[~np.isnan(values)], np.array([np.inf, -np.inf, -0.0, 0.1], dtype)])
    Path("in.csv").write_text("x\n" + "".join(f"{value!r}\n" for value in values.tolist()))
    lines = ferrule.text("run", models / f"identity_{dtype}.onnx", "in.csv").split()[1:]
    assert np.array(lines, dtype).tobytes() == values.tobytes()
    assert lines[-1] == "0.1"


@pytest.mark.parametrize(
    ("kept", "by_default", "with_all"),
    [
        ("=1+1", '''"'=1+1"''', '"=""=1+1"""'),
        ('=HYPERLINK("x")', '''"'=HYPERLINK(""x"")"''', '''"'=HYPERLINK(""x"")"'''),
        ("@home", '''"'@home"''', '''"'@home"'''),
        ("-a", '''"'-a"''', '''"'-a"'''),
        ("+a", '''"'+a"''', '''"'+a"'''),
        ("a;=b", '"a;=b"', '"a;=b"'),
        ("-1.5e3", "-1.5e3", "-1.5e3"),
        ("0.5", "0.5", "0.5"),
        ("007", '"007"', '"=""007"""'),
        ("+4930123", '"+4930123"', '"=""+4930123"""'),
        ("1234567890123456", '"1234567890123456"', '"=""1234567890123456"""'),
        ("SEPT2", "SEPT2", '"=""SEPT2"""'),
    ],
)
def test_text_stays_text_and_numbers_stay_numbers(ferrule, echo, kept, by_default, with_all):
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([HEADER.strip().split(","), [kept, -1, -2, "a"]])
    words = "run", echo, "in.csv", "--keep", "id"
    assert ferrule.text(*words) == f"id,fare,count,city\n{by_default},-1.0,-2,a\n"
    assert ferrule.text(*words, "--escape", "all") == f"\ufeffid,fare,count,city\n{with_all},-1.0,-2,a\n"
    assert list(csv.reader(io.StringIO(ferrule.text(*words, "--escape", "none"))))[1][0] == kept


def test_names_and_output_texts_are_escaped_too(ferrule, echo):
    found = ferrule.text("run", echo, "-", "--keep", "=id", input="=" + HEADER + "1,2,3,=cmd\n")
    assert found == """"'=id",fare,count,city\n1,2.0,3,"'=cmd"\n"""


def test_an_id_that_a_spreadsheet_would_change_gets_a_note(ferrule, echo):
    result = ferrule.start("run", echo, "-", "--keep", "id", "-o", "out.csv", input=HEADER + "007,2,3,a\n")
    assert "007" in result.stderr
    assert "--escape all" in result.stderr


def test_kept_numbers_take_the_decimal_mark_of_the_results(ferrule, echo):
    Path("in.csv").write_text("host;size;fare_paid;seats;port\n10.100.100.100;0,5;1.234,5;1.000;a\n")
    words = "run", echo, "in.csv", "--keep-all", "--only", "fare"
    assert ferrule.text(*words).splitlines()[1] == "10.100.100.100,0.5,1234.5,1000,a,1234.5"
    assert ferrule.text(*words, "--semicolons").splitlines()[1] == "10.100.100.100;0,5;1234,5;1000;a;1234,5"
    assert ferrule.json(*words, "-o", "out.tsv")["rows"] == 1
    assert Path("out.tsv").read_text().splitlines()[1] == "10.100.100.100\t0.5\t1234.5\t1000\ta\t1234.5"


def test_kept_json_values_keep_their_kinds(ferrule, echo):
    record = '{"a": "12", "b": 12, "c": null, "d": [true], "fare_paid": 0.1, "seats": 1, "port": "x"}'
    found = ferrule.text("run", echo, record, "--keep", "a,b,c,d", "--only", "fare")
    assert found == 'a,b,c,d,fare\n"12",12,,[true],0.1\n'


def test_an_output_does_not_take_the_name_of_a_kept_column(ferrule, echo):
    found = ferrule.text("run", echo, "-", "--keep", "CITY", input="city" + HEADER[2:] + "a,1,2,b\n")
    assert found == "city,fare,count,city_output\na,1.0,2,b\n"


def test_what_cannot_be_kept_or_written_is_refused(ferrule, echo, models):
    assert 'no column "name"; the columns are "id"' in ferrule.error(
        "run", echo, save_long(), "--keep", "name"
    )
    assert "CSV" in ferrule.error("run", echo, "rows.csv", "--keep", "id", "-o", "out.npz")
    assert "--only" in ferrule.error("run", models / "nonzero.onnx", "-", input="x\n1\n0\n1\n")


def test_a_table_without_rows_gives_a_header(ferrule, models):
    found = ferrule.text(
        "run", models / "logistic.onnx", "-", input=",".join(f"f{at}" for at in range(30)) + "\n"
    )
    assert found == "output_label,output_probability_0,output_probability_1\n"


def test_the_outputs_of_tensors_can_be_saved_as_csv(ferrule, models):
    ferrule.text("run", models / "scale_2.onnx", "[[1, 2, 3, 4]]", "-o", "out.csv")
    assert Path("out.csv").read_text() == "y_0,y_1,y_2,y_3\n2.0,4.0,6.0,8.0\n"


def test_a_long_table_keeps_its_rows_together_and_may_replace_itself(ferrule, echo):
    report = ferrule.json("run", echo, save_long(), "--keep", "id", "-o", "rows.csv")
    assert report == {"path": "rows.csv", "rows": LONG, "columns": ["id", "fare", "count", "city"]}
    assert Path("rows.csv").read_text().splitlines()[1:] == [f"{at},{at}.5,{at},p{at}" for at in range(LONG)]


def test_a_late_error_names_its_line_and_leaves_the_old_file(ferrule, echo):
    Path("out.csv").write_text("old")
    found = ferrule.error("run", echo, save_long("1,2,many,a\n"), "-o", "out.csv")
    assert f'line {LONG + 2}, column "seats"' in found
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "rows.csv"]


@pytest.mark.parametrize(
    ("start", "row"), [(HEADER, "1,2,3,a\n"), ("[", '{"fare_paid": 2, "seats": 3, "port": "a"},')]
)
def test_results_come_before_the_input_ends_and_stop_with_their_reader(ferrule, echo, start, row):
    script = '{ printf %s "$1"; yes "$2"; } | "$3" run "$4" - | head -n 2; exit "${PIPESTATUS[1]}"'
    command = ["bash", "-c", script, "bash", start, row.strip(), ferrule.program, echo]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (0, "fare,count,city\n2.0,3,a\n")


def test_rows_that_affect_each_other_are_run_together(ferrule, tmp_path):
    graph = "(double[n,1] seats) => (double[n,1] y) { top = ReduceMax<axes=[0]>(seats) y = Sub(top, seats) }"
    write(tmp_path, "gap", graph)
    result = ferrule.start("run", "gap.onnx", save_long())
    assert result.stdout.split()[1:] == [f"{LONG - 1 - at}.0" for at in range(LONG)]
    assert "the whole table is held in memory" in result.stderr


def test_a_model_for_one_row_runs_once_for_each(ferrule, tmp_path):
    write(tmp_path, "one", "(float[1,2] x) => (float[1,2] y) { y = Neg(x) }")
    assert ferrule.text("run", "one.onnx", "-", input="a,b\n1,2\n3,4\n") == "y_0,y_1\n-1.0,-2.0\n-3.0,-4.0\n"


def test_a_terminal_gets_a_progress_bar_and_no_control_characters(ferrule, echo):
    screen, terminal = pty.openpty()
    command = [ferrule.program, "run", echo, save_long("1,2,3,\x1b]0;title\x07\n")]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        # Reading fails once the command has closed its end.
        with contextlib.suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
            while piece := file.read(1 << 16):
                shown += piece
    assert b"%, " in shown
    assert rb"\u{1b}]0;title" in shown


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_booster_scores_a_file_by_its_feature_names_and_categories(ferrule, library):
    rng = np.random.default_rng(0)
    ports = pd.Categorical(rng.choice(["Cobh", "Le Havre", "NA"], 200))
    frame = pd.DataFrame({"fare paid": rng.normal(size=200).round(2), "port": ports})
    target = frame["fare paid"] + ports.codes
    frame.loc[::7, "fare paid"] = np.nan
    if library == "xgboost":
        model = xgboost.XGBRegressor(n_estimators=5, n_jobs=1, enable_categorical=True).fit(frame, target)
        model.save_model(path := "model.json")
    else:
        model = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(frame, target)
        model.booster_.save_model(path := "model.txt")
    frame.iloc[:, ::-1].to_csv("rows.csv", sep=";", decimal=",")
    found = pd.read_csv(io.StringIO(ferrule.text("run", path, "rows.csv")))
    np.testing.assert_allclose(found["prediction"], model.predict(frame), atol=1e-5)


def test_a_column_of_sentences_goes_through_a_text_model(ferrule, models):
    folder, reviews = models / "text/classifier", ["Well, a cat.", 'It said "no"; twice', "Hello"]
    pd.DataFrame({"review": reviews, "stars": 3}).to_csv("rows.csv")
    printed = ferrule.text("run", folder, "rows.csv", "--columns", "text=review", "--keep", "review")
    found = pd.read_csv(io.StringIO(printed), index_col="review")
    assert (list(found.index), list(found)) == (reviews, [f"logits_{label}" for label in LABELS])
    np.testing.assert_allclose(found, text_oracle.run(folder, reviews), atol=1e-5)
