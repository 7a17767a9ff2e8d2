"""What is not supported is refused by name, and a damaged file gets an error that says where."""

import functools
import json
import pickle
import re
import struct

import ferrule
import numpy as np
import pytest

from .common import table, train_lightgbm, train_xgboost, without_sizes, xgboost_document, xgboost_trees


@functools.cache
def xgboost_model():
    return train_xgboost(rounds=2, categorical=True, max_depth=3)


@functools.cache
def lightgbm_model():
    return train_lightgbm(rounds=2, categorical=True, num_leaves=6)


def refusal(contents, kind=ferrule.ModelError):
    with pytest.raises(kind) as raised:
        ferrule.Session(contents.encode() if isinstance(contents, str) else bytes(contents))
    return str(raised.value)


def test_what_is_not_supported_is_named():
    linear = train_xgboost(booster="gblinear", max_depth=None)
    document, text = xgboost_model().save_raw("json"), lightgbm_model().model_to_string()
    files = [
        ("gblinear", linear.save_raw("json")),
        ("gblinear", linear.save_raw("ubj")),
        ("reg:novel", document.replace(b"reg:squarederror", b"reg:novel")),
        ("linear_tree", train_lightgbm(linear_tree=True).model_to_string()),
        ('"novel"', text.replace("objective=regression", "objective=novel")),
        ("v9", text.replace("version=v4", "version=v9")),
    ]
    for name, contents in files:
        assert name in refusal(contents, ferrule.UnsupportedError)


def test_other_files_of_the_libraries_get_advice(tmp_path):
    for form in "json", "text":
        xgboost_model().dump_model(tmp_path / form, dump_format=form)
    old_binary = struct.pack("<fI128xQ16sQ6s", 0.5, 6, 16, b"reg:squarederror", 6, b"gbtree")
    files = [
        ("dump from XGBoost", (tmp_path / "json").read_bytes()),
        ("dump from XGBoost", (tmp_path / "text").read_bytes()),
        ("configuration", xgboost_model().save_config()),
        ("snapshot", xgboost_model().__getstate__()["handle"]),
        ("pickle of an XGBoost model", pickle.dumps(xgboost_model())),
        ("old binary format", old_binary),
        ("old binary format", b"binf" + old_binary),
        ("dump from LightGBM", json.dumps(lightgbm_model().dump_model())),
        ("pickle of a LightGBM model", pickle.dumps(lightgbm_model())),
    ]
    for kind, contents in files:
        assert re.search(f"{kind}.*save_model", refusal(contents))


XGBOOST_DAMAGE = [
    ("left_children", 1, 0, "node 0 is reached twice"),
    ("left_children", 0, 2, "node 2 is reached twice"),
    ("right_children", 0, 99, "no node 99"),
    ("right_children", 0, -1, "node 0 has the child -1"),
    ("split_indices", 0, 6, "feature 6"),
    ("split_conditions", slice(1, None), [], "split_conditions has 1"),
    ("categories_segments", 0, 2**62, "out of range"),
    ("categories_sizes", 0, 999, "out of range"),
    ("categories_nodes", slice(None), [], "lacks its categories"),
    ("tree_param", "size_leaf_vector", str(2**60), "weights for leaves"),
]


@pytest.mark.parametrize(("key", "place", "value", "message"), XGBOOST_DAMAGE)
def test_a_damaged_xgboost_tree(key, place, value, message):
    document = xgboost_document(xgboost_model())
    xgboost_trees(document)[1][key][place] = value
    assert re.search(f"tree 1: .*{message}", refusal(json.dumps(document)))


@pytest.mark.parametrize(
    ("pattern", "replacement", "kind", "message"),
    [
        (r'"tree_info":\[0', '"tree_info":[1', ferrule.ModelError, "output 1"),
        (r'"tree_info":\[0,', '"tree_info":[', ferrule.ModelError, "tree_info has 1"),
        (r'"base_score":"\[', '"base_score":"[1,', ferrule.ModelError, "base_score"),
        (r'"feature_names":\[', '"feature_names":["a"', ferrule.ModelError, "1 feature names"),
        (r'"left_children"', '"other"', ferrule.ModelError, "left_children"),
        (r'"num_class":"0"', '"num_class":"4000000000"', ferrule.LimitError, "outputs"),
        (r'"num_feature":"6"', '"num_feature":"4000000000"', ferrule.LimitError, "features"),
        (r'"attributes":', '"attributes":' + "[" * 100_000, ferrule.ModelError, "recursion"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_xgboost_model(pattern, replacement, kind, message):
    assert message in refusal(re.sub(pattern, replacement, xgboost_model().save_raw("json").decode()), kind)


@pytest.mark.parametrize(
    "value",
    [b"[" * 100_000, b"[$Z#L" + struct.pack(">q", 2**62), b"[$d#L" + struct.pack(">q", 2**62), b"Si\xff"],
    ids=["nested", "endless nulls", "endless floats", "a negative length"],
)
def test_ubjson_that_would_never_end(value):
    assert "at byte" in refusal(b"{i\x07learner{i\x01a" + value)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"left_child=\S+", "left_child=0", "tree 0: node 0 is reached twice"),
        (r"left_child=\S+", "left_child=5", "tree 0: .*child 5 is out of range"),
        (r"left_child=\S+", "left_child=-7", "tree 0: .*child -7 is out of range"),
        (r"split_feature=\S+", "split_feature=6", "tree 0: .*feature 6"),
        (r"\nthreshold=\S+", "\nthreshold=1,5", 'tree 0: threshold has "1,5"'),
        (r"leaf_value=\S+", "leaf_value=", "tree 0: leaf_value has 5 items"),
        (r"num_leaves=6", f"num_leaves={2**62}", "tree 0: leaf_value has 6 items"),
        (r"cat_boundaries=.*", "cat_boundaries=0 999", "cat_boundaries"),
        (r"cat_boundaries=.*", "cat_boundaries=0", "lacks its own categories"),
        (r"Tree=1\n", "", "tree_sizes lists 2 trees, but there are 1"),
        (r"num_tree_per_iteration=1", "num_tree_per_iteration=3", "each iteration has 3"),
        (r"num_tree_per_iteration=1", "num_tree_per_iteration=0", "0 outputs"),
        (r"max_feature_idx=5\n", "", "max_feature_idx is missing"),
    ],
)
def test_a_damaged_lightgbm_model(pattern, replacement, message):
    assert re.search(message, refusal(re.sub(pattern, replacement, lightgbm_model().model_to_string())))


def chain(depth):
    """A LightGBM tree whose result for x is x rounded up, between 0 and `depth`."""
    lists = {
        "split_feature": [0] * depth,
        "threshold": range(depth),
        "decision_type": [0] * depth,
        "left_child": [~leaf for leaf in range(depth)],
        "right_child": [*range(1, depth), ~depth],
        "leaf_value": range(depth + 1),
    }
    lines = "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in lists.items())
    header = "tree\nversion=v4\nnum_class=1\nmax_feature_idx=0\n"
    return f"{header}Tree=0\nnum_leaves={depth + 1}\n{lines}end of trees"


def test_the_limit_on_depth():
    with ferrule.Session(chain(1000).encode()) as session:
        assert session.run({"x": np.array([[2.5], [5000]])})["prediction"].tolist() == [3, 1000]
    assert "1000" in refusal(chain(1001), ferrule.LimitError)


@pytest.mark.parametrize("form", ["json", "ubj", "text", "text without sizes"])
def test_a_file_that_is_cut_off_is_refused_unless_all_its_trees_are_there(form):
    if form.startswith("text"):
        text = lightgbm_model().model_to_string()
        whole = (text if form == "text" else without_sizes(text)).encode()
    else:
        whole = bytes(xgboost_model().save_raw(form))
    x = table()[0]
    for size in range(40, len(whole), 11):
        try:
            session = ferrule.Session(whole[:size], threads=1)
        except ferrule.ModelError as error:
            assert "cut off" in str(error)
        else:
            with session:
                np.testing.assert_allclose(session.run({"x": x})["prediction"], lightgbm_model().predict(x))


@pytest.mark.parametrize("form", ["json", "ubj", "text"])
def test_changed_bytes_give_a_model_or_an_error_about_it(form):
    whole = lightgbm_model().model_to_string().encode() if form == "text" else xgboost_model().save_raw(form)
    random, refused = np.random.default_rng(0), 0
    for _ in range(200):
        changed = bytearray(whole)
        changed[random.integers(len(whole))] = random.choice(list(b"0159-\0\1\xff"))
        try:
            ferrule.Session(bytes(changed), threads=1).close()
        except (ferrule.ModelError, ferrule.UnsupportedError, ferrule.LimitError):
            refused += 1
    assert 0 < refused < 200
