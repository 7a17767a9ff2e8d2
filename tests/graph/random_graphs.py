"""Seeded random graphs that move, merge, split and mix their rows, with ONNX Runtime's results for each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

# Other axes have this size too, so that a graph which confuses them with the rows still runs.
ROWS = 3
END = 2**63 - 1
MOST_ELEMENTS = 2000


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]


class Case(NamedTuple):
    """A model with the input x and one output, which runs on all of `x`."""

    model: onnx.ModelProto
    x: np.ndarray
    together: np.ndarray
    peer: onnxruntime.InferenceSession

    def run(self, rows):
        return self.peer.run(None, {"x": self.x[rows]})[0]


class Builder:
    """Each `add_*` method adds one step after the float tensor `x`, and returns the result's name."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.x = self.rng.standard_normal((ROWS, *self.sizes(self.rng.integers(4)))).astype(np.float32)
        free = [f"d{axis}" if self.chance(0.3) else size for axis, size in enumerate(self.x.shape)]
        self.dims = [ROWS if self.chance(0.1) else "n", *free[1:]]
        self.nodes, self.constants, self.values = [], [], [Value("x", self.x.shape)]

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def sizes(self, count):
        return [self.pick(1, 2, 3, 3, 4, 6) for _ in range(count)]

    def axis(self, x, extra=0):
        rank = len(x.shape) + extra
        return int(self.rng.integers(-rank, rank))

    def other(self):
        return self.pick(*self.values)

    def op(self, operator, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.nodes)}_{at}" for at in range(outputs)]
        inputs = [getattr(value, "name", value) for value in inputs]
        inputs = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return self.pick(*names)

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        return self.rng.standard_normal(shape)

    def size_of(self, x, axis):
        """The size of an axis as a list of one, in one of the ways that exporters write it."""
        axis %= len(x.shape)
        return self.pick(
            lambda: self.op("Shape", x, start=axis, end=axis + 1),
            lambda: self.op("Gather", self.op("Shape", x), [axis]),
            lambda: self.op("Slice", self.op("Shape", x), [axis], [axis + 1]),
            lambda: self.op("Unsqueeze", self.op("Gather", self.op("Shape", x), axis), [0]),
            lambda: [x.shape[axis]] if axis else self.op("Shape", x, end=1),
        )()

    def some_size(self):
        source = self.other()
        size = self.size_of(source, self.axis(source))
        return self.op(self.pick("Add", "Sub", "Mul", "Div"), size, [2]) if self.chance(0.2) else size

    def counting(self, size):
        return self.op("Range", 0, self.op("Squeeze", size), 1)

    def indices(self, x, size):
        """Integers below `size` that are computed from the data."""
        return self.op("Mod", self.op("Cast", self.op("Mul", x, 9.0), to=TensorProto.INT64), size)

    def add_binary(self, x):
        shape = [self.pick(1, size) for size in x.shape[self.rng.integers(len(x.shape) + 1) :]]
        operands = self.pick((x, self.other()), (self.other(), x), (x, self.weights(*shape)))
        return self.op(self.pick("Add", "Mul", "Sub", "Max"), *operands)

    def add_size_as_data(self, x):
        size = self.some_size()
        numbers = self.op("Cast", self.pick(size, self.counting(size)), to=TensorProto.FLOAT)
        return self.op("Add", x, self.op("Unsqueeze", numbers, [1]) if self.chance(0.4) else numbers)

    def add_transpose(self, x):
        return self.op("Transpose", x, perm=self.rng.permutation(len(x.shape)).tolist())

    def add_reshape(self, x):
        source = self.pick(x, x, self.other())
        sizes = [self.size_of(source, axis) for axis in range(len(source.shape))]
        at = self.rng.integers(len(sizes))
        sizes[at : at + 2] = self.pick(
            lambda: [self.op("Mul", *sizes[at : at + 2])],
            lambda: [[self.pick(1, 2, 3)], [-1], *sizes[at + 1 : at + 2]],
            lambda: [[-1], [self.pick(1, 2, 3)], *sizes[at + 1 : at + 2]],
            lambda: sizes[at : at + 2][::-1],
            lambda: [[0], [-1]],
            lambda: [[-1]],
            lambda: sizes[at : at + 2],
        )()
        return self.op("Reshape", x, self.op("Concat", *sizes, axis=0))

    def add_rows_first(self, x):
        return self.op("Reshape", x, self.op("Concat", self.size_of(self.values[0], 0), [-1], axis=0))

    def add_flatten(self, x):
        return self.op("Flatten", x, axis=self.axis(x))

    def add_squeeze(self, x):
        return self.pick(
            lambda: self.op("Squeeze", x),
            lambda: self.op("Squeeze", x, [self.axis(x)]),
            lambda: self.op("Unsqueeze", x, [self.axis(x, 1)]),
        )()

    def add_expand(self, x):
        sizes = [self.pick([1], [1], self.some_size()) for _ in range(self.rng.integers(1, len(x.shape) + 2))]
        shape = self.op("Concat", *sizes, axis=0)
        return self.pick(
            lambda: self.op("Expand", x, shape),
            lambda: self.op("Tile", x, shape),
            lambda: self.op("Expand", self.weights(*self.sizes(1)), self.op("Concat", shape, [1], axis=0)),
            lambda: self.op("Add", x, self.op("ConstantOfShape", shape)),
        )()

    def add_concat(self, x):
        return self.op("Concat", x, self.pick(x, self.other(), self.weights(*x.shape)), axis=self.axis(x))

    def add_split(self, x):
        return self.op("Split", x, axis=self.axis(x), outputs=2, num_outputs=2)

    def add_slice(self, x):
        start, end = [self.pick(0, 0, 1, -1, -2)], self.pick([END], [-END], [1], [2], [-1], self.some_size())
        return self.op("Slice", x, start, end, [self.axis(x)], [self.pick(1, 1, 1, 2, -1)])

    def add_pad(self, x):
        pads = [self.pick(0, 0, 0, 1, -1) for _ in range(2 * len(x.shape))]
        return self.op("Pad", x, pads, mode=self.pick("constant", "edge"))

    def add_gather(self, x):
        axis = self.axis(x)
        indices = self.pick(0, -1, [1, 0], self.counting(self.some_size()), self.indices(self.other(), 2))
        source = self.pick(x, x, self.weights(3, 3, 3))
        return self.op(self.pick("Gather", "Gather", "GatherElements"), source, indices, axis=axis)

    def add_scatter(self, x):
        return self.op("ScatterElements", x, self.indices(x, 2), x, axis=self.axis(x), reduction="add")

    def add_pick_in_each_row(self, x):
        """`x[arange(n), i]` in the two ways that PyTorch exports it, with a few mistakes."""
        rows = self.counting(self.size_of(x, self.pick(0, 0, 0, 1)))
        best = self.op("ArgMax", self.pick(x, x, self.other()), axis=1, keepdims=0)
        columns = self.pick(best, best, self.op("Sub", best, 1))
        if self.chance(0.5):
            starts = self.op("Mul", rows, self.pick(self.size_of(x, 1), self.size_of(x, 1), [1]))
            return self.op("Gather", self.op("Flatten", x, axis=2), self.op("Add", starts, columns))
        pair = [self.op("Unsqueeze", part, [-1]) for part in self.pick((rows, columns), (columns, rows))]
        return self.op("GatherND", x, self.op("Concat", *pair, axis=-1), batch_dims=self.pick(0, 0, 0, 1))

    def add_reduce(self, x):
        axes = self.pick([[self.axis(x)]], [[self.axis(x)]], [])
        return self.op(self.pick("ReduceSum", "ReduceMax"), x, *axes, keepdims=self.pick(0, 1))

    def add_along_axis(self, x):
        axis = self.axis(x)
        return self.pick(
            lambda: self.op(self.pick("Softmax", "LpNormalization"), x, axis=axis),
            lambda: self.op("LayerNormalization", x, self.weights(*x.shape[axis:]), axis=axis),
            lambda: self.op("CumSum", x, axis),
            lambda: self.op("Cast", self.op("TopK", x, [2], axis=axis, outputs=2), to=TensorProto.FLOAT),
            lambda: self.op("OneHot", self.indices(x, 3), 3, [0.0, 1.0], axis=axis),
            lambda: self.op("Trilu", x),
        )()

    def add_product(self, x):
        letters = "abcdef"[: len(x.shape)]
        kept = "".join(self.rng.permutation(list(letters))[self.pick(0, 1) :])
        right = self.pick(self.weights(x.shape[-1], 3), self.weights(x.shape[-1]), self.other())
        return self.pick(
            lambda: self.op("MatMul", x, right),
            lambda: self.op("MatMul", self.weights(2, x.shape[-2]), x),
            lambda: self.op("Gemm", x, right, transA=self.pick(0, 1), transB=self.pick(0, 1)),
            lambda: self.op("Einsum", x, self.pick(x, self.other()), equation=f"{letters},{letters}->{kept}"),
            lambda: self.op("Einsum", x, self.weights(x.shape[-1], 2), equation="...i,ij->j..."),
        )()

    def add_window(self, x):
        count = len(x.shape) - 2
        kernel = [self.pick(1, 2, 3) for _ in range(count)]
        padding = self.pick({"pads": [self.pick(0, 1) for _ in kernel * 2]}, {"auto_pad": "SAME_UPPER"}, {})
        window = {"kernel_shape": kernel, "strides": [self.pick(1, 2) for _ in kernel], **padding}
        return self.pick(
            lambda: self.op("Conv", x, self.weights(2, x.shape[1], *kernel), **window),
            lambda: self.op("ConvTranspose", x, self.weights(x.shape[1], 2, *kernel), **window),
            lambda: self.op(self.pick("MaxPool", "AveragePool"), x, ceil_mode=self.pick(0, 1), **window),
            lambda: self.op("GlobalAveragePool", x),
            lambda: self.op("Resize", x, "", [self.pick(1.0, 1.0, 2.0, 0.5) for _ in x.shape]),
        )()

    def add_recurrent(self, x):
        return self.op(
            "GRU", x, self.weights(1, 6, x.shape[2]), self.weights(1, 6, 2), hidden_size=2, outputs=2
        )

    def add_control_flow(self, x):
        def graph(inputs, *nodes):
            outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
            return helper.make_graph(
                nodes, "inner", list(map(helper.make_empty_tensor_value_info, inputs)), outputs
            )

        inner = f"inner{len(self.nodes)}"
        if self.chance(0.5):
            body = graph(
                [inner], helper.make_node("Softmax", [inner], [f"{inner}_out"], axis=self.pick(0, -1))
            )
            axes = {"scan_input_axes": [self.axis(x)], "scan_output_axes": [self.axis(x)]}
            return self.op("Scan", x, body=body, num_scan_inputs=1, **axes)
        then = graph([], helper.make_node("Softmax", [x.name], [inner], axis=self.axis(x)))
        otherwise = graph([], helper.make_node("Neg", [x.name], [inner]))
        return self.op("If", self.op("Greater", self.some_size(), 2), then_branch=then, else_branch=otherwise)

    def nodes_behind(self, result):
        """The runtime would run the other nodes too, and they may fail on other numbers of rows."""
        needed, kept = {result}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                kept.append(node)
                for reader in [node, *(inner for attribute in node.attribute for inner in attribute.g.node)]:
                    needed.update(reader.input)
        return kept[::-1]

    def try_step(self):
        """Adds a random step, and returns the model that ends with it; None if its result is unwieldy."""
        add = getattr(self, self.pick(*[name for name in dir(self) if name.startswith("add_")]))
        result = add(self.pick(self.values[-1], self.values[-1], self.other()))
        graph = helper.make_graph(
            self.nodes_behind(result),
            "random",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.dims)],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, None)],
            self.constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
        peer = onnxruntime.InferenceSession(model.SerializeToString(), _options())
        (together,) = peer.run(None, {"x": self.x})
        if 0 < together.size <= MOST_ELEMENTS and together.ndim <= 5 and np.abs(together).max() < 1e4:
            self.values.append(Value(result, together.shape))
            return Case(model, self.x, together, peer)
        return None


def _options():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def cases(seed: int, tries: int = 12) -> Iterator[Case]:
    """Models that each add one step to the one before."""
    builder = Builder(seed)
    for _ in range(tries):
        nodes, constants = len(builder.nodes), len(builder.constants)
        try:
            case = builder.try_step()
        except Exception:  # Many random steps do not fit the shape that they are given.
            case = None
        if case:
            yield case
        else:
            del builder.nodes[nodes:], builder.constants[constants:]
