"""A GPT-2 decoder with random weights and a key-value cache. Only `write` makes it, because it takes 330 MB.

ids, positions int64[new], past_key_N, past_value_N float32[heads,past,64]
-> logits float32[1,vocabulary] of the last token, key_N, value_N float32[heads,total,64]
"""

from pathlib import Path

import numpy as np
import onnx

from ._build import parse

# The sizes of distilgpt2.
LAYERS, HEADS, HEAD_WIDTH, VOCABULARY, MAX_TOKENS = 6, 12, 64, 50257, 1024
WIDTH = HEADS * HEAD_WIDTH

STATE = {f"{kind}_{layer}": f"past_{kind}_{layer}" for layer in range(LAYERS) for kind in ("key", "value")}
"""The input that each output feeds in the next step."""

# The mask keeps each token from attending to later ones.
EMBEDDING = """
    of_tokens = Gather(token_table, ids)
    of_positions = Gather(position_table, positions)
    hidden_0 = Add(of_tokens, of_positions)
    last_position = ReduceMax<keepdims = 0>(positions)
    count = Add(last_position, one)
    columns = Range(zero, count, one)
    rows = Unsqueeze(positions, axis_1)
    is_later = Greater(columns, rows)
    mask = Where(is_later, masked, unmasked)
"""

# "#" stands for the layer's number, and "@" for the next one's.
LAYER = """
    normal_# = LayerNormalization(hidden_#, gain, bias)
    qkv_# = Gemm(normal_#, attention_in_#)
    heads_# = Reshape(qkv_#, as_heads)
    by_head_# = Transpose<perm = [1, 0, 2]>(heads_#)
    query_#, new_key_#, new_value_# = Split<axis = 0, num_outputs = 3>(by_head_#)
    key_# = Concat<axis = 1>(past_key_#, new_key_#)
    value_# = Concat<axis = 1>(past_value_#, new_value_#)
    transposed_# = Transpose<perm = [0, 2, 1]>(key_#)
    products_# = MatMul(query_#, transposed_#)
    scaled_# = Mul(products_#, scale)
    scores_# = Add(scaled_#, mask)
    attention_# = Softmax(scores_#)
    mixed_# = MatMul(attention_#, value_#)
    by_token_# = Transpose<perm = [1, 0, 2]>(mixed_#)
    joined_# = Reshape(by_token_#, as_tokens)
    middle_# = Gemm(joined_#, attention_out_#, hidden_#)
    normal_middle_# = LayerNormalization(middle_#, gain, bias)
    wide_# = Gemm(normal_middle_#, mlp_in_#)
    active_# = Gelu<approximate = "tanh">(wide_#)
    hidden_@ = Gemm(active_#, mlp_out_#, middle_#)
"""

HEAD = f"""
    last = Gather(hidden_{LAYERS}, last_row)
    final = LayerNormalization(last, gain, bias)
    logits = Gemm<transB = 1>(final, token_table)
"""


def weights() -> dict[str, np.ndarray]:
    shapes = {"token_table": (VOCABULARY, WIDTH), "position_table": (MAX_TOKENS, WIDTH)}
    for layer in range(LAYERS):
        shapes |= {
            f"attention_in_{layer}": (WIDTH, 3 * WIDTH),
            f"attention_out_{layer}": (WIDTH, WIDTH),
            f"mlp_in_{layer}": (WIDTH, 4 * WIDTH),
            f"mlp_out_{layer}": (4 * WIDTH, WIDTH),
        }
    rng = np.random.default_rng(0)
    floats = {
        "gain": [1] * WIDTH,
        "bias": [0] * WIDTH,
        "scale": HEAD_WIDTH**-0.5,
        "masked": -1e9,
        "unmasked": 0,
    }
    integers = {"zero": 0, "one": 1, "axis_1": [1], "last_row": [-1]}
    reshapes = {"as_heads": [-1, 3 * HEADS, HEAD_WIDTH], "as_tokens": [-1, WIDTH]}
    return (
        {name: (rng.random(shape, np.float32) - 0.5) / 16 for name, shape in shapes.items()}
        | {name: np.array(value, np.float32) for name, value in floats.items()}
        | {name: np.array(value, np.int64) for name, value in (integers | reshapes).items()}
    )


def write(path: Path) -> None:
    past = ", ".join(f"float[{HEADS}, past, {HEAD_WIDTH}] {name}" for name in STATE.values())
    present = ", ".join(f"float[{HEADS}, total, {HEAD_WIDTH}] {name}" for name in STATE)
    layers = "".join(LAYER.replace("#", str(n)).replace("@", str(n + 1)) for n in range(LAYERS))
    signature = (
        f"(int64[new] ids, int64[new] positions, {past}) => (float[1, {VOCABULARY}] logits, {present})"
    )
    onnx.save(parse(f"{signature} {{ {EMBEDDING} {layers} {HEAD} }}", 20, **weights()), path)
