"""A model of either library does all that an ONNX model does."""

import re
import shutil

import ferrule
import numpy as np
import onnx
import onnxruntime
import pytest

from tests.toolchain import ROOT

from . import common


@pytest.fixture(scope="module", params=["model.ubj", "model.txt"])
def model(request, tmp_path_factory):
    """The path of a classifier with categories, awkward rows, and the library's results for them."""
    path = tmp_path_factory.mktemp("boosted") / request.param
    if path.suffix == ".ubj":
        booster = common.train_xgboost("classes", categorical=True, objective="multi:softmax", num_class=4)
        booster.feature_names = list("abcdef")
        results = common.xgboost_results(booster, x := common.xgboost_rows(booster))
    else:
        booster = common.train_lightgbm("binary", categorical=True, objective="binary", zero_as_missing=True)
        results = common.lightgbm_results(booster, x := common.lightgbm_rows(booster.model_to_string()))
    booster.save_model(path)
    return path, x, results


def test_rows_are_independent_and_can_be_batched(model):
    path, x, results = model
    with ferrule.Session(path, max_batch=8) as session:
        assert session.row_independence().answer == "yes"
        futures = [session.submit({"x": row[None]}) for row in x[:50]]
        margins = np.concatenate([future.result()["margin"] for future in futures])
    np.testing.assert_allclose(margins, results["margin"][:50], atol=3e-6)


@pytest.mark.parametrize("rows", [0, 1])
def test_no_rows_and_one_row(model, rows):
    path, x, results = model
    common.assert_gives(path, x[:rows], {name: value[:rows] for name, value in results.items()})


def test_a_package_keeps_the_results_and_the_metadata(model, tmp_path):
    path, x, results = model
    ferrule.pack(path, tmp_path / "package")
    common.assert_gives(tmp_path / "package", x, results)
    assert common.metadata(tmp_path / "package") == common.metadata(path)


def test_the_saved_graph_is_valid_onnx(model, tmp_path):
    path, x, results = model
    ferrule.Session(path, save_onnx=tmp_path / "model.onnx").close()
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    (margin,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["margin"], {"x": x})
    np.testing.assert_allclose(margin, results["margin"], atol=3e-6)


def test_a_file_larger_than_other_text_may_be(tmp_path):
    booster = common.train_xgboost()
    (tmp_path / "model.json").write_bytes(booster.save_raw("json") + b" " * (65 << 20))
    common.assert_matches_xgboost(booster, tmp_path / "model.json")


def test_the_examples_of_the_manual(models, tmp_path, monkeypatch):
    for path in models.glob("churn.*"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs/boosted-trees.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"(?ms)^```python\n(.*?)^```", page):
        exec(block, names)
    assert names["outputs"]["label"].tolist() == [0, 1, 1]
    assert names["features"] == {"age": None, "plan": ["free", "pro", "team"]}
    names.clear()
