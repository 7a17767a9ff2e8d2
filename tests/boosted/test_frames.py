"""A frame with categorical columns gives what the library's own `predict` gives."""

import ferrule
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost

CITIES = ["Oslo", "Lima", "Pune", "Accra", "Quito"]


def customers(seed, cities=CITIES, floors=(30, 10, 20)):
    """The categories are in the order given, and each column has missing values."""
    random, rows = np.random.default_rng(seed), 400
    frame = pd.DataFrame(
        {
            "city": pd.Categorical.from_codes(random.integers(-1, len(cities), rows), cities),
            "amount paid": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
            "floor": pd.Categorical.from_codes(random.integers(-1, len(floors), rows), floors),
            "is_new": random.random(rows) < 0.5,
        }
    )
    effects = np.sin(3 * frame.city.cat.codes) + np.cos(2 * frame.floor.cat.codes) + frame.is_new
    return frame, effects + frame["amount paid"].fillna(2)


def check(session, frame, expected):
    """In another order of columns, and in each form that the same data can take."""
    frame = frame[frame.columns[::-1]].assign(id=range(len(frame)))
    plain = frame.astype({"city": object, "floor": float})
    for table in (frame, pa.table(frame), plain, pl.from_pandas(plain), plain.to_dict("records")):
        np.testing.assert_allclose(session.run(table)["prediction"], expected, rtol=1e-5, atol=1e-5)


def test_lightgbm_with_another_order_and_unseen_categories(tmp_path):
    settings = {"min_data_per_group": 5, "min_data_in_leaf": 5, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(*customers(0)), 10)
    booster.save_model(tmp_path / "model.txt")
    frame, _ = customers(1, ["Hanoi", *CITIES[:0:-1]], [10, 15, 30])
    check(ferrule.Session(tmp_path / "model.txt"), frame, booster.predict(frame))


def test_xgboost_with_another_order_and_unseen_categories(tmp_path):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(*customers(0), enable_categorical=True), 10)
    booster.save_model(path := tmp_path / "model.ubj")
    frame, _ = customers(1, CITIES[:0:-1], [10, 30])
    check(ferrule.Session(path), frame, booster.inplace_predict(frame))

    # XGBoost 3.2 notices only a new category that sorts last. It takes any other for its neighbour.
    unseen, _ = customers(1, ["Zagreb", *CITIES])
    with pytest.raises(xgboost.core.XGBoostError, match="not in the training set"):
        booster.inplace_predict(unseen)
    with pytest.raises(ferrule.SpecError, match='column "city": "Zagreb" is not a category'):
        ferrule.Session(path).run(unseen)
    as_missing = unseen.assign(city=unseen.city.cat.remove_categories("Zagreb"))
    check(ferrule.Session(path, unseen_category="missing"), unseen, booster.inplace_predict(as_missing))


def test_a_categorical_column_is_refused_if_the_model_lists_no_categories(tmp_path):
    codes = np.arange(300)[:, None] % 3
    data = xgboost.DMatrix(codes, codes[:, 0] ** 2, feature_types=["c"], enable_categorical=True)
    xgboost.train({"nthread": 1, "eta": 1, "lambda": 0}, data, 2).save_model(tmp_path / "model.json")
    session = ferrule.Session(tmp_path / "model.json")
    with pytest.raises(ferrule.SpecError, match="lists no categories"):
        session.run(pd.DataFrame({"floor": pd.Categorical([10, 20, 30])}))
    found = session.run(pd.DataFrame({"floor": pd.Categorical([2, 0, 1])}))["prediction"]
    np.testing.assert_allclose(found, [4, 0, 1], atol=1e-5)
