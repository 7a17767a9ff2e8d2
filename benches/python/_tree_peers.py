"""The libraries and compilers that run tree ensembles, each on one thread and at its best settings.

`make bench-peers` installs those that the tests do not use. Compiling a model takes minutes, so the
results are kept in build/compiled-trees, under a digest of the model.
"""

import hashlib
import json
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

BUILD = Path(__file__).parents[2] / "build"
sys.path.append(str(BUILD / "peers"))

Predict = Callable[[np.ndarray], np.ndarray]


def cached(model: Path, ending: str, make: Callable[[Path], object]) -> Path:
    """The file that `make` writes for this model, which it does only once."""
    digest = hashlib.sha256(model.read_bytes()).hexdigest()[:12]
    path = BUILD / "compiled-trees" / f"{model.stem}-{digest}.{ending}"
    if not path.exists():
        print(f"Making {path}", flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        make(draft := path.with_name(f"draft-{path.name}"))
        draft.rename(path)
    return path


def with_xgboost(model: Path) -> Predict:
    import xgboost

    return partial(xgboost.Booster({"nthread": 1}, model_file=model).inplace_predict, validate_features=False)


def with_lightgbm(model: Path) -> Predict:
    import lightgbm

    return partial(lightgbm.Booster(model_file=model).predict, num_threads=1)


def with_lleaves(model: Path) -> Predict:
    import lleaves

    compiled = lleaves.Model(str(model))
    compiled.compile(
        cache=cached(model, "lleaves.o", lambda path: lleaves.Model(str(model)).compile(cache=path))
    )
    return partial(compiled.predict, n_jobs=1)


def with_tl2cgen(model: Path, sample: np.ndarray) -> Predict:
    """Compiled for this processor, with integer thresholds and hints of the branches that `sample` takes."""
    import tl2cgen
    import treelite

    def compile_to(path: Path) -> None:
        trees = {
            ".json": treelite.frontend.load_xgboost_model,
            ".txt": treelite.frontend.load_lightgbm_model,
            ".pkl": lambda file: treelite.sklearn.import_model(pickle.loads(file.read_bytes())),
        }[model.suffix](model)
        hints = path.with_suffix(".json")
        tl2cgen.annotate_branch(trees, tl2cgen.DMatrix(sample), hints, nthread=1)
        # `parallel_comp` only splits the source. GCC needs minutes for a file of even three deep trees.
        settings = {"annotate_in": str(hints), "quantize": 1, "parallel_comp": min(trees.num_tree, 100)}
        jobs = max(1, (os.cpu_count() or 1) // 2)
        tl2cgen.export_lib(trees, "gcc", path, settings, nthread=jobs, options=["-march=native"])
        hints.unlink()

    predictor = tl2cgen.Predictor(cached(model, "tl2cgen.so", compile_to), nthread=1)
    return lambda x: predictor.predict(tl2cgen.DMatrix(x))


def for_model(model: Path, sample: np.ndarray) -> dict[str, Predict]:
    """Every peer that runs XGBoost's JSON, LightGBM's text or a pickled scikit-learn forest."""
    own = {".json": {"XGBoost": with_xgboost}, ".txt": {"LightGBM": with_lightgbm, "lleaves": with_lleaves}}
    peers = {name: load(model) for name, load in own.get(model.suffix, {}).items()}
    return peers | {"TL2cgen": with_tl2cgen(model, sample)}


def columns(x: np.ndarray) -> dict[str, np.ndarray]:
    """Rows as YDF takes them."""
    return {f"x{at}": np.ascontiguousarray(column) for at, column in enumerate(x.T)}


def as_ydf(model: Path, x: np.ndarray, y: np.ndarray) -> Any:
    """The very trees of an XGBoost binary classifier that was trained on `x` and `y`, as a YDF model.

    A missing value counts as the feature's mean, because YDF's fastest engine has no other rule.
    """
    import ydf

    def convert(path: Path) -> None:
        learner = json.loads(model.read_bytes())["learner"]
        copy = ydf.GradientBoostedTreesLearner("y", num_trees=1).train(columns(x) | {"y": y}, verbose=0)
        specs = {
            column.name: (at, column.numerical.mean) for at, column in enumerate(copy.data_spec().columns)
        }

        def node(tree: dict[str, Any], at: int) -> Any:
            left, right, value = (
                tree[key][at] for key in ("left_children", "right_children", "split_conditions")
            )
            if left == -1:
                return ydf.tree.Leaf(ydf.tree.RegressionValue(num_examples=1, value=value))
            column, mean = specs[f"x{tree['split_indices'][at]}"]
            test = ydf.tree.NumericalHigherThanCondition(
                missing=mean >= value, score=0, attribute=column, threshold=value
            )
            return ydf.tree.NonLeaf(condition=test, pos_child=node(tree, right), neg_child=node(tree, left))

        copy.remove_tree(0)
        for tree in learner["gradient_booster"]["model"]["trees"]:
            copy.add_tree(ydf.tree.Tree(node(tree, 0)))
        (prior,) = json.loads(learner["learner_model_param"]["base_score"])
        copy.set_initial_predictions([np.log(prior / (1 - prior))])
        path.write_bytes(copy.serialize())

    return ydf.deserialize_model(cached(model, "ydf", convert).read_bytes())
