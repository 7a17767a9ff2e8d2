"""A decoder of distilgpt2's size, generating token by token with a key-value cache."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tests.models import decoder

from ._best_peer import compare_streams
from .harness import Row

PROMPT, GENERATED = 256, 48


def rows() -> Iterator[Row]:
    positions = np.arange(PROMPT + GENERATED)
    ids = np.random.default_rng(0).integers(0, decoder.VOCABULARY, positions.shape)
    spans = [slice(PROMPT), *(slice(at, at + 1) for at in positions[PROMPT:])]
    steps = [{"ids": ids[span], "positions": positions[span]} for span in spans]
    work = "Python stream, a token from a decoder of distilgpt2's size"
    note = f"{GENERATED} tokens after a prompt of {PROMPT}"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "decoder.onnx"
        decoder.write(path)
        yield compare_streams(work, path, decoder.STATE, steps, rounds=2, untimed=1, note=note)
