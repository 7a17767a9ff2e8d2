"""Tree ensembles against ONNX Runtime, their own libraries, the tree compilers and YDF.

Each call gets other rows than the one before, with 5% of their values missing. The real LightGBM models are
those under FERRULE_TEST_DATA, and are left out without it.
"""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ferrule
import numpy as np

from tests.boosted.common import rows_like_training_data

from . import _tree_models, _tree_peers, harness
from ._common import PEER, peer_session
from .harness import Row

MODELS = {
    "XGBoost 500×6": "xgboost_500x6.json",
    "LightGBM 500×31": "lightgbm_500x31.txt",
    "random forest 100×14": "forest_100x14.pkl",
}
SIZES = {"one row": 1, "1,024 rows": 1024}
POOL = 8192
"""How many different rows the calls take turns with."""


def batches(x: np.ndarray, size: int) -> list[np.ndarray]:
    return [batch.copy() for batch in np.split(x, len(x) // size)]


def in_turn(run: Callable[[Any], Any], inputs: Sequence[Any]) -> Callable[[], Any]:
    """A function that runs the next of `inputs`, at the least cost that Python allows."""
    return map(run, itertools.cycle(inputs)).__next__


def against_onnx_runtime(name: str, path: Path, x: np.ndarray) -> Iterator[Row]:
    ours, peer = ferrule.Session(path, threads=1), peer_session(path, 1)
    for (amount, size), target in zip(SIZES.items(), (0.35, 0.1), strict=True):
        feeds = [{"x": batch} for batch in batches(x, size)]
        runs = in_turn(ours.run, feeds), in_turn(partial(peer.run, None), feeds)
        yield harness.compare(f"Python {name} as ONNX, {amount}", PEER, *runs, target=target, seconds=1)


def against_fastest(name: str, path: Path, x: np.ndarray) -> Iterator[Row]:
    """Ferrule opens the library's own file, except for scikit-learn's forest."""
    is_forest = path.suffix == ".pkl"
    session = ferrule.Session(path.with_suffix(".onnx") if is_forest else path, threads=1)
    output = "probabilities" if is_forest else "prediction"
    x, outputs = x.astype(session.inputs[0].dtype), [output]
    if is_forest:
        # skl2onnx drops the forest's rules for missing values, so the two agree only on complete rows.
        x = np.nan_to_num(x)
    peers = _tree_peers.for_model(path, x)

    def ours(batch: np.ndarray) -> np.ndarray:
        return session.run({"x": batch}, outputs)[output]

    expected = ours(x[:1024])
    for peer in peers.values():
        harness.check_equal(expected, peer(x[:1024]).reshape(expected.shape))
    for amount, size in SIZES.items():
        inputs = batches(x, size)
        own, *others = harness.medians([in_turn(run, inputs) for run in (ours, *peers.values())], seconds=1)
        times = sorted(zip((seconds * 1e6 for seconds in others), peers, strict=True))
        note = ", ".join(f"{peer} takes {time:,.0f} µs" for time, peer in times[1:])
        yield Row(f"Python {name}, {amount}", times[0][1], own * 1e6, times[0][0], "µs", 0.5, note=note)


def against_ydf(name: str, path: Path, x: np.ndarray) -> Row:
    session, peer = ferrule.Session(path, threads=1), _tree_peers.as_ydf(path, *_tree_models.training_data())
    complete = np.nan_to_num(x)
    harness.check_equal(
        session.run({"x": complete})["prediction"], peer.predict(_tree_peers.columns(complete))
    )
    ours = partial(session.run, {"x": x}, ["prediction"])
    settings = {"benchmark_duration": 0.2, "warmup_duration": 0.05, "batch_size": 256, "num_threads": 1}
    measures = [
        lambda: harness.seconds_per_call(ours, 5) / len(x),
        lambda: peer.benchmark(_tree_peers.columns(x), **settings).duration_per_example,
    ]
    own, other = harness.paired(harness.alternate(measures, max(3, round(7 * harness.SCALE))))
    note = "a row; the same trees, in YDF's own timing of its engine, which leaves out reading the rows"
    return Row(f"Python {name}, {len(x):,} rows", "YDF", own * 1e6, other * 1e6, "µs", 0.7, note=note)


def two_threads(name: str, path: Path) -> Row:
    feeds = {"x": _tree_models.features(100_000, seed=3)}
    two, one = (partial(ferrule.Session(path, threads=threads).run, feeds) for threads in (2, 1))
    return harness.compare(f"Python {name}, 100,000 rows, 2 threads", "one thread", two, one, target=0.55)


def real_models() -> Iterator[tuple[Path, np.ndarray]]:
    folder = os.environ.get("FERRULE_TEST_DATA")
    for path in sorted(Path(folder, "lightgbm").glob("*.txt")) if folder else ():
        x = rows_like_training_data(path.read_text(encoding="utf-8"), POOL)
        x[np.random.default_rng(4).random(x.shape) < _tree_models.MISSING] = np.nan
        yield path, x


def rows() -> Iterator[Row]:
    folder, x = _tree_models.ensure(), _tree_models.features(POOL, seed=2)
    for name, file in MODELS.items():
        yield from against_onnx_runtime(name, (folder / file).with_suffix(".onnx"), x)
    for name, file in MODELS.items():
        yield from against_fastest(name, folder / file, x)
    for path, real_rows in real_models():
        yield from against_fastest(f"LightGBM's {path.stem}", path, real_rows)
    name, file = next(iter(MODELS.items()))
    yield against_ydf(name, folder / file, x)
    yield two_threads(name, folder / file)
