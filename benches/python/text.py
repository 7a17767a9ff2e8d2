"""MiniLM from strings to vectors, on real paragraphs of mixed length."""

from collections.abc import Iterator
from functools import partial

import ferrule
import numpy as np
from tokenizers import Tokenizer, Truncation

from tests import models
from tests.models import minilm

from . import harness
from ._common import PEER, peer_session
from .harness import Row

BATCH = 32


def rows() -> Iterator[Row]:
    folder, texts = minilm.sentence_folder(models.default_folder()), minilm.paragraphs()
    session, engine = ferrule.Session(folder, threads=1), peer_session(folder / "onnx/model.onnx", 1)
    settings = Tokenizer.from_file(folder / "tokenizer.json")
    settings.padding, settings.truncation = None, Truncation(256)
    tokenizer = settings.compile()

    def ours() -> np.ndarray:
        return session.run({"text": texts})["embedding"]

    def peer(order: list[int]) -> np.ndarray:
        vectors = np.empty((len(texts), 384), np.float32)
        for start in range(0, len(texts), BATCH):
            chosen = order[start : start + BATCH]
            tokens = [tokenizer.encode(texts[row]).ids for row in chosen]
            lengths = np.array([len(row) for row in tokens])
            mask = np.arange(lengths.max()) < lengths[:, None]
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = np.concatenate(tokens)
            inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": ids * 0}
            sums = np.einsum("btw,bt->bw", engine.run(None, inputs)[0], mask.astype(np.float32))
            vectors[chosen] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors

    arrival = list(range(len(texts)))
    # sentence-transformers sorts by the number of characters.
    by_length = sorted(arrival, key=lambda row: -len(texts[row]))
    peers = partial(peer, arrival), partial(peer, by_length)
    for each in peers:
        harness.check_equal(ours(), each())
    # Each call takes seconds, so there is one a turn.
    measures = [partial(harness.seconds_per_call, work, 1) for work in (*peers, ours)]
    padded, in_order, own = harness.paired(harness.alternate(measures, max(3, round(5 * harness.SCALE))))
    work, note = f"Python, MiniLM on {len(texts)} paragraphs, strings to vectors", "one thread"
    yield Row(work, f"{PEER}, padded batches of {BATCH}", own, padded, "s", 0.4, note=note)
    yield Row(work, f"{PEER}, batches of {BATCH} sorted by length", own, in_order, "s", 0.65, note=note)
