"""Seeded random forests in every version of ONNX's operators, with rows that sit on their thresholds."""

import dataclasses

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.target import PROCESSOR

FEATURES = 6
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, 1e-45, -1e-45, 3.4e38]
CATEGORIES = [-1, *range(60), 1000]


@dataclasses.dataclass
class Branch:
    feature: int
    mode: int
    values: list
    missing_is_true: bool
    if_true: object
    if_false: object


class Forest:
    """Random trees. A leaf is a dict from targets to weights, which `leaf` makes from the tree's number."""

    def __init__(self, rng, dtype, modes, leaf):
        self.rng, self.dtype, self.modes = rng, dtype, modes
        count = rng.choice([4, 40, 2000])
        self.thresholds = np.concatenate([SPECIAL, rng.standard_normal(count)]).astype(dtype)
        # Trees of more than 256 leaves take another path through the engine.
        depth, self.leaf_chance = [(1, 0), (4, 0), (7, 0.1), (16, 0.42), (9, 0.02)][rng.integers(5)]
        self.trees = [self.grow(depth, lambda at=at: leaf(at), 0) for at in range(rng.integers(1, 20))]

    def grow(self, depth, leaf, leaf_chance):
        rng = self.rng
        if depth == 0 or rng.random() < leaf_chance:
            return leaf()
        mode = self.modes[rng.integers(len(self.modes))]
        pool, count = (
            (CATEGORIES, 1 if mode < 6 else rng.integers(1, 30)) if mode >= 4 else (self.thresholds, 1)
        )
        values = [pool[at] for at in rng.integers(len(pool), size=count)]
        children = [self.grow(depth - 1, leaf, self.leaf_chance) for _ in range(2)]
        feature, missing_is_true = int(rng.integers(FEATURES)), rng.random() < 0.5
        # On Arm, ONNX Runtime takes NaN for the member 0 of a set, whatever the node says of missing values.
        missing_is_true |= PROCESSOR == "aarch64" and mode == 6 and 0 in values
        return Branch(feature, int(mode), values, missing_is_true, *children)

    def rows(self, count=300):
        """Thresholds, their neighbours, categories and NaN."""
        with np.errstate(over="ignore"):
            neighbours = [np.nextafter(self.thresholds, self.dtype(end)) for end in (np.inf, -np.inf)]
        pools = [self.thresholds, *neighbours, CATEGORIES, SPECIAL, [np.nan]]
        draws = [self.rng.choice(pool, (count, FEATURES)) for pool in pools]
        choice = self.rng.choice(len(pools), (count, FEATURES), p=[0.3, 0.15, 0.15, 0.2, 0.1, 0.1])
        return np.choose(choice, draws).astype(self.dtype)

    def numbers(self, name, values, as_tensor):
        if as_tensor:
            return {f"{name}_as_tensor": numpy_helper.from_array(np.array(values, self.dtype))}
        return {name: [float(value) for value in values]}

    def with_ids(self, prefix):
        """The attributes of TreeEnsembleRegressor or TreeEnsembleClassifier."""
        nodes, weights = [], []

        def add(tree, node, first):
            row, own = [tree, len(nodes) - first, 0, "LEAF", 0.0, 0, 0, 0], len(nodes) - first
            nodes.append(row)
            if isinstance(node, dict):
                weights.extend((tree, own, target, weight) for target, weight in node.items())
            else:
                row[2:6] = node.feature, MODES[node.mode], node.values[0], int(node.missing_is_true)
                row[6:] = add(tree, node.if_true, first), add(tree, node.if_false, first)
            return own

        for number, tree in enumerate(self.trees):
            add(number, tree, len(nodes))
        names = "treeids nodeids featureids modes values missing_value_tracks_true truenodeids falsenodeids"
        columns = dict(
            zip((f"nodes_{name}" for name in names.split()), zip(*nodes, strict=True), strict=True)
        )
        *ids, values = zip(*weights, strict=True)
        columns |= {
            f"{prefix}_{name}": own for name, own in zip(("treeids", "nodeids", "ids"), ids, strict=True)
        }
        as_tensor = self.dtype == np.float64
        thresholds = self.numbers("nodes_values", columns.pop("nodes_values"), as_tensor)
        return columns | thresholds | self.numbers(f"{prefix}_weights", values, as_tensor)

    def indexed(self):
        """The attributes of TreeEnsemble."""
        nodes, leaves, members = [], [], []

        def add(node):
            if isinstance(node, dict):
                leaves.extend(node.items())
                return len(leaves) - 1, 1
            row, own = [node.feature, node.mode, node.values[0], int(node.missing_is_true)], len(nodes)
            nodes.append(row)
            members.extend([*node.values, np.nan] if node.mode == 6 else [])
            row += [*add(node.if_true), *add(node.if_false)]
            return own, 0

        roots = [add(tree)[0] for tree in self.trees]
        names = (
            "featureids modes splits missing_value_tracks_true truenodeids trueleafs falsenodeids falseleafs"
        )
        columns = dict(
            zip((f"nodes_{name}" for name in names.split()), zip(*nodes, strict=True), strict=True)
        )
        targets, weights = zip(*leaves, strict=True)
        tensors = {
            "nodes_splits": columns["nodes_splits"],
            "leaf_weights": weights,
            "membership_values": members,
        }
        columns |= {
            name: numpy_helper.from_array(np.array(own, self.dtype)) for name, own in tensors.items() if own
        }
        modes = numpy_helper.from_array(np.array(columns["nodes_modes"], np.uint8))
        return columns | {"nodes_modes": modes, "tree_roots": roots, "leaf_targetids": targets}


def model_of(operator, version, dtype, outputs, attributes, features=FEATURES):
    """A model of one tree ensemble, from `x` to `outputs`, which maps names to element types."""
    node = helper.make_node(operator, ["x"], list(outputs), domain="ai.onnx.ml", **attributes)
    x = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["N", features])
    results = [helper.make_tensor_value_info(name, kind, None) for name, kind in outputs.items()]
    opsets = [helper.make_opsetid("ai.onnx.ml", version), helper.make_opsetid("", 17)]
    return helper.make_model(
        helper.make_graph([node], "forest", [x], results), opset_imports=opsets, ir_version=10
    )


def pick(rng, options):
    return options[rng.integers(len(options))]


def some_modes(rng, count):
    return pick(rng, [[0], [1], [int(rng.integers(count))], list(range(count))])


def regressor(seed):
    """A model and rows for it, as the three below give too."""
    rng = np.random.default_rng(seed)
    dtype, targets, is_sparse = pick(rng, [np.float32, np.float64]), pick(rng, [1, 1, 3]), rng.random() < 0.5
    transform = pick(rng, ["NONE", "NONE", *TRANSFORMS])
    scale = 0.02 if transform == "PROBIT" else 1

    def leaf(_):
        own = [int(rng.integers(targets))] if is_sparse else range(targets)
        return {target: scale * (rng.random() if transform == "PROBIT" else rng.normal()) for target in own}

    forest = Forest(rng, dtype, some_modes(rng, 6), leaf)
    attributes = forest.with_ids("target") | {"n_targets": targets, "post_transform": transform}
    attributes["aggregate_function"] = pick(rng, AGGREGATES)
    if rng.random() < 0.5:
        attributes |= forest.numbers("base_values", scale * rng.random(targets), dtype == np.float64)
    version = 3 if dtype == np.float64 else pick(rng, [1, 3])
    return model_of(
        "TreeEnsembleRegressor", version, dtype, {"y": TensorProto.FLOAT}, attributes
    ), forest.rows()


def ensemble(seed):
    rng = np.random.default_rng(seed)
    dtype, targets, by_tree = pick(rng, [np.float32, np.float64]), pick(rng, [1, 1, 4]), rng.random() < 0.5
    transform = pick(rng, [0, 0, 0, 1, 2, 3, 4])

    def leaf(tree):
        target = tree % targets if by_tree else int(rng.integers(targets))
        return {target: 0.04 * rng.random() if transform == 4 else rng.normal()}

    forest = Forest(rng, dtype, some_modes(rng, 7), leaf)
    attributes = forest.indexed() | {"n_targets": targets, "post_transform": transform}
    attributes["aggregate_function"] = int(rng.integers(4))
    outputs = {"y": helper.np_dtype_to_tensor_dtype(np.dtype(dtype))}
    return model_of("TreeEnsemble", 5, dtype, outputs, attributes), forest.rows()


def classifier(seed):
    """Its weights are eighths, so that classes often tie."""
    rng = np.random.default_rng(seed)
    dtype, classes, least = (
        pick(rng, [np.float32, np.float32, np.float64]),
        pick(rng, [2, 2, 4]),
        pick(rng, [0, -3]),
    )
    cover = pick(
        rng, ["first", "first", "all", "by tree", "second"] if classes == 2 else ["all", "by tree", "one"]
    )

    def leaf(tree):
        one = int(rng.integers(classes))
        own = {"first": [0], "second": [1], "all": range(classes), "by tree": [tree % classes], "one": [one]}
        return {target: rng.integers(least, 3) / 8 for target in own[cover]}

    forest = Forest(rng, dtype, some_modes(rng, 6), leaf)
    attributes = forest.with_ids("class") | {"post_transform": pick(rng, TRANSFORMS[:4])}
    bases = pick(rng, [0, 0, 1, 2] if classes == 2 else [0, classes])
    if bases:
        attributes |= forest.numbers("base_values", rng.integers(-2, 3, bases) / 8, dtype == np.float64)
    labels = pick(rng, [list(range(classes)), [7, -3, 5, 10**12][:classes], ["b", "", "é", "a"][:classes]])
    is_text = isinstance(labels[0], str)
    attributes["classlabels_strings" if is_text else "classlabels_int64s"] = labels
    outputs = {"label": TensorProto.STRING if is_text else TensorProto.INT64, "scores": TensorProto.FLOAT}
    version = 3 if dtype == np.float64 else pick(rng, [1, 3])
    return model_of("TreeEnsembleClassifier", version, dtype, outputs, attributes), forest.rows()
