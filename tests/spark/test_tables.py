"""Columns are matched by name, categories become codes, and an option fills nulls."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from ferrule.spark import FerruleTransformer

from .support import assert_close

NAN = float("nan")


def test_a_pipeline_finds_columns_whose_names_its_exporter_rewrote(frame, scorer, models):
    rows = pd.read_csv(models / "passengers.csv")
    schema = "age double, `fare paid` double, siblings long, port string, expected double"
    scored = scorer("passengers").transform(frame(schema, rows.itertuples(index=False))).collect()
    assert_close(scored, "probabilities", np.stack([1 - rows.expected, rows.expected], axis=1))


def test_boosted_trees_give_their_librarys_prediction_from_raw_categories(frame, models):
    rows = [("team", 1, 25.0), ("pro", 2, 25.0), (None, 3, 25.0), ("free", 4, None), ("new", 5, 25.0)]
    source = frame("Plan string, id int, age double", rows)
    plans = pd.DataFrame(rows, columns=["plan", "id", "age"]).astype({"plan": "category"})[["age", "plan"]]
    seen = plans[:4].assign(plan=plans.plan[:4].cat.remove_unused_categories())

    def score(name, **params):
        return FerruleTransformer(model=models / name, options={"fill_null": 0}, **params).transform(source)

    expected = lightgbm.Booster(model_file=models / "churn.txt").predict(plans)
    assert_close(score("churn.txt").collect(), "prediction", expected)
    assert_close(score("churn.txt", inputCols=["plan", "age"]).collect(), "prediction", expected)
    *good, unseen = score("churn.ubj", errorCol="error").collect()
    assert_close(good, "prediction", xgboost.Booster(model_file=models / "churn.ubj").inplace_predict(seen))
    assert '"new" is not a category' in unseen.error


def test_chosen_columns_of_other_names_are_the_features_in_order(frame, scorer):
    source = frame("a float, b string, c int", [(1.5, "Southampton", 10), (NAN, "Oslo", 40)])
    rows = scorer("features", inputCols=source.columns).transform(source).collect()
    assert_close(rows, "y", [[1.5, 2, 1], [NAN, NAN, NAN]])


def test_columns_that_cannot_be_the_features_are_refused_on_the_driver(frame, scorer):
    with pytest.raises(Exception, match='no column "deck"; did you mean "dock"'):
        scorer("features").transform(frame("fare_paid float, port string, dock int", []))
    with pytest.raises(Exception, match="does not hold the model's categories"):
        scorer("features").transform(frame("fare_paid float, port int, deck int", []))


def test_a_null_is_a_bad_row_unless_an_option_fills_it(frame, scorer):
    source = frame(
        "age double, fare_paid double, siblings int, port string",
        [
            (None, 8.0, 0, "Queenstown"),
            (NAN, 8.0, None, "Queenstown"),
            (NAN, 8.0, 0, None),
            (NAN, 8.0, 0, ""),
        ],
    )

    def score(options):
        return scorer("passengers", options=options, errorCol="error").transform(source).collect()

    assert [row.error for row in score({})] == [
        *(f'column "{name}" is null' for name in ("age", "siblings", "port")),
        None,
    ]
    assert [row.error is None for row in score({"fill_null.siblings": 0})] == [False, True, False, True]
    filled = [row.probabilities for row in score({"fill_null": "", "fill_null.siblings": 0})]
    assert filled[0] == filled[1] != filled[2] == filled[3]


def test_null_arrays_and_elements_are_filled(frame, scorer):
    source = frame("x array<double>", [([1.0, None, 3.0, NAN],), (None,)])
    rows = scorer("scale_2", options={"fill_null.x": 5}).transform(source).collect()
    assert [row.y for row in rows] == [[2, 10, 6, 10], [10] * 4]
