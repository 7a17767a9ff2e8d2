"""PyTorch modules, and Transformers and sentence-transformers models, through PyTorch's ONNX exporter."""

from __future__ import annotations

import contextlib
import copy
import functools
import io
import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import ArgumentError
from . import probes
from .example import BATCH, Dims, Example
from .original import Draft, Original, is_instance
from .reference import Reference, Rejected, answer
from .shipped.calls import Classes, Function, Module, Sentences, Text, Values, evaluating

_MODEL = "model.onnx"
TOKENS = (BATCH, "tokens")
_PLAUSIBLE_BATCH = 4096
"""PyTorch's kernels put larger bounds than this on a size. A smaller one comes from a branch in the model."""


def on_cpu(module: Any) -> Any:
    tensors = itertools.chain(module.parameters(), module.buffers())
    return module if all(tensor.device.type == "cpu" for tensor in tensors) else copy.deepcopy(module).cpu()


def original(call: Function | Text, example: Example, labels: Sequence[str] | None) -> Original:
    """Of a module, a text model or a function. With `labels`, it is a classifier."""
    result = Original(call, example)
    classes = None
    if labels is not None:
        result.call = classes = _classes(call, example, [str(label) for label in labels])
        result.options["labels"] = dict.fromkeys([classes.source, "probabilities"], classes.names)
    if isinstance(call, Text):
        result.probes = probes.of_text(example)
        result.converters.append(("onnx", functools.partial(_convert_text, call, classes)))
    else:
        result.converters.append(("onnx", functools.partial(_convert_module, call, classes)))
    return result


def sentence_original(model: Any, example: Example) -> Original:
    converter = functools.partial(_convert_sentences, model)
    return Original(Sentences(model), example, [("onnx", converter)], probes=probes.of_text(example))


def own_labels(model: Any) -> list[str] | None:
    """The classes of a Transformers model that chooses one of them for each row."""
    config = model.config
    is_classifier = type(model).__name__.endswith(("ForSequenceClassification", "ForImageClassification"))
    chooses_one = getattr(config, "problem_type", None) in (None, "single_label_classification")
    if not (is_classifier and chooses_one and config.num_labels > 1):
        return None
    return [config.id2label[position] for position in range(config.num_labels)]


def _classes(call: Function | Text, example: Example, names: list[str]) -> Classes:
    answers = answer(call, "the example", example).answers
    for source, scores in answers.items():
        if scores.dtype.kind == "f" and scores.shape[1:] == (len(names),):
            sums_to_one = (scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-3)
            return Classes(call, source, names, has_logits=not sums_to_one)
    shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in answers.items())
    raise ArgumentError(f"there are {len(names)} labels, but no output has a score for each: {shapes}")


def _convert_module(call: Function, classes: Classes | None, reference: Reference, folder: Path) -> Draft:
    takes_tensors = all(argument.container == "torch" for argument in reference.example.arguments)
    if not (isinstance(call, Module) or takes_tensors):
        raise Rejected("a function is converted only if its arguments are PyTorch tensors")
    import torch

    example = _traceable(reference)
    tensors = {name: torch.as_tensor(value) for name, value in example.values.items()}
    _export(call.model, call.invoke, tensors, example.dims, folder)
    _add_classes(classes, reference, folder)
    return Draft(folder / _MODEL, {})


def _convert_text(call: Text, classes: Classes | None, reference: Reference, folder: Path) -> Draft:
    """Writes a folder as Hugging Face has them, which a session opens with its tokenizer."""
    if reference.outputs.get("logits") is None or len(reference.outputs["logits"].dims) != 2:
        raise Rejected(
            "outside Python, a text model must give one row of logits or one embedding for each text"
        )
    network = call.network
    tokens = call.tokenize(_traceable(reference).values)
    _export(network.model, network.invoke, tokens, dict.fromkeys(tokens, TOKENS), folder)
    _add_classes(classes, reference, folder)
    call.tokenizer.save_pretrained(folder)
    network.model.config.save_pretrained(folder)
    return Draft(folder, {})


def _convert_sentences(model: Any, reference: Reference, folder: Path) -> Draft:
    def invoke(tokens: Values) -> Values:
        features = model(dict(tokens))
        # A session pools the tokens itself, unless the model has further modules.
        return {name: features[name] for name in ("token_embeddings", "sentence_embedding")}

    texts = _traceable(reference).values["text"]
    tokens = dict(model.tokenizer(texts, padding=True, truncation=True, return_tensors="pt"))
    model.save(str(folder), create_model_card=False)
    _export(model, invoke, tokens, dict.fromkeys(tokens, TOKENS), folder)
    return Draft(folder, {})


def _traceable(reference: Reference) -> Example:
    """The smallest case in which no symbol has size 1, which PyTorch would take for a constant."""
    example = reference.example
    for symbol, size in example.sizes.items():
        if symbol == BATCH or size == 1:
            example = example.resized(symbol, 3 if symbol == BATCH else 2)
    return example


def _export(
    model: Any, invoke: Callable[[Values], Values], tensors: Values, dims: Mapping[str, Dims], folder: Path
) -> None:
    import torch

    class Flat(torch.nn.Module):  # type: ignore[misc]
        """The model with its tensors in order, which is how the exporter names them."""

        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> tuple[Any, ...]:
            return tuple(invoke(dict(zip(tensors, inputs, strict=True))).values())

    # Copies, because the exporter merges inputs that share memory.
    inputs = tuple(tensor.detach().clone() for tensor in tensors.values())
    symbols = {
        name: {at: dim for at, dim in enumerate(dims[name]) if isinstance(dim, str)} for name in tensors
    }
    path = folder / _MODEL
    with evaluating(flat := Flat()):
        names = {"input_names": list(tensors), "output_names": list(invoke(copy.deepcopy(tensors)))}
        if is_instance(model, "torch", "ScriptModule"):
            _trace(model, inputs, path, dynamic_axes=symbols, **names)
            return
        dynamic = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in symbols.values())
        try:
            # It refuses a model that branches on its data, and then prints the whole graph so far.
            with contextlib.redirect_stderr(io.StringIO()):
                program = torch.export.export(flat, inputs, dynamic_shapes=(dynamic,), strict=False)
        except Exception as error:
            if not is_instance(error, "torch", "UserError"):
                raise
            # It had to fix a size, as it does the time axis of an LSTM. The older tracer need not.
            _trace(flat, inputs, path, dynamic_axes=symbols, **names)
            return
        _check_any_batch(program, [dims[name] for name in tensors])
        named = (tuple(symbols.values()),)
        torch.onnx.export(program, inputs, dynamic_shapes=named, dynamo=True, verbose=False, **names).save(
            path
        )


def _trace(module: Any, inputs: tuple[Any, ...], path: Path, **options: Any) -> None:
    """At a branch, the tracer keeps only the example's side and warns. Such a graph would pass the check."""
    import torch

    with warnings.catch_warnings(record=True) as caught:
        # PyTorch's own layers branch only to check their arguments.
        warnings.filterwarnings("always", category=torch.jit.TracerWarning, module=r"(?!torch\.)")
        torch.onnx.export(module, inputs, path, dynamo=False, **options)
    for warning in caught:
        if warning.category is torch.jit.TracerWarning:
            raise Rejected(f"{warning.filename}:{warning.lineno}: {str(warning.message).partition('. ')[0]}")


def _check_any_batch(program: Any, dims: list[Dims]) -> None:
    """ONNX has no place for the bounds within which an exported program holds."""
    nodes = {node.name: node for node in program.graph.nodes}
    for name, own_dims in zip(program.graph_signature.user_inputs, dims, strict=True):
        if BATCH in own_dims:
            size = nodes[name].meta["val"].shape[own_dims.index(BATCH)]
            bounds = program.range_constraints.get(size.node.expr)
            if bounds is not None and bounds.upper < _PLAUSIBLE_BATCH:
                raise Rejected(f"the model does something else for a batch of more than {bounds.upper}")


def _add_classes(classes: Classes | None, reference: Reference, folder: Path) -> None:
    """Does in the graph what `classes` does in Python."""
    import onnx

    from .graph import Graph

    if classes is None:
        return
    graph, specs, scores = (
        Graph(onnx.load(folder / _MODEL, load_external_data=False)),
        reference.outputs,
        classes.source,
    )
    if scores != "probabilities":
        probabilities = graph.node("Softmax", scores, axis=1) if classes.has_logits else scores
        graph.output("probabilities", specs["probabilities"], probabilities)
    best = graph.node("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", specs["label"], graph.look_up(classes.names, best))
    graph.save(folder)
