"""Expected results: the Python tokenizer, ONNX Runtime on one unpadded row at a time, and NumPy."""

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

TEXTS = [
    "the cat sat on the mat",
    "",
    "Rain, rain in the raining RAIN!",
    "кот и тесто",
    "the cat " * 400,
    "猫が好き 😀 ﬁn Déjà vu",
    " \t\n ",
    "cat",
    "a  b\0c [SEP] </s> e\u0301",
    "the mat sat on the cat",
    "x" * 300,
    "القطة على السجادة",
]

POOLINGS = {
    "mean": lambda states, _: states.mean(0),
    "cls": lambda states, _: states[0],
    "max": lambda states, _: states.max(0),
    "lasttoken": lambda states, _: states[-1],
    "weightedmean": lambda states, start: np.average(states, 0, np.arange(len(states)) + start + 1),
    "mean_sqrt_len_tokens": lambda states, _: states.sum(0) / np.sqrt(len(states)),
}


def run(folder, texts, pairs=None, *, max_length=24, side="right", file="model.onnx"):
    """The model's first output for each text."""
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length, direction=side)
    tokenizer = tokenizer.compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(next(folder.rglob(file)), options)

    def run_row(row):
        tokens = tokenizer.encode(row)
        known = {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids}
        known |= {"attention_mask": [1] * len(tokens.ids), "position_ids": range(len(tokens.ids))}
        feeds = {port.name: np.array([known[port.name]], port.type[7:-1]) for port in session.get_inputs()}
        return session.run(None, feeds)[0][0]

    return [run_row(row) for row in (zip(texts, pairs, strict=True) if pairs else texts)]


def embed(folder, texts, pooling=("mean",), *, normalize=True, skipped=0, **settings):
    def pool(states):
        return np.concatenate([POOLINGS[mode](states[skipped:].astype(float), skipped) for mode in pooling])

    vectors = np.array([pool(states) for states in run(folder, texts, **settings)])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if normalize else vectors


def assert_close(actual, expected):
    assert actual.dtype == np.float32
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)
