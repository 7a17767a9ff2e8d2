"""Tensors of every dtype and of awkward shapes."""

from collections.abc import Iterator

import numpy as np

from tests.conformance import Case, Failure, Files, Spec, Zeros
from tests.conformance.values import PACKED_BITS, numpy_dtype, unpack
from tests.models import DTYPES
from tests.models._build import write
from tests.models.values import KERNELLESS

TEXTS = ["", "a😀b", "a\0b", "\0", "Zoë", "日本語", "\ufeffx", "tab\tand\r\nline", "\U0010ffff", "x" * 70_000]


def cases(files: Files) -> Iterator[Case]:
    yield from dtypes(files)
    yield from shapes(files)
    yield from strings(files)


def elements(dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    """Random bits, so that extremes, subnormals and NaNs come up; for a byte, every pattern."""
    rng, count = np.random.default_rng(0), int(np.prod(shape))
    if dtype == "string":
        return np.resize(np.array(TEXTS[:-1], object), shape)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    size = -(-count * PACKED_BITS.get(dtype, 8 * numpy_dtype(dtype).itemsize) // 8)
    patterns = rng.permutation(max(size, 256))[:size]
    return unpack(dtype, shape, patterns.astype(np.uint8).tobytes())


def dtypes(files: Files) -> Iterator[Case]:
    for dtype in DTYPES:
        model, output = files.model(f"identity_{dtype}"), "x" if dtype in KERNELLESS else "y"
        if dtype.startswith("complex"):
            yield Case(f"{dtype} is refused", model, {}, Failure("BAD_MODEL|UNSUPPORTED", dtype))
            continue
        # The odd counts leave the last byte of a packed tensor part full.
        for shape in ((), (0, 3), (3,), (5, 7, 31)):
            name, x = f"{dtype}{list(shape)}", elements(dtype, shape)
            # Each isolated case starts a worker, which is slow, so most dtypes run isolated only once.
            isolate = len(shape) == 3 or dtype in ("float32", "string", "int4")
            yield Case(
                name, model, {"x": x}, {output: x}, specs={"x": Spec(f"{dtype}[...]")}, isolate=isolate
            )


def shapes(files: Files) -> Iterator[Case]:
    unranked = {"x": Spec("float32[...]"), "y": Spec("float32[...]")}
    for shape in ((), (1,), (1, 2, 0, 128), (0,), (2,) * 8, (2,) * 9, (1,) * 32, (3, 1 << 18)):
        x = np.random.default_rng(0).standard_normal(shape).astype(np.float32)
        expected = {"y": np.where(x > 0, x, np.float32(0))}
        yield Case(
            f"unknown rank takes {list(shape)}", files.model("relu_any"), {"x": x}, expected, specs=unranked
        )

    x = np.empty((0, 16), np.float32)
    yield Case("no rows", files.model("mlp"), {"x": x}, {"y": x})
    inputs, expected = {"x": np.zeros(5, np.float32)}, {"indices": np.empty((1, 0), np.int64)}
    yield Case("a detector that finds nothing", files.model("nonzero"), inputs, expected)
    inputs, expected = {"x": np.array(2, np.float32)}, {"y": np.array(3, np.float32)}
    yield Case("rank 0 stays rank 0", files.model("scalar"), inputs, expected, specs={"x": Spec("float32[]")})

    graph = "(uint8[n] x) => (int64 size, uint8 last) { size = Size(x) last = Gather(x, end) }"
    write(files.scratch, "measure", graph, end=np.array(-1))
    size = (1 << 31) + 3
    inputs, expected = {"x": Zeros("uint8", (size,))}, {"size": np.array(size), "last": np.array(0, np.uint8)}
    yield Case("an input over 2 GiB", files.scratch / "measure.onnx", inputs, expected, isolate=False)


def strings(files: Files) -> Iterator[Case]:
    # A round trip would hide an encoding that is wrong in both directions.
    text = np.array([*TEXTS, "a", "a\0", "a😀"], object)
    expected = {
        "is_emoji": np.array([item == "a😀b" for item in text]),
        "is_nul": np.array([item == "a\0b" for item in text]),
        "constants": np.array(["a😀b", "a\0b"], object),
    }
    yield Case("strings equal the model's constants", files.model("strings"), {"text": text}, expected)
    many = np.array([*TEXTS, *(f"word {index} é" for index in range(10_000))], object).reshape(-1, 2)
    yield Case("many strings and a long one", files.model("identity_string"), {"x": many}, {"y": many})
