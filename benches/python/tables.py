"""A data frame with string columns, through a boosted pipeline. Both sides start from the frame."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ferrule
import numpy as np
import pandas as pd

from tests import models

from . import harness
from ._common import PEER, peer_session
from .harness import Row

NUMBERS = [f"amount_{at}" for at in range(12)]
CATEGORIES = {"country": 30, "merchant": 20, "device": 5, "channel": 3}
TREES = 300


def payments(rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Columns of float64 and of strings, as `read_csv` gives them, and a label that depends on most."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.normal(size=rows).round(2) for name in NUMBERS})
    score = np.sin(frame.to_numpy() * np.arange(1, len(NUMBERS) + 1) / 4).sum(axis=1)
    for name, count in CATEGORIES.items():
        codes = random.integers(0, count, rows)
        frame[name] = np.array([f"{name} {code}" for code in range(count)])[codes]
        score += np.cos(2 * codes)
    return frame, score + random.normal(size=rows) > 0


def pipeline() -> Path:
    """Scaling, one-hot encoding and LightGBM, as skl2onnx exports them. It is trained once."""
    path = models.default_folder() / "payments_pipeline.onnx"
    if path.exists():
        return path
    from lightgbm import LGBMClassifier
    from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
    from skl2onnx import to_onnx, update_registered_converter
    from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes as shapes
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    frame, label = payments(20_000, 0)
    frame = frame.astype(dict.fromkeys(NUMBERS, np.float32) | dict.fromkeys(CATEGORIES, object))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((StandardScaler(), NUMBERS), (encoder, list(CATEGORIES)))
    fitted = make_pipeline(columns, LGBMClassifier(n_estimators=TREES, n_jobs=1, verbose=-1))
    fitted.fit(frame, label.astype(np.int64))
    choices = {"nocl": [True, False], "zipmap": [True, False]}
    update_registered_converter(LGBMClassifier, "LightGbm", shapes, convert_lightgbm, options=choices)
    exported = to_onnx(fitted, frame[:1], options={"zipmap": False}, target_opset={"": 17, "ai.onnx.ml": 3})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(exported.SerializeToString())
    return path


def rows() -> Iterator[Row]:
    path, (frame, _) = pipeline(), payments(100_000, 1)
    session, peer = ferrule.Session(path, threads=1), peer_session(path, 1)
    dtypes = {name: np.float32 if name in NUMBERS else object for name in frame}

    def by_hand(frame: pd.DataFrame) -> Any:
        return peer.run(None, {name: frame[name].to_numpy(dtype)[:, None] for name, dtype in dtypes.items()})

    def check(ours: Any, theirs: Any) -> None:
        harness.check_equal(ours["probabilities"], theirs[1])

    objects = frame.astype(dict.fromkeys(CATEGORIES, object))
    for kind, table in {"string columns": frame, "strings as Python objects": objects}.items():
        note = f"one thread, {TREES} trees, {len(NUMBERS)} columns of numbers and {len(CATEGORIES)} of text"
        work = f"Python, a DataFrame of 100,000 rows with {kind}, boosted pipeline"
        ours, theirs = partial(session.run, table), partial(by_hand, table)
        yield harness.compare(work, PEER, ours, theirs, target=0.15, note=note, check=check)
