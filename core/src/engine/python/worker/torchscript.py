"""TorchScript files, called as Neuropod calls them: with named arguments, or with one dict."""

from __future__ import annotations

import contextlib
import re
import zipfile
from pathlib import Path
from typing import Any, Mapping

import torch

from .failures import Refusal
from .pytorch import TorchModel, dtype_name, read_file
from .values import Found, Reader, found, name_outputs, spec

# The dtypes of TorchScript's own types.
SCALARS = {"IntType": "int64", "FloatType": "float64", "BoolType": "bool", "StringType": "string"}


def without_optional(type_: Any) -> Any:
    return type_.getElementType() if type_.kind() == "OptionalType" else type_


def spec_of_type(name: str, type_: Any, optional: bool = False) -> dict[str, Any]:
    """A scalar has rank 0, and each list around it adds an axis. A tensor's type has no dtype or rank."""
    type_, rank = without_optional(type_), 0
    while type_.kind() == "ListType":
        type_, rank = type_.getElementType(), rank + 1
    dtype = SCALARS.get(type_.kind())
    return spec(name, dtype, [None] * rank if dtype else None, optional)


def constant_text(value: Any) -> str | None:
    text = value.toIValue()
    return text if isinstance(text, str) else None


def field_names(tuple_type: Any) -> list[str]:
    """The names of a named tuple's fields, which PyTorch shows only in the text of its type."""
    return re.findall(r"(\w+) ?:", str(tuple_type.str()))


def keys_used(value: Any, operator: str) -> list[str]:
    """The constant keys with which the graph applies an operator to a dict."""
    users = (use.user for use in value.uses() if use.offset == 0 and use.user.kind() == operator)
    return [key for key in (constant_text(list(node.inputs())[1]) for node in users) if key is not None]


def take_types(specs: list[dict[str, Any]], examples: Mapping[str, Any]) -> None:
    """Gives each spec the dtype and rank of its example."""
    for each in specs:
        if isinstance(tensor := examples.get(each["name"]), torch.Tensor):
            each.update(dtype=dtype_name(tensor.dtype), shape=[None] * tensor.dim())


class TorchScriptModel(TorchModel):
    def load(self, data: Path) -> None:
        self.file = str(data / "model.pt")
        self.module = read_file(lambda: torch.jit.load(self.file, map_location=self.device), "TorchScript")
        if not self.module._c._has_method("forward"):
            raise Refusal("BadModel", "the TorchScript module has no method `forward`")
        self.forward = self.module.forward
        self.arguments = self.forward.schema.arguments[1:]
        self.takes_dict = [argument.type.kind() for argument in self.arguments] == ["DictType"]
        # TorchScript wants None for these, where Python would have a default.
        self.nones = {
            argument.name: None
            for argument in self.arguments
            if argument.type.kind() == "OptionalType" and not argument.has_default_value()
        }

    def describe(self) -> tuple[Found, Found]:
        if self.declared_outputs is not None:
            return found([] if self.takes_dict else self.argument_specs()), found()
        graph = self.module.inlined_graph
        inputs = self.dict_inputs(graph) if self.takes_dict else found(self.argument_specs())
        outputs = found()
        self.add_outputs(outputs, "output", self.forward.schema.returns[0].type, next(graph.outputs()))
        self.add_traced_types(inputs["values"], outputs)
        return inputs, outputs

    def argument_specs(self) -> list[dict[str, Any]]:
        return [
            spec_of_type(
                argument.name, argument.type, argument.has_default_value() or argument.name in self.nones
            )
            for argument in self.arguments
        ]

    def dict_inputs(self, graph: Any) -> Found:
        value, type_ = list(graph.inputs())[1], self.arguments[0].type.getValueType()
        optional = keys_used(value, "aten::get") + keys_used(value, "aten::__contains__")
        names = dict.fromkeys(keys_used(value, "aten::__getitem__") + optional)
        return found([spec_of_type(name, type_, name in optional) for name in names], is_partial=True)

    def add_outputs(self, outputs: Found, name: str, type_: Any, value: Any) -> None:
        """Adds the outputs in a result of this type. `value` is that result in the graph, if it is known."""
        maker = None if value is None else value.node()
        parts = list(maker.inputs()) if maker is not None and maker.kind().endswith("Construct") else []
        is_whole_result = name == "output"
        if type_.kind() == "DictType":
            keys = [*map(constant_text, parts[::2]), *(keys_used(value, "aten::_set_item") if value else [])]
            names = dict.fromkeys(key for key in keys if key is not None)
            outputs["values"] += [spec_of_type(key, type_.getValueType()) for key in names]
            outputs["is_partial"] = True
        elif type_.kind() == "TupleType" and is_whole_result:
            fields = field_names(type_)
            for at, element in enumerate(type_.elements()):
                part = parts[at] if parts else None
                self.add_outputs(outputs, fields[at] if fields else f"output_{at}", element, part)
        elif str(type_) == "List[Tensor]" and is_whole_result:
            outputs["values"] += [spec(f"output_{at}") for at in range(len(parts))]
            outputs["is_partial"] = True
        else:
            outputs["values"].append(spec_of_type(name, type_))

    def add_traced_types(self, inputs: list[dict[str, Any]], outputs: Found) -> None:
        """A traced file records the types of its example. A run shows those of the outputs."""
        # Older versions of PyTorch do not record them, and a model may refuse zeros.
        with contextlib.suppress(Exception), zipfile.ZipFile(self.file) as archive:
            if not any(name.endswith("/traced_inputs.pkl") for name in archive.namelist()):
                return
            # This copy is specialised to the example's shapes, and a run may change its state.
            module = torch.jit.load(self.file, map_location="cpu", _restore_shapes=True)
            types = [value.type() for value in module.graph.inputs()][1:]
            example = [torch.zeros(type_.sizes(), dtype=type_.dtype()) for type_ in types]
            take_types(inputs, {argument.name: tensor for argument, tensor in zip(self.arguments, example)})
            take_types(outputs["values"], name_outputs(module(*example), None))

    def reader(self, name: str, dtype: str, shape: list[int], data: Any) -> Reader:
        read = super().reader(name, dtype, shape, data)
        types = {argument.name: argument.type for argument in self.arguments}
        type_ = self.arguments[0].type.getValueType() if self.takes_dict else types.get(name)
        takes_plain_numbers = type_ is not None and dtype != "string" and spec_of_type(name, type_)["dtype"]
        return (lambda: read().tolist()) if takes_plain_numbers else read

    def call(self, inputs: dict[str, Any]) -> Mapping[str, Any]:
        result = self.forward(inputs) if self.takes_dict else self.forward(**{**self.nones, **inputs})
        return name_outputs(result, self.declared_outputs)
