"""Small models over numeric tensors. Each is NAME.onnx, and float32 unless stated.

relu               x[batch,16] -> y[batch,16]
relu_any           x -> y, both of unknown rank
mlp                x[batch,16] -> y[batch,16]; 16-64-64-16, with inner values hidden1 and hidden2 [batch,64]
mlp_wide           x[batch,256] -> y[batch,16]; 256-1024-1024-16, with the same inner names
external           mlp, with its weights in external.data beside it
add                a[batch,4], b[batch,4] -> sum[batch,4]; a batch of 1 broadcasts
scale_2, scale_3   x[batch,4] -> y[batch,4] = 2x, 3x
two_outputs        x[batch,4] -> double[batch,4] = 2x, negative[batch,4] = -x
passthrough        x[batch,4] -> x (the input itself), y[batch,4] = -x
scalar             x[] -> y[] = x + 1
with_default       x[batch,4], bias[4] (1, 2, 3, 4 when left out) -> y[batch,4] = x + bias
nonzero            x[n] -> indices int64[1,found]
metadata           relu with producer "ferrule-tests" 1.2, domain "dev.ferrule", version 7, graph "main",
                   description "A model with metadata." and properties author=Zoë 😀, license=MIT
dynamic_quantized  x[batch,16] -> y[batch,16], through DynamicQuantizeLinear, which mixes rows
inputs_N           x0[1] ... x{N-1}[1] -> y[1], their sum; N is 10, 100, 1000 or 5000
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx

from ._build import parse, random_weights, write

RELU = "(float[batch,16] x) => (float[batch,16] y) { y = Relu(x) }"


def mlp(*widths: int) -> onnx.ModelProto:
    """A perceptron with two hidden layers."""
    shapes: dict[str, tuple[int, ...]] = {}
    for layer, (fan_in, fan_out) in enumerate(pairwise(widths), 1):
        shapes |= {f"w{layer}": (fan_in, fan_out), f"b{layer}": (fan_out,)}
    graph = f"""(float[batch,{widths[0]}] x) => (float[batch,{widths[-1]}] y) {{
        linear1 = Gemm(x, w1, b1)
        hidden1 = Relu(linear1)
        linear2 = Gemm(hidden1, w2, b2)
        hidden2 = Relu(linear2)
        y = Gemm(hidden2, w3, b3)
    }}"""
    return parse(graph, **random_weights(0, **shapes))


def generate(folder: Path) -> None:
    write(folder, "relu", RELU)
    write(folder, "relu_any", "(float[] x) => (float[] y) { y = Relu(x) }")
    onnx.save(mlp(16, 64, 64, 16), folder / "mlp.onnx")
    onnx.save(mlp(256, 1024, 1024, 16), folder / "mlp_wide.onnx")
    # onnx appends to a data file that exists.
    (folder / "external.data").unlink(missing_ok=True)
    onnx.save(
        mlp(16, 64, 64, 16), folder / "external.onnx", save_as_external_data=True, location="external.data"
    )

    write(folder, "add", "(float[batch,4] a, float[batch,4] b) => (float[batch,4] sum) { sum = Add(a, b) }")
    for factor in (2, 3):
        graph = "(float[batch,4] x) => (float[batch,4] y) { y = Mul(x, factor) }"
        write(folder, f"scale_{factor}", graph, factor=np.array(factor, np.float32))
    graph = """(float[batch,4] x) => (float[batch,4] "double", float[batch,4] negative) {
        "double" = Add(x, x)
        negative = Neg(x)
    }"""
    write(folder, "two_outputs", graph)
    write(folder, "passthrough", "(float[batch,4] x) => (float[batch,4] x, float[batch,4] y) { y = Neg(x) }")
    write(folder, "scalar", "(float x) => (float y) { y = Add(x, one) }", one=np.array(1, np.float32))
    graph = "(float[batch,4] x, float[4] bias) => (float[batch,4] y) { y = Add(x, bias) }"
    write(folder, "with_default", graph, bias=np.array([1, 2, 3, 4], np.float32))
    write(folder, "nonzero", "(float[n] x) => (int64[1,found] indices) { indices = NonZero(x) }")

    model = parse(RELU)
    model.producer_name, model.producer_version = "ferrule-tests", "1.2"
    model.domain, model.model_version, model.doc_string = "dev.ferrule", 7, "A model with metadata."
    onnx.helper.set_model_props(model, {"author": "Zoë 😀", "license": "MIT"})
    onnx.save(model, folder / "metadata.onnx")

    graph = """(float[batch,16] x) => (float[batch,16] y) {
        quantized, scale, zero = DynamicQuantizeLinear(x)
        product = MatMulInteger(quantized, w, zero)
        widened = Cast<to = 1>(product)
        y = Mul(widened, scale)
    }"""
    write(folder, "dynamic_quantized", graph, w=np.random.default_rng(0).integers(-8, 8, (16, 16), np.int8))

    for count in (10, 100, 1000, 5000):
        names = [f"x{index}" for index in range(count)]
        inputs = ", ".join(f"float[1] {name}" for name in names)
        write(folder, f"inputs_{count}", f"({inputs}) => (float[1] y) {{ y = Sum({', '.join(names)}) }}")
