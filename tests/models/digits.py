"""A classifier of handwritten digits, trained on scikit-learn's copy of the UCI optical digits.

digits.onnx  pixels float32[batch,64] -> label int64[batch], probabilities float32[batch,10]
digits.txt   360 images that training did not see, one a line: the true label, then 64 pixels from 0 to 16
             (8 rows of 8), all integers separated by spaces
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from ._build import write

GRAPH = """(float[batch,64] pixels) => (int64[batch] label, float[batch,10] probabilities) {
    linear = Gemm(pixels, w1, b1)
    hidden = Relu(linear)
    logits = Gemm(hidden, w2, b2)
    label = ArgMax<axis = 1, keepdims = 0>(logits)
    probabilities = Softmax(logits)
}"""


def generate(folder: Path) -> None:
    pixels, labels = load_digits(return_X_y=True)
    seen, unseen, seen_labels, unseen_labels = train_test_split(pixels, labels, test_size=360, random_state=0)
    network = MLPClassifier((32,), learning_rate_init=0.01, tol=1e-3, random_state=0)
    network.fit(seen / 16, seen_labels)
    (w1, w2), (b1, b2) = network.coefs_, network.intercepts_
    weights = {"w1": w1 / 16, "b1": b1, "w2": w2, "b2": b2}
    write(folder, "digits", GRAPH, **{name: value.astype(np.float32) for name, value in weights.items()})
    np.savetxt(folder / "digits.txt", np.column_stack([unseen_labels, unseen]), fmt="%d")
