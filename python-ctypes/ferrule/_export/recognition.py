"""Tells what kind of model an object is, and reads the example as that kind takes it."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .._errors import ArgumentError
from .._image_values import as_images
from .._keywords import ImageKeywords
from . import estimators, images, networks
from .example import Example, is_table
from .original import Original, is_instance
from .shipped.calls import Function, Module, Text, Transformer, Values

_PIPELINES = ("TextClassificationPipeline", "ImageClassificationPipeline")


@dataclass
class Given:
    """The arguments of `export` that describe the model."""

    model: Any
    example: Any
    tokenizer: Any
    transform: Any
    labels: Sequence[str] | None
    dims: Mapping[str, Sequence[int | str]]

    def refuse(self, kind: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise ArgumentError(f"{kind} takes no {name}")


def recognise(given: Given) -> Original:
    _unwrap(given)
    model = given.model
    is_module = is_instance(model, "torch", "Module")
    if is_instance(model, "sentence_transformers", "SentenceTransformer"):
        given.refuse("a SentenceTransformer", "tokenizer", "transform", "labels")
        return networks.sentence_original(networks.on_cpu(model), _texts(given, ["text"]))
    if not is_module and estimators.is_estimator(model):
        given.refuse("an estimator", "tokenizer", "transform", "labels")
        return estimators.original(model, _rows(given))
    if not callable(model):
        raise ArgumentError(
            f"cannot export a {type(model).__name__}: give a PyTorch, Transformers, sentence-transformers, "
            "scikit-learn, XGBoost or LightGBM model, or a function. For a model's file, use ferrule.pack"
        )

    kind = Module if is_module else Function
    if is_instance(model, "transformers", "PreTrainedModel"):
        kind = Transformer
        given.labels = networks.own_labels(model) if given.labels is None else given.labels
    call = kind(networks.on_cpu(model) if is_module else model, isinstance(given.example, Mapping))
    if given.tokenizer is not None:
        if not isinstance(call, Transformer):
            raise ArgumentError("a tokenizer goes with a Transformers model; put any other in a function")
        given.refuse("a text model", "transform")
        return networks.original(
            Text(call, given.tokenizer), _texts(given, ["text", "text_pair"]), given.labels
        )
    return _with_arguments(call, given)


def _unwrap(given: Given) -> None:
    """Takes apart the objects that hold both a model and what prepares its inputs."""
    holder = given.model
    if isinstance(holder, tuple) and len(holder) == 2 and given.tokenizer is None:
        given.model, given.tokenizer = holder
    elif is_instance(holder, "transformers", "Pipeline"):
        if not any(is_instance(holder, "transformers", name) for name in _PIPELINES):
            raise ArgumentError(
                f"a {type(holder).__name__} gives no tensors; export a function that calls it"
            )
        given.model = holder.model
        if is_instance(holder, "transformers", _PIPELINES[0]):
            given.tokenizer = given.tokenizer or holder.tokenizer
        else:
            given.transform = given.transform or holder.image_processor
    elif is_instance(holder, "sentence_transformers", "CrossEncoder"):
        given.model, given.tokenizer = holder.model, holder.tokenizer
    elif is_instance(holder, "torch", "ExportedProgram"):
        given.model = holder.module()
    elif hasattr(holder, "pretrained_cfg") and given.transform is None and as_images(given.example):
        import timm.data

        given.transform = timm.data.create_transform(**timm.data.resolve_model_data_config(holder))


def _rows(given: Given) -> Example:
    rows = given.example
    if isinstance(rows, list) and is_table(rows) and hasattr(given.model, "feature_names_in_"):
        import pandas

        rows = pandas.DataFrame(rows)
    if isinstance(rows, Mapping | tuple):
        raise ArgumentError(
            f"the example of an estimator is a frame or an array, not a {type(rows).__name__}"
        )
    name = "text" if _is_texts(rows) else "x"
    return Example.of({name: rows}, given.dims, by_column=estimators.picks_columns(given.model))


def _is_texts(value: Any) -> bool:
    is_column = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return is_column and len(value) > 0 and all(isinstance(item, str) for item in value)


def _texts(given: Given, names: list[str]) -> Example:
    example = [given.example] if isinstance(given.example, str) else given.example
    columns = dict(example) if isinstance(example, Mapping) else {"text": example}
    if "text" not in columns or columns.keys() - names or not all(map(_is_texts, columns.values())):
        raise ArgumentError(
            f"the example must be a list of strings, or a dict of such lists for {' and '.join(names)}"
        )
    return Example.of({name: list(texts) for name, texts in columns.items()}, given.dims, by_column=False)


def _with_arguments(call: Function, given: Given) -> Original:
    values, recipe, files = _named(call.model, given.example), None, None
    pictures = as_images(next(iter(values.values()))) if len(values) == 1 else None
    if given.transform is not None:
        files = images.files_of(pictures) if pictures else None
        recipe = images.recipe_of(given.transform, files or [])
        if files:
            # Decoders differ in their rounding, so the original gets the pixels that a session would make.
            values = dict.fromkeys(values, recipe.apply(files))
    elif pictures and isinstance(call, Module) and not is_instance(call.model, "torch", "ScriptModule"):
        raise ArgumentError(
            "a module takes tensors: for sentences give its tokenizer, and for images its transform"
        )

    dims = given.dims
    if isinstance(call, Transformer) and "input_ids" in values:
        like_ids = [
            name for name, value in values.items() if np.shape(value) == np.shape(values["input_ids"])
        ]
        dims = {**dict.fromkeys(like_ids, networks.TOKENS), **dims}
    example = Example.of(values, dims, by_column=False)
    example.files = files
    original = networks.original(call, example, given.labels)
    if recipe is not None:
        original.options["image"] = cast(ImageKeywords, recipe._all_options())
    return original


def _named(model: Any, example: Any) -> Values:
    """A dict is the keywords, a tuple the arguments in order, and anything else the only argument."""
    if isinstance(example, Mapping):
        values = dict(example)
    else:
        arguments = example if isinstance(example, tuple) else (example,)
        names = _parameters(model)
        if len(names) < len(arguments):
            names = [f"input_{position}" for position in range(len(arguments))] if arguments[1:] else ["x"]
        values = dict(zip(names, arguments, strict=False))
    return {
        name: value.detach().cpu() if hasattr(value, "detach") else value for name, value in values.items()
    }


def _parameters(model: Any) -> list[str]:
    function = getattr(model, "forward", model)
    if hasattr(function, "schema"):
        return [argument.name for argument in function.schema.arguments if argument.name != "self"]
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
