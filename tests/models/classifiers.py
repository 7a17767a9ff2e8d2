"""Classifiers as scikit-learn exports them, ending in ZipMap. Each is NAME.onnx.

zipmap        x float32[?,4] -> output_label string[?], output_probability sequence<map<string,float32>>;
              the iris species setosa, versicolor and virginica
zipmap_other  the same specs with the labels a, b and c
logistic      x float32[?,30] -> output_label int64[?], output_probability sequence<map<int64,float32>>;
              classes 0 and 1 of the standardised breast cancer data
logistic_dense  the same without ZipMap: -> label int64[?], probabilities float32[?,2]
"""

from pathlib import Path

import numpy as np
import onnx
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from ._build import OPSET


def generate(folder: Path) -> None:
    iris, cancer = load_iris(), load_breast_cancer()
    for name, features, labels in (
        ("zipmap", iris.data, iris.target_names[iris.target]),
        ("zipmap_other", iris.data, np.array(["a", "b", "c"])[iris.target]),
        ("logistic", scale(cancer.data), cancer.target),
    ):
        classifier = LogisticRegression(max_iter=500).fit(features, labels)
        inputs = [("x", FloatTensorType([None, features.shape[1]]))]
        onnx.save(convert_sklearn(classifier, name, inputs, target_opset=OPSET), folder / f"{name}.onnx")
    dense = convert_sklearn(classifier, name, inputs, target_opset=OPSET, options={"zipmap": False})
    onnx.save(dense, folder / "logistic_dense.onnx")
