"""XGBoost's files give XGBoost's results."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost

from .common import (
    assert_gives,
    assert_matches_xgboost,
    labels,
    metadata,
    table,
    train_xgboost,
    xgboost_document,
    xgboost_results,
    xgboost_rows,
    xgboost_trees,
)

OBJECTIVES = {
    "reg:squarederror": "real",
    "reg:squaredlogerror": "positive",
    "reg:pseudohubererror": "real",
    "reg:absoluteerror": "real",
    "reg:quantileerror": "real",
    "reg:logistic": "share",
    "reg:gamma": "positive",
    "reg:tweedie": "positive",
    "count:poisson": "positive",
    "survival:cox": "positive",
    "survival:aft": "positive",
    "binary:logistic": "binary",
    "binary:logitraw": "binary",
    "binary:hinge": "binary",
    "multi:softprob": "classes",
    "multi:softmax": "classes",
    "rank:pairwise": "classes",
    "rank:ndcg": "classes",
    "rank:map": "binary",
}
VECTORS = {"multi_strategy": "multi_output_tree"}
CLASSES = {"kind": "classes", "objective": "multi:softprob", "num_class": 4}
DART = {"booster": "dart", "rate_drop": 0.5, "one_drop": True}
KINDS = {
    "categories": {"categorical": True, "rounds": 20},
    "one category a split": {"categorical": True, "max_cat_to_onehot": 100, "rounds": 20},
    "dart": DART,
    "dart with classes and categories": {**DART, **CLASSES, "categorical": True},
    "a random forest": {"num_parallel_tree": 7, "subsample": 0.6, "rounds": 1},
    "boosted forests of classes": {"num_parallel_tree": 3, "subsample": 0.6, **CLASSES},
    "several targets": {"kind": "reals"},
    "several labels": {"kind": "binaries", "objective": "binary:logistic"},
    "several quantiles": {"objective": "reg:quantileerror", "quantile_alpha": [0.4, 0.5, 0.6]},
    "vector leaves": {"kind": "reals", **VECTORS},
    "vector leaves for classes": {**CLASSES, **VECTORS},
    "single leaves": {"gamma": 1e9, "base_score": 3, **CLASSES},
    "single vector leaves": {"kind": "reals", "min_child_weight": 1e9, "base_score": 3, **VECTORS},
    "deep trees": {"max_depth": 0, "grow_policy": "lossguide", "max_leaves": 300},
    "a certain base score": {"kind": "binary", "objective": "binary:logistic", "base_score": 1e-9},
    "no trees": {"rounds": 0, "base_score": 0.25},
}


def encoded(document):
    return json.dumps(document).encode()


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective(objective):
    extra = {"multi": {"num_class": 4}, "reg:q": {"quantile_alpha": 0.3}}.get(objective[:5], {})
    booster = train_xgboost(OBJECTIVES[objective], objective=objective, **extra)
    outputs = assert_matches_xgboost(booster)
    assert ("label" in outputs) == objective.startswith(("binary:", "multi:"))
    assert metadata(bytes(booster.save_raw("ubj"))) == {"objective": objective}


@pytest.mark.parametrize("encoding", ["json", "ubj"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model(kind, encoding):
    booster = train_xgboost(**KINDS[kind])
    assert_matches_xgboost(booster, bytes(booster.save_raw(encoding)))


@pytest.mark.parametrize(
    ("objective", "kind"),
    [
        *((objective, kind) for objective, kind in OBJECTIVES.items() if objective[:5] in ("binar", "multi")),
        ("binary:logistic", "binaries"),
    ],
)
def test_labels_are_those_of_the_classifier(objective, kind, tmp_path):
    x, score = table()
    classifier = xgboost.XGBClassifier(objective=objective, n_estimators=5, n_jobs=1).fit(
        x, labels(kind, score)
    )
    classifier.save_model(tmp_path / "model.json")
    x = x.astype(np.float32)
    assert_gives(tmp_path / "model.json", x, {"label": classifier.predict(x).astype(np.int64)})


def test_a_small_probability_keeps_its_digits():
    booster = train_xgboost(
        "binary", 30, objective="binary:logistic", eta=1, reg_lambda=0, min_child_weight=0
    )
    expected = xgboost_results(booster, xgboost_rows(booster))["prediction"]
    assert expected.min() < 1e-8
    np.testing.assert_allclose(assert_matches_xgboost(booster)["prediction"], expected, rtol=1e-4, atol=1e-37)


def test_pruned_nodes_are_ignored():
    booster = train_xgboost(tree_method="exact", gamma=8, max_depth=6)
    assert any(int(tree["tree_param"]["num_deleted"]) for tree in xgboost_trees(xgboost_document(booster)))
    assert_matches_xgboost(booster)


@pytest.mark.parametrize("default_left", [[0, 0], [0, 1], [1, 0], [1, 1]])
def test_nested_sets_with_equal_leaves_keep_their_rules_for_missing_values(default_left):
    document = xgboost_document(train_xgboost(rounds=1, categorical=True))
    (tree,) = xgboost_trees(document)
    tree["tree_param"]["num_nodes"] = "5"
    tree.update(dict.fromkeys(["base_weights", "loss_changes", "sum_hessian"], [0.0] * 5))
    tree.update(
        left_children=[1, 3, -1, -1, -1], right_children=[2, 4, -1, -1, -1], parents=[2**31 - 1, 0, 0, 1, 1]
    )
    tree.update(
        split_indices=[1, 1, 0, 0, 0], split_type=[1, 1, 0, 0, 0], default_left=[*default_left, 0, 0, 0]
    )
    tree.update(
        categories=[1, 2], categories_nodes=[0, 1], categories_segments=[0, 1], categories_sizes=[1, 1]
    )
    tree.update(split_conditions=[0.0, 0.0, 1.0, 0.0, 1.0])
    assert_matches_xgboost(xgboost.Booster(model_file=bytearray(encoded(document))), encoded(document))


def test_nan_and_infinity_in_json():
    document = xgboost_document(train_xgboost(categorical=True))
    for tree, threshold in zip(xgboost_trees(document), [np.inf, -np.inf, np.nan, 0.0, -0.0], strict=True):
        tree["split_conditions"][tree["split_type"].index(0)] = threshold
        tree["loss_changes"][0] = threshold
        for node in tree["categories_nodes"]:
            tree["split_conditions"][node] = np.nan
    text = encoded(document)
    assert b"NaN" in text
    assert b"-Infinity" in text
    assert_matches_xgboost(xgboost.Booster(model_file=bytearray(text)), text)


def test_json_that_an_editor_has_saved():
    booster = train_xgboost()
    text = json.dumps(dict(reversed(xgboost_document(booster).items())), indent=2)
    assert_matches_xgboost(booster, f"\ufeff\n{text}\n".replace("\n", "\r\n").encode())


@pytest.mark.parametrize("base_score", ["0.250000", "2.5E-1", "[2.5E-1]"])
@pytest.mark.parametrize("parameters", [CLASSES, {"kind": "binary", "objective": "binary:logistic"}])
def test_the_layout_of_version_1(parameters, base_score):
    booster = train_xgboost(base_score=0.25, **parameters)
    document = xgboost_document(booster) | {"version": [1, 0, 2]}
    learner = document["learner"]
    learner["learner_model_param"]["base_score"] = base_score
    del learner["feature_names"], learner["learner_model_param"]["num_target"]
    del learner["gradient_booster"]["model"]["cats"]
    for tree in xgboost_trees(document):
        tree["default_left"] = list(map(bool, tree["default_left"]))
        tree["tree_param"]["size_leaf_vector"] = "0"
        for key in [key for key in tree if key.startswith(("categories", "split_type"))]:
            del tree[key]
    assert_matches_xgboost(booster, encoded(document))


def test_vector_leaves_as_version_2_stores_them():
    booster = train_xgboost("reals", **VECTORS)
    document = xgboost_document(booster)
    for tree in xgboost_trees(document):
        leaves, is_leaf = np.reshape(tree.pop("leaf_weights"), (-1, 3)), np.array(tree["left_children"]) == -1
        tree["base_weights"] = (
            np.where(is_leaf[:, None], leaves[is_leaf * tree["right_children"]], 9).ravel().tolist()
        )
        tree["right_children"] = np.where(is_leaf, -1, tree["right_children"]).tolist()
    assert_matches_xgboost(booster, encoded(document))


@pytest.mark.parametrize("version", [[3, 3, 0], [3, 4, 0]])
def test_dart_as_later_versions_store_it(version):
    booster = train_xgboost(**DART)
    document = xgboost_document(booster) | {"version": version}
    dart = document["learner"]["gradient_booster"]
    document["learner"]["gradient_booster"] = trees = dart["gbtree"]
    (trees if version < [3, 4] else trees["model"])["weight_drop"] = dart["weight_drop"]
    assert_matches_xgboost(booster, encoded(document))


@pytest.mark.parametrize("count", [1, 2, 5, 6])
def test_quantiles_are_sorted_since_version_3_4(count):
    booster = train_xgboost(
        objective="reg:quantileerror", quantile_alpha=np.linspace(0.49, 0.51, count), eta=1
    )
    x = xgboost_rows(booster)
    margin = xgboost_results(booster, x)["margin"]
    expected = {"margin": margin, "prediction": np.sort(margin) if count > 1 else margin}
    assert_gives(encoded(xgboost_document(booster) | {"version": [3, 4, 0]}), x, expected)


def test_expectiles_grow_by_the_softplus_of_their_margins():
    booster = train_xgboost("reals", base_score=0)
    document, x = xgboost_document(booster) | {"version": [3, 3, 0]}, xgboost_rows(booster)
    document["learner"]["objective"] = {"name": "reg:expectileerror"}
    document["learner"]["learner_model_param"]["base_score"] = "[1,2,4]"
    # XGBoost 3.4.1 gives these margins for that base score.
    margin = xgboost_results(booster, x)["margin"] + np.float32([1, 0.5413233, 1.8545854])
    steps = np.concatenate([margin[:, :1], np.logaddexp(0, margin[:, 1:]) + 1e-6], 1)
    assert_gives(encoded(document), x, {"margin": margin, "prediction": np.cumsum(steps, 1)})


def train_on_frame(**categories):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a number": random.standard_normal(100)})
    for name, values in categories.items():
        frame[name] = pd.Categorical.from_codes(random.integers(len(values), size=100), values)
    data = xgboost.DMatrix(frame, random.standard_normal(100), enable_categorical=True)
    return xgboost.train({"nthread": 1}, data, 2)


@pytest.mark.parametrize("encoding", ["json", "ubj"])
def test_names_and_categories_are_kept(encoding):
    lists = {"größe": ["small", 'a "b"', "large"], "year": [2020, -5, 2**40], "byte": np.uint8([200, 3])}
    assert metadata(bytes(train_on_frame(**lists).save_raw(encoding))) == {
        "objective": "reg:squarederror",
        "feature_names": ["a number", *lists],
        "categories": [None, *map(list, lists.values())],
    }


def test_categories_that_xgboost_has_garbled_are_left_out():
    document = xgboost_document(train_on_frame(city=["Köln", "Ulm"], size=["s", "m"]))
    assert metadata(encoded(document))["categories"] == [None, None, ["s", "m"]]
    # Version 3.4 stores them whole.
    whole = {"offsets": [0, 5, 8], "values": np.frombuffer("KölnUlm".encode(), np.int8).tolist()}
    document["learner"]["gradient_booster"]["model"]["cats"]["enc"][1] = whole
    assert metadata(encoded(document | {"version": [3, 4, 0]}))["categories"][1] == ["Köln", "Ulm"]


@pytest.mark.parametrize(("kind", "bits"), [(12, 16), (14, 32)])
def test_unsigned_categories_that_were_stored_as_signed_ones(kind, bits):
    document = xgboost_document(train_on_frame(shop=[1, 2]))
    document["learner"]["gradient_booster"]["model"]["cats"]["enc"][1] = {"type": kind, "values": [1, -5]}
    assert metadata(encoded(document))["categories"][1] == [1, 2**bits - 5]


def test_names_that_xgboost_made_up_are_left_out():
    booster = train_xgboost()
    booster.feature_names = [f"f{at}" for at in range(6)]
    assert "feature_names" not in metadata(bytes(booster.save_raw("json")))
