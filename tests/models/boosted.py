"""Small XGBoost and LightGBM classifiers, in the libraries' own files.

Their features are age (a number) and plan (the categories free, pro and team). The label is 1 for the plan
pro, and for an age that is above 40 or missing.

churn.json, churn.ubj  XGBoost: x float32[batch,2] -> prediction, margin, label
churn.txt              LightGBM: x float64[batch,2] -> the same
"""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost


def generate(folder: Path) -> None:
    random = np.random.default_rng(0)
    age = np.where(random.random(600) < 0.1, np.nan, random.integers(18, 70, 600))
    frame = pd.DataFrame({"age": age, "plan": pd.Categorical(random.choice(["free", "pro", "team"], 600))})
    label = (frame.plan == "pro") | ~(frame.age <= 40)
    data = xgboost.DMatrix(frame, label, enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic", "eta": 1, "nthread": 1}, data, 2)
    booster.save_model(folder / "churn.json")
    booster.save_model(folder / "churn.ubj")
    settings = {"objective": "binary", "learning_rate": 1, "num_leaves": 4, "num_threads": 1, "verbose": -1}
    lightgbm.train(settings, lightgbm.Dataset(frame, label), 2).save_model(folder / "churn.txt")
