"""scikit-learn estimators and pipelines, and XGBoost and LightGBM models.

A pipeline is converted in two parts: the steps that prepare the features, and the last one. Training prepared
them in float64, and a tree's thresholds are often values from that data. So a feature that is computed in
float32, and is off by one bit, takes the other branch.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import Form, boosters, probes
from .example import BATCH, Example, Spec
from .original import Converter, Draft, Original, is_instance
from .reference import Reference, Rejected
from .shipped.calls import Estimator, LightGBMBooster, XGBoostBooster, to_array

if TYPE_CHECKING:
    from .graph import Graph

_TIE = 1e-5
"""Shares of a forest's vote that are this close differ only by the rounding of their float32 sums."""


def is_estimator(model: object) -> bool:
    has_interface = hasattr(model, "fit") and (hasattr(model, "predict") or hasattr(model, "transform"))
    return has_interface or boosters.is_booster(model)


def picks_columns(model: Any) -> bool:
    return is_instance(_steps(model)[0], "sklearn", "ColumnTransformer")


def original(model: Any, example: Example) -> Original:
    call = Estimator(model)
    if boosters.is_booster(model) and not hasattr(model, "fit"):
        call = XGBoostBooster(model) if boosters.is_xgboost(model) else LightGBMBooster(model)
    result = Original(call, example, _converters(_steps(model)), probes=probes.of_rows(example))
    classes = getattr(model, "classes_", None)
    if hasattr(model, "predict_proba") and isinstance(classes, np.ndarray):
        result.options["labels"] = {"probabilities": [str(name) for name in classes]}
    return result


def _steps(model: Any) -> list[Any]:
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if not is_instance(model, "sklearn", "Pipeline"):
        return [model]
    # The samplers of imbalanced-learn act only in training.
    steps = [step for _, step in model.steps if step not in (None, "passthrough")]
    return [inner for step in steps if not hasattr(step, "fit_resample") for inner in _steps(step)]


def _converters(steps: list[Any]) -> list[tuple[Form, Converter]]:
    def attempt(form: Form, preparing: str | None, last: str) -> tuple[Form, Converter]:
        return form, functools.partial(_convert, steps, form, preparing, last)

    # Not every converter has float64, and some models need it for the last step too.
    precisions = [(None, "float32"), (None, "float64"), ("float32", "float32")][: 3 if steps[1:] else 2]
    through_onnx = [attempt("onnx", *pair) for pair in precisions]
    if boosters.is_booster(steps[-1]):
        return [attempt("trees", None, "float64"), through_onnx[0]]
    return through_onnx


def _convert(
    steps: list[Any],
    form: Form,
    preparing_dtype: str | None,
    last_dtype: str,
    reference: Reference,
    folder: Path,
) -> Draft:
    """Without `preparing_dtype`, the features are prepared in the precision of the example."""
    from .graph import Graph

    graph, example = Graph(), reference.example
    options = example.options
    *preparing, last = steps
    if not hasattr(last, "predict"):
        preparing, last = steps, None
    (rows,) = example.copy_of_values().values()
    for step in preparing:
        rows = step.transform(rows)

    trees = boosters.translate(last, folder) if form == "trees" else None
    if trees is not None and not preparing and example.frame is not None:
        # A session codes a table's categories by this metadata, and by the named library's rules.
        graph.model.metadata_props.extend(trees.metadata_props)
        graph.model.producer_name, graph.model.graph.name = trees.producer_name, trees.graph.name
        graph.model.graph.input.extend(trees.graph.input)
        features = trees.graph.input[0].name
        options = {"feature_names": [column.name for column in example.frame.columns]}
    else:
        features = _add_features(graph, preparing, example, preparing_dtype)

    if last is None:
        outputs = {"features": features}
    elif trees is not None:
        outputs = boosters.add(graph, last, trees, features, is_sparse=hasattr(rows, "tocsr"))
    else:
        outputs = _add_last(graph, last, features, Spec(np.dtype(last_dtype), [BATCH, np.shape(rows)[1]]))
    for name, spec in reference.outputs.items():
        if name not in outputs:
            raise Rejected(f'the converted model has no "{name}"')
        graph.output(name, spec, outputs[name])
    graph.drop_unused()
    if isinstance(fills := options.get("fill_null"), dict):
        kept = {port.name for port in graph.model.graph.input}
        options["fill_null"] = {name: fill for name, fill in fills.items() if name in kept}
    return Draft(graph.save(folder), options)


def _add_features(graph: Graph, steps: list[Any], example: Example, dtype: str | None) -> str:
    """Adds the package's inputs, and the steps that make one matrix of them."""
    from . import skl2onnx_parts

    inputs = example.inputs
    numbers = [spec.dtype for spec in inputs.values() if spec.dtype != object]
    precision = np.dtype(dtype or ("float32" if set(numbers) == {np.dtype("float32")} else "float64"))
    values, specs = [], {}
    for name, spec in inputs.items():
        value = graph.input(name, spec)
        if len(spec.dims) == 1:
            value = graph.node("Unsqueeze", value, graph.constant([1]))
        is_text = spec.dtype == object
        values.append(value if is_text else graph.cast(value, precision))
        specs[name] = Spec(spec.dtype if is_text else precision, [BATCH, *(spec.dims[1:] or [1])])
    if steps:
        return graph.include(skl2onnx_parts.convert(steps, specs), values)[0]
    if len(numbers) < len(inputs):
        raise Rejected("the model takes text or categories with no step that encodes them")
    return graph.node("Concat", *values, axis=1) if values[1:] else values[0]


def _add_last(graph: Graph, model: Any, features: str, spec: Spec) -> dict[str, str]:
    from . import skl2onnx_parts

    first, *others = graph.include(
        skl2onnx_parts.convert([model], {"x": spec}), [graph.cast(features, spec.dtype)]
    )
    outputs = {"label" if hasattr(model, "classes_") else "prediction": first}
    if others and hasattr(model, "predict_proba"):
        outputs["probabilities"] = others[0]
        if is_instance(model, "sklearn", "ForestClassifier"):
            outputs["label"] = graph.look_up(to_array(model.classes_), _first_best(graph, others[0]))
    return outputs


def _first_best(graph: Graph, votes: str) -> str:
    """In a tied vote scikit-learn takes the first class, where a converted forest follows its rounding."""
    votes = graph.cast(votes, np.float32)
    bar = graph.node("Sub", graph.node("ReduceMax", votes, axes=[1]), graph.constant(_TIE, np.float32))
    return graph.node("ArgMax", graph.node("Min", votes, bar), axis=1, keepdims=0)
