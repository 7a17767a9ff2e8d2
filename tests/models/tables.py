"""Models that take tables. Each is NAME.onnx.

passengers  age float32[?,1], fare_paid float32[?,1], siblings int64[?,1], port string[?,1]
            -> label int64[?], probabilities float32[?,2]; a scikit-learn pipeline. passengers.csv has rows
            for it, with the probability of class 1 that scikit-learn gives as `expected`
features    x float32[?,3] -> y, the same; its features are `fare paid`, `port` with the categories
            Cherbourg, Queenstown and Southampton, and `deck` with the categories 30, 10 and 20
"""

import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ._build import OPSET, parse

PORTS = ["Cherbourg", "Queenstown", "Southampton"]


def generate(folder: Path) -> None:
    rng, count = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.integers(1, 80, count)).astype(np.float32),
            "fare paid": (rng.integers(20, 400, count) / 4).astype(np.float32),
            "siblings": rng.integers(0, 4, count),
            "port": pd.Series(rng.choice(PORTS, count), dtype=object),
        }
    )
    survived = frame["fare paid"] / 50 - frame.siblings + (frame.port == PORTS[0]) > rng.normal(size=count)
    columns = make_column_transformer(
        (SimpleImputer(), ["age", "fare paid"]), (OneHotEncoder(handle_unknown="ignore"), ["siblings"])
    )
    columns.transformers.append(("ports", OneHotEncoder(handle_unknown="ignore"), ["port"]))
    pipeline = make_pipeline(columns, LogisticRegression(max_iter=500)).fit(frame, survived.astype(np.int64))
    exported = to_onnx(pipeline, frame[:1], options={"zipmap": False}, target_opset=OPSET)
    onnx.save(exported, folder / "passengers.onnx")
    frame.assign(expected=pipeline.predict_proba(frame)[:, 1]).to_csv(folder / "passengers.csv", index=False)

    features = parse("(float[batch,3] x) => (float[batch,3] y) { y = Identity(x) }")
    lists = {"feature_names": ["fare paid", "port", "deck"], "categories": [None, PORTS, [30, 10, 20]]}
    onnx.helper.set_model_props(features, {key: json.dumps(value) for key, value in lists.items()})
    onnx.save(features, folder / "features.onnx")
