"""Calls skl2onnx, and supplies what it lacks for common pipelines."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import skl2onnx
from onnx import helper
from skl2onnx.common import data_types, shape_calculator
from skl2onnx.operator_converters.common import concatenate_variables
from skl2onnx.operator_converters.imputer_op import convert_sklearn_imputer
from sklearn.base import is_classifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import BaseDecisionTree

from . import boosters
from .example import Spec
from .graph import OPSET
from .original import is_instance
from .reference import Rejected
from .shipped.arguments import MISSING_TEXT

_ABOVE_ALL_DATA = 1e37
_TYPES = {
    "float32": data_types.FloatTensorType,
    "float64": data_types.DoubleTensorType,
    "object": data_types.StringTensorType,
}


def convert(steps: list[Any], inputs: dict[str, Spec]) -> Any:
    # The memo of a deep copy lists every estimator, however it is nested.
    copies: dict[int, Any] = {}
    steps = copy.deepcopy(steps, copies)
    for part in copies.values():
        _name_missing_text(part)
        if isinstance(part, BaseDecisionTree) and hasattr(part, "tree_"):
            # A split of the nulls from all else has an infinite threshold, on which skl2onnx loops forever.
            part.tree_.threshold[np.isinf(part.tree_.threshold)] = _ABOVE_ALL_DATA
        if boosters.is_booster(part) and hasattr(part, "fit"):
            _register_booster(part)
    last = steps[-1]
    converted = skl2onnx.convert_sklearn(
        make_pipeline(*steps) if steps[1:] else last,
        "model",
        [(name, _TYPES[spec.dtype.name]([None, *spec.dims[1:]])) for name, spec in inputs.items()],
        target_opset={"": OPSET, "ai.onnx.ml": 3},
        options={id(last): {"zipmap": False}}
        if is_classifier(last) and hasattr(last, "predict_proba")
        else None,
        custom_conversion_functions={SimpleImputer: _convert_imputer},
    )
    if isinstance(last, BaseDecisionTree) or is_instance(last, "sklearn", "BaseForest"):
        _route_nulls(converted, getattr(last, "estimators_", [last]))
    return converted


def _route_nulls(converted: Any, trees: list[Any]) -> None:
    """skl2onnx sends a null to the right at every split. It lists the nodes in scikit-learn's order."""
    for node in converted.graph.node:
        for attribute in node.attribute:
            if attribute.name == "nodes_missing_value_tracks_true":
                attribute.ints[:] = np.concatenate([tree.tree_.missing_go_to_left for tree in trees]).tolist()


def _name_missing_text(part: object) -> None:
    """Makes a fitted step expect `MISSING_TEXT` where training had a null among text."""
    # A ColumnTransformer also holds the unfitted steps that it was given.
    if isinstance(part, SimpleImputer) and _has_text(getattr(part, "statistics_", [])):
        if not isinstance(part.missing_values, str):
            part.missing_values = MISSING_TEXT
    elif isinstance(part, OneHotEncoder):
        for categories in filter(_has_text, getattr(part, "categories_", [])):
            categories[[not isinstance(category, str) for category in categories]] = MISSING_TEXT


def _has_text(values: Any) -> bool:
    return any(isinstance(value, str) for value in values)


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """ONNX's own `Imputer` has no float64."""
    imputer = operator.raw_operator
    if imputer.add_indicator:
        raise Rejected("skl2onnx leaves out the columns of a SimpleImputer's add_indicator")
    if not isinstance(operator.inputs[0].type, data_types.DoubleTensorType):
        convert_sklearn_imputer(scope, operator, container)
        return

    def constant(values: Any) -> str:
        name: str = scope.get_unique_variable_name("constant")
        element = helper.np_dtype_to_tensor_dtype(np.dtype(np.float64))
        container.add_initializer(name, element, [len(values)], np.asarray(values, np.float64))
        return name

    features = concatenate_variables(scope, operator.inputs, container)
    is_missing = scope.get_unique_variable_name("is_missing")
    if isinstance(imputer.missing_values, int | float) and not np.isnan(imputer.missing_values):
        container.add_node("Equal", [features, constant([imputer.missing_values])], [is_missing])
    else:
        container.add_node("IsNaN", [features], [is_missing])
    filled = operator.outputs[0].full_name
    container.add_node("Where", [is_missing, constant(imputer.statistics_), features], [filled])


def _register_booster(model: Any) -> None:
    """skl2onnx converts XGBoost and LightGBM models through onnxmltools."""
    if boosters.is_xgboost(model):
        from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost as converter
    else:
        from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm as converter

    shapes, options = shape_calculator.calculate_linear_regressor_output_shapes, None
    if is_classifier(model):
        shapes = shape_calculator.calculate_linear_classifier_output_shapes
        options = {"nocl": [True, False], "zipmap": [True, False, "columns"]}
    skl2onnx.update_registered_converter(
        type(model), type(model).__name__, shapes, converter, options=options
    )
