"""scikit-learn, XGBoost and LightGBM models, against their originals on rows that export never saw."""

import logging
import sys

import ferrule
import lightgbm
import numpy as np
import pandas as pd
import polars
import pytest
import scipy.sparse
import xgboost
from sklearn import ensemble, linear_model, preprocessing
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from .customers import EXAMPLE, NUMBERS, TEXTS, TRAINING, UNSEEN, churn, spend, tier
from .support import assert_close, from_java, opened

pytestmark = pytest.mark.usefixtures("cached_bytecode")

XGBOOST = {"n_estimators": 20, "max_depth": 4, "n_jobs": 1}
LIGHTGBM = {"n_estimators": 20, "n_jobs": 1, "verbose": -1}


def columns(**options):
    numbers = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    texts = preprocessing.OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer((numbers, NUMBERS), (texts, TEXTS), **options)


def matrix(table, dtype=np.float64):
    return table[NUMBERS].fillna(0).to_numpy(dtype)


def categorical(table):
    return table[NUMBERS + TEXTS].astype(dict.fromkeys(TEXTS, "category"))


def assert_agrees(result, model, rows):
    with opened(result) as session:
        outputs = session.run({session.inputs[0].name: rows} if isinstance(rows, np.ndarray) else rows)
    if hasattr(model, "predict_proba"):
        assert list(outputs) == ["label", "probabilities"]
        assert_close(outputs["probabilities"], model.predict_proba(rows))
    if hasattr(model, "classes_"):
        assert outputs["label"].tolist() == model.predict(rows).tolist()
    else:
        assert_close(outputs["prediction"], model.predict(rows))


def test_sparse_one_hot_columns_that_feed_xgboost_give_the_originals_answers_from_java(export):
    features = make_column_transformer(
        (preprocessing.StandardScaler(), ["age", "fare paid"]),
        ("passthrough", ["visits"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), TEXTS),
    )
    model = make_pipeline(features, xgboost.XGBClassifier(**XGBOOST)).fit(TRAINING, churn(TRAINING))
    prepared = features.transform(UNSEEN)
    # The trap is real: the same numbers as a dense matrix give other answers.
    assert np.abs(model[-1].predict_proba(prepared.toarray()) - model.predict_proba(UNSEEN)).max() > 0.3

    result = export(model, EXAMPLE, allow_python=False)
    assert (result.form, result.engine, result.rejected) == ("trees", "builtin", {})
    rows = UNSEEN.assign(city=UNSEEN["city"].replace("city 1", "a new city"))
    outputs = from_java(result.path, "rows", rows.to_csv(sep="\t", index=False).splitlines())
    assert_close(outputs["probabilities"].astype(float), model.predict_proba(rows))
    assert outputs["label"].astype(float).ravel().tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize(
    ("last", "target", "form"),
    [
        (xgboost.XGBRegressor(**XGBOOST), spend, "trees"),
        (lightgbm.LGBMClassifier(**LIGHTGBM), tier, "trees"),
        (linear_model.LogisticRegression(), tier, "onnx"),
        (linear_model.Ridge(), spend, "onnx"),
        (LinearSVC(random_state=0), churn, "onnx"),
        # Ten trees often tie.
        (ensemble.RandomForestClassifier(10, random_state=0), tier, "onnx"),
        (ensemble.GradientBoostingRegressor(n_estimators=10, random_state=0), spend, "onnx"),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else "",
)
def test_a_pipeline_needs_no_python_and_only_the_columns_that_it_uses(export, last, target, form):
    model = make_pipeline(columns(), last).fit(TRAINING, target(TRAINING))
    result = export(model, EXAMPLE)
    assert (result.form, result.engine, result.rejected) == (form, "builtin", {})
    assert opened(result).column_names == NUMBERS + TEXTS
    assert_agrees(result, model, UNSEEN)


def test_a_dense_pipeline_keeps_its_zeros_and_its_imputed_text(export):
    texts = make_pipeline(SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder())
    features = make_column_transformer(("passthrough", NUMBERS), (texts, TEXTS), sparse_threshold=0)
    model = make_pipeline(features, xgboost.XGBClassifier(**XGBOOST)).fit(TRAINING, churn(TRAINING))
    assert_agrees(export(model, EXAMPLE, allow_python=False), model, UNSEEN)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (xgboost.XGBClassifier(enable_categorical=True, **XGBOOST), churn),
        (lightgbm.LGBMClassifier(**LIGHTGBM), tier),
        (lightgbm.LGBMRegressor(**LIGHTGBM), spend),
    ],
    ids=["xgboost", "lightgbm", "lightgbm-regressor"],
)
def test_a_booster_keeps_its_feature_names_and_categories(export, model, target):
    model.fit(categorical(TRAINING), target(TRAINING))
    result = export(model, categorical(EXAMPLE))
    assert (result.form, result.engine) == ("trees", "builtin")
    assert_agrees(result, model, categorical(UNSEEN))
    session, rows = opened(result), UNSEEN[UNSEEN.columns[::-1]]
    assert session.column_names == NUMBERS + TEXTS
    np.testing.assert_equal(session.run(rows), session.run(categorical(UNSEEN)))


def test_the_classes_are_the_labels_of_the_probabilities(export):
    model = lightgbm.LGBMClassifier(**LIGHTGBM).fit(matrix(TRAINING), tier(TRAINING))
    session = opened(export(model, matrix(EXAMPLE), name="tiers"))
    assert [(spec.name, spec.type, spec.labels) for spec in (*session.inputs, *session.outputs)] == [
        ("x", "float64[batch, 3]", None),
        ("label", "string[batch]", None),
        ("probabilities", "float64[batch, 3]", ("low", "mid", "top")),
    ]
    assert session.metadata["package_name"] == "tiers"


def test_xgboost_stops_at_its_best_iteration_and_keeps_its_missing_value(export):
    def marked(table):
        return table[NUMBERS].fillna(-999).to_numpy(np.float32)

    model = xgboost.XGBRegressor(n_estimators=50, early_stopping_rounds=5, missing=-999, n_jobs=1)
    model.fit(marked(TRAINING), spend(TRAINING), eval_set=[(marked(EXAMPLE), spend(EXAMPLE))], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_agrees(export(model, marked(EXAMPLE), allow_python=False), model, marked(UNSEEN))


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_xgboost_with_several_classes(export, objective):
    target = np.unique(tier(TRAINING), return_inverse=True)[1]
    model = xgboost.XGBClassifier(objective=objective, **XGBOOST).fit(matrix(TRAINING), target)
    assert_agrees(export(model, matrix(EXAMPLE), allow_python=False), model, matrix(UNSEEN))


def test_a_sparse_example_becomes_a_dense_input_whose_zeros_are_missing(export):
    sparse = scipy.sparse.csr_matrix
    model = xgboost.XGBRegressor(**XGBOOST).fit(sparse(matrix(TRAINING)), spend(TRAINING))
    session = opened(export(model, sparse(matrix(EXAMPLE)), allow_python=False))
    assert_close(session.run({"x": matrix(UNSEEN)})["prediction"], model.predict(sparse(matrix(UNSEEN))))


def test_a_native_booster_gives_its_prediction_and_margin(export):
    rows, target = matrix(TRAINING), churn(TRAINING)
    first = xgboost.train({"objective": "binary:logistic", "nthread": 1}, xgboost.DMatrix(rows, target))
    outputs = opened(export(first, matrix(EXAMPLE))).run({"x": matrix(UNSEEN)})
    assert_close(outputs["margin"], first.predict(xgboost.DMatrix(matrix(UNSEEN)), output_margin=True))
    second = lightgbm.train({"objective": "binary", **LIGHTGBM}, lightgbm.Dataset(rows, target))
    outputs = opened(export(second, matrix(EXAMPLE))).run({"x": matrix(UNSEEN)})
    assert_close(outputs["prediction"], second.predict(matrix(UNSEEN)))


def test_a_search_exports_its_best_model_with_the_frames_feature_names(export):
    def frame(table):
        return table[NUMBERS].fillna(0)

    pipeline = make_pipeline(preprocessing.MinMaxScaler(), "passthrough", linear_model.LogisticRegression())
    model = GridSearchCV(pipeline, {"logisticregression__C": [0.1, 10]}, cv=2)
    result = export(model.fit(frame(TRAINING), churn(TRAINING) == 1), frame(EXAMPLE), allow_python=False)
    assert opened(result).column_names == NUMBERS
    assert_agrees(result, model, frame(UNSEEN))


def test_a_transformer_gives_features_and_a_clusterer_its_prediction(export):
    model = make_pipeline(preprocessing.StandardScaler(), PCA(2)).fit(matrix(TRAINING))
    session = opened(export(model, matrix(EXAMPLE), allow_python=False))
    assert_close(session.run({"x": matrix(UNSEEN)})["features"], model.transform(matrix(UNSEEN)))
    model = KMeans(3, random_state=0).fit(matrix(TRAINING))
    assert_agrees(export(model, matrix(EXAMPLE), allow_python=False), model, matrix(UNSEEN))


def test_a_pipeline_of_words_takes_text(export):
    model = make_pipeline(TfidfVectorizer(), linear_model.LogisticRegression())
    model.fit(["a fine day", "fine work", "a bad day", "bad work"], ["good", "good", "poor", "poor"])
    session, texts = (
        opened(export(model, ["such a fine day", "Bad"], allow_python=False)),
        ["bad day", "fine"],
    )
    assert_close(session.run({"text": texts})["probabilities"], model.predict_proba(texts))


@pytest.mark.parametrize(
    "kind", [polars.from_pandas, lambda table: table.to_dict("records")], ids=["polars", "dicts"]
)
def test_the_example_may_be_another_kind_of_table(export, kind):
    training = TRAINING.fillna({"plan": "none"})
    model = make_pipeline(columns(), linear_model.Ridge()).fit(training, spend(training))
    assert_agrees(export(model, kind(training[:20]), allow_python=False), model, training)


def test_a_forest_sends_nulls_where_training_did(export):
    model = ensemble.RandomForestClassifier(10, random_state=0).fit(TRAINING[NUMBERS], tier(TRAINING))
    assert any(np.isinf(tree.tree_.threshold).any() for tree in model.estimators_)
    assert_agrees(export(model, EXAMPLE[NUMBERS].dropna(), allow_python=False), model, UNSEEN[NUMBERS])


def test_a_conversion_that_is_wrong_for_nulls_is_refused_though_the_example_has_none(export):
    features = make_column_transformer((preprocessing.OrdinalEncoder(encoded_missing_value=7), ["plan"]))
    model = make_pipeline(features, linear_model.Ridge()).fit(TRAINING, spend(TRAINING))
    with pytest.raises(ferrule.UnsupportedError, match='on rows with null text, "prediction" differs'):
        export(model, EXAMPLE.dropna(), allow_python=False)


def voting_with_sparse_xgboost():
    """Only skl2onnx can convert the vote, and its XGBoost reads the sparse matrix's gaps as zeros."""
    voters = [("trees", xgboost.XGBRegressor(**XGBOOST)), ("line", linear_model.Ridge())]
    return make_pipeline(columns(), ensemble.VotingRegressor(voters)).fit(TRAINING, spend(TRAINING))


def test_a_conversion_with_other_answers_is_refused_and_nothing_is_written(export, tmp_path):
    with pytest.raises(ferrule.UnsupportedError) as refusal:
        export(voting_with_sparse_xgboost(), EXAMPLE, allow_python=False)
    assert refusal.match(r'not onnx: on the example, "prediction" differs in \d+ of 100 rows, by up to \d')
    assert refusal.match("not python: allow_python is false")
    assert not list(tmp_path.iterdir())


def test_a_conversion_with_other_answers_gives_way_to_python_and_says_so(export, caplog):
    model = voting_with_sparse_xgboost()
    with caplog.at_level(logging.WARNING, "ferrule"):
        result = export(model, EXAMPLE)
    assert (result.form, result.engine, result.difference) == ("python", "python", 0)
    assert "differs in" in result.rejected["onnx"]
    assert str(result) in caplog.text and "form python" in str(result) and "not onnx: " in str(result)
    assert_agrees(result, model, UNSEEN.assign(visits=UNSEEN["visits"].where(UNSEEN["visits"] > 0)))


def test_each_rejected_form_has_its_reason(export):
    model = lightgbm.LGBMClassifier(linear_tree=True, **LIGHTGBM).fit(categorical(TRAINING), tier(TRAINING))
    reasons = r'not trees: "booster.txt": .*linear_tree.*\n  not onnx: .*no step that encodes them'
    with pytest.raises(ferrule.UnsupportedError, match=reasons):
        export(model, categorical(EXAMPLE), allow_python=False)


def test_a_missing_converter_is_named(export, monkeypatch):
    model = linear_model.Ridge().fit(matrix(TRAINING), spend(TRAINING))
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    monkeypatch.delitem(sys.modules, "ferrule._export.skl2onnx_parts", raising=False)
    monkeypatch.delattr(ferrule._export, "skl2onnx_parts", raising=False)
    with pytest.raises(ferrule.UnsupportedError, match=r'module skl2onnx is missing.*extra "export"'):
        export(model, matrix(EXAMPLE), allow_python=False)


@pytest.mark.parametrize(
    ("example", "options", "message"),
    [
        (matrix(EXAMPLE)[:0], {}, "no rows"),
        (matrix(EXAMPLE)[:, :2], {}, "fails on the example: ValueError: X has 2 features"),
        ({"x": matrix(EXAMPLE)}, {}, "a frame or an array, not a dict"),
        (pd.DataFrame([[1, 2, 3]], columns=["a", "a", "b"]), {}, "same name"),
        (matrix(EXAMPLE), {"labels": ["a"]}, "an estimator takes no labels"),
        (matrix(EXAMPLE), {"tolerance": -1}, "cannot be negative"),
        (matrix(EXAMPLE), {"session_options": {"thread": 1}}, "threads"),
        (matrix(EXAMPLE), {"dims": {"y": ["batch"]}}, 'names "y", but the inputs are x'),
        (matrix(EXAMPLE), {"dims": {"x": ["batch", 4]}}, r"has the shape \[100, 3\]"),
    ],
)
def test_a_bad_argument_is_named(export, example, options, message):
    with pytest.raises(ferrule.ArgumentError, match=message):
        export(linear_model.Ridge().fit(matrix(TRAINING), spend(TRAINING)), example, **options)


def test_a_destination_that_cannot_be_written_is_no_reason_to_try_another_form(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    model = linear_model.Ridge().fit(matrix(TRAINING), spend(TRAINING))
    with pytest.raises(ferrule.Error) as refusal:
        ferrule.export(model, tmp_path, matrix(EXAMPLE))
    assert "no form" not in str(refusal.value)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
