"""Real scikit-learn pipelines, against scikit-learn's own predictions."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.conformance import Case, Files


def cases(files: Files) -> Iterator[Case]:
    for pipeline in (random_forest, tfidf, mixed_columns):
        name, (estimator, unseen, inputs, settings) = pipeline.__name__, pipeline()
        types = {"f": FloatTensorType, "O": StringTensorType}
        declared = [(key, types[value.dtype.kind]([None, value.shape[1]])) for key, value in inputs.items()]
        path = files.scratch / f"{name}.onnx"
        onnx.save(to_onnx(estimator, initial_types=declared, options=settings), path)

        labels, scores = estimator.predict(unseen), estimator.predict_proba(unseen).astype(np.float32)
        maps = [dict(zip(estimator.classes_.tolist(), row, strict=True)) for row in scores.tolist()]
        yield Case(name, path, inputs, {"output_label": labels, "output_probability": maps}, atol=1e-5)
        dense = {"output_label": labels, "output_probability": scores}
        yield Case(f"{name} with dense maps", path, inputs, dense, options={"dense_maps": True}, atol=1e-5)


Fitted = tuple[Any, Any, dict[str, np.ndarray], dict[Any, Any]]


def random_forest() -> Fitted:
    wine = datasets.load_wine()
    x, y = wine.data.astype(np.float32), wine.target_names[wine.target]
    # An odd number of trees, so that no vote between two classes is tied.
    forest = RandomForestClassifier(31, random_state=0).fit(x[::2], y[::2])
    return forest, x[1::2], {"x": x[1::2]}, {}


def tfidf() -> Fitted:
    """Tells which of scikit-learn's data sets a line of their descriptions is about."""
    lines, topics = [], []
    for topic in ("iris", "wine", "digits", "diabetes"):
        for line in getattr(datasets, f"load_{topic}")().DESCR.splitlines():
            if re.search("[a-z]{3}", line) and line.isascii():
                lines.append(line)
                topics.append(topic)
    words = "[a-z0-9]+"
    pipeline = make_pipeline(TfidfVectorizer(token_pattern=words), LogisticRegression(C=10))
    pipeline.fit(lines[::2], topics[::2])
    unseen = [*lines[1::2], "qqq zzz"]
    # The exporter's default is a locale that not every machine has.
    settings = {TfidfVectorizer: {"tokenexp": words, "locale": "C"}}
    return pipeline, unseen, {"text": np.array(unseen, object)[:, None]}, settings


def mixed_columns() -> Fitted:
    """The diabetes patients, with a tenth of the values blanked at random."""
    x, progress = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    table = x[["bmi", "bp", "s5"]].astype(np.float32)
    blank = np.random.default_rng(0).random((len(x), 5)) < 0.1
    table = table.mask(blank[:, :3])
    groups = np.array(["<40", "40–59", "≥60"])[np.digitize(x.age, [40, 60])]
    table["age"] = pd.Series(np.where(blank[:, 3], "", groups), dtype=object)
    table["sex"] = pd.Series(np.where(blank[:, 4], "", x.sex.astype(int).astype(str)), dtype=object)
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = make_pipeline(
        SimpleImputer(missing_values="", strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    columns = make_column_transformer((numbers, ["bmi", "bp", "s5"]), (categories, ["age", "sex"]))
    pipeline = make_pipeline(columns, LogisticRegression())
    pipeline.fit(table[::2], (progress[::2] > progress.median()).astype(np.int64))
    unseen = table[1::2]
    return pipeline, unseen, {name: unseen[[name]].to_numpy() for name in table}, {}
