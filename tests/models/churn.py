"""A scikit-learn pipeline with a string column: imputer, scaler, one-hot encoder and logistic regression.

churn  age, income, tenure float32[?,1], city string[?,1] -> label string[?], probabilities float32[?,2];
       the labels are leaves and stays, a number may be NaN, and there is no ZipMap
"""

from pathlib import Path

import numpy as np

NUMBERS = ["age", "income", "tenure"]
CITIES = ["Accra", "Berlin", "Kraków", "Lima", "Melbourne", "Osaka", "San Francisco", "Tunis"]


def customers(rows: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Inputs for the model, with 5% of the numbers missing."""
    rng = np.random.default_rng(seed)
    numbers = rng.standard_normal((len(NUMBERS), rows, 1), np.float32)
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    return dict(zip(NUMBERS, numbers, strict=True)) | {"city": rng.choice(CITIES, (rows, 1)).astype(object)}


def generate(folder: Path) -> None:
    import onnx
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    from ._build import OPSET

    columns = customers(500)
    risk = np.nan_to_num(columns["age"] - columns["tenure"]) + (columns["city"] < "M") - 0.5
    features = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), [0, 1, 2]),
        (OneHotEncoder(handle_unknown="ignore"), [3]),
    )
    pipeline = make_pipeline(features, LogisticRegression())
    pipeline.fit(np.hstack(list(columns.values())), np.where(risk.ravel() > 0, "leaves", "stays"))
    inputs = [(name, FloatTensorType([None, 1])) for name in NUMBERS] + [
        ("city", StringTensorType([None, 1]))
    ]
    model = convert_sklearn(pipeline, "churn", inputs, target_opset=OPSET, options={"zipmap": False})
    onnx.save(model, folder / "churn.onnx")
