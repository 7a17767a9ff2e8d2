"""A real sentence encoder, against ONNX Runtime's Python package."""

from collections.abc import Iterator

import numpy as np
from tokenizers import CompiledTokenizer, Tokenizer

from tests.conformance import Case, Files, Spec, oracle
from tests.models import minilm

SENTENCES = [
    "The ferry leaves at dawn, unless the fog has not lifted.",
    "A brass ring keeps the handle of a chisel from splitting.",
    "Où est la bibliothèque la plus proche ?",
    "No.",
]


def encode(tokenizer: CompiledTokenizer, sentences: list[str]) -> dict[str, np.ndarray]:
    """The model's inputs, padded to the longest sentence."""
    encodings = [tokenizer.encode(sentence) for sentence in sentences]
    length = max(sum(encoding.attention_mask) for encoding in encodings)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {
        name: np.array([getattr(encoding, field)[:length] for encoding in encodings], np.int64)
        for name, field in fields.items()
    }


def cases(files: Files) -> Iterator[Case]:
    paths = minilm.link(files.models)
    tokenizer = Tokenizer.from_file(str(paths.tokenizer)).compile()
    specs = {"last_hidden_state": Spec("float32[batch_size, sequence_length, 384]")}
    for name, model, sentences in (
        ("one sentence", paths.model, SENTENCES[:1]),
        ("a padded batch", paths.model, SENTENCES),
        ("the quantised model", paths.quantized, SENTENCES),
    ):
        inputs = encode(tokenizer, sentences)
        yield Case(name, model, inputs, oracle.run(model, inputs), specs=specs, atol=1e-5)
