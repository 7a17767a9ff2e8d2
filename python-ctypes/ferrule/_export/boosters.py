"""XGBoost and LightGBM models, through Ferrule's own reader of their files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._session import Session
from .original import is_instance

if TYPE_CHECKING:
    from .graph import Graph


def is_booster(model: object) -> bool:
    return is_xgboost(model) or any(is_instance(model, "lightgbm", name) for name in ("Booster", "LGBMModel"))


def is_xgboost(model: object) -> bool:
    return any(is_instance(model, "xgboost", name) for name in ("Booster", "XGBModel"))


def translate(model: Any, folder: Path) -> Any:
    """The ONNX model that a session makes of the trees with which `model` predicts."""
    import onnx

    file, translated = folder / "booster.ubj", folder / "booster.onnx"
    if hasattr(model, "get_booster"):
        booster = model.get_booster()
        best = booster.attr("best_iteration")
        (booster if best is None else booster[: int(best) + 1]).save_model(file)
    elif is_xgboost(model):
        model.save_model(file)
    else:
        file = file.with_suffix(".txt")
        getattr(model, "booster_", model).save_model(file)
    Session(file, save_onnx=translated).close()
    return onnx.load(translated)


def add(graph: Graph, model: Any, trees: Any, features: str, *, is_sparse: bool) -> dict[str, str]:
    """Adds `trees`, which is `model` translated, and returns the outputs that the original has."""
    dtype = np.float32 if is_xgboost(model) else np.float64
    features = graph.cast(features, dtype)
    if is_xgboost(model):
        # XGBoost takes the gaps of a sparse matrix as missing, where other libraries read them as 0.
        markers = [0.0] * is_sparse + [getattr(model, "missing", np.nan)]
        for marker in (marker for marker in markers if marker is not None and not np.isnan(marker)):
            is_missing = graph.node("Equal", features, graph.constant(marker, dtype))
            features = graph.node("Where", is_missing, graph.constant(np.nan, dtype), features)
    names = [port.name for port in trees.graph.output]
    outputs = dict(zip(names, graph.include(trees, [features]), strict=True))
    if not hasattr(model, "classes_"):
        return outputs

    scores = outputs["prediction"]
    if getattr(model, "objective", None) == "multi:softmax":
        scores = graph.node("Softmax", outputs["margin"], axis=1)
    elif len(trees.graph.output[0].type.tensor_type.shape.dim) == 1:
        positive = graph.node("Unsqueeze", scores, graph.constant([1]))
        scores = graph.node("Concat", graph.node("Sub", graph.constant(1, dtype), positive), positive, axis=1)
    return {"label": graph.look_up(model.classes_, outputs["label"]), "probabilities": scores}
