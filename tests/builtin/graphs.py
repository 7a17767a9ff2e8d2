"""Seeded random graphs of the operators that the built-in engine has, other than the tree ensembles."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"
WORDS = ["", "red", "grün", "a rather long word that is no category"]
# These give the same bits as ONNX Runtime, so that anything may follow them.
EXACT_UNARY = [
    "Abs",
    "Neg",
    "Floor",
    "Ceil",
    "Round",
    "Sign",
    "Relu",
    "LeakyRelu",
    "Sqrt",
    "Reciprocal",
    "Identity",
]
ROUNDED_UNARY = [
    *["Exp", "Log", "Sigmoid", "Tanh", "Erf", "Gelu", "Elu", "Selu", "Softplus", "Softsign", "Mish"],
    *["HardSigmoid", "HardSwish", "Softmax", "LogSoftmax"],
]
REDUCTIONS = ["Sum", "Mean", "Prod", "Min", "Max", "L1", "L2", "SumSquare", "LogSumExp"]


class Graph:
    """Matrices of float32 are built from each other by exact operators. Each inexact one makes an output."""

    def __init__(self, seed, is_finite):
        self.rng, self.is_finite = np.random.default_rng(seed), is_finite
        self.nodes, self.constants, self.outputs = [], [], []
        self.widths = {"x": int(self.pick([1, 3, 5, 17, 40]))}
        for _ in range(6):
            self.pick(EXACT_STEPS)(self, self.pick(list(self.widths)))
        for _ in range(3):
            self.outputs += self.pick(FINITE_ENDINGS if is_finite else ENDINGS)(
                self, self.pick(list(self.widths))
            )
        self.outputs += list(self.widths)[1:]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def numbers(self, *shape):
        """Quarters, so that values often tie."""
        return (self.rng.integers(-8, 9, shape) / 4).astype(np.float32)

    def constant(self, value):
        """An initializer, stored either as raw bytes or as a typed list."""
        name, value = f"c{len(self.constants)}", np.asarray(value)
        typed = helper.make_tensor(
            name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape, value.ravel()
        )
        self.constants.append(self.pick([typed, numpy_helper.from_array(value, name)]))
        return name

    def node(self, operator, *inputs, width=None, outputs=1, **attributes):
        """The name of the result. With `width`, later steps may use it."""
        names = [f"v{len(self.nodes)}_{at}" for at in range(outputs)]
        domain, _, operator = operator.rpartition(".")
        inputs = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, inputs, names, domain=domain, **attributes))
        if width:
            self.widths[names[0]] = width
        return names[0] if outputs == 1 else names

    def operand(self, name):
        """Something that broadcasts to the matrix."""
        width = self.widths[name]
        matrices = [other for other, own in self.widths.items() if own in (1, width)]
        return self.pick([self.numbers(), self.numbers(width), self.numbers(1, width), self.pick(matrices)])

    def model(self):
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", self.widths["x"]])
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "random", [x], outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 4)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def rows(self):
        rows = self.numbers(300, self.widths["x"])
        if not self.is_finite:
            special = self.rng.choice([np.nan, np.inf, -np.inf, -0.0, 1e30, 0.1], rows.shape)
            rows = np.where(self.rng.random(rows.shape) < 0.1, special, rows).astype(np.float32)
        return rows


def unary(g, x):
    choices = [name for name in EXACT_UNARY if not g.is_finite or name not in ("Sqrt", "Reciprocal")]
    g.node(g.pick(choices), x, width=g.widths[x])


def binary(g, x):
    operator = g.pick(["Add", "Sub", "Mul", "Min", "Max", "Sum", "Mean", *([] if g.is_finite else ["Div"])])
    g.node(operator, *g.rng.permutation(np.array([x, g.operand(x), None], object)[:2]), width=g.widths[x])


def choose(g, x):
    comparisons = ["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"]
    first, second = g.node(g.pick(comparisons), x, g.operand(x)), g.node("Not", g.node("IsNaN", x))
    condition = g.node(g.pick(["And", "Or", "Xor"]), first, second)
    g.node("Where", condition, g.operand(x), g.operand(x), width=g.widths[x])
    g.node("Cast", condition, to=TensorProto.FLOAT, width=g.widths[x])


def select(g, x):
    width = g.widths[x]
    indices = g.rng.integers(width, size=g.rng.integers(1, 6))
    g.node(f"{ML}.ArrayFeatureExtractor", x, indices, width=len(indices))
    g.node("Gather", x, indices - width, axis=-1, width=len(indices))
    start = int(indices[0])
    g.node("Slice", x, [start], [2**62], [1], [2], width=len(range(start, width, 2)))


def join(g, x):
    other = g.pick(list(g.widths))
    g.node("Concat", x, other, axis=g.pick([1, -1]), width=g.widths[x] + g.widths[other])


def reshape(g, x):
    """Two copies side by side, then interleaved, by way of a rank of 3."""
    width = g.widths[x]
    stacked = g.node("Concat", *(g.node("Unsqueeze", value, [1]) for value in (x, g.node("Neg", x))), axis=1)
    turned = g.node("Transpose", stacked, perm=[0, 2, 1])
    rows = g.node("Slice", g.node("Shape", x), [0], [1])
    shape = g.pick([np.array([0, -1]), np.array([-1, 2 * width]), g.node("Concat", rows, [-1], axis=0)])
    g.node("Reshape", turned, shape, width=2 * width)
    g.node("Squeeze", g.node("Split", turned, axis=2, num_outputs=2, outputs=2)[1], [2], width=width)


def preprocess(g, x):
    width = g.widths[x]
    count, missing = g.pick([1, width]), g.pick([np.nan, 0.25])
    g.node(f"{ML}.Scaler", x, offset=g.numbers(count) / 3, scale=g.numbers(count) / 7, width=width)
    g.node(
        f"{ML}.Imputer", x, imputed_value_floats=g.numbers(count), replaced_value_float=missing, width=width
    )
    g.node("Clip", x, np.float32(-1), g.pick(["", np.float32(0.5)]), width=width)


def encode(g, x):
    keys = [0.0, 0.25, np.nan, -1.0]
    words = g.node(f"{ML}.LabelEncoder", x, keys_floats=keys, values_strings=WORDS, default_string="other")
    numbers = g.node(f"{ML}.LabelEncoder", words, keys_strings=WORDS[:3], values_int64s=[4, 2**40, -7])
    sparse = {"keys_int64s": [2**40, -7, -1], "values_floats": [0.5, 1.5, -2.0]}
    g.node(f"{ML}.LabelEncoder", numbers, **sparse, width=g.widths[x])
    mapped = g.node(f"{ML}.CategoryMapper", numbers, cats_int64s=[-7, 4], cats_strings=["seven", "four"])
    choices = [(words, {"cats_strings": WORDS[:3]}), (numbers, {"cats_int64s": [4, -1, 9]})]
    value, categories = g.pick(choices)
    g.node("Flatten", g.node(f"{ML}.OneHotEncoder", value, **categories), width=3 * g.widths[x])
    g.outputs.append(mapped)


EXACT_STEPS = [unary, binary, choose, select, join, reshape, preprocess, encode]


def activation(g, x):
    return [g.node(g.pick(ROUNDED_UNARY), x)]


def position(g, x):
    settings = {"keepdims": int(g.rng.integers(2)), "select_last_index": int(g.rng.integers(2))}
    found = g.node(g.pick(["ArgMax", "ArgMin"]), x, axis=1, **settings)
    return [found, g.node("Gather", g.numbers(g.widths[x]), found)]


def normalizer(g, x):
    return [g.node(f"{ML}.Normalizer", x, norm=g.pick(["MAX", "L1", "L2"]))]


def reduction(g, x):
    return [g.node(f"Reduce{g.pick(REDUCTIONS)}", g.node("Tanh", x), [1], keepdims=int(g.rng.integers(2)))]


def dense(g, x):
    width, x = g.widths[x], g.node("Tanh", x)
    for _ in range(g.rng.integers(1, 4)):
        units = int(g.pick([1, 2, 4, 5, 16, 23, 64, 150]))
        weights, bias = g.numbers(width, units) / width, g.numbers(units)
        if g.rng.random() < 0.5:
            x = g.node("Gemm", x, weights.T.copy(), bias, transB=1, alpha=g.pick([1.0, 0.5]), beta=2.0)
        else:
            x = g.node("Add", bias, g.node("MatMul", x, weights))
        x, width = g.node(g.pick(["Relu", "Relu", "Tanh", "Identity"]), x), units
    return [x]


def normalization(g, x):
    scale, bias, mean = g.numbers(3, g.widths[x])
    batch = g.node("BatchNormalization", x, scale, bias, mean, np.abs(scale) + 1)
    return [batch, g.node("LayerNormalization", x, scale, bias, epsilon=0.1)]


def linear_model(g, x):
    """The sums are exact, so that classes tie."""
    width, lines = g.widths[x], int(g.pick([1, 2, 3, 7]))
    x = g.node("Clip", g.node("Floor", x), np.float32(-2), np.float32(2))
    attributes = {"coefficients": g.numbers(lines * width), "intercepts": g.numbers(lines)}
    attributes["post_transform"] = g.pick(["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"])
    numbers = list(range(10, 10 + max(lines, 2)))
    labels = g.pick([{"classlabels_ints": numbers}, {"classlabels_strings": list(map(str, numbers))}])
    classified = g.node(f"{ML}.LinearClassifier", x, outputs=2, **attributes, **labels)
    return [*classified, g.node(f"{ML}.LinearRegressor", x, targets=lines, **attributes)]


ENDINGS = [activation, position, normalizer, dense]
# ONNX Runtime's results for these on NaN or infinity depend on its kernels, and so on the CPU and the shape.
FINITE_ENDINGS = [*ENDINGS, reduction, normalization, linear_model]
