"""Models whose shapes and types test the mapping of columns. Each is NAME.onnx.

fixed_batch   x float32[4,3] -> y[4,3] = 2x
fixed_mixer   x float32[4,16] -> y[4,16], through DynamicQuantizeLinear, which mixes rows
fixed_gather  index int64[4] -> y float32[4,2], row i being 2i, 2i+1. The engine fails outside -10 to 9
ragged        ids int64[batch,tokens], mask int64[batch,tokens] -> total int64[batch], the sum of
              masked int64[batch,tokens] = ids * mask
grid          x float32[batch,2,3] -> y[batch,3,2], each row transposed
free_grid     x float32[batch,rows,columns] -> y[batch,columns,rows], each row transposed
words         word string[batch] -> same string[batch], is_smile bool[batch], which is word == "a😀b"
narrow        small uint8[batch], half float16[batch,2], flag bool[batch], wide float64[batch] -> the same,
              with _out after each name
pixels        image float32[batch,3,height,width] -> mean[batch,3]
pixels_last   image float32[batch,6,4,1] -> y[batch,6,4,1], the same
positives     x float32[batch,4] -> found float32[count], the values above 0 of all rows
pieces        x float32[n] -> pieces sequence<float32[1]>, its values one by one
"""

from pathlib import Path

import numpy as np

from ._build import write


def generate(folder: Path) -> None:
    write(folder, "fixed_batch", "(float[4,3] x) => (float[4,3] y) { y = Add(x, x) }")
    graph = """(float[4,16] x) => (float[4,16] y) {
        quantized, scale, zero = DynamicQuantizeLinear(x)
        y = DequantizeLinear(quantized, scale, zero)
    }"""
    write(folder, "fixed_mixer", graph)
    graph = "(int64[4] index) => (float[4,2] y) { y = Gather(table, index) }"
    write(folder, "fixed_gather", graph, table=np.arange(20, dtype=np.float32).reshape(10, 2))
    graph = """(int64[batch,tokens] ids, int64[batch,tokens] mask)
        => (int64[batch] total, int64[batch,tokens] masked) {
        masked = Mul(ids, mask)
        total = ReduceSum<keepdims = 0>(masked, axes)
    }"""
    write(folder, "ragged", graph, axes=np.array([1]))
    transpose = "{ y = Transpose<perm = [0, 2, 1]>(x) }"
    write(folder, "grid", f"(float[batch,2,3] x) => (float[batch,3,2] y) {transpose}")
    write(folder, "free_grid", f"(float[batch,rows,columns] x) => (float[batch,columns,rows] y) {transpose}")
    graph = """(string[batch] word) => (string[batch] same, bool[batch] is_smile) {
        same = Identity(word)
        is_smile = Equal(word, smile)
    }"""
    write(folder, "words", graph, opset=19, smile=np.array("a😀b", object))
    ports = {
        "small": "uint8[batch]",
        "half": "float16[batch,2]",
        "flag": "bool[batch]",
        "wide": "double[batch]",
    }
    inputs = ", ".join(f"{kind} {name}" for name, kind in ports.items())
    outputs = ", ".join(f"{kind} {name}_out" for name, kind in ports.items())
    nodes = "\n".join(f"{name}_out = Identity({name})" for name in ports)
    write(folder, "narrow", f"({inputs}) => ({outputs}) {{ {nodes} }}")
    graph = """(float[batch,3,height,width] image) => (float[batch,3] mean) {
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(image)
    }"""
    write(folder, "pixels", graph)
    write(
        folder, "pixels_last", "(float[batch,6,4,1] image) => (float[batch,6,4,1] y) { y = Identity(image) }"
    )
    graph = """(float[batch,4] x) => (float[count] found) {
        above = Greater(x, zero)
        flat = Reshape(above, line)
        found = Compress(x, flat)
    }"""
    write(folder, "positives", graph, zero=np.array(0, np.float32), line=np.array([-1]))
    write(folder, "pieces", "(float[n] x) => (seq(float[1]) pieces) { pieces = SplitToSequence(x) }")
