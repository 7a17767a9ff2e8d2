"""Random forests give ONNX Runtime's results, and damaged ones are refused."""

import contextlib

import ferrule
import numpy as np
import pytest
from onnx import TensorProto, helper

from . import forests
from .support import check, kernel_names, open_with, oracle


@pytest.mark.parametrize(
    ("make", "least"), [(forests.regressor, 36), (forests.ensemble, 40), (forests.classifier, 28)]
)
def test_random_forests_agree_with_onnx_runtime(make, least):
    accepted = 0
    for seed in range(40):
        model, rows = make(seed)
        # A forest in which some row gets no score for a class is left to ONNX Runtime.
        with contextlib.suppress(ferrule.UnsupportedError):
            check(model, {"x": rows})
            accepted += 1
    assert accepted >= least


def plain_forest(seed, modes=(0, 1)):
    rng = np.random.default_rng(seed)
    forest = forests.Forest(rng, np.float32, modes, lambda _: {0: rng.normal()})
    return forest, forest.with_ids("target") | {"n_targets": 1}


def regressor(attributes, dtype=np.float32):
    return forests.model_of("TreeEnsembleRegressor", 3, dtype, {"y": TensorProto.FLOAT}, attributes)


@pytest.mark.parametrize("seed", range(8))
def test_sums_have_the_same_bits_alone_and_in_any_batch(seed):
    forest, attributes = plain_forest(seed)
    check(regressor(attributes), {"x": forest.rows()}, tolerance=0)


def test_a_forest_that_is_too_large_for_the_cache():
    forest, _ = plain_forest(0)
    forest.leaf_chance = 0.01
    forest.trees = [forest.grow(11, lambda: {0: forest.rng.normal()}, 0) for _ in range(3)] * 11
    check(regressor(forest.with_ids("target") | {"n_targets": 1}), {"x": forest.rows()}, tolerance=0)


def test_a_nan_threshold_and_integer_inputs():
    forest, attributes = plain_forest(3, range(6))
    attributes["nodes_values"][::3] = [np.nan] * len(attributes["nodes_values"][::3])
    check(regressor(attributes), {"x": forest.rows()}, tolerance=0)
    attributes = forest.with_ids("class") | {"classlabels_int64s": [0, 1]}
    outputs = {"label": TensorProto.INT64, "scores": TensorProto.FLOAT}
    model = forests.model_of("TreeEnsembleClassifier", 1, np.int64, outputs, attributes)
    check(model, {"x": np.random.default_rng(0).integers(-2, 3, (50, 6))}, tolerance=0)


def test_a_chain_of_categories_with_copied_subtrees_and_a_very_deep_tree():
    forest, _ = plain_forest(0)
    subtree, chain = forests.Branch(1, 0, [0.0], True, {0: 1.0}, {0: 2.0}), {0: 3.0}
    for category in range(0, 60, 3):
        chain = forests.Branch(0, 4, [category], True, subtree, chain)
    deep = {0: 0.0}
    for level in range(600):
        deep = forests.Branch(2, 0, [(300 - level) / 100], False, {0: level}, deep)
    for trees in ([chain] * 30, [chain, deep]):
        forest.trees = trees
        rows = forest.rows()
        rows[:, 0] = np.trunc(rows[:, 0])
        check(regressor(forest.with_ids("target") | {"n_targets": 1}), {"x": rows}, tolerance=0)


STUMPS = {
    "n_targets": 1,
    "nodes_treeids": [0] * 5,
    "nodes_nodeids": [0, 1, 2, 3, 4],
    "nodes_modes": ["BRANCH_LEQ", "BRANCH_LEQ", "LEAF", "LEAF", "LEAF"],
    "nodes_featureids": [0, 1, 0, 0, 0],
    "nodes_values": [0.0] * 5,
    "nodes_truenodeids": [1, 3, 0, 0, 0],
    "nodes_falsenodeids": [2, 4, 0, 0, 0],
    "target_treeids": [0] * 3,
    "target_nodeids": [2, 3, 4],
    "target_ids": [0] * 3,
    "target_weights": [1.0, 2.0, 3.0],
}
DAMAGE = {
    "tree 0 has a cycle": {"nodes_truenodeids": [1, 0, 0, 0, 0]},
    "tree 0 has no node 9": {"nodes_falsenodeids": [9, 4, 0, 0, 0]},
    "tree 0 has no node -1": {"target_nodeids": [2, 3, -1]},
    "feature -1 is out of range": {"nodes_featureids": [-1, 1, 0, 0, 0]},
    "target 1 is out of range": {"target_ids": [0, 0, 1]},
    "nodes_featureids has 1 entries, not 5": {"nodes_featureids": [0]},
    "two nodes have the same id": {"nodes_nodeids": [0, 1, 2, 3, 3]},
    "it splits on feature 6, of 6": {"nodes_featureids": [0, 6, 0, 0, 0]},
}


@pytest.mark.parametrize(("cause", "change"), DAMAGE.items())
def test_a_damaged_forest_is_refused_at_load(cause, change):
    model = regressor(STUMPS | change)
    for engine in ("auto", "builtin"):
        with pytest.raises(ferrule.ModelError, match=f"the forest is damaged: {cause}"):
            ferrule.Session(model.SerializeToString(), engine=engine)
    model.graph.node.append(helper.make_node("Sin", ["y"], ["unused"]))
    if "of 6" not in cause:
        with pytest.raises(ferrule.ModelError, match=cause):
            ferrule.Session(model.SerializeToString())


def test_shared_subtrees_do_not_multiply():
    """Each of 100 splits has the next as both of its children, which unrolled would be 2^100 leaves."""
    following = [*range(1, 101), 0]
    attributes = STUMPS | {
        "nodes_treeids": [0] * 101,
        "nodes_nodeids": list(range(101)),
        "nodes_modes": ["BRANCH_LEQ"] * 100 + ["LEAF"],
        "nodes_featureids": [0] * 101,
        "nodes_values": [0.0] * 101,
        "nodes_truenodeids": following,
        "nodes_falsenodeids": following,
        **{"target_treeids": [0], "target_nodeids": [100], "target_ids": [0], "target_weights": [5.0]},
    }
    session = ferrule.Session(regressor(attributes).SerializeToString(), engine="builtin")
    assert session.run({"x": np.zeros((300, 6), np.float32)})["y"].tolist() == [[5.0]] * 300


def test_a_large_batch_on_several_threads_gives_the_same_bits():
    forest, attributes = plain_forest(1)
    model, rows = regressor(attributes).SerializeToString(), {"x": forest.rows(60_001)}
    expected = oracle(model).run(None, rows)[0]
    for kernels in kernel_names():
        np.testing.assert_array_equal(open_with(kernels, model, threads=3).run(rows)["y"], expected)
