"""Trains the tree ensembles that the benchmarks run. `python -m benches.python._tree_models` writes them.

Each is a binary classifier of 50 standard normal features, trained with 5% of the values missing. NAME.onnx
takes x float32[?,50] and gives label int64[?] and probabilities float32[?,2].

xgboost_500x6    500 trees of depth 6, also as xgboost_500x6.json
lightgbm_500x31  500 trees of 31 leaves, also as lightgbm_500x31.txt
forest_100x14    scikit-learn's random forest of 100 trees of depth 14, also as forest_100x14.pkl
"""

import hashlib
import pickle
from pathlib import Path

import numpy as np

from tests import models

FEATURES = 50
MISSING = 0.05


def features(rows: int, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, FEATURES), np.float32)
    x[random.random(x.shape) < MISSING] = np.nan
    return x


def training_data() -> tuple[np.ndarray, np.ndarray]:
    """All features matter, some interact, and the labels are noisy, so the trees grow to their limits."""
    x, random = features(20_000, seed=0), np.random.default_rng(1)
    known = np.nan_to_num(x)
    score = known @ random.normal(0, 0.3, FEATURES) + np.sum(np.sin(2 * known[:, :10]) * known[:, 10:20], 1)
    return x, (score + random.logistic(size=len(x)) > 0).astype(np.int64)


def generate(folder: Path) -> None:
    import lightgbm
    import onnx
    import onnxmltools
    import skl2onnx
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from sklearn.ensemble import RandomForestClassifier

    x, y = training_data()
    inputs = [("x", FloatTensorType([None, FEATURES]))]

    model = xgboost.XGBClassifier(n_estimators=500, max_depth=6, learning_rate=0.05, n_jobs=1).fit(x, y)
    model.get_booster().save_model(folder / "xgboost_500x6.json")
    onnx.save(onnxmltools.convert_xgboost(model, initial_types=inputs), folder / "xgboost_500x6.onnx")

    model = lightgbm.LGBMClassifier(n_estimators=500, learning_rate=0.05, n_jobs=1, verbose=-1).fit(x, y)
    model.booster_.save_model(folder / "lightgbm_500x31.txt")
    graph = onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
    onnx.save(graph, folder / "lightgbm_500x31.onnx")

    model = RandomForestClassifier(100, max_depth=14, random_state=0).fit(x, y)
    (folder / "forest_100x14.pkl").write_bytes(pickle.dumps(model))
    inputs = [("x", skl2onnx.common.data_types.FloatTensorType([None, FEATURES]))]
    graph = skl2onnx.convert_sklearn(model, "forest", inputs, target_opset=17, options={"zipmap": False})
    onnx.save(graph, folder / "forest_100x14.onnx")


def ensure() -> Path:
    """Trains the models unless this file has done so since it last changed, and returns their folder."""
    folder = models.default_folder()
    stamp, digest = (
        folder / ".stamps" / "bench_trees",
        hashlib.sha256(Path(__file__).read_bytes()).hexdigest(),
    )
    if not stamp.exists() or stamp.read_text() != digest:
        stamp.parent.mkdir(parents=True, exist_ok=True)
        generate(folder)
        stamp.write_text(digest)
    return folder


if __name__ == "__main__":
    ensure()
