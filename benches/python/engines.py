"""The built-in engine against `engine=onnxruntime`: `auto` must never be slower, to run or to load.

The models are at the edges of what `auto` takes: the least work, the widest rows and the largest net.
"""

import os
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from unittest import mock

import ferrule
import numpy as np

from tests.builtin import exports
from tests.models._build import parse, random_weights

from . import _tree_models, harness
from ._common import floats, model
from .harness import Row

COUNTS = (1, 4, 8, 20, 64, 300, 3000, 100_000)
AGAINST = "engine=onnxruntime"


def net(*sizes: int, activation: str = "Relu") -> tuple[bytes, dict[str, np.ndarray]]:
    shapes = {f"w{at}": shape for at, shape in enumerate(pairwise(sizes))}
    layers = [f"m{at} = MatMul(h{at}, w{at}) h{at + 1} = {activation}(m{at})" for at in range(len(shapes))]
    graph = f"(float[N,{sizes[0]}] h0) => (float[N,{sizes[-1]}] h{len(shapes)}) {{ {' '.join(layers)} }}"
    return parse(graph, **random_weights(0, **shapes)).SerializeToString(), {"h0": floats(1000, sizes[0])}


def export(name: str) -> tuple[bytes, dict[str, np.ndarray]]:
    graph, inputs = exports.EXPORTS[name]()
    return graph.SerializeToString(), inputs


def models() -> dict[str, tuple[bytes, dict[str, np.ndarray]]]:
    return {
        "a linear model of 4 features": export("ridge"),
        "a linear model of 1,000 features": net(1000, 1, activation="Identity"),
        "logistic regression": (model("classifiers", "logistic_dense").read_bytes(), {"x": floats(1000, 30)}),
        "the small MLP": net(16, 64, 64, 16),
        "an MLP of 16,000 weights with tanh": net(100, 80, 100, activation="Tanh"),
        "an MLP with normalisation and GELU": export("pytorch"),
        "one small decision tree": export("decision_tree"),
        "a pipeline with one-hot strings": export("one_hot"),
    }


def worst(name: str, source: bytes, inputs: dict[str, np.ndarray]) -> Iterator[tuple[float, float, str]]:
    """The two times and a note, for each number of rows."""
    sessions = [
        ferrule.Session(source, threads=1, dense_maps=True, engine=e) for e in ("auto", "onnxruntime")
    ]
    assert sessions[0].engine == "builtin", f"{name}: {sessions[0].engine_reason}"
    for count in COUNTS:
        rows = {key: np.resize(value, (count, *value.shape[1:])) for key, value in inputs.items()}
        runs = [partial(session.run, rows) for session in sessions]
        harness.check_equal(runs[0](), runs[1](), 1e-4)
        own, other = harness.medians(runs, seconds=0.1)
        yield own, other, f"the worst of 1 to 100,000 rows, at {count:,}"


def load_time(name: str, source: bytes | os.PathLike[str]) -> tuple[float, float, str]:
    def load(engine: str) -> None:
        ferrule.Session(source, threads=1, engine=engine).close()

    own, other = harness.medians([partial(load, "auto"), partial(load, "onnxruntime")], seconds=0.1)
    return own, other, f"the worst of all these models and the three forests, for {name}"


def with_avx2(name: str, path: os.PathLike[str]) -> Iterator[Row]:
    with mock.patch.dict(os.environ, FERRULE_KERNELS="avx2"):
        try:
            ours = ferrule.Session(path, threads=1)
        except ferrule.ArgumentError:
            return
    peer = ferrule.Session(path, threads=1, engine="onnxruntime")
    rows = _tree_models.features(1024, seed=2)[:, : ours.inputs[0].dims[1]]
    rows = {"x": np.nan_to_num(rows) if rows.shape[1] < 50 else rows}
    runs = partial(ours.run, rows), partial(peer.run, rows)
    yield harness.compare(
        f"Python {name}, 1,024 rows, AVX2 kernels", AGAINST, *runs, target=None, seconds=0.5
    )


def rows() -> Iterator[Row]:
    def row(work: str, measures: Iterator[tuple[float, float, str]]) -> Row:
        own, other, note = max(measures, key=lambda measure: measure[0] / measure[1])
        return Row(work, AGAINST, own * 1e6, other * 1e6, "µs", 1.0, note=note)

    small, folder = models(), _tree_models.ensure()
    for name, (source, inputs) in small.items():
        yield row(f"Python auto, {name}", worst(name, source, inputs))
    files = {
        "XGBoost 500×6": "xgboost_500x6",
        "LightGBM 500×31": "lightgbm_500x31",
        "random forest 100×14": "forest_100x14",
    }
    forests = {name: folder / f"{file}.onnx" for name, file in files.items()}
    sources = {name: source for name, (source, _) in small.items()} | forests
    yield row("Python auto, load time", (load_time(*pair) for pair in sources.items()))
    for name, path in forests.items():
        yield from with_avx2(name, path)
