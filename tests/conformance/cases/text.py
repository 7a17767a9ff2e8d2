"""Text models from strings, against the Python tokenizer, ONNX Runtime and NumPy."""

from collections.abc import Iterator

import numpy as np

from tests.conformance import Case, Failure, Files, Spec
from tests.models.text import LABELS
from tests.text import oracle


def cases(files: Files) -> Iterator[Case]:
    texts, pairs = oracle.TEXTS, oracle.TEXTS[::-1]
    inputs = {"text": np.array(texts, object)}
    specs = {"text": Spec("string[batch]"), "text_pair": Spec("string[batch]", optional=True)}
    for kind in ("wordpiece", "bpe", "unigram"):
        folder = files.models / "text" / kind
        expected = {"embedding": oracle.embed(folder, texts).astype(np.float32)}
        yield Case(f"embeddings with {kind}", folder, inputs, expected, specs=specs, atol=1e-5)

    options = {"pooling": "cls", "normalize": False, "max_length": 9, "prompt_name": "query"}
    vectors = oracle.embed(
        folder, [f"query: {text}" for text in texts], ["cls"], normalize=False, max_length=9
    )
    yield Case(
        "options", folder, inputs, {"embedding": vectors.astype(np.float32)}, options=options, atol=1e-5
    )

    folder = files.models / "text/classifier"
    expected = {"logits": np.array(oracle.run(folder, texts, pairs))}
    specs = {"logits": Spec("float32[batch, 3]", labels=tuple(LABELS))}
    yield Case(
        "pairs", folder, inputs | {"text_pair": np.array(pairs, object)}, expected, specs=specs, atol=1e-5
    )
    uneven = inputs | {"text_pair": np.array(pairs[:1], object)}
    yield Case("too few pairs", folder, uneven, Failure("SPEC_MISMATCH", "text_pair", "rows"))
