"""Turns ONNX's text syntax and NumPy weights into model files."""

from pathlib import Path

import numpy as np
import onnx

# Opset 17 is the default because the older runtimes that the benchmarks compare with load it too.
OPSET = 17


def parse(graph: str, opset: int = OPSET, **weights: np.ndarray) -> onnx.ModelProto:
    """A model from a graph such as `(float[2] x) => (float[2] y) { y = Relu(x) }`."""
    model = onnx.parser.parse_model(f'<opset_import: ["" : {opset}]> main {graph}')
    if "ai.onnx.ml" in graph:
        model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    model.ir_version = onnx.helper.find_min_ir_version_for(model.opset_import)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in weights.items())
    return model


def write(folder: Path, name: str, graph: str, opset: int = OPSET, **weights: np.ndarray) -> None:
    """Saves what `parse` gives as NAME.onnx."""
    onnx.save(parse(graph, opset, **weights), folder / f"{name}.onnx")


def random_weights(seed: int, **shapes: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Seeded float32 weights, scaled so that activations stay near 1."""
    rng = np.random.default_rng(seed)
    return {
        name: (rng.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)
        for name, shape in shapes.items()
    }
