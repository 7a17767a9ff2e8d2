"""Small models as skl2onnx and onnxmltools export them. Each comes with rows that it takes."""

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from tests.models._build import OPSET

X = np.random.default_rng(0).standard_normal((60, 4)).astype(np.float32)
THREE_CLASSES = X[:, :3].argmax(axis=1)
TWO_CLASSES = (X[:, 0] > 0).astype(np.int64)


def numeric(estimator, targets=THREE_CLASSES):
    return skl2onnx.to_onnx(estimator.fit(X, targets), X[:1], target_opset=OPSET), {"X": X}


def columns():
    table = pd.DataFrame(
        {"age": np.where(X[:, 1] > 1, np.nan, X[:, 0]), "town": np.take(list("abc"), THREE_CLASSES)}
    )
    table = table.astype({"age": np.float32, "town": object})
    numbers = make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    prepare = compose.make_column_transformer((numbers, ["age"]), (preprocessing.OneHotEncoder(), ["town"]))
    pipeline = make_pipeline(prepare, ensemble.RandomForestClassifier(3, random_state=0)).fit(
        table, TWO_CLASSES
    )
    inputs = {name: table[[name]].to_numpy() for name in table}
    return skl2onnx.to_onnx(pipeline, table[:1], target_opset=OPSET), inputs


def text(**settings):
    words = ["red fox", "one slow brown dog", "the fox jumps", "dog"]
    texts = np.array([" ".join(words[: 1 + at % 4]) for at in range(len(X))], object)
    pipeline = make_pipeline(TfidfVectorizer(**settings), linear_model.LogisticRegression()).fit(
        texts, TWO_CLASSES
    )
    options = {TfidfVectorizer: {"locale": "C"}}
    inputs = [("X", skl2onnx.common.data_types.StringTensorType([None, 1]))]
    return skl2onnx.to_onnx(pipeline, initial_types=inputs, target_opset=OPSET, options=options), {
        "X": texts[:, None]
    }


def lightgbm_classifier(targets=THREE_CLASSES, **settings):
    """The export, which declares its label as int64[1], and the classifier."""
    classifier = lightgbm.LGBMClassifier(n_estimators=5, min_child_samples=3, n_jobs=1, verbose=-1).fit(
        X, targets
    )
    inputs = [("X", FloatTensorType([None, X.shape[1]]))]
    return onnxmltools.convert_lightgbm(classifier, initial_types=inputs, **settings), classifier


PIPELINES = {
    "columns": columns,
    "tf_idf": text,
    "tf_idf_pairs": lambda: text(ngram_range=(1, 2), sublinear_tf=True),
    "logistic": lambda: numeric(make_pipeline(decomposition.PCA(3), linear_model.LogisticRegression())),
    "ridge": lambda: numeric(make_pipeline(preprocessing.PolynomialFeatures(), linear_model.Ridge())),
    "sgd": lambda: numeric(linear_model.SGDClassifier(loss="log_loss", random_state=0)),
    "bins": lambda: numeric(preprocessing.KBinsDiscretizer(3, encode="onehot-dense", strategy="uniform")),
    "normalizer": lambda: numeric(make_pipeline(preprocessing.MinMaxScaler(), preprocessing.Normalizer())),
    "svc": lambda: numeric(svm.SVC()),
    "svc_binary": lambda: numeric(svm.SVC(), TWO_CLASSES),
    "svr": lambda: numeric(svm.SVR()),
    "linear_svc": lambda: numeric(svm.LinearSVC(), TWO_CLASSES),
    "calibrated": lambda: numeric(calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2)),
    "one_vs_rest": lambda: numeric(multiclass.OneVsRestClassifier(linear_model.LogisticRegression())),
    "boosting": lambda: numeric(ensemble.GradientBoostingClassifier(n_estimators=3), TWO_CLASSES),
    "forest": lambda: numeric(ensemble.RandomForestRegressor(3, random_state=0)),
    "bagging": lambda: numeric(ensemble.BaggingClassifier(n_estimators=2, random_state=0)),
    "ada_boost": lambda: numeric(ensemble.AdaBoostClassifier(n_estimators=2, random_state=0)),
    "bayes": lambda: numeric(naive_bayes.GaussianNB()),
    "k_means": lambda: numeric(cluster.KMeans(3, random_state=0)),
    "neighbours": lambda: numeric(neighbors.KNeighborsClassifier(3)),
    "perceptron": lambda: numeric(neural_network.MLPClassifier([4], tol=1, random_state=0)),
    "lightgbm": lambda: (lightgbm_classifier()[0], {"X": X}),
}
