"""Inputs, options and files that must be refused, and what the error must say."""

from collections.abc import Iterator

import numpy as np

from tests import target
from tests.conformance import Case, Coo, Csr, Failure, Files, Raw


def ones(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return np.ones(shape, dtype)


def mismatch(*parts: str) -> Failure:
    return Failure("SPEC_MISMATCH", *parts)


def cases(files: Files) -> Iterator[Case]:
    yield from names(files)
    yield from types(files)
    yield from symbols(files)
    yield from malformed_values(files)
    yield from not_models(files)
    yield from options(files)
    yield from failed_runs(files)


def names(files: Files) -> Iterator[Case]:
    add, digits, row = files.model("add"), files.model("digits"), ones(1, 4)
    yield Case("a missing input", add, {"a": row}, mismatch('missing input "b"', "float32[batch, 4]"))
    yield Case("no inputs", add, {}, mismatch('missing input "a"', '"b"'))
    yield Case("a misspelt input", digits, {"pixel": ones(1, 64)}, mismatch('input "pixel"', '"pixels"'))
    yield Case("an extra input", add, {"a": row, "b": row, "ç😀": row}, mismatch('unknown input "ç😀"'))
    failure = mismatch('unknown output "probability"', '"probabilities"')
    yield Case("a misspelt output", digits, {"pixels": ones(1, 64)}, failure, outputs=["probability"])


def types(files: Files) -> Iterator[Case]:
    for name, value, *parts in (
        ("float64 for float32", ones(1, 16, dtype=np.float64), "float64", "cast it to float32"),
        ("int32 for float32", ones(1, 16, dtype=np.int32), "int32", "cast it to float32"),
        ("too few axes", ones(16), "rank is 1", "not 2"),
        ("too many axes", ones(1, 1, 16), "rank is 3", "not 2"),
        ("a scalar for a matrix", ones(), "rank is 0", "not 2"),
        ("a wrong size", ones(2, 15), "axis 1 is 15, not 16"),
        ("a wrong size with no rows", ones(0, 15), "axis 1 is 15, not 16"),
        ("a map for a tensor", {"a": 1.0}, "map"),
        ("an absent value for a tensor", None),
    ):
        failure = mismatch('input "x"', *parts, "expected float32[batch, 16]")
        yield Case(name, files.model("relu"), {"x": value}, failure)

    for name, model, inputs, *parts in (
        (
            "a wrong dtype in a sequence",
            "sequence",
            {"items": [ones(1), ones(1, dtype=np.int64)]},
            "element 1",
        ),
        ("a wrong dtype in an optional", "optional", {"x": ones(1, dtype=np.float64)}, "cast it to float32"),
        ("integer keys for string keys", "map", {"scores": {1: 1.0}}, "int", "str"),
        ("strings for numbers", "relu", {"x": np.full((1, 16), "1", object)}, "float32"),
        ("a tensor for a map", "map", {"scores": ones(3)}, "map<string, float32>"),
        ("a wrong size for a default", "with_default", {"bias": ones(3), "x": ones(1, 4)}, "axis 0 is 3"),
        ("a dense tensor for a sparse one", "sparse", {"x": ones(3, 4)}, "sparse"),
    ):
        yield Case(name, files.model(model), inputs, mismatch(f'input "{next(iter(inputs))}"', *parts))


def symbols(files: Files) -> Iterator[Case]:
    add, broadcast = files.model("add"), {"a": ones(2, 4), "b": ones(1, 4)}
    message = 'input "b": axis 0 (batch) is {}, but "a" has batch = 2; expected float32[batch, 4]'
    yield Case("symbols are advisory", add, broadcast, {"sum": 2 * ones(2, 4)})
    clash = {"b": ones(3, 4), "a": ones(2, 4)}
    yield Case("a symbol explains a failure", add, clash, mismatch(message.format(3)))
    yield Case(
        "strict symbols", add, broadcast, mismatch(message.format(1)), options={"strict_symbols": True}
    )
    failure = mismatch('input "a"', "axis 0 is 2, not 1")
    yield Case("a fixed symbol", add, broadcast, failure, options={"dim.batch": 1})


def malformed_values(files: Files) -> Iterator[Case]:
    for name, shape, *parts in (
        ("a shape that holds -1", (-1, 16), "axis 0"),
        ("a shape whose product overflows", (4, 1 << 62, 4), "axis 1"),
        ("a shape larger than its data", (2, 16), "[2, 16]"),
    ):
        inputs = {"x": Raw("float32", shape, bytes(64))}
        yield Case(name, files.model("relu_any"), inputs, Failure("BAD_ARGUMENT", *parts))
    for name, value, part in (
        ("a coordinate outside the shape", Coo((3, 4), ones(1), np.array([[3, 0]])), "outside 0..3"),
        ("fewer coordinates than values", Coo((3, 4), ones(2), np.array([[0, 0]])), "int64[2, 2]"),
        ("a column outside the shape", Csr((3, 4), ones(1), np.array([4]), np.array([0, 1, 1, 1])), "0..4"),
        (
            "row starts that fall",
            Csr((3, 4), ones(2), np.array([0, 1]), np.array([0, 2, 1, 2])),
            "row starts",
        ),
    ):
        # Python makes the blob within the run, so its error is about the input.
        yield Case(name, files.model("sparse"), {"x": value}, Failure("BAD_ARGUMENT|SPEC_MISMATCH", part))


def not_models(files: Files) -> Iterator[Case]:
    whole = files.model("mlp").read_bytes()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 90387606\n"
    for name, contents, verdict in (
        ("pointer", pointer.encode(), "Git LFS pointer"),
        ("page", b"<!DOCTYPE html>\n<html><body>Not found</body></html>\n", "HTML page"),
        ("nothing", b"", "empty"),
        ("half", whole[: len(whole) // 2], "cut off"),
    ):
        path = files.scratch / f"{name}.onnx"
        path.write_bytes(contents)
        yield Case(f"a model file: {verdict}", path, {}, Failure("BAD_MODEL", path.name, verdict))
        yield Case(f"model bytes: {verdict}", path, {}, Failure("BAD_MODEL", verdict), from_bytes=True)
    yield Case("no such file", files.scratch / "gone.onnx", {}, Failure("NOT_FOUND", "gone.onnx"))

    lonely = files.scratch / "external.onnx"
    lonely.write_bytes(files.model("external").read_bytes())
    yield Case("external data that is missing", lonely, {}, Failure("NOT_FOUND", "external.data"))


def options(files: Files) -> Iterator[Case]:
    for name, given, failure in (
        ("a misspelt option", {"thread": 1}, Failure("BAD_ARGUMENT", '"thread"', '"threads"')),
        ("a malformed option", {"threads": "many"}, Failure("BAD_ARGUMENT", "threads", "many")),
        ("a provider that is not there", {"provider": "cuda"}, Failure("UNSUPPORTED", "cuda")),
    ):
        yield Case(name, files.model("relu"), {}, failure, options=given)


def failed_runs(files: Files) -> Iterator[Case]:
    yield Case("an engine error", files.model("gather"), {"index": np.array([99])}, Failure("ENGINE", "99"))
    yield Case(
        "a deadline", files.model("endless"), {"trips": np.array(1 << 62)}, Failure("DEADLINE"), timeout=0.02
    )
    if target.PROCESSOR != "x86_64":
        return
    inputs = {"a": np.array([-(1 << 31)], np.int32), "b": np.array([-1], np.int32)}
    failure = Failure("WORKER_DIED", target.DIVISION_FAULT)
    yield Case(
        "a crash in the engine",
        files.model("div"),
        inputs,
        failure,
        options={"isolated": True},
        isolate=False,
    )
