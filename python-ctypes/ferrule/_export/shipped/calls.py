"""How each kind of model is called, and what its outputs are named.

The same call gives the answers that every form is checked against, and runs in the Python engine.
"""

from __future__ import annotations

import contextlib
import inspect
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Arrays = dict[str, Array]
Values = dict[str, Any]
"""A model's arguments by name."""


def to_array(value: Any) -> Array:
    """Text has dtype `object`."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value
        value = value.numpy()
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.dtype.kind == "O" and not all(isinstance(item, str) for item in array.flat):
        array = np.array(array.tolist())
        if array.dtype.kind not in "biufc":
            raise TypeError(f"a {type(value).__name__} that is neither all numbers nor all text is no tensor")
    return array.astype(object) if array.dtype.kind in "UT" else array


def named_outputs(result: Any, name: str = "output") -> Values:
    """The tensors in a result: a dict's by key, a tuple's by position, and a lone one as `name`."""
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, Mapping):
        parts = {str(key): part for key, part in result.items() if part is not None}
    elif hasattr(result, "columns"):
        parts = {str(column): result[column] for column in result.columns}
    elif isinstance(result, tuple) or (isinstance(result, list) and result and hasattr(result[0], "detach")):
        parts = {f"{name}_{position}": part for position, part in enumerate(result) if part is not None}
    else:
        return {name: result}
    return {key: tensor for own, part in parts.items() for key, tensor in named_outputs(part, own).items()}


def _arrays(outputs: Values) -> Arrays:
    return {name: to_array(value) for name, value in outputs.items()}


@contextlib.contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Turns off training behaviour and gradients, and then leaves the module as it was."""
    import torch

    in_training = [part for part in module.modules() if getattr(part, "training", False)]
    try:
        for part in in_training:
            part.training = False
        with torch.no_grad():
            yield
    finally:
        for part in in_training:
            part.training = True


@dataclass
class Function:
    model: Any
    by_keyword: bool

    def invoke(self, values: Values) -> Values:
        return named_outputs(self.model(**values) if self.by_keyword else self.model(*values.values()))

    def __call__(self, values: Values) -> Arrays:
        return _arrays(self.invoke(values))


class Module(Function):
    """A `torch.nn.Module`."""

    def __call__(self, values: Values) -> Arrays:
        import torch

        tensors = {
            name: torch.tensor(value) if isinstance(value, np.ndarray) and value.dtype != object else value
            for name, value in values.items()
        }
        with evaluating(self.model):
            return super().__call__(tensors)


class Transformer(Module):
    """A Transformers model. Its caches, and its tuples of a tensor for each layer, are no outputs."""

    def invoke(self, values: Values) -> Values:
        result = self.model(**values, return_dict=True)
        return {name: value for name, value in result.items() if hasattr(value, "detach")}


@dataclass
class Text:
    """A Transformers model behind its tokenizer."""

    network: Transformer
    tokenizer: Any

    def tokenize(self, values: Values) -> Values:
        texts = [list(values[name]) for name in ("text", "text_pair") if name in values]
        tokens = self.tokenizer(*texts, padding=True, truncation=True, return_tensors="pt")
        accepted = inspect.signature(self.network.model.forward).parameters
        return {name: tensor for name, tensor in tokens.items() if name in accepted}

    def __call__(self, values: Values) -> Arrays:
        return self.network(self.tokenize(values))


@dataclass
class Sentences:
    """A `SentenceTransformer`."""

    model: Any

    def __call__(self, values: Values) -> Arrays:
        with evaluating(self.model):
            return _arrays({"embedding": self.model.encode(list(values["text"]), show_progress_bar=False)})


@dataclass
class Classes:
    """Adds `probabilities` and `label` to a call whose output `source` has a score for each class."""

    call: Function | Text
    source: str
    names: list[str]
    has_logits: bool
    """Whether the scores need a softmax, rather than being probabilities already."""

    def __call__(self, values: Values) -> Arrays:
        outputs = self.call(values)
        scores = probabilities = outputs[self.source]
        if self.has_logits:
            powers = np.exp(scores - scores.max(axis=1, keepdims=True))
            probabilities = powers / powers.sum(axis=1, keepdims=True)
        label = np.array(self.names, object)[scores.argmax(axis=1)]
        return {**outputs, "probabilities": probabilities, "label": label}


@dataclass
class Estimator:
    """Anything with scikit-learn's interface."""

    model: Any

    def __call__(self, values: Values) -> Arrays:
        (rows,) = values.values()
        if not hasattr(self.model, "predict"):
            return _arrays({"features": self.model.transform(rows)})
        outputs = {"label" if hasattr(self.model, "classes_") else "prediction": self.model.predict(rows)}
        if hasattr(self.model, "predict_proba"):
            scores = self.model.predict_proba(rows)
            # A classifier of several targets gives a matrix for each.
            outputs |= named_outputs(tuple(scores) if isinstance(scores, list) else scores, "probabilities")
        return _arrays(outputs)


class XGBoostBooster(Estimator):
    def __call__(self, values: Values) -> Arrays:
        import xgboost

        (rows,) = values.values()
        names = None if hasattr(rows, "columns") else self.model.feature_names
        matrix = xgboost.DMatrix(rows, feature_names=names, enable_categorical=True)
        return {
            "prediction": self.model.predict(matrix),
            "margin": self.model.predict(matrix, output_margin=True),
        }


class LightGBMBooster(Estimator):
    def __call__(self, values: Values) -> Arrays:
        (rows,) = values.values()
        return {"prediction": self.model.predict(rows), "margin": self.model.predict(rows, raw_score=True)}


def load_torchscript(file: bytes) -> Any:
    """Stands for a TorchScript module in a pickle, which cannot hold one."""
    import torch

    return torch.jit.load(io.BytesIO(file))
