"""The example of docs/streams.md."""

import numpy as np
import onnxruntime

from tests.models import decoder

from .pages import python_blocks


def test_the_decoder_loop_gives_the_tokens_of_a_run_without_a_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(decoder, "VOCABULARY", 500)
    decoder.write(tmp_path / "decoder.onnx")
    exec(python_blocks("streams.md")[0], names := {})
    names["session"].close()

    oracle, tokens = onnxruntime.InferenceSession("decoder.onnx"), names["tokens"]
    empty = dict.fromkeys(
        decoder.STATE.values(), np.zeros((decoder.HEADS, 0, decoder.HEAD_WIDTH), np.float32)
    )
    for count in range(3, 11):
        (logits,) = oracle.run(["logits"], {"ids": tokens[:count], "positions": np.arange(count), **empty})
        assert tokens[count] == logits.argmax()
    np.testing.assert_allclose(names["logits"], logits, atol=1e-4)
