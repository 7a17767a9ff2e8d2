"""LightGBM's files give LightGBM's results."""

import re

import lightgbm
import numpy as np
import pandas as pd
import pytest

from .common import (
    TINY,
    assert_gives,
    assert_matches_lightgbm,
    labels,
    metadata,
    rows_like_training_data,
    table,
    train_lightgbm,
    without_sizes,
)

OBJECTIVES = {
    "regression": "real",
    "regression_l1": "real",
    "huber": "real",
    "fair": "real",
    "quantile": "real",
    "mape": "real",
    "poisson": "positive",
    "gamma": "positive",
    "tweedie": "positive",
    "cross_entropy": "share",
    "cross_entropy_lambda": "share",
    "binary": "binary",
    "multiclass": "classes",
    "multiclassova": "classes",
    "lambdarank": "classes",
    "rank_xendcg": "classes",
}
CLASSES = {"kind": "classes", "objective": "multiclass", "num_class": 4}
FOREST = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}
KINDS = {
    "categories": {"categorical": True, "rounds": 20},
    "large sets of categories": {"categorical": True, "max_cat_threshold": 100, "cat_l2": 0, "rounds": 20},
    "one category a split": {"categorical": True, "max_cat_to_onehot": 100, "rounds": 20},
    "categories with none missing": {"categorical": True, "missing": 0, "rounds": 20},
    "none missing": {"missing": 0, "rounds": 20},
    "missing values turned off": {"use_missing": False, "rounds": 20},
    "zero as missing": {"zero_as_missing": True, "rounds": 20},
    "zero as missing, with categories": {"zero_as_missing": True, "categorical": True, "rounds": 20},
    "dart": {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
    "a random forest": FOREST,
    "a random forest of two classes": {**FOREST, "kind": "binary", "objective": "binary"},
    "a random forest of four classes": {**FOREST, **CLASSES},
    "square roots": {"reg_sqrt": True},
    "square roots of quantiles": {"reg_sqrt": True, "objective": "quantile"},
    "a scaled sigmoid": {"kind": "binary", "objective": "binary", "sigmoid": 0.7},
    "scaled sigmoids": {**CLASSES, "objective": "multiclassova", "sigmoid": 2.5},
    "a class that never occurs": {**CLASSES, "num_class": 6},
    "a single leaf": {"min_gain_to_split": 1e9},
    "deep trees": {"num_leaves": 300, "min_data_in_leaf": 1},
    "a custom objective": {"objective": lambda score, data: (score - data.get_label(), np.ones_like(score))},
}


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective(objective):
    classes = 4 if objective.startswith("multi") else 1
    text = train_lightgbm(OBJECTIVES[objective], objective=objective, num_class=classes).model_to_string()
    assert ("label" in assert_matches_lightgbm(text)) == objective.startswith(("binary", "multi"))
    assert metadata(text.encode()) == {"objective": objective}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model(kind):
    assert_matches_lightgbm(train_lightgbm(**KINDS[kind]).model_to_string())


@pytest.mark.parametrize("objective", ["binary", "multiclass", "multiclassova"])
def test_labels_are_those_of_the_classifier(objective):
    x, score = table()
    y = labels(OBJECTIVES[objective], score).astype(np.int64)
    classifier = lightgbm.LGBMClassifier(objective=objective, n_estimators=5, n_jobs=1, verbose=-1).fit(x, y)
    expected = {"label": classifier.classes_[classifier.predict_proba(x).argmax(1)]}
    np.testing.assert_array_equal(expected["label"], classifier.predict(x))
    assert_gives(classifier.booster_.model_to_string().encode(), x, expected)


def stumps(splits):
    """A model of one feature, with an output for each split that says which way a value goes."""
    header = (
        f"tree\nversion=v4\nnum_class={len(splits)}\nnum_tree_per_iteration={len(splits)}\nlabel_index=0\n"
    )
    trees = "".join(
        f"Tree={at}\nnum_leaves=2\nsplit_feature=0\n{split}\n"
        "left_child=-1\nright_child=-2\nleaf_value=0 1\n\n\n"
        for at, split in enumerate(splits)
    )
    return f"{header}max_feature_idx=0\nfeature_names=a\nfeature_infos=[0:1]\n\n{trees}end of trees\n"


def test_every_rule_for_missing_values_at_every_threshold_near_zero():
    near = [TINY, np.nextafter(TINY, 0), np.nextafter(TINY, 1), 1e-36, 0.0, 1.0, 1e300, np.inf]
    splits = [
        f"num_cat=0\nthreshold={sign * threshold:.17g}\ndecision_type={decision}"
        for threshold in near
        for sign in (1, -1)
        for decision in range(0, 12, 2)
    ]
    assert_matches_lightgbm(stumps(splits), ordinary=np.zeros((1, 1)))


def test_sets_of_every_size():
    random = np.random.default_rng(0)
    sets = [[0], [1], [2], [3], [2**30], [2**31], [2**31 - 2], [2**32 - 1], [0, 1], [0, 2**31, 1], [0, 0]]
    sets += [random.integers(2**32, size=size).tolist() for size in (1, 2, 3, 40)]
    splits = [
        f"num_cat=1\nthreshold=0\ndecision_type={decision}\ncat_boundaries=0 {len(words)}\n"
        f"cat_threshold={' '.join(map(str, words))}"
        for words in sets
        for decision in (1, 3, 5, 9, 11)
    ]
    assert_matches_lightgbm(stumps(splits), ordinary=np.arange(100.0)[:, None])


EDITS = {
    "Windows line endings and a byte order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "carriage returns alone": lambda text: text.replace("\n", "\r"),
    "spaces at the ends of lines": lambda text: "\n" + text.replace("\n", " \n"),
    "no blank lines": lambda text: re.sub(r"\n+", "\n", text),
    "stale sizes": lambda text: re.sub(r"tree_sizes=\d+", "tree_sizes=1", text),
    "no sizes": without_sizes,
    "no parameters": lambda text: text[: text.index("feature_importances:")],
    "no footer": lambda text: text[: text.index("end of trees")],
    "version 2": lambda text: re.sub(r"(?m)^(is_linear|\w+_weight)=.*\n", "", text.replace("=v4", "=v2")),
}


@pytest.mark.parametrize("edit", EDITS)
def test_text_that_was_edited_without_changing_the_model(edit):
    text = train_lightgbm(categorical=True).model_to_string()
    assert_matches_lightgbm(text, EDITS[edit](text).encode())


def train_on_frame(columns, **settings):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: values[random.integers(len(values), size=300)] for name, values in columns.items()}
    )
    data = lightgbm.Dataset(frame, random.standard_normal(300), **settings)
    return lightgbm.train({"verbose": -1, "num_threads": 1}, data, 2).model_to_string().encode()


CITIES, SIZES, YEARS = ["Ulm", "Köln", 'a "b"', "x=y"], ["s", "m", "l"], [2020, 1999]
NUMBERS = np.linspace(-1, 1, 50)


def test_names_and_categories_are_kept():
    columns = {
        "a number": NUMBERS,
        "größe=": pd.Categorical(CITIES, CITIES),
        "count": np.arange(4),
        "constant": pd.Categorical(["only"]),
        "year": pd.Categorical([*YEARS, None], YEARS),
    }
    assert metadata(train_on_frame(columns)) == {
        "objective": "regression",
        "feature_names": ["a_number", "größe=", "count", "constant", "year"],
        "categories": [None, CITIES, None, ["only"], YEARS],
    }


def test_the_categories_of_an_ordered_column_are_placed_by_its_range():
    ordered, city = pd.Categorical(SIZES, SIZES, ordered=True), pd.Categorical(CITIES, CITIES)
    text = train_on_frame({"flag": np.arange(2), "size": ordered, "number": NUMBERS, "city": city})
    assert metadata(text)["categories"] == [None, SIZES, None, CITIES]


def test_a_categorical_feature_of_integers_has_no_list():
    columns = {"shop": np.arange(10), "city": pd.Categorical(CITIES, CITIES)}
    assert metadata(train_on_frame(columns, categorical_feature=list(columns)))["categories"] == [
        None,
        CITIES,
    ]


def test_a_list_that_fits_two_features_is_given_to_neither():
    ordered, city = pd.Categorical(SIZES, SIZES, ordered=True), pd.Categorical(CITIES, CITIES)
    text = train_on_frame({"children": np.arange(3), "size": ordered, "city": city})
    assert metadata(text)["categories"] == [None, None, CITIES]


@pytest.mark.parametrize("name", ["NYC_taxi", "airline", "mixed_categorical", "mtpl2", "multiclass"])
def test_real_models(name, test_data):
    path = test_data / "lightgbm" / f"{name}.txt"
    text = path.read_text(encoding="utf-8")
    assert_matches_lightgbm(text, path, rows_like_training_data(text, 1500))


def test_the_categories_of_a_real_model(test_data):
    found = metadata(test_data / "lightgbm" / "mtpl2.txt")
    named = {
        name: values
        for name, values in zip(found["feature_names"], found["categories"], strict=True)
        if values
    }
    assert named.keys() == {"Region", "VehGas"}
    assert named["VehGas"] == ["Diesel", "Regular"]
