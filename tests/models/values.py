r"""A model for every dtype and kind of value. Each is NAME.onnx, and float32 unless stated.

identity_DTYPE   x DTYPE -> y DTYPE, of unknown rank, for each name in DTYPES. Where the runtime has no
                 Identity kernel (KERNELLESS), the output is the input itself, and so is named x. It loads no
                 model with complex tensors
strings          text string[n] -> is_emoji bool[n] (equals "a😀b"), is_nul bool[n] (equals "a\0b"),
                 constants string[2] (those two)
sequence         items sequence<[?]> -> same (that sequence), count int64[]
split            x[rows,2] -> rows sequence<[2]>
optional         x optional<[?]> -> present bool[], y optional<[?]> (the input)
map              scores map<string,float32> -> y[1,3], the scores of "a", "b" and "c", or 0
map_int64        scores map<int64,float32> -> y[1,3], the scores of 1, 2 and 3, or 0
sparse           x sparse[3,4] (COO or CSR) -> y[3,2] = x @ [[1,2],[3,4],[5,6],[7,8]]
"""

from pathlib import Path

import numpy as np
import onnx

from ._build import parse, write
from ._dtypes import DTYPES

KERNELLESS = ("uint4", "int4", "float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2")


def identity(dtype: str) -> onnx.ModelProto:
    """The model identity_DTYPE."""
    code = DTYPES.index(dtype) + 1
    element = onnx.TensorProto.DataType.Name(code).lower()
    opset = 17 if code <= onnx.TensorProto.BFLOAT16 else 25
    if dtype in KERNELLESS:
        return parse(f"({element}[] x) => ({element}[] x) {{}}", opset)
    return parse(f"({element}[] x) => ({element}[] y) {{ y = Identity(x) }}", opset)


def generate(folder: Path) -> None:
    for dtype in DTYPES:
        onnx.save(identity(dtype), folder / f"identity_{dtype}.onnx")

    graph = """(string[n] text) => (bool[n] is_emoji, bool[n] is_nul, string[2] constants) {
        is_emoji = Equal(text, emoji)
        is_nul = Equal(text, nul)
        constants = Concat<axis = 0>(emoji, nul)
    }"""
    write(folder, "strings", graph, 19, emoji=np.array(["a😀b"], object), nul=np.array(["a\0b"], object))

    graph = """(seq(float[?]) items) => (seq(float[?]) same, int64 count) {
        same = Identity(items)
        count = SequenceLength(items)
    }"""
    write(folder, "sequence", graph)
    graph = "(float[rows,2] x) => (seq(float[2]) rows) { rows = SplitToSequence<keepdims = 0>(x) }"
    write(folder, "split", graph)
    graph = """(optional(float[?]) x) => (bool present, optional(float[?]) y) {
        present = OptionalHasElement(x)
        y = Identity(x)
    }"""
    write(folder, "optional", graph)

    for name, key, vocabulary in (("map", "string", '"a", "b", "c"'), ("map_int64", "int64", "1, 2, 3")):
        graph = f"""(map({key}, float) scores) => (float[1,3] y) {{
            y = ai.onnx.ml.DictVectorizer<{key}_vocabulary = [{vocabulary}]>(scores)
        }}"""
        model = parse(graph)
        # The parser declares the values as scalars, and the runtime's map types have no shape.
        model.graph.input[0].type.map_type.value_type.tensor_type.ClearField("shape")
        onnx.save(model, folder / f"{name}.onnx")

    graph = "(sparse_tensor(float[3,4]) x) => (float[3,2] y) { y = com.microsoft.SparseToDenseMatMul(x, w) }"
    model = parse(graph, w=np.arange(1, 9, dtype=np.float32).reshape(4, 2))
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, folder / "sparse.onnx")
