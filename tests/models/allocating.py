"""Models that do little but allocate, to show the cost of memory management. Each is made as bytes."""

import numpy as np

from ._build import parse


def growing_cache(caches: int, width: int) -> tuple[bytes, dict[str, str]]:
    """Appends `row` float32[1,1,width] to each cache, and gives the column maxima of them all as `y`.

    The caches grow along axis 1, because a stream takes axis 0 for the batch and starts it at 1.
    Also returns the input that each output feeds in the next step.
    """
    state = {f"cache_{n}": f"past_{n}" for n in range(caches)}
    inputs = ", ".join(f"float[1, past, {width}] {name}" for name in state.values())
    outputs = ", ".join(f"float[1, total, {width}] {name}" for name in state)
    nodes = " ".join(
        f"{cache} = Concat<axis = 1>({past}, row) max_{cache} = ReduceMax<axes = [1]>({cache})"
        for cache, past in state.items()
    )
    maxima = ", ".join(f"max_{cache}" for cache in state)
    signature = f"(float[1, 1, {width}] row, {inputs}) => (float[1, 1, {width}] y, {outputs})"
    return parse(f"{signature} {{ {nodes} y = Max({maxima}) }}").SerializeToString(), state


def fan_out(outputs: int) -> bytes:
    """Output N is N plus `a` in the first half of the outputs, and N plus `b` in the rest."""
    results = ", ".join(f"float[?] y{n}" for n in range(outputs))
    nodes = " ".join(f"y{n} = Add({'a' if n < outputs // 2 else 'b'}, n{n})" for n in range(outputs))
    addends = {f"n{n}": np.array(n, np.float32) for n in range(outputs)}
    return parse(f"(float[A] a, float[B] b) => ({results}) {{ {nodes} }}", **addends).SerializeToString()
