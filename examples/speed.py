"""Times one boosted model in Ferrule and in ONNX Runtime, on this machine. It downloads nothing."""

import os
import timeit
from collections.abc import Callable
from functools import partial

import ferrule
import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_classification

TREES, FEATURES = 300, 40


def seconds(call: Callable[[], object], rows: int) -> float:
    calls = max(3, 300 // rows)
    return min(timeit.repeat(call, number=calls, repeat=5)) / calls


def main() -> None:
    features, labels = make_classification(4000, FEATURES, n_informative=20, random_state=0)
    trained = lightgbm.LGBMClassifier(n_estimators=TREES, n_jobs=1, verbose=-1).fit(features, labels)
    # Both get the same file. It has no ZipMap, which would slow ONNX Runtime down.
    signature = [("x", FloatTensorType([None, FEATURES]))]
    model = onnxmltools.convert_lightgbm(trained, initial_types=signature, zipmap=False).SerializeToString()

    ours, theirs = [], []
    for threads in {1, os.cpu_count() or 1}:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Otherwise its idle threads would take the processors from Ferrule's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        theirs.append(onnxruntime.InferenceSession(model, options))
        ours.append(ferrule.Session(model, threads=threads))

    print(f"\nA LightGBM model of {TREES} trees, from Python, each side with its best number of threads:")
    for rows in (1, 1000):
        inputs, outputs = {"x": features[:rows].astype(np.float32)}, ["probabilities"]
        np.testing.assert_allclose(
            ours[0].run(inputs)[outputs[0]], theirs[0].run(outputs, inputs)[0], atol=1e-5
        )
        our_time = min(seconds(partial(session.run, inputs, outputs), rows) for session in ours)
        their_time = min(seconds(partial(session.run, outputs, inputs), rows) for session in theirs)
        print(
            f"{rows:>7,} at a time: Ferrule {our_time / rows * 1e6:.2f} µs a row, "
            f"ONNX Runtime {their_time / rows * 1e6:.2f} µs: {their_time / our_time:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
