"""Programs from `torch.export`. Each tensor among their arguments and results is an input or an output."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Mapping

import torch
from torch.utils import _pytree

from .failures import Refusal
from .pytorch import TorchModel, dtype_name, read_file
from .values import Found, Reader, found, match_in_order, spec

# The dtypes of the numbers that a program may take or give beside tensors.
SCALARS = {"SymIntArgument": "int64", "SymFloatArgument": "float64", "SymBoolArgument": "bool"}


def load_program(file: Path) -> Any:
    """PyTorch only logs why a file does not load, and tries an older format. This raises the first cause."""
    causes = []

    def keep_cause(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1]:
            causes.append(record.exc_info[1])
        return not record.exc_info

    logger = logging.getLogger("torch.export")
    logger.addFilter(keep_cause)
    try:
        return torch.export.load(str(file))
    except Exception as error:
        raise (causes[0] if causes else error) from None
    finally:
        logger.removeFilter(keep_cause)


def leaf_keys(tree: Any) -> list[str | None]:
    """For each leaf of a tree's spec, its key in a dict or its field in a named tuple, or else None."""
    leaves = _pytree.tree_flatten_with_path(_pytree.tree_unflatten(list(range(tree.num_leaves)), tree))[0]
    keys = [getattr(path[-1], "key", getattr(path[-1], "name", None)) if path else None for path, _ in leaves]
    return [key if isinstance(key, str) and keys.count(key) == 1 else None for key in keys]


def is_value(argument: Any) -> bool:
    """False for a constant, which the program has built in."""
    return type(argument).__name__ != "ConstantArgument"


class ExportedModel(TorchModel):
    def load(self, data: Path) -> None:
        program = read_file(lambda: load_program(data / "model.pt2"), "torch.export")
        if self.device.type != "cpu" or any(
            weight.device.type != "cpu" for weight in program.state_dict.values()
        ):
            from torch.export.passes import move_to_device_pass

            program = move_to_device_pass(program, self.device)
        self.module, self.input_tree = program.module(), program.call_spec.in_spec
        self.examples = {node.name: node.meta.get("val") for node in program.graph.nodes}

        signature = program.graph_signature
        inputs = [each.arg for each in signature.input_specs if each.kind.name == "USER_INPUT"]
        outputs = [each.arg for each in signature.output_specs if each.kind.name == "USER_OUTPUT"]
        # Each is a name, and the argument in the program's signature.
        self.inputs = [(key or each.name, each) for key, each in zip(leaf_keys(self.input_tree), inputs)]
        self.outputs = [
            (key or ("output" if len(outputs) == 1 else f"output_{at}"), each)
            for at, (key, each) in enumerate(zip(leaf_keys(program.call_spec.out_spec), outputs))
        ]
        positions = {name: at for at, (name, each) in enumerate(self.outputs) if is_value(each)}
        self.output_positions = match_in_order(positions, self.declared_outputs)

    def describe(self) -> tuple[Found, Found]:
        symbols: dict[str, str] = {}

        def dim(size: Any, axis: int, is_input: bool) -> int | str | None:
            text = str(size)
            if text.isdigit():
                return int(text)
            if is_input and text.isidentifier() and text not in symbols:
                # PyTorch does not keep the names that the author gave.
                symbols[text] = "batch" if axis == 0 and "batch" not in symbols.values() else text
            return symbols.get(text)

        def spec_of(name: str, argument: Any, is_input: bool) -> dict[str, Any]:
            example = self.examples.get(argument.name)
            if not isinstance(example, torch.Tensor):
                return spec(name, SCALARS.get(type(argument).__name__), [])
            shape = [dim(size, axis, is_input) for axis, size in enumerate(example.shape)]
            return spec(name, dtype_name(example.dtype), shape)

        inputs = [spec_of(name, each, True) for name, each in self.inputs if is_value(each)]
        return found(inputs), found(
            spec_of(name, each, False) for name, each in self.outputs if is_value(each)
        )

    def reader(self, name: str, dtype: str, shape: list[int], data: Any) -> Reader:
        read, arguments = super().reader(name, dtype, shape, data), dict(self.inputs)
        if name not in arguments:
            raise Refusal("BadModel", f'the program has no input "{name}"; it has {", ".join(arguments)}')
        return (lambda: read().item()) if type(arguments[name]).__name__ in SCALARS else read

    def call(self, inputs: dict[str, Any]) -> Mapping[str, Any]:
        leaves = [inputs[name] if is_value(each) else each.value for name, each in self.inputs]
        arguments, keywords = _pytree.tree_unflatten(leaves, self.input_tree)
        results = _pytree.tree_leaves(self.module(*arguments, **keywords))
        return {name: results[at] for name, at in self.output_positions.items()}
