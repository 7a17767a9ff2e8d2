"""Builds an ONNX graph out of converted parts, and the nodes that join them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.compose
from onnx import helper, numpy_helper

from .example import Spec

OPSET = 17
"""That of the graphs which Ferrule makes of XGBoost and LightGBM models."""


class Graph:
    """A method that adds a value returns its name."""

    def __init__(self, model: Any = None) -> None:
        if model is None:
            opsets = [helper.make_opsetid("", OPSET)]
            model = helper.make_model(
                helper.make_graph([], "model", [], []), opset_imports=opsets, ir_version=10
            )
        self.model = model
        self._count = 0

    def _new_name(self, stem: str) -> str:
        self._count += 1
        return f"ferrule/{stem}_{self._count}"

    def input(self, name: str, spec: Spec) -> str:
        self.model.graph.input.append(_port(name, spec))
        return name

    def output(self, name: str, spec: Spec, value: str) -> None:
        """Makes `value`, whose first axis has the rows, an output with the dtype and the shape of `spec`."""
        row_shape = spec.dims[1:]
        if all(isinstance(size, int) for size in row_shape):
            value = self.node("Reshape", value, self.constant([-1, *row_shape]))
        if spec.dtype != object:
            value = self.cast(value, spec.dtype)
        self.model.graph.node.append(helper.make_node("Identity", [value], [name]))
        self.model.graph.output.append(_port(name, spec))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = self._new_name(operator)
        self.model.graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: Any = None) -> str:
        name = self._new_name("constant")
        self.model.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def cast(self, value: str, dtype: Any) -> str:
        return self.node("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def look_up(self, classes: Any, positions: str) -> str:
        """The class at each position."""
        classes = np.asarray(classes)
        if classes.dtype.kind in "OUT":
            self._import("ai.onnx.ml", 2)
            table = {"keys_int64s": list(range(len(classes))), "values_strings": classes.tolist()}
            return self.node("LabelEncoder", positions, domain="ai.onnx.ml", **table)
        return self.node("Gather", self.constant(classes), positions)

    def include(self, part: Any, inputs: Sequence[str]) -> list[str]:
        """Adds the nodes of another model, fed with `inputs`, and returns its outputs."""
        part = onnx.compose.add_prefix(part, self._new_name("part") + "/")
        for value, port in zip(inputs, part.graph.input, strict=True):
            self.model.graph.node.append(helper.make_node("Identity", [value], [port.name]))
        self.model.graph.node.extend(part.graph.node)
        self.model.graph.initializer.extend(part.graph.initializer)
        for opset in part.opset_import:
            self._import(opset.domain, opset.version)
        return [port.name for port in part.graph.output]

    def _import(self, domain: str, version: int) -> None:
        for opset in self.model.opset_import:
            if opset.domain == domain:
                opset.version = max(opset.version, version)
                return
        self.model.opset_import.append(helper.make_opsetid(domain, version))

    def drop_unused(self) -> None:
        """Removes the nodes and inputs that no output needs, so that callers may leave those columns out."""
        graph = self.model.graph
        needed = {port.name for port in graph.output}
        for position in reversed(range(len(graph.node))):
            node = graph.node[position]
            if any(attribute.HasField("g") for attribute in node.attribute):
                # A subgraph may read any value, without listing it as an input.
                return
            if needed.isdisjoint(node.output):
                del graph.node[position]
            else:
                needed.update(node.input)
        for values in (graph.input, graph.initializer):
            for position in reversed(range(len(values))):
                if values[position].name not in needed:
                    del values[position]

    def save(self, folder: Path) -> Path:
        path = folder / "model.onnx"
        onnx.save(self.model, path)
        return path


def _port(name: str, spec: Spec) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(spec.dtype), spec.dims)
